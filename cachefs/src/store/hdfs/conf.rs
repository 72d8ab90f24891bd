//! Hadoop's XML configuration, read as Hadoop reads it: with XInclude, `${var}`, `<final>` and
//! padded values, all of which `hdfs-native`'s own reader ignores.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::HdfsUri;
use crate::{Kind, Result};

/// Keys that Hadoop has renamed and still takes.
const OLD_KEYS: [(&str, &str); 3] = [
    ("fs.default.name", "fs.defaultFS"),
    ("dfs.block.size", "dfs.blocksize"),
    ("dfs.http.address", "dfs.namenode.http-address"),
];
const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";
/// Hadoop's own limit on substitutions in one value. It also ends cycles of includes.
const MAX_DEPTH: usize = 20;

#[derive(Default)]
pub struct HadoopConf {
    raw: HashMap<String, String>,
    finals: HashSet<String>,
    /// `FILE:LINE` of each key.
    origins: HashMap<String, String>,
}

/// Hadoop's parser obeys a declared encoding; Latin-1 is the only other one in use.
fn decode(bytes: Vec<u8>) -> std::result::Result<String, (usize, &'static str)> {
    if bytes.contains(&0) {
        return Err((1, "it is saved as UTF-16; save it as UTF-8"));
    }
    let declaration = bytes.split(|&byte| byte == b'>').next().unwrap_or_default();
    if String::from_utf8_lossy(declaration).to_ascii_lowercase().contains("iso-8859-1") {
        return Ok(bytes.into_iter().map(char::from).collect());
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        (before.split(|&byte| byte == b'\n').count(), "it is not UTF-8; save it as UTF-8")
    })
}

impl HadoopConf {
    /// `$HADOOP_CONF_DIR`, else `$HADOOP_HOME/etc/hadoop`, else `/etc/hadoop/conf`.
    pub fn directory() -> PathBuf {
        let variable = |name| std::env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        variable("HADOOP_CONF_DIR")
            .or_else(|| Some(variable("HADOOP_HOME")?.join("etc/hadoop")))
            .unwrap_or_else(|| "/etc/hadoop/conf".into())
    }

    /// What a client of HDFS reads.
    pub fn from_environment() -> Result<Self> {
        Self::from_directory(&Self::directory())
    }

    fn from_directory(directory: &Path) -> Result<Self> {
        Self::from_files(["core-site.xml", "hdfs-site.xml"].map(|name| directory.join(name)))
    }

    /// A file that does not exist is left out.
    pub fn from_files(paths: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let mut conf = HadoopConf::default();
        for path in paths {
            if path.exists() {
                conf.load(&path, 0)?;
            }
        }
        Ok(conf)
    }

    fn load(&mut self, path: &Path, depth: usize) -> Result<()> {
        let bad = |why: &dyn std::fmt::Display| {
            Kind::Invalid.because(format_args!("{}: {why}", path.display()))
        };
        if depth > MAX_DEPTH {
            return Err(bad(&"it includes itself"));
        }
        let bytes = std::fs::read(path).map_err(|error| bad(&error))?;
        let text = decode(bytes).map_err(|(line, why)| {
            Kind::Invalid.because(format_args!("{}:{line}: {why}", path.display()))
        })?;
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document =
            roxmltree::Document::parse_with_options(&text, options).map_err(|e| bad(&e))?;
        self.visit(document.root_element(), path, depth)
    }

    fn visit(&mut self, element: roxmltree::Node, path: &Path, depth: usize) -> Result<()> {
        if element.has_tag_name("property") {
            self.add(element, path);
            return Ok(());
        }
        if element.has_tag_name((XINCLUDE, "include")) {
            let href = element.attribute("href").unwrap_or_default();
            let included = path.with_file_name(href.strip_prefix("file://").unwrap_or(href));
            let has_fallback = element.children().any(|c| c.has_tag_name((XINCLUDE, "fallback")));
            if included.exists() || !has_fallback {
                return self.load(&included, depth + 1);
            }
        }
        element.children().try_for_each(|child| self.visit(child, path, depth))
    }

