//! The roll: the list of one disk's splits that lets the next start use them again.
//!
//! `splits/roll` is the line `memloop roll 2`, then a record for each split from the least recently
//! used on, then the CRC-32C of all that. A record has, little-endian: the file's number (8 bytes),
//! the content key (16), the length (8), the split size (8), the split's index (4), its CRC-32C (4),
//! and the only uid that may read it (4), which is all ones if any may. Version 1 lacks that uid.
//!
//! Nothing is synced, and the roll may lag the files: no split is read before its checksum has been
//! compared, and whatever the roll does not list is deleted.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use memloop_proto::ContentKey;

use memloop_text::small_file::replace;

use super::shared::Shared;
use super::state::{Contents, FileId, FileSpec, Origin, State, Stored, Tier, allocated};
use super::tier::{self, Directory};
use crate::store::Layout;
use crate::sys;

const NAME: &str = "roll";
const HEADER: &[u8] = b"memloop roll 2\n";
/// Each version's first line, and the length of its records.
const VERSIONS: [(&[u8], usize); 2] = [(b"memloop roll 1\n", 48), (HEADER, 52)];
const ANY_UID: u32 = u32::MAX;
/// The pause after writing the roll, as a multiple of the time that it took.
const REST: u32 = 50;
const LEAST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(60);
const LISTED_AT_ONCE: usize = 4096;

fn encode(records: impl Iterator<Item = Stored>) -> Vec<u8> {
    let mut bytes = HEADER.to_vec();
    for Stored { file, key, layout, index, checksum, private_to } in records {
        bytes.put_u64_le(file);
        bytes.put_slice(&key.to_bytes());
        bytes.put_u64_le(layout.len);
        bytes.put_u64_le(layout.block_size);
        bytes.put_u32_le(index);
        bytes.put_u32_le(checksum);
        bytes.put_u32_le(private_to.unwrap_or(ANY_UID));
    }
    bytes.put_u32_le(crc32c::crc32c(&bytes));
    bytes
}

fn decode(bytes: &[u8]) -> Option<Vec<Stored>> {
    let (bytes, checksum) = bytes.split_last_chunk()?;
    let (records, record_bytes) = VERSIONS
        .iter()
        .find_map(|&(header, record_bytes)| Some((bytes.strip_prefix(header)?, record_bytes)))
        .filter(|_| crc32c::crc32c(bytes) == u32::from_le_bytes(*checksum))?;
    let record = |mut record: &[u8]| {
        let file = record.get_u64_le();
        let key = ContentKey::from_bytes(record.get_u128().to_be_bytes());
        let layout = Layout { len: record.get_u64_le(), block_size: record.get_u64_le() };
        let (index, checksum) = (record.get_u32_le(), record.get_u32_le());
        let private_to = record.try_get_u32_le().ok().filter(|&uid| uid != ANY_UID);
        let is_sane = layout.block_size > 0 && layout.splits().contains(&index);
        is_sane.then_some(Stored { file, key, layout, index, checksum, private_to })
    };
    records.chunks_exact(record_bytes).map(record).collect()
}

/// Takes in what the roll lists, as far as `limit` allows, and deletes the rest.
pub fn restore(
    directory: &Directory,
    state: &mut State,
    (disk, limit): (Tier, u64),
    origin: Origin,
) -> io::Result<()> {
    let mut records = fs::read(directory.splits(disk).join(NAME)).map_or(Vec::new(), |bytes| {
        decode(&bytes).unwrap_or_else(|| {
            tracing::warn!("the disk tier's roll is damaged or of a later version; starting empty");
            Vec::new()
        })
    });
    let mut files = HashSet::new();
    for found in fs::read_dir(directory.splits(disk))? {
        let found = found?;
        match found.file_name().to_str().and_then(|name| name.parse::<u64>().ok()) {
            Some(number) => _ = files.insert(number),
            None if found.file_name() == NAME => {}
            None => fs::remove_file(found.path())?,
        }
    }
    records.retain(|record| files.contains(&record.file) && !state.disk().has(record.key));
    keep_consistent(&mut records);
    let bytes = |record: &Stored| allocated(record.layout.split_len(record.index));
    let mut excess = records.iter().map(bytes).sum::<u64>().saturating_sub(limit);
    records.retain(|record| {
        let fits = excess == 0;
        excess = excess.saturating_sub(bytes(record));
        fits
    });
    let mut by_file: HashMap<u64, Vec<Stored>> = HashMap::new();
    records.iter().for_each(|record| by_file.entry(record.file).or_default().push(*record));
    for number in files {
        let id = FileId { tier: disk, number, contents: Contents::Splits { block_size: 0 } };
        let splits = by_file.get_mut(&number);
        if !splits.map_or(Ok(false), |splits| free_unlisted_ranges(directory, id, splits))? {
            by_file.remove(&number);
            directory.unlink(id)?;
        }
    }
    for record in records {
        if let Some(splits) = by_file.get(&record.file) {
            // A reader's passthrough descriptor outlives the daemon that gave it.
            let may_be_mapped = is_whole(splits) && directory.is_exposable(disk);
            state.disk().restore(disk, record, origin, may_be_mapped);
        }
    }
    Ok(())
}

