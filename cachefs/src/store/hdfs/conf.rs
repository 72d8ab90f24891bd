//! Hadoop's XML configuration, read as Hadoop reads it: with XInclude, `${var}`, `<final>` and
//! padded values, all of which `hdfs-native`'s own reader ignores.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::{Kind, Result};

const SITE_FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];
const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";
/// Hadoop's own limit on substitutions in one value. It also ends cycles of includes.
const MAX_DEPTH: usize = 20;

#[derive(Default)]
pub struct HadoopConf {
    raw: HashMap<String, String>,
    finals: HashSet<String>,
}

impl HadoopConf {
    /// Reads `$HADOOP_CONF_DIR`, else `$HADOOP_HOME/etc/hadoop`, else `/etc/hadoop/conf`.
    pub fn from_environment() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let directory = variable("HADOOP_CONF_DIR")
            .or_else(|| Some(variable("HADOOP_HOME")?.join("etc/hadoop")))
            .unwrap_or_else(|| "/etc/hadoop/conf".into());
        Self::from_directory(&directory)
    }

    fn from_directory(directory: &Path) -> Result<Self> {
        let mut conf = HadoopConf::default();
        for path in SITE_FILES.map(|name| directory.join(name)) {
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
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(bad(&"it is saved as UTF-16; save it as UTF-8"));
        }
        let text = String::from_utf8_lossy(&bytes);
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document =
            roxmltree::Document::parse_with_options(&text, options).map_err(|e| bad(&e))?;
        self.visit(document.root_element(), path, depth)
    }

    fn visit(&mut self, element: roxmltree::Node, path: &Path, depth: usize) -> Result<()> {
        if element.has_tag_name("property") {
            self.add(element);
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

    fn add(&mut self, property: roxmltree::Node) {
        let field = |name: &str| {
            let child = property.children().find(|child| child.has_tag_name(name));
            let texts = child.map(|c| c.children().filter(|c| c.is_text()).flat_map(|c| c.text()));
            let text = texts.map(String::from_iter).or(property.attribute(name).map(String::from));
            text.map(|text| text.trim().to_owned())
        };
        let (Some(name), Some(value)) = (field("name"), field("value")) else { return };
        if self.finals.contains(&name) {
            return;
        }
        if field("final").as_deref() == Some("true") {
            self.finals.insert(name.clone());
        }
        self.raw.insert(name, value);
    }

    /// The value with its variables filled in. An empty value counts as unset.
    pub fn get(&self, key: &str) -> Option<String> {
        let mut value = self.raw.get(key)?.clone();
        for _ in 0..MAX_DEPTH {
            let Some(end) = value.find('}') else { break };
            let Some(start) = value[..end].rfind("${") else { break };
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
            Kind::Invalid.because(format_args!("Hadoop's {key} is '{text}', which is not a number"))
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
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<HadoopConf> {
        let directory = tempfile::tempdir().unwrap();
        for (name, body) in files {
            let xml =
                format!("\u{feff}<configuration xmlns:xi='{XINCLUDE}'>{body}</configuration>");
            std::fs::write(directory.path().join(name), xml).unwrap();
        }
        HadoopConf::from_directory(directory.path())
    }

    #[test]
    fn includes_variables_finals_and_padding_read_as_in_hadoop() {
        let conf = read(&[
            ("more.xml", "<property><name> host </name><value>\r\n nn\r\n</value></property>"),
            (
                "core-site.xml",
                "<xi:include href='more.xml'/>
                 <xi:include href='absent.xml'><xi:fallback/></xi:include>
                 <property name='uri' value='hdfs://${host}:${env.MEMLOOP_UNSET:-8020}' final='true'/>",
            ),
            (
                "hdfs-site.xml",
                "<property><name>uri</name><value>other</value></property>
                 <property><name>ids</name><value>nn1, <!-- old --> nn2</value></property>
                 <property><name>size</name><value>128M</value></property>",
            ),
        ])
        .unwrap();
        assert_eq!(conf.get("uri").unwrap(), "hdfs://nn:8020");
        assert_eq!(conf.flattened()["ids"], "nn1,nn2");
        assert_eq!(conf.number("size").unwrap(), Some(128 << 20));
        assert!(conf.number("host").is_err());
    }

    #[test]
    fn a_fault_names_its_file() {
        for (body, cause) in [
            ("\n<property>", "core-site.xml: expected 'property' tag, not 'configuration' at 2:"),
            ("<xi:include href='absent.xml'/>", "absent.xml: No such file"),
            ("<xi:include href='core-site.xml'/>", "core-site.xml: it includes itself"),
        ] {
            let message = read(&[("core-site.xml", body)]).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
