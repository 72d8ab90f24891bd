//! The roll: the list of the disk tier's splits that lets the next start use them again.
//!
//! `splits/roll` is the line `memloop roll 1`, then a record for each split from the least recently
//! used on, then the CRC-32C of all that. A record has, little-endian: the file's number (8 bytes),
//! the content key (16), the length (8), the split size (8), the split's index (4) and its CRC-32C
//! (4). Nothing is synced, and the roll may lag the files: no split is read before its checksum has
//! been compared, and whatever the roll does not list is deleted.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use memloop_proto::{ContentKey, Region, SplitId, Tier};

use super::index::{Entry, Index, Progress};
use super::ledger::{Claim, EntryId, SlotId};
use super::{Cache, tiers};
use crate::store::Layout;

const NAME: &str = "roll";
const HEADER: &[u8] = b"memloop roll 1\n";
const RECORD_BYTES: usize = 48;
/// The pause after writing the roll, as a multiple of the time that it took.
const REST: u32 = 50;
const LEAST_REST: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Record {
    slot: SlotId,
    key: ContentKey,
    layout: Layout,
    checksum: u32,
}

fn encode(records: impl Iterator<Item = Record>) -> Vec<u8> {
    let mut bytes = HEADER.to_vec();
    for Record { slot, key, layout, checksum } in records {
        bytes.put_u64_le(slot.entry.0);
        bytes.put_slice(&key.to_bytes());
        bytes.put_u64_le(layout.len);
        bytes.put_u64_le(layout.block_size);
        bytes.put_u32_le(slot.index);
        bytes.put_u32_le(checksum);
    }
    bytes.put_u32_le(crc32c::crc32c(&bytes));
    bytes
}

fn decode(bytes: &[u8]) -> Option<Vec<Record>> {
    let (bytes, checksum) = bytes.split_last_chunk()?;
    let records = bytes
        .strip_prefix(HEADER)
        .filter(|_| crc32c::crc32c(bytes) == u32::from_le_bytes(*checksum))?;
    let record = |mut record: &[u8]| {
        let entry = EntryId(record.get_u64_le());
        let key = ContentKey::from_bytes(record.get_u128().to_be_bytes());
        let layout = Layout { len: record.get_u64_le(), block_size: record.get_u64_le() };
        let slot = SlotId { entry, index: record.get_u32_le() };
        let is_sane = layout.block_size > 0 && layout.splits().contains(&slot.index);
        is_sane.then(|| Record { slot, key, layout, checksum: record.get_u32_le() })
    };
    records.chunks_exact(RECORD_BYTES).map(record).collect()
}

/// Takes in what the roll lists, as far as the limit allows, and deletes the rest.
pub fn restore(index: &mut Index) -> io::Result<()> {
    let directory = index.tiers.splits.clone();
    let mut records = fs::read(directory.join(NAME)).map_or_else(
        |_| Vec::new(),
        |bytes| {
            decode(&bytes).unwrap_or_else(|| {
                tracing::warn!(
                    "the disk tier's roll is damaged or of a later version; starting empty"
                );
                Vec::new()
            })
        },
    );
    let mut files = HashSet::new();
    for found in fs::read_dir(&directory)? {
        let found = found?;
        match found.file_name().to_str().and_then(|name| name.parse().ok()) {
            Some(number) => _ = files.insert(EntryId(number)),
            None if found.file_name() == NAME => {}
            None => fs::remove_file(found.path())?,
        }
    }
    records.retain(|record| files.contains(&record.slot.entry));
    let bytes = |record: &Record| tiers::allocated(record.layout.split_len(record.slot.index));
    let mut wanted: u64 = records.iter().map(bytes).sum();
    for record in records {
        let Record { slot, key, layout, checksum } = record;
        if wanted > index.ledger.ceiling(Tier::Disk) {
            wanted -= bytes(&record);
            continue;
        }
        if files.remove(&slot.entry) {
            index.add_entry_as(slot.entry, layout, Region::Invariant);
            index.set_key(slot.entry, Some(key));
            // A reader's passthrough descriptor outlives the daemon that gave it.
            index.entry(slot.entry).exposed = true;
        }
        let claim = Claim {
            region: Region::Invariant,
            tier: Tier::Disk,
            bytes: bytes(&record),
            held: false,
        };
        index.adopt_split(slot, claim, checksum);
    }
    files.into_iter().try_for_each(|unlisted| index.tiers.unlink(unlisted, Tier::Disk, 0))?;
    free_unlisted_ranges(index)
}

/// A crash may have left parts of splits that nothing would count.
fn free_unlisted_ranges(index: &mut Index) -> io::Result<()> {
    let is_partial = |entry: &Entry| entry.splits.len() < entry.layout.splits().len();
    let partial = index.entries.iter().filter(|(_, entry)| is_partial(entry)).map(|(&id, _)| id);
    for id in partial.collect::<Vec<_>>() {
        if index.is_mapped(id) {
            index.unlink_restored(id)?;
            continue;
        }
        let (file, entry) = (index.file(id, Tier::Disk)?, &index.entries[&id]);
        let kept = entry.splits.keys().map(|&split| entry.layout.range(split));
        let (mut from, end) = (0, tiers::allocated(entry.layout.len));
        for next in kept.chain(std::iter::once(end..end)) {
            if tiers::allocated(from) < next.start {
                tiers::punch(&file, from..next.start)?;
            }
            from = next.end;
        }
    }
    Ok(())
}