/// The cache may change while the roll is gathered. This leaves one key for each file, one file for
/// each key, and one record for each split.
fn keep_consistent(records: &mut Vec<Stored>) {
    let files: HashMap<_, _> = records.iter().map(|its| (its.key, its.file)).collect();
    let keys: HashMap<_, _> = records.iter().map(|its| (its.file, (its.key, its.layout))).collect();
    let mut seen = HashSet::new();
    records.retain(|its| {
        files[&its.key] == its.file
            && keys[&its.file] == (its.key, its.layout)
            && seen.insert((its.file, its.index))
    });
}

fn is_whole(splits: &[Stored]) -> bool {
    splits.len() == splits[0].layout.splits().len()
}

/// A crash may have left parts of splits that nothing would count. Returns false if somebody is still
/// reading the file, which must then go whole.
fn free_unlisted_ranges(
    directory: &Directory,
    id: FileId,
    splits: &mut [Stored],
) -> io::Result<bool> {
    if is_whole(splits) {
        return Ok(true);
    }
    let file = directory.open(FileSpec { id, create: None })?;
    if directory.is_exposable(id.tier) && sys::open_elsewhere(&file).unwrap_or(true) {
        return Ok(false);
    }
    splits.sort_by_key(|split| split.index);
    let kept = splits.iter().map(|split| split.layout.range(split.index));
    let (mut from, end) = (0, allocated(splits[0].layout.len));
    for next in kept.chain(std::iter::once(end..end)) {
        if allocated(from) < next.start {
            tier::punch(&file, from..next.start)?;
        }
        from = next.end;
    }
    Ok(true)
}

pub struct Roll {
    shared: Arc<Shared>,
    disk: Tier,
    /// The checksum of the one that was last written.
    written: parking_lot::Mutex<Option<[u8; 4]>>,
}

impl Roll {
    pub fn new(shared: &Arc<Shared>, disk: Tier) -> Arc<Self> {
        Arc::new(Roll { shared: shared.clone(), disk, written: None.into() })
    }

    /// Never returns.
    pub async fn keep(self: Arc<Self>) {
        let mut changes = self.shared.signals.roll.subscribe();
        while changes.changed().await.is_ok() {
            let began = Instant::now();
            self.write().await;
            tokio::time::sleep((began.elapsed() * REST).clamp(LEAST_REST, LONGEST_REST)).await;
        }
    }

    pub async fn write(self: &Arc<Self>) {
        let (roll, threads) = (self.clone(), self.shared.tiers.executors.slow(self.disk));
        if let Err(error) = threads.run(move || roll.write_now()).await {
            tracing::warn!("cannot write the disk tier's roll: {error}");
        }
    }

    fn write_now(&self) -> io::Result<()> {
        let (mut written, mut cursor, mut listed) = (self.written.lock(), None, Vec::new());
        loop {
            let some = self.shared.with(|state| state.disk().list(&mut cursor, LISTED_AT_ONCE));
            listed.extend(some.into_iter().filter(|(_, disk, _)| *disk == self.disk));
            if cursor.is_none() {
                break;
            }
        }
        listed.sort_by_key(|(.., last_used)| *last_used);
        let bytes = encode(listed.into_iter().map(|(stored, ..)| stored));
        // The change may have been another disk's.
        if written.as_ref() != bytes.last_chunk() {
            replace(&self.shared.tiers.directory.splits(self.disk).join(NAME), &bytes)?;
            *written = bytes.last_chunk().copied();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> Stored {
        Stored {
            file: 7,
            index: 1,
            key: "000102030405060708090a0b0c0d0e0f".parse().unwrap(),
            layout: Layout { len: 5000, block_size: 4096 },
            checksum: 0xaabb_ccdd,
            private_to: None,
        }
    }

    fn documented(version: u8, uid: &[u8]) -> Vec<u8> {
        let mut bytes = format!("memloop roll {version}\n\x07\0\0\0\0\0\0\0").into_bytes();
        bytes.extend(0..16);
        bytes.extend(b"\x88\x13\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\x01\0\0\0\xdd\xcc\xbb\xaa");
        bytes.extend(uid);
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        bytes
    }

    #[test]
    fn each_version_has_the_documented_bytes() {
        assert_eq!(decode(&documented(1, b"")), Some(vec![record()]));
        for (private_to, uid) in [(None, [0xff; 4]), (Some(9), [9, 0, 0, 0])] {
            let record = Stored { private_to, ..record() };
            assert_eq!(decode(&documented(2, &uid)), Some(vec![record]));
            assert_eq!(encode([record].into_iter()), documented(2, &uid));
        }
        assert_eq!(decode(&documented(3, &[0xff; 4])), None);
    }

    #[test]
    fn of_records_that_contradict_each_other_the_later_is_kept() {
        let moved = Stored { file: 8, ..record() };
        let renamed = Stored { key: ContentKey::of("other"), ..record() };
        for later in [moved, renamed, record()] {
            let mut records = vec![record(), later];
            keep_consistent(&mut records);
            assert_eq!(records, [later]);
        }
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
