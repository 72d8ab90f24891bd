//! A ViewFs mount table, as Hadoop's configuration gives it. No I/O.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::store::{HadoopConf, HdfsUri};
use crate::{Kind, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// Absolute in the table.
    pub from: PathBuf,
    /// `None` if it leads out of HDFS.
    pub to: Option<HdfsUri>,
}

#[derive(Debug)]
pub struct MountTable {
    pub name: String,
    /// The deepest first. A fallback is one from the root.
    pub links: Vec<Link>,
}

impl MountTable {
    /// An empty `name` means the default table.
    pub fn read(name: &str, conf: &HadoopConf) -> Result<Self> {
        let default = || conf.get("fs.viewfs.mounttable.default.name.key");
        let name = Some(name.to_owned()).filter(|name| !name.is_empty()).or_else(default);
        let name = name.unwrap_or("default".into());
        let prefix = format!("fs.viewfs.mounttable.{name}.");
        let mut links = Vec::new();
        for key in conf.keys() {
            let from = match key.strip_prefix(&prefix) {
                Some("linkFallback" | "linkMergeSlash") => "/",
                Some(rest) if rest.starts_with("link./") => &rest["link.".len()..],
                Some(rest) if rest.starts_with("linkRegex") => {
                    let why = "the mount cannot tell which paths such a link takes; mount hdfs://... instead";
                    return Err(Kind::Unsupported.because(why).during(key));
                }
                // It is not served, and its paths must not fall to another link.
                Some(rest) if rest.starts_with("link") => {
                    let from = rest
                        .find('/')
                        .map(|start| Path::new(&rest[start..]).components().collect());
                    links.extend(from.map(|from| Link { from, to: None }));
                    continue;
                }
                _ => continue,
            };
            let target = conf.get(key).unwrap_or_default();
            let to = target.starts_with("hdfs:").then(|| target.parse::<HdfsUri>()).transpose();
            let from = Path::new(from).components().collect();
            links.push(Link { from, to: to.map_err(|error| error.during(key))? });
        }
        if links.iter().all(|link| link.to.is_none()) {
            return Err(Kind::Invalid.because(format_args!(
                "no {prefix}link.* in Hadoop's configuration leads to HDFS; check HADOOP_CONF_DIR"
            )));
        }
        links.sort_by(|a, b| b.from.cmp(&a.from));
        Ok(MountTable { name, links })
    }

    /// Where an absolute path leads, if that is HDFS.
    pub fn resolve(&self, path: &Path) -> Option<HdfsUri> {
        let link = self.links.iter().find(|link| path.starts_with(&link.from))?;
        let (to, rest) = (link.to.as_ref()?, path.strip_prefix(&link.from).ok()?);
        Some(HdfsUri {
            authority: to.authority.clone(),
            path: to.path.join(rest).components().collect(),
        })
    }

    /// The names in a directory that are links, or lead to some.
    pub fn own_names(&self, directory: &Path) -> BTreeSet<OsString> {
        let below = self.links.iter().filter_map(|link| link.from.strip_prefix(directory).ok());
        below.filter_map(|rest| Some(rest.iter().next()?.to_owned())).collect()
    }

    /// Whether the table itself gives the path its meaning, so that it cannot be moved or removed.
    pub fn fixes(&self, path: &Path) -> bool {
        self.links.iter().any(|link| link.from.starts_with(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(links: &[(&str, &str)]) -> Result<MountTable> {
        let keys =
            Vec::from_iter(links.iter().map(|(key, _)| format!("fs.viewfs.mounttable.t.{key}")));
        let pairs = keys.iter().zip(links).map(|(key, (_, to))| (key.as_str(), *to));
        MountTable::read("t", &HadoopConf::of(&Vec::from_iter(pairs)))
    }

    #[test]
    fn the_deepest_link_wins_and_the_fallback_has_the_rest() {
        let table = table(&[
            ("linkFallback", "hdfs://a/rest"),
            ("link./data/", "hdfs://a/d"),
            ("link./data/x/new", "hdfs://b/"),
            ("link./cloud", "s3a://bucket/"),
            ("linkNfly../data/both", "hdfs://a/x,hdfs://b/x"),
        ]);
        let table = table.unwrap();
        let target = |path: &str| {
            table.resolve(path.as_ref()).map(|to| format!("{}{}", to.authority, to.path.display()))
        };
        for (path, expected) in
            [("/data/f", "a/d/f"), ("/data/x/new/f", "b/f"), ("/datas", "a/rest/datas")]
        {
            assert_eq!(target(path).as_deref(), Some(expected));
        }
        assert_eq!([target("/cloud/f"), target("/data/both/f")], [None, None]);
        assert_eq!(table.own_names("/".as_ref()), ["cloud", "data"].map(OsString::from).into());
        assert!(table.fixes("/data/x".as_ref()) && !table.fixes("/data/f".as_ref()));
    }

    #[test]
    fn a_table_without_hdfs_or_with_a_bad_link_is_refused() {
        assert!(table(&[("link./cloud", "s3a://bucket/")]).is_err());
        assert!(table(&[("link./a", "hdfs://a:x/")]).unwrap_err().to_string().contains("link./a"));
    }
}