impl Cache {
    /// Never returns.
    pub(super) async fn keep_roll(self: Arc<Self>) {
        loop {
            self.signals.roll.notified().await;
            let (cache, began) = (self.clone(), Instant::now());
            // A panic has been logged, and the old roll is still safe to use.
            let _ = tokio::task::spawn_blocking(move || cache.write_roll()).await;
            tokio::time::sleep(LEAST_REST.max(began.elapsed() * REST)).await;
        }
    }

    pub(super) fn write_roll(&self) {
        let _turn = self.writing_roll.lock();
        let (mut records, directory) = {
            let index = self.index.lock();
            (index.records(), index.tiers.splits.clone())
        };
        records.sort_by_key(|(last_used, _)| *last_used);
        let (roll, partial) = (directory.join(NAME), directory.join("roll.partial"));
        let written = fs::write(&partial, encode(records.into_iter().map(|(_, record)| record)));
        if let Err(error) = written.and_then(|()| fs::rename(partial, &roll)) {
            tracing::warn!("cannot write {}: {error}", roll.display());
        }
    }

    /// If the split is from before this start, compares its checksum, and drops it if that differs.
    pub(super) async fn check(self: &Arc<Self>, split: SplitId) {
        let unchecked = move |index: &Index| {
            let slot = SlotId { entry: index.find(split.key)?, index: split.index };
            matches!(index.progress(slot), Some(Progress::Unchecked)).then_some(slot)
        };
        if unchecked(&self.index.lock()).is_none() {
            return;
        }
        let (turn, cache) = (self.checking.of(split).lock_owned().await, self.clone());
        let compare = move || {
            let (_turn, mut index) = (turn, cache.index.lock());
            let slot = unchecked(&index)?;
            let range = index.entry(slot.entry).layout.range(slot.index);
            let (file, expected) =
                (index.file(slot.entry, Tier::Disk), index.ledger.get(slot)?.checksum);
            index.ledger.add_leases(slot, 1);
            drop(index);
            let found = file.and_then(|file| tiers::scan(&file, None, range));
            let mut index = cache.index.lock();
            index.ledger.add_leases(slot, -1);
            if found.is_ok_and(|found| found == expected) && unchecked(&index) == Some(slot) {
                index.entry(slot.entry).splits.insert(slot.index, Progress::Complete);
            } else {
                tracing::warn!("a split on disk is damaged, and will be fetched again");
                index.condemn(slot);
            }
            Some(())
        };
        // After a panic the split is still unchecked, and so is not read.
        let _ = tokio::task::spawn_blocking(compare).await;
    }
}

impl Index {
    /// Drops an entry without making a hole in its file, which somebody is still reading.
    fn unlink_restored(&mut self, id: EntryId) -> io::Result<()> {
        self.set_key(id, None);
        self.slots(id).into_iter().for_each(|slot| _ = self.ledger.remove(slot));
        self.entries.remove(&id);
        self.tiers.unlink(id, Tier::Disk, 0)
    }

    /// With each one's last use. A copy that only its supplier may read is left out.
    fn records(&self) -> Vec<(u64, Record)> {
        let mut records = Vec::new();
        for (&entry, its) in self.entries.iter().filter(|(_, its)| its.supplier.is_none()) {
            for (&index, _) in its.splits.iter().filter(|(_, progress)| progress.is_whole()) {
                let slot = SlotId { entry, index };
                if let (Some(key), Some(kept)) = (its.key, self.ledger.get(slot))
                    && kept.claim.tier == Tier::Disk
                {
                    records.push((
                        kept.last_used,
                        Record { slot, key, layout: its.layout, checksum: kept.checksum },
                    ));
                }
            }
        }
        records
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> Record {
        Record {
            slot: SlotId { entry: EntryId(7), index: 1 },
            key: "000102030405060708090a0b0c0d0e0f".parse().unwrap(),
            layout: Layout { len: 5000, block_size: 4096 },
            checksum: 0xaabb_ccdd,
        }
    }

    #[test]
    fn version_1_has_the_documented_bytes() {
        let mut bytes = b"memloop roll 1\n\x07\0\0\0\0\0\0\0".to_vec();
        bytes.extend(0..16);
        bytes.extend(b"\x88\x13\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\x01\0\0\0\xdd\xcc\xbb\xaa");
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        assert_eq!(decode(&bytes), Some(vec![record()]));
        assert_eq!(encode([record()].into_iter()), bytes);
    }

    #[test]
    fn any_damage_voids_the_roll() {
        let bytes = encode([record()].into_iter());
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert_eq!((decode(&damaged), decode(&bytes[..at])), (None, None));
        }
    }
}
