//! Paths with wildcards, as Hadoop's commands take them: `*`, `?`, `[a-z]` and `{one,other}`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::GlobBuilder;

use crate::Usage;

pub fn has_wildcard(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.contains(['*', '?', '[', '{']))
}

/// What an absolute `pattern` matches. A path that exists stands for itself, whatever its name.
/// `names_in` gives nothing for what is not a directory.
pub async fn expand(
    pattern: &Path,
    exists: impl AsyncFn(&Path) -> Result<bool>,
    names_in: impl AsyncFn(&Path) -> Result<Vec<OsString>>,
) -> Result<Vec<PathBuf>> {
    if !has_wildcard(pattern) || exists(pattern).await? {
        return Ok(vec![pattern.into()]);
    }
    let (mut found, mut has_branched) = (vec![PathBuf::new()], false);
    for part in pattern {
        has_branched |= has_wildcard(part.as_ref());
        if !has_branched {
            found[0].push(part);
            continue;
        }
        let glob = GlobBuilder::new(&part.to_string_lossy()).empty_alternates(true).build();
        let matcher = glob.map_err(|error| Usage(error.to_string()))?.compile_matcher();
        for directory in std::mem::take(&mut found) {
            let names = names_in(&directory).await?.into_iter();
            found.extend(
                names.filter(|name| matcher.is_match(name)).map(|name| directory.join(name)),
            );
        }
    }
    ensure!(!found.is_empty(), "nothing matches it");
    found.sort();
    Ok(found)
}
