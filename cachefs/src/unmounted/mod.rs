//! The filesystem's tests that need no kernel: a node on a store in memory, called as the kernel
//! would call it. What depends on the kernel's page cache is tested on real mounts, in `tests/`.

mod disk;
mod handing_in;
mod model;
mod process;
mod races;
mod regions;
mod semantics;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use memloop_proto::{Describe, FileInfo, Keys, Moved, NodeStatus, Tier, Warm, answer, call};
use tempfile::TempDir;

use self::process::Process;
use crate::cache::{Cache, DiskExecutors, Executors, FaultyTier, Origin};
use crate::fs::{Backend, FileSystem};
use crate::store::Store;
use crate::store::faulty::{Faults, Faulty};
use crate::store::memory::MemoryStore;
use crate::{Caller, Kind, Limits, Result};

const BLOCK: usize = 8192;

fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn kind_of<T>(outcome: Result<T>) -> Option<Kind> {
    outcome.err().map(|error| error.kind)
}

/// Lets every other task run until it has to wait.
async fn settle() {
    for _ in 0..200 {
        tokio::task::yield_now().await;
    }
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    memory_blocks: usize,
    disk_blocks: usize,
    passthrough: bool,
    seed: u64,
}

impl Setup {
    const ROOMY: Setup = Setup { memory_blocks: 64, disk_blocks: 64, passthrough: true, seed: 0 };
    const UNCACHED: Setup = Setup::of(0, 0);
    /// With hits by passthrough, with hits through the daemon, and with none.
    const EACH_WAY: [Setup; 3] =
        [Setup::ROOMY, Setup { passthrough: false, ..Setup::ROOMY }, Setup::UNCACHED];

    const fn of(memory_blocks: usize, disk_blocks: usize) -> Setup {
        Setup { memory_blocks, disk_blocks, ..Setup::ROOMY }
    }
}

struct Node {
    fs: Arc<FileSystem>,
    /// As other clients reach it, past the faults.
    store: Arc<MemoryStore>,
    faults: Arc<Faults>,
    disk: Arc<FaultyTier>,
    last_pid: AtomicU32,
    cache_dir: TempDir,
}

impl Node {
    async fn start(setup: Setup) -> Node {
        let [memory, disk] = [setup.memory_blocks, setup.disk_blocks].map(|n| (n * BLOCK) as u64);
        let cache_dir = tempfile::tempdir().unwrap();
        let limits = Limits { memory, disks: vec![disk], variant_share: 0.5 };
        let (store, faults) = (Arc::new(MemoryStore::new(BLOCK as u64)), Faults::new(setup.seed));
        let root = store.stat(Caller::this_process(), Path::new("")).await.unwrap();
        let faulty = Faulty { inner: store.clone() as Arc<dyn Store>, faults: faults.clone() };
        let (memory, disk) = (FaultyTier::new(0), FaultyTier::new(setup.seed));
        let executors = Executors {
            memory,
            disks: vec![DiskExecutors { calls: disk.clone(), slow: disk.clone() }],
        };
        let restored = Origin { owner: 0, store: store.id(), treatment: Default::default() };
        let cache =
            Arc::new(Cache::open(limits, &[cache_dir.path().into()], restored, executors).unwrap());
        cache.start_background_tasks(Duration::from_secs(3600));
        let backend = Backend::new(Arc::new(faulty), cache);
        let fs = Arc::new(FileSystem::new(backend, root, NodeStatus::default(), Duration::ZERO));
        fs.status.passthrough.store(setup.passthrough, Relaxed);
        Node { fs, store, faults, disk, last_pid: 0.into(), cache_dir }
    }

    fn process_of(&self, uid: u32) -> Process {
        let pid = self.last_pid.fetch_add(1, Relaxed);
        Process { fs: self.fs.clone(), who: Caller { uid, gid: uid, pid, alias: None } }
    }

    fn process(&self) -> Process {
        self.process_of(Caller::this_process().uid)
    }

    async fn call(&self, call: call::Kind) -> Result<answer::Kind> {
        match self.fs.control.call_from_coordinator(call.into()).await.kind.unwrap() {
            answer::Kind::Error(why) => Err(Kind::Store.because(why)),
            answer => Ok(answer),
        }
    }

    async fn moved(&self, call: call::Kind) -> Result<Moved> {
        let answer::Kind::Moved(moved) = self.call(call).await? else { unreachable!() };
        Ok(moved)
    }

    async fn describe(&self, path: &str) -> Result<FileInfo> {
        let call = call::Kind::Describe(Describe { path: path.into(), file: None });
        let answer::Kind::File(info) = self.call(call).await? else { unreachable!() };
        Ok(info)
    }

    /// The tier of each cached split of the file's present version.
    async fn tiers(&self, path: &str) -> Vec<Tier> {
        let cached = self.describe(path).await.unwrap().cached;
        cached.iter().map(|split| split.residence.unwrap().tier()).collect()
    }

    async fn warm(&self, path: &str, pin: bool) -> Result<()> {
        let info = self.describe(path).await?;
        for index in 0..info.length.div_ceil(info.block_size) as u32 {
            self.moved(call::Kind::Warm(Warm { file: info.file.clone(), index, pin })).await?;
        }
        Ok(())
    }

    async fn keys(&self, path: &str) -> Result<Keys> {
        Ok(Keys { keys: vec![self.describe(path).await?.file.unwrap().key], paths: Vec::new() })
    }

    async fn evict(&self, path: &str) -> Result<Moved> {
        self.moved(call::Kind::Evict(self.keys(path).await?)).await
    }

    async fn unpin(&self, path: &str) -> Result<Moved> {
        self.moved(call::Kind::Unpin(self.keys(path).await?)).await
    }

    /// The bytes in memory and on disk.
    fn used(&self) -> [usize; 2] {
        let status = self.fs.status.now();
        let regions = status.regions.unwrap();
        let all = [regions.variant, regions.invariant].map(Option::unwrap);
        [all.map(|its| its.memory_bytes), all.map(|its| its.disk_bytes)]
            .map(|bytes| bytes.iter().sum::<u64>() as usize)
    }

    fn fetched(&self) -> usize {
        self.fs.status.now().store_bytes_read as usize
    }
}
