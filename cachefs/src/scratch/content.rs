//! The bytes of one file of `scratch/`. Each page is in memory, on disk or a hole, so a file spills
//! wherever memory runs out. Each tier has a sparse file with the pages at their own offsets.
//!
//! Invariant: a page is in `placed` exactly if its space has been taken in that tier.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use rangemap::RangeMap;
use rustix::fs::FallocateFlags;
use serde::{Deserialize, Serialize};

use crate::cache::{self, PAGE, Space, Taker, Tenant, Tier, TierFile};
use crate::{Kind, Result};

/// Space is taken in pieces, so that a large request can be split between the tiers.
const LARGEST_PIECE: u64 = 1 << 20;

pub struct Content {
    space: Space,
    taker: Taker,
    number: u64,
    placed: RangeMap<u64, Tier>,
    pub len: u64,
    pub allocated: u64,
    /// Counts the calls that may have changed it.
    pub changes: u64,
    /// In memory and on disk: whether its file has been made, and its descriptor while the file is in use.
    files: [(bool, Option<Arc<TierFile>>); 2],
}

#[derive(Serialize, Deserialize)]
pub struct SavedContent {
    taker: Taker,
    number: u64,
    placed: Vec<(Range<u64>, Tier)>,
    len: u64,
    is_made: [bool; 2],
}

fn pages(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}

impl Content {
    pub fn new(space: Space, tenant: Tenant) -> Self {
        Content {
            number: space.new_file_number(),
            space,
            taker: Taker { tenant, disk: None },
            placed: RangeMap::new(),
            len: 0,
            allocated: 0,
            changes: 0,
            files: Default::default(),
        }
    }

    pub fn save(&self) -> SavedContent {
        let (placed, is_made) = (self.runs(&(0..u64::MAX)), self.files.each_ref().map(|its| its.0));
        SavedContent { taker: self.taker, number: self.number, placed, len: self.len, is_made }
    }

    pub fn restore(space: Space, saved: SavedContent) -> Self {
        let SavedContent { taker, number, placed, len, is_made } = saved;
        placed.iter().for_each(|(run, tier)| space.take_again(taker, *tier, run.end - run.start));
        let allocated = placed.iter().map(|(run, _)| run.end - run.start).sum();
        let (placed, files) = (placed.into_iter().collect(), is_made.map(|made| (made, None)));
        Content { space, taker, number, placed, len, allocated, changes: 0, files }
    }

    fn tiers(&self) -> impl Iterator<Item = Tier> + use<> {
        [Tier::Memory].into_iter().chain(self.taker.disk)
    }

    async fn file(&mut self, tier: Tier) -> Result<Arc<TierFile>> {
        let (made, descriptor) = &mut self.files[tier.kind() as usize];
        if let Some(file) = descriptor {
            return Ok(file.clone());
        }
        let file = self.space.open(self.number, tier, !*made).await.map_err(|error| {
            let is_full = error.kind() == std::io::ErrorKind::StorageFull;
            let kind = if is_full { Kind::NoSpace } else { Kind::Store };
            kind.because(format_args!("scratch/ in {}: {error}", tier.name()))
        })?;
        *made = true;
        Ok(descriptor.insert(file).clone())
    }

    pub fn close_files(&mut self) {
        self.files.iter_mut().for_each(|(_, descriptor)| *descriptor = None);
    }

    /// The parts of `range` that are not holes.
    fn runs(&self, range: &Range<u64>) -> Vec<(Range<u64>, Tier)> {
        let within = |run: &Range<u64>| run.start.max(range.start)..run.end.min(range.end);
        let runs = self.placed.overlapping(range).map(|(run, &tier)| (within(run), tier));
        runs.filter(|(run, _)| !run.is_empty()).collect()
    }

    /// Takes space for the holes among these pages: for all, or for none.
    async fn place(&mut self, pages: Range<u64>) -> Result<()> {
        let holes: Vec<_> = self.placed.gaps(&pages).collect();
        let wanted: u64 = holes.iter().map(|hole| hole.end - hole.start).sum();
        if wanted > LARGEST_PIECE && wanted > self.space.usage().free_bytes {
            return Err(self.space.refusal(self.taker, wanted));
        }
        for hole in &holes {
            for start in hole.clone().step_by(LARGEST_PIECE as usize) {
                let piece = start..hole.end.min(start + LARGEST_PIECE);
                let taken = self.space.take(self.taker, piece.end - piece.start).await;
                let tier = taken
                    .inspect_err(|_| holes.iter().for_each(|its| self.unplace(its.clone())))?;
                self.taker.disk = self.taker.disk.or(tier.is_disk().then_some(tier));
                self.allocated += piece.end - piece.start;
                self.placed.insert(piece, tier);
            }
        }
        Ok(())
    }

    fn unplace(&mut self, pages: Range<u64>) {
        for (run, tier) in self.runs(&pages) {
            self.space.give_back(self.taker, tier, run.end - run.start);
            self.allocated -= run.end - run.start;
            self.placed.remove(run);
        }
    }

    pub async fn read(&mut self, offset: u64, size: u32) -> Result<Vec<u8>> {
        let range = offset..self.len.clamp(offset, offset + u64::from(size));
        let mut data = vec![0; (range.end - range.start) as usize];
        for (run, tier) in self.runs(&range) {
            let file = self.file(tier).await?;
            let read = move || {
                let mut at = run.start;
                // The tier's file ends with the last byte that was written to it.
                while at < run.end {
                    match file.read_at(
                        &mut data[(at - offset) as usize..(run.end - offset) as usize],
                        at,
                    )? {
                        0 => break,
                        count => at += count as u64,
                    }
                }
                Ok(data)
            };
            data = self.space.call(tier, read).await?;
        }
        Ok(data)
    }

