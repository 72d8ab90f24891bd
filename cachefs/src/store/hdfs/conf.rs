//! Hadoop's XML configuration, read as Hadoop reads it: with XInclude, `${var}`, `<final>` and
//! padded values, all of which `hdfs-native`'s own reader ignores.

mod xml;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use self::xml::Property;
use super::HdfsUri;
use crate::{Caller, Kind, Result, users};

/// Keys that Hadoop has renamed and still takes.
const OLD_KEYS: [(&str, &str); 5] = [
    ("dfs.https.address", "dfs.namenode.https-address"),
    ("io.bytes.per.checksum", "dfs.bytes-per-checksum"),
    ("fs.default.name", "fs.defaultFS"),
    ("dfs.block.size", "dfs.blocksize"),
    ("dfs.http.address", "dfs.namenode.http-address"),
];
/// Hadoop's own limit on substitutions in one value.
const MAX_DEPTH: usize = 20;

#[derive(Clone, Default)]
pub struct HadoopConf {
    raw: HashMap<String, String>,
    finals: HashSet<String>,
    /// `FILE:LINE` of each key.
    origins: HashMap<String, String>,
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
        paths.into_iter().try_fold(HadoopConf::default(), |conf, path| conf.with_file(&path))
    }

    /// These settings, and over them those of one more file, if it exists.
    pub fn with_file(&self, path: &Path) -> Result<Self> {
        let mut conf = self.clone();
        if path.exists() {
            xml::read(path)?.into_iter().for_each(|property| conf.add(property));
        }
        Ok(conf)
    }

    fn add(&mut self, Property { name, value, is_final, origin }: Property) {
        let name = OLD_KEYS.iter().find(|keys| keys.0 == name).map_or(name, |keys| keys.1.into());
        if let Some(value) = value.filter(|_| !self.finals.contains(&name)) {
            self.origins.insert(name.clone(), origin);
            self.raw.insert(name.clone(), value);
        }
        if is_final {
            self.finals.insert(name);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.raw.keys().map(String::as_str)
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
        let set = |name| std::env::var(name).ok();
        let Some(name) = name.strip_prefix("env.") else {
            // Java's system properties come first. These are the ones that site files use.
            return match name {
                "user.name" => Some(users::user_name(Caller::this_process().uid)),
                "user.home" => set("HOME"),
                _ => self.raw.get(name).cloned(),
            };
        };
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

    /// Hadoop takes any other word than `true` and `false` for unset.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.to_ascii_lowercase().parse().ok()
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