    fn add(&mut self, property: roxmltree::Node, path: &Path) {
        let field = |name: &str| {
            let child = property.children().find(|child| child.has_tag_name(name));
            let texts = child.map(|c| c.children().filter(|c| c.is_text()).flat_map(|c| c.text()));
            let text = texts.map(String::from_iter).or(property.attribute(name).map(String::from));
            text.map(|text| text.trim().to_owned())
        };
        let (Some(name), Some(value)) = (field("name"), field("value")) else { return };
        let name = OLD_KEYS.iter().find(|keys| keys.0 == name).map_or(name, |keys| keys.1.into());
        if self.finals.contains(&name) {
            return;
        }
        if field("final").as_deref() == Some("true") {
            self.finals.insert(name.clone());
        }
        let line = property.document().text_pos_at(property.range().start).row;
        self.origins.insert(name.clone(), format!("{}:{line}", path.display()));
        self.raw.insert(name, value);
    }

    /// The value with its variables filled in. An empty value counts as unset.
    pub fn get(&self, key: &str) -> Option<String> {
        let mut value = self.raw.get(key)?.clone();
        for _ in 0..MAX_DEPTH {
            // The first variable that has none inside it.
            let innermost = value.match_indices("${").find_map(|(start, _)| {
                let end = start + 2 + value[start + 2..].find(['}', '$'])?;
                value[end..].starts_with('}').then_some((start, end))
            });
            let Some((start, end)) = innermost else { break };
            let Some(filling) = self.variable(&value[start + 2..end]) else { break };
            value.replace_range(start..=end, &filling);
        }
        Some(value).filter(|value| !value.is_empty())
    }

    fn variable(&self, name: &str) -> Option<String> {
        let Some(name) = name.strip_prefix("env.") else { return self.raw.get(name).cloned() };
        let set = |name| std::env::var(name).ok();
        match (name.split_once(":-"), name.split_once('-')) {
            (Some((name, default)), _) => {
                set(name).filter(|v| !v.is_empty()).or(Some(default.into()))
            }
            (_, Some((name, default))) => set(name).or(Some(default.into())),
            _ => set(name),
        }
    }

    pub fn is_final(&self, key: &str) -> bool {
        self.finals.contains(key)
    }

    /// `fs.defaultFS`, if that is HDFS.
    pub fn default_store(&self) -> Option<HdfsUri> {
        self.get("fs.defaultFS")?.parse().ok()
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        let value = self.get(key).unwrap_or_default();
        value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// A number, with Hadoop's binary suffixes as in `128m`.
    pub fn number(&self, key: &str) -> Result<Option<u64>> {
        let Some(text) = self.get(key) else { return Ok(None) };
        let lower = text.to_ascii_lowercase();
        let power = "kmgt".chars().position(|suffix| lower.ends_with(suffix)).map_or(0, |i| i + 1);
        let digits = &lower[..lower.len() - power.min(1)];
        let number = digits.parse::<u64>().ok().and_then(|n| n.checked_mul(1 << (10 * power)));
        number.map(Some).ok_or_else(|| {
            let origin = self.origins.get(key).map_or("Hadoop's configuration", String::as_str);
            Kind::Invalid.because(format_args!(
                "{origin}: {key} is '{text}'; write a number such as 3 or 128m"
            ))
        })
    }

    /// Every setting, in the plain form that `hdfs-native` understands.
    pub fn flattened(&self) -> HashMap<String, String> {
        self.raw.keys().map(|key| (key.clone(), self.list(key).join(","))).collect()
    }

    #[cfg(test)]
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let raw = pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        HadoopConf { raw, ..Default::default() }
    }
}

#[cfg(test)]
mod tests;
