//! The properties of one site file, with what it includes, in Hadoop's order.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use memloop_text::small_file;
use reqwest::Url;
use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, Kind, Result};

/// It ends cycles of includes.
const MAX_DEPTH: usize = 20;
const MOST_MIB: u64 = 16;
/// The parser takes stack for each element that is open.
const MOST_NESTED: usize = 1000;

pub struct Property {
    pub name: String,
    /// None for an empty element, which leaves an earlier value as it is.
    pub value: Option<String>,
    pub is_final: bool,
    /// `FILE:LINE`.
    pub origin: String,
}

fn bad(path: &Path, why: impl Display) -> Error {
    Kind::Invalid.because(format_args!("{}: {why}", path.display()))
}

/// Tags in comments and in entities' values count too.
fn is_too_deep(xml: &[u8]) -> bool {
    let mut open = 0usize;
    xml.windows(2).any(|pair| {
        open = match pair {
            b"</" | b"/>" => open.saturating_sub(1),
            b"<!" | b"<?" => open,
            _ => open + usize::from(pair[0] == b'<'),
        };
        open > MOST_NESTED
    })
}

/// Hadoop's parser obeys a declared encoding; Latin-1 is the only other one in use.
fn text_of(path: &Path) -> Result<String> {
    let bytes = small_file::read(path, MOST_MIB).map_err(|error| bad(path, error))?;
    let resave = |line: usize, why| {
        Kind::Invalid.because(format_args!("{}:{line}: {why}; save it as UTF-8", path.display()))
    };
    if bytes.contains(&0) {
        return Err(resave(1, "it is saved as UTF-16"));
    }
    if is_too_deep(&bytes) {
        return Err(bad(path, format_args!("its elements are nested over {MOST_NESTED} deep")));
    }
    let declaration = bytes.split(|&byte| byte == b'>').next().unwrap_or_default();
    if String::from_utf8_lossy(declaration).to_ascii_lowercase().contains("iso-8859-1") {
        return Ok(bytes.into_iter().map(char::from).collect());
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        resave(before.split(|&byte| byte == b'\n').count(), "it is not UTF-8")
    })
}

/// The file that `reference`, a path or a URL, means in the file `from`.
fn locate(reference: &str, from: &Path) -> Result<PathBuf> {
    let Ok(url) = Url::parse(reference) else { return Ok(from.with_file_name(reference)) };
    url.to_file_path().ok().filter(|_| url.scheme() == "file").ok_or_else(|| {
        bad(from, format_args!("{reference} is not a file; copy it to this machine"))
    })
}

/// The text of an external entity, under the one declaration that the parser accepts.
fn entity(reference: &str, from: &Path) -> Result<String> {
    let text = text_of(&locate(reference, from)?)?;
    let text = text.trim_start_matches('\u{feff}');
    let declared = text.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>"));
    Ok(format!("<?xml version='1.0'?>{}", declared.map_or(text, |(_, rest)| rest)))
}

/// The external entities that a document declares. One that is never used need not exist.
fn entities(text: &str, path: &Path) -> HashMap<String, Result<String>> {
    let declared = RefCell::new(HashMap::new());
    let collect = |_: Option<&str>, reference: &str| {
        declared.borrow_mut().insert(reference.to_owned(), entity(reference, path));
        Ok(None)
    };
    let options =
        ParsingOptions { allow_dtd: true, entity_resolver: Some(&collect), ..Default::default() };
    // The next parse reports what is wrong.
    _ = Document::parse_with_options(text, options);
    declared.into_inner()
}

struct File<'a> {
    path: &'a Path,
    /// The site file at which the includes began. Its directory is on Hadoop's class path.
    first: &'a Path,
    depth: usize,
}

pub fn read(path: &Path) -> Result<Vec<Property>> {
    let mut found = Vec::new();
    File { path, first: path, depth: 0 }.load(&mut found)?;
    Ok(found)
}

impl File<'_> {
    fn load(&self, found: &mut Vec<Property>) -> Result<()> {
        if self.depth > MAX_DEPTH {
            return Err(bad(self.path, "it includes itself"));
        }
        let text = text_of(self.path)?;
        let entities = entities(&text, self.path);
        let resolve = |_: Option<&str>, reference: &str| {
            Ok(entities.get(reference).and_then(|text| text.as_deref().ok()))
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&resolve),
            ..Default::default()
        };
        let document = Document::parse_with_options(&text, options).map_err(|error| {
            let unread = entities.values().filter_map(|text| text.as_ref().err());
            bad(self.path, unread.fold(error.to_string(), |all, why| format!("{all}; {why}")))
        })?;
        let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        self.visit(document.root_element(), &line_ends, found)
    }

    fn visit(&self, element: Node, line_ends: &[usize], found: &mut Vec<Property>) -> Result<()> {
        if element.has_tag_name("property") {
            found.extend(self.property(element, line_ends));
            return Ok(());
        }
        if let Some(href) = element.attribute("href").filter(|_| element.has_tag_name("include")) {
            let on_class_path = Some(locate(href, self.first)?).filter(|path| path.exists());
            let path = &on_class_path.map_or_else(|| locate(href, self.path), Ok)?;
            if path.exists() || !element.children().any(|child| child.has_tag_name("fallback")) {
                return File { path, first: self.first, depth: self.depth + 1 }.load(found);
            }
        }
        element.children().try_for_each(|child| self.visit(child, line_ends, found))
    }

    fn property(&self, element: Node, line_ends: &[usize]) -> Option<Property> {
        let field = |name: &str| {
            let child = element.children().rfind(|child| child.has_tag_name(name));
            let texts = child.map(|c| c.children().filter(|c| c.is_text()).flat_map(|c| c.text()));
            let text = texts.map(String::from_iter).filter(|text| !text.is_empty());
            text.or(element.attribute(name).map(String::from))
        };
        let (start, file) = (element.range().start, self.path.display());
        // The position of what an entity brought in is one in the entity's own text.
        let own = element.document().input_text().get(start..);
        let origin = match own.is_some_and(|text| text.starts_with("<property")) {
            true => format!("{file}:{}", line_ends.partition_point(|&end| end < start) + 1),
            false => file.to_string(),
        };
        Some(Property {
            name: field("name")?.trim().to_owned(),
            value: field("value").map(|value| value.trim().to_owned()),
            is_final: field("final").as_deref() == Some("true"),
            origin,
        })
    }
}
