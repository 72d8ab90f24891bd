//! Warms and pins a split, and pins again what was pinned when the last daemon crashed.

use std::sync::Arc;
use std::time::Duration;

use super::backend::Backend;
use crate::cache::{Origin, PinRecord};
use crate::store::{Bookmark, HdfsUri, Source};
use crate::{Caller, Kind, Result};

const RETRY: Duration = Duration::from_secs(10);

pub fn place_of(backend: &Backend, bookmark: &Bookmark) -> HdfsUri {
    let has_several = !backend.store.namespaces().is_empty();
    let authority = if has_several { bookmark.store.clone() } else { String::new() };
    HdfsUri { authority, path: bookmark.path.clone() }
}

/// Fetches the whole split, and then pins it if `pins` says so. Returns whether it was cached already.
pub async fn warm(
    backend: &Backend,
    source: &Arc<dyn Source>,
    index: u32,
    origin: Origin,
    pins: impl FnOnce() -> bool,
) -> Result<bool> {
    let guard = backend.cache.warm(source, index, origin).await?;
    if let Err(error) = guard.reach(source.version().layout.range(index).end).await {
        return source.check().await.and(Err(error));
    }
    if pins() {
        if backend.rules.is_past_quota(origin.treatment.tenant, guard.tier()) {
            return Err(Kind::Quota.because("its tenant is past a quota; see `memloop status`"));
        }
        backend.cache.pin(&guard, source).await;
    }
    Ok(guard.is_hit())
}

/// Returns once each is pinned, has been unpinned, or is gone from the store.
pub async fn pin_again(backend: Arc<Backend>) {
    let mut pending = backend.cache.pins().all().await;
    for round in 0.. {
        for record in std::mem::take(&mut pending) {
            match pin(&backend, &record).await {
                Ok(()) => {}
                Err(error) if error.is_gone() => {
                    _ = backend.cache.unpin(&[record.version.key]).await
                }
                Err(error) => {
                    if round == 0 {
                        tracing::warn!("cannot pin {:?} again yet: {error}", record.bookmark.path);
                    }
                    pending.push(record);
                }
            }
        }
        if pending.is_empty() {
            break;
        }
        tokio::time::sleep(RETRY).await;
    }
}

async fn pin(backend: &Backend, record: &PinRecord) -> Result<()> {
    let (cache, key) = (&backend.cache, record.version.key);
    let mut missing = record.indexes.clone();
    cache.pinned(key).iter().for_each(|index| _ = missing.remove(index));
    if missing.is_empty() {
        return Ok(());
    }
    let source = backend.store.reopen(&record.bookmark, record.version.clone()).await?;
    if source.is_gone().await {
        return Err(Kind::Stale.into());
    }
    source.check().await?;
    let origin =
        backend.origin(Caller::this_process(), || place_of(backend, &record.bookmark)).await;
    for index in missing.into_iter().filter(|&index| cache.pins().has(key, index)) {
        warm(backend, &source, index, origin, || cache.pins().has(key, index)).await?;
    }
    Ok(())
}
