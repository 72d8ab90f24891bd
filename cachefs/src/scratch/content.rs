//! The bytes of one file of `scratch/`. Each page is in memory, on disk or a hole, so a file spills
//! wherever memory runs out. Each tier has a sparse file with the pages at their own offsets.
//!
//! Invariant: a page is in `placed` exactly if its space has been taken in that tier.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::Arc;

use bytes::Bytes;
use memloop_proto::Tier;
use rangemap::RangeMap;
use rustix::fs::FallocateFlags;

use crate::cache::{self, PAGE, Space};
use crate::{Kind, Result};

/// Space is taken in pieces, so that a large request can be split between the tiers.
const LARGEST_PIECE: u64 = 1 << 20;
const TIERS: [Tier; 2] = [Tier::Memory, Tier::Disk];

pub struct Content {
    space: Space,
    number: u64,
    placed: RangeMap<u64, Tier>,
    pub len: u64,
    pub allocated: u64,
    /// By tier: whether its file has been made, and its descriptor while the file is in use.
    files: [(bool, Option<Arc<File>>); 2],
}

fn pages(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}

/// Memory is never worth a hop to another thread, and a disk may be too slow for this one.
async fn on<T: Send + 'static>(
    tier: Tier,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    Ok(if tier == Tier::Memory { work() } else { tokio::task::spawn_blocking(work).await? }?)
}

impl Content {
    pub fn new(space: Space, number: u64) -> Self {
        Content {
            space,
            number,
            placed: RangeMap::new(),
            len: 0,
            allocated: 0,
            files: Default::default(),
        }
    }

    fn file(&mut self, tier: Tier) -> Result<Arc<File>> {
        let (made, descriptor) = &mut self.files[tier as usize];
        if let Some(file) = descriptor {
            return Ok(file.clone());
        }
        let path = self.space.path(self.number, tier);
        let file = OpenOptions::new().read(true).write(true).create(!*made).mode(0o600).open(path);
        let lost =
            |error| Kind::Store.because(format_args!("scratch/ in {}: {error}", tier.name()));
        let file = descriptor.insert(Arc::new(file.map_err(lost)?)).clone();
        *made = true;
        Ok(file)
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
        let full = || Kind::NoSpace.because("scratch/ has filled both tiers");
        let wanted: u64 = holes.iter().map(|hole| hole.end - hole.start).sum();
        if wanted > LARGEST_PIECE && wanted > self.space.usage().free_bytes {
            return Err(full());
        }
        for hole in &holes {
            for start in hole.clone().step_by(LARGEST_PIECE as usize) {
                let piece = start..hole.end.min(start + LARGEST_PIECE);
                let Some(tier) = self.space.take(piece.end - piece.start).await else {
                    holes.iter().for_each(|hole| self.unplace(hole.clone()));
                    return Err(full());
                };
                self.allocated += piece.end - piece.start;
                self.placed.insert(piece, tier);
            }
        }
        Ok(())
    }

    fn unplace(&mut self, pages: Range<u64>) {
        for (run, tier) in self.runs(&pages) {
            self.space.give_back(tier, run.end - run.start);
            self.allocated -= run.end - run.start;
            self.placed.remove(run);
        }
    }

    pub async fn read(&mut self, offset: u64, size: u32) -> Result<Vec<u8>> {
        let range = offset..self.len.clamp(offset, offset + u64::from(size));
        let mut data = vec![0; (range.end - range.start) as usize];
        for (run, tier) in self.runs(&range) {
            let file = self.file(tier)?;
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
            data = on(tier, read).await?;
        }
        Ok(data)
    }

    pub async fn write(&mut self, offset: u64, data: Bytes) -> Result<()> {
        let range = offset..offset + data.len() as u64;
        self.place(pages(&range)).await?;
        for (run, tier) in self.runs(&range) {
            let file = self.file(tier)?;
            let piece = data.slice((run.start - offset) as usize..(run.end - offset) as usize);
            if let Err(error) = on(tier, move || file.write_all_at(&piece, run.start)).await {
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
        for tier in TIERS {
            if self.files[tier as usize].0 {
                let file = self.file(tier)?;
                on(tier, move || file.set_len(len.min(file.metadata()?.len()))).await?;
            }
        }
        self.unplace(len.next_multiple_of(PAGE)..u64::MAX);
        Ok(())
    }

    pub async fn allocate(&mut self, range: Range<u64>) -> Result<()> {
        self.place(pages(&range)).await?;
        for (run, tier) in self.runs(&range) {
            let (file, bytes) = (self.file(tier)?, run.end - run.start);
            on(tier, move || {
                Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), run.start, bytes)?)
            })
            .await?;
        }
        Ok(())
    }

    pub async fn punch(&mut self, range: Range<u64>) -> Result<()> {
        for (run, tier) in self.runs(&range) {
            let file = self.file(tier)?;
            on(tier, move || cache::punch(&file, run)).await?;
        }
        let start = range.start.next_multiple_of(PAGE);
        self.unplace(start..start.max(range.end / PAGE * PAGE));
        Ok(())
    }

    /// Moves what is in memory to disk, while that has room. Returns the bytes moved.
    pub async fn spill(&mut self) -> Result<u64> {
        let mut moved = 0;
        for (run, _) in self.runs(&(0..u64::MAX)).into_iter().filter(|run| run.1 == Tier::Memory) {
            let (from, to, bytes) =
                (self.file(Tier::Memory)?, self.file(Tier::Disk)?, run.end - run.start);
            if !self.space.take_in(Tier::Disk, bytes).await {
                break;
            }
            let (range, source) = (run.clone(), from.clone());
            let copy = move || {
                let end = source.metadata()?.len().clamp(range.start, range.end);
                cache::scan(&source, Some(&to), range.start..end)
            };
            on(Tier::Disk, copy).await.inspect_err(|_| self.space.give_back(Tier::Disk, bytes))?;
            self.placed.insert(run.clone(), Tier::Disk);
            self.space.give_back(Tier::Memory, bytes);
            cache::punch(&from, run)?;
            moved += bytes;
        }
        Ok(moved)
    }
}

impl Drop for Content {
    fn drop(&mut self) {
        self.close_files();
        for tier in TIERS.into_iter().filter(|tier| self.files[*tier as usize].0) {
            if let Err(error) = std::fs::remove_file(self.space.path(self.number, tier)) {
                tracing::debug!("cannot free a file of scratch/ in {}: {error}", tier.name());
            }
        }
        self.unplace(0..u64::MAX);
    }
}
