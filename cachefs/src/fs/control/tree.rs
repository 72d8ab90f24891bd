//! The files below a path, for the coordinator's rules.

use futures::TryStreamExt;
use memloop_proto::{Tree, TreeFile};

use super::named::Named;
use crate::store::FileKind;
use crate::{Kind, Result};

const MOST_NAMES: usize = 100_000;

/// Like Hadoop's input formats it skips names that start with `_` or `.`, such as `_temporary`.
pub async fn list(Named { store, who, below, .. }: &Named) -> Result<Tree> {
    let attr = store.stat(who, below).await?;
    let mut pending = vec![(below.clone(), attr.kind, Some(attr.stamp()))];
    let (mut files, mut names) = (Vec::new(), 0);
    while let Some((path, kind, stamp)) = pending.pop() {
        if kind != FileKind::Directory {
            let named = store.root().join(path).into_os_string().into_string().ok();
            let file = named.map(|path| TreeFile { path, stamp: stamp.unwrap_or(0) });
            files.extend(file.filter(|_| kind == FileKind::File));
            continue;
        }
        let listed = async {
            let mut listing = store.list(who, &path).await?;
            while let Some(its) = listing.try_next().await? {
                names += 1;
                if names > MOST_NAMES {
                    return Err(Kind::TooLarge
                        .because(format_args!("the tree has more than {MOST_NAMES} names")));
                } else if !matches!(its.name.as_encoded_bytes(), [b'_' | b'.', ..]) {
                    pending.push((path.join(its.name), its.kind, its.stamp));
                }
            }
            Ok(())
        };
        listed.await.or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })?;
    }
    Ok(Tree { files })
}
