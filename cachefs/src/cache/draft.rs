//! The Variant copy of a file that is being written.
//!
//! Nobody can read a draft. It gets its key only once the store has the whole file, so the cache
//! never holds what the store lacks. A draft cannot fail: a split with no room is left out.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use memloop_proto::{ContentKey, Region, Tier};

use super::index::{Index, Progress};
use super::ledger::{Claim, EntryId, SlotId};
use super::{Cache, tiers};
use crate::store::{Layout, Source};

pub struct Draft {
    cache: Arc<Cache>,
    /// `None` once it is published.
    entry: Option<EntryId>,
    layout: Layout,
    /// Keeps the last split's file open between writes.
    tail: Option<Arc<File>>,
}

impl Cache {
    /// A draft that continues a file of `layout`. If that is `previous`, and is in Variant and
    /// unused, the draft takes over its splits; otherwise they are discarded.
    pub fn draft(self: &Arc<Self>, layout: Layout, previous: Option<ContentKey>) -> Draft {
        let mut index = self.index.lock();
        let old = previous.and_then(|key| index.find(key));
        let entry = match old {
            Some(old) if index.can_continue(old, layout) => {
                index.set_key(old, None);
                index.entry(old).watch = None;
                old
            }
            _ => {
                old.inspect(|&old| index.discard(old));
                index.add_entry(layout, Region::Variant)
            }
        };
        Draft { cache: self.clone(), entry: Some(entry), layout, tail: None }
    }
}

impl Index {
    fn can_continue(&self, id: EntryId, layout: Layout) -> bool {
        let entry = &self.entries[&id];
        let own = |slot| {
            !self.is_in_use(slot)
                && self.ledger.get(slot).is_some_and(|slot| slot.claim.region == Region::Variant)
        };
        entry.layout == layout && entry.supplier.is_none() && self.slots(id).into_iter().all(own)
    }
}

impl Draft {
    pub fn len(&self) -> u64 {
        self.layout.len
    }

    pub async fn append(&mut self, mut data: &[u8]) {
        let Some(entry) = self.entry else { return };
        while !data.is_empty() {
            let Layout { len, block_size } = self.layout;
            let filled = len % block_size;
            let (piece, rest) = data.split_at(data.len().min((block_size - filled) as usize));
            let slot = SlotId { entry, index: self.layout.index_of(len) };
            self.tail = self.grow(slot, filled, piece.len() as u64).await;
            let outcome = self.tail.as_ref().map(|file| file.write_all_at(piece, len));
            let written = matches!(outcome, Some(Ok(())));
            self.layout.len += piece.len() as u64;
            let mut index = self.cache.index.lock();
            index.entry(entry).layout = self.layout;
            match index.ledger.get(slot).copied() {
                Some(its) if written && its.claim.tier == Tier::Disk => {
                    let checksum = crc32c::crc32c_append(its.checksum, piece);
                    index.ledger.update(slot, |slot| slot.checksum = checksum);
                }
                _ if written => {}
                its => {
                    if let (Some(its), Some(Err(error))) = (its, &outcome) {
                        index.note_error(its.claim.tier, error);
                    }
                    index.remove_split(slot);
                }
            }
            data = rest;
        }
    }

    /// Finds space for `more` bytes after the split's first `filled`: in memory, else on disk.
    async fn grow(&self, slot: SlotId, filled: u64, more: u64) -> Option<Arc<File>> {
        let bytes = tiers::allocated(filled + more) - tiers::allocated(filled);
        let tier = self.cache.index.lock().ledger.get(slot).map(|slot| slot.claim.tier);
        if (tier.is_none() && filled > 0) || self.cache.bypass.is_on() {
            return None;
        }
        if tier != Some(Tier::Disk) {
            if let Some(file) = self.charge(slot, Tier::Memory, bytes).await {
                return file;
            }
            if filled > 0 {
                let _turn = self.cache.making_room.lock().await;
                let cache = self.cache.clone();
                let moved = tokio::task::spawn_blocking(move || {
                    Cache::transfer(cache.index.lock(), slot, Tier::Disk)
                })
                .await;
                moved.ok()?.then_some(())?;
            }
        }
        self.charge(slot, Tier::Disk, bytes).await?
    }

    /// `None` if the tier has no room; no file if it has failed.
    async fn charge(&self, slot: SlotId, tier: Tier, bytes: u64) -> Option<Option<Arc<File>>> {
        let claim = Claim { region: Region::Variant, tier, bytes, held: false };
        let attempt = |index: &mut Index| {
            index.ledger.fits(claim).then(|| match index.progress(slot) {
                None => index.add_split(slot, claim, Progress::Complete).ok(),
                Some(_) => {
                    index.ledger.charge(slot, claim);
                    index.file(slot.entry, tier).ok()
                }
            })
        };
        self.cache.with_room(claim, attempt).await
    }

    /// Makes the draft the cached copy of `source`, if it is of the same shape and is the first.
    /// `supplier` is the uid that wrote it, unless the daemon itself sent these bytes to the store.
    pub fn publish(mut self, source: &Arc<dyn Source>, supplier: Option<u32>, watch: bool) -> bool {
        let version = source.version();
        let mut index = self.cache.index.lock();
        let matches = self.cache.takes(version) && version.layout == self.layout;
        let Some(id) = self.entry.take_if(|_| matches && index.find(version.key).is_none()) else {
            return false;
        };
        let entry = index.entry(id);
        entry.supplier = supplier;
        entry.watch = watch.then(|| source.clone());
        entry.last_used = std::time::Instant::now();
        index.set_key(id, Some(version.key));
        index.free_if_empty(id);
        true
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(entry) = self.entry {
            self.cache.index.lock().discard(entry);
        }
    }
}
