//! A small file that a person wrote, and messages that point into it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use memloop_text::small_file;
use serde::de::DeserializeOwned;

use crate::Usage;

pub struct TextFile {
    pub path: PathBuf,
    text: String,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self, Usage> {
        let bytes = small_file::read(path, 1)
            .map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
        Self::of(path, bytes)
    }

    pub fn of(path: &Path, bytes: Vec<u8>) -> Result<Self, Usage> {
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
        let file = TextFile { path: path.to_owned(), text };
        if bytes.contains(&0) {
            Err(file.fault(0, "the file is UTF-16 or is not text; save it as UTF-8"))
        } else if str::from_utf8(&bytes).is_err() {
            let at = file.text.find('\u{fffd}').unwrap_or(0);
            Err(file.fault(at, "the file is not UTF-8; save it as UTF-8"))
        } else {
            Ok(file)
        }
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, Usage> {
        toml::from_str(&self.text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = self.text.lines().nth(self.line_of(at) - 1).unwrap_or_default();
            let hint = if line.contains(['“', '”', '‘', '’']) {
                " (the line has curly quotes; use straight ones)"
            } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
                " (the line has a no-break space; use a plain one)"
            } else {
                ""
            };
            self.fault(at, format_args!("{}{hint}", error.message().trim()))
        })
    }

    fn line_of(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    pub fn fault(&self, offset: usize, why: impl Display) -> Usage {
        Usage(format!("{}:{}: {why}", self.path.display(), self.line_of(offset)))
    }
}
