//! The text files of a cgroup.

use std::io::Write;
use std::path::Path;

use crate::error::{At, Error, Result};
use crate::policy::Device;

pub fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).at("read", path)
}

/// In one call, as the kernel requires. It never creates the file.
pub fn write(path: &Path, text: impl ToString) -> Result<()> {
    let file = std::fs::OpenOptions::new().write(true).open(path);
    file.and_then(|mut file| file.write_all(text.to_string().as_bytes())).at("write", path)
}

pub fn lists(path: &Path, word: &str) -> bool {
    read(path).is_ok_and(|text| text.split_ascii_whitespace().any(|found| found == word))
}

pub fn line_of(text: &str, device: Device) -> Option<&str> {
    let prefix = format!("{device} ");
    text.lines().find(|line| line.starts_with(&prefix))
}

/// From `100`, or from `default 100` with lines for single devices after it.
pub fn weight(path: &Path) -> Result<u64> {
    let text = read(path)?;
    let number = text.lines().next().and_then(|line| line.rsplit(' ').next()?.parse().ok());
    number.ok_or_else(|| Error::Unsupported(format!("{} holds no weight", path.display())))
}

/// Whether the file sets a limit. A missing file sets none.
pub fn limits(path: &Path) -> bool {
    read(path).is_ok_and(|text| !text.trim().is_empty() && !text.starts_with("max"))
}