    pub async fn write(&mut self, offset: u64, data: Bytes) -> Result<()> {
        let range = offset..offset + data.len() as u64;
        self.place(pages(&range)).await?;
        for (run, tier) in self.runs(&range) {
            let piece = data.slice((run.start - offset) as usize..(run.end - offset) as usize);
            let write = async {
                let file = self.file(tier).await?;
                Ok(self.space.grow(tier, move || file.write_all_at(&piece, run.start)).await?)
            };
            if let Err(error) = write.await {
                // Bytes left beyond the end would show when the file grows.
                return self.cut(self.len).await.and(Err(error));
            }
        }
        self.len = self.len.max(range.end);
        Ok(())
    }

    pub async fn set_len(&mut self, len: u64) -> Result<()> {
        if len <= self.len {
            self.cut(len).await?;
        }
        self.len = len;
        Ok(())
    }

    async fn cut(&mut self, len: u64) -> Result<()> {
        for tier in self.tiers() {
            if self.files[tier.kind() as usize].0 {
                let file = self.file(tier).await?;
                self.space
                    .call(tier, move || file.set_len(len.min(file.metadata()?.len())))
                    .await?;
            }
        }
        self.unplace(len.next_multiple_of(PAGE)..u64::MAX);
        Ok(())
    }

    pub async fn allocate(&mut self, range: Range<u64>) -> Result<()> {
        self.place(pages(&range)).await?;
        for (run, tier) in self.runs(&range) {
            let (file, bytes) = (self.file(tier).await?, run.end - run.start);
            self.space
                .grow(tier, move || {
                    Ok(rustix::fs::fallocate(&**file, FallocateFlags::empty(), run.start, bytes)?)
                })
                .await?;
        }
        Ok(())
    }

    pub async fn punch(&mut self, range: Range<u64>) -> Result<()> {
        for (run, tier) in self.runs(&range) {
            let file = self.file(tier).await?;
            self.space.call(tier, move || cache::punch(&file, run)).await?;
        }
        let start = range.start.next_multiple_of(PAGE);
        self.unplace(start..start.max(range.end / PAGE * PAGE));
        Ok(())
    }

    pub fn has_pages_on_disk(&self) -> bool {
        self.placed.iter().any(|(_, &tier)| tier.is_disk())
    }

    /// The work of copying a file that is all in memory to a new one on disk, for which the file itself
    /// need not be held. It gives `None` if there is no room.
    pub async fn copying(
        &mut self,
    ) -> Result<impl Future<Output = Result<Option<Content>>> + use<>> {
        let (from, runs) = (self.file(Tier::Memory).await?, self.runs(&(0..u64::MAX)));
        let mut copy = Content::new(self.space.clone(), self.taker.tenant);
        copy.len = self.len;
        Ok(async move {
            for (run, _) in runs {
                if !copy.take_to_disk(from.clone(), run.clone()).await? {
                    return Ok(None);
                }
                copy.allocated += run.end - run.start;
            }
            copy.close_files();
            Ok(Some(copy))
        })
    }

    /// Moves what is in memory to disk, while that has room. Returns the bytes moved.
    pub async fn spill(&mut self) -> Result<u64> {
        let mut moved = 0;
        for (run, _) in self.runs(&(0..u64::MAX)).into_iter().filter(|run| run.1 == Tier::Memory) {
            let (from, bytes) = (self.file(Tier::Memory).await?, run.end - run.start);
            if !self.take_to_disk(from.clone(), run.clone()).await? {
                break;
            }
            let punched = cache::punch(&from, run);
            self.space.give_back(self.taker, Tier::Memory, bytes);
            punched?;
            moved += bytes;
        }
        Ok(moved)
    }

    /// Copies a run of pages to disk, and places them there. False if there is no room.
    async fn take_to_disk(&mut self, from: Arc<TierFile>, run: Range<u64>) -> Result<bool> {
        let bytes = run.end - run.start;
        let Some(disk) = self.space.take_to_spill(self.taker, bytes).await else {
            return Ok(false);
        };
        self.taker.disk = Some(disk);
        let copied = self.copy_to(disk, from, run.clone()).await;
        copied.inspect_err(|_| self.space.give_back(self.taker, disk, bytes))?;
        self.placed.insert(run, disk);
        Ok(true)
    }

    /// Leaves nothing on disk if it fails, since a later write there would uncover it.
    async fn copy_to(&mut self, disk: Tier, from: Arc<TierFile>, run: Range<u64>) -> Result<()> {
        let to = self.file(disk).await?;
        let end = from.metadata()?.len().clamp(run.start, run.end);
        for piece in cache::pieces(run.start..end) {
            let (from, copy) = (from.clone(), to.clone());
            let write = move || copy.write_all_at(&cache::read(&from, piece.clone())?, piece.start);
            if let Err(error) = self.space.call(disk, write).await {
                self.space.call(disk, move || cache::punch(&to, run)).await?;
                return Err(error.into());
            }
        }
        Ok(())
    }
}

impl Drop for Content {
    fn drop(&mut self) {
        self.close_files();
        for tier in self.tiers() {
            let runs = self.placed.iter().filter(|(_, its)| **its == tier);
            let bytes = runs.map(|(run, _)| run.end - run.start).sum();
            if bytes > 0 || self.files[tier.kind() as usize].0 {
                self.space.remove(self.taker, self.number, tier, bytes);
            }
        }
    }
}
