//! Fetch, evict, pin, publish and close on threads that `shuttle` schedules, with each piece of I/O on
//! a thread of its own and files that are only a table. A failure prints its schedule.

use std::collections::HashMap;

use memloop_proto::Moved;
use shuttle::scheduler::RandomScheduler;
use shuttle::sync::{Arc, Mutex};
use shuttle::thread::{self, JoinHandle};

use super::*;
use crate::store::StoreId;

const SCHEDULES: usize = 1500;
const LIMIT: u64 = 3 * PAGE;
const LAYOUT: Layout = Layout { len: 2 * PAGE, block_size: PAGE };
const NAMES: [&str; 3] = ["read", "mapped", "written"];

fn version(name: &str) -> Content {
    Content { key: ContentKey::of(name), layout: LAYOUT, cacheable: true }
}

fn origin() -> Origin {
    Origin { owner: 0, store: StoreId::default(), treatment: Treatment::default() }
}

#[derive(Default)]
struct File {
    /// By index, whose bytes each range has.
    splits: HashMap<u32, SplitId>,
    mappings: u32,
}

struct World {
    state: Mutex<State>,
    files: Mutex<HashMap<FileId, File>>,
    io: Mutex<Vec<JoinHandle<()>>>,
}

impl World {
    fn with<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let (answer, effects) = {
            let mut state = self.state.lock().unwrap();
            (change(&mut state), state.take_effects())
        };
        for io in effects.io {
            let world = self.clone();
            let thread = thread::spawn(move || world.carry_out(io));
            self.io.lock().unwrap().push(thread);
        }
        answer
    }

    /// An attempt that stays pending with no I/O under way would spin, which `shuttle` reports.
    fn until<T>(self: &Arc<Self>, mut attempt: impl FnMut(&mut State) -> Attempt<T>) -> Option<T> {
        loop {
            match self.with(&mut attempt) {
                Attempt::Done(answer) => return Some(answer),
                Attempt::Pending => thread::yield_now(),
                Attempt::Refused => return None,
            }
        }
    }

    fn carry_out(self: &Arc<Self>, io: Io) {
        match io {
            Io::Free(free) => {
                let mut files = self.files.lock().unwrap();
                assert_eq!(files.get(&free.file).map_or(0, |file| file.mappings), 0, "{free:?}");
                match (&free.part, files.get_mut(&free.file)) {
                    (Some((index, _)), Some(file)) => drop(file.splits.remove(index)),
                    _ => drop(files.remove(&free.file)),
                }
                drop(files);
                self.with(|state| state.freed(free));
            }
            Io::Probe(probe) => {
                let is_mapped = self.files.lock().unwrap()[&probe.file.id].mappings > 0;
                self.with(|state| state.probed(probe, is_mapped));
            }
            Io::Move(step) => {
                self.write(step.to, self.read(step.from.id, step.slot.index));
                if !self.with(|state| state.moved(&step, Ok(0))) {
                    self.with(|state| state.abandon(&step));
                }
            }
        }
    }

    fn write(&self, FileSpec { id, create }: FileSpec, split: SplitId) {
        let mut files = self.files.lock().unwrap();
        assert!(create.is_some() || files.contains_key(&id), "{id:?} is gone");
        files.entry(id).or_default().splits.insert(split.index, split);
        let in_tier = files.iter().filter(|(other, _)| other.tier == id.tier);
        let pages: usize = in_tier.map(|(_, file)| file.splits.len()).sum();
        assert!(pages as u64 * PAGE <= LIMIT, "{:?} is over its limit", id.tier);
    }

    fn read(&self, file: FileId, index: u32) -> SplitId {
        *self.files.lock().unwrap()[&file].splits.get(&index).expect("a hole was read")
    }

    fn release(self: &Arc<Self>, grant: Grant) {
        self.with(|state| state.reads().release(grant.entry, grant.indexes));
    }

    fn fetch(self: &Arc<Self>, name: &str, index: u32, pins: bool) -> Option<()> {
        let version = version(name);
        let mut request = Request::new(version, index, origin().into(), false);
        let FetchGrants { reader, fill } = self.until(|state| state.reads().admit(&mut request))?;
        if let Some((grant, progress)) = fill {
            self.write(grant.file, version.key.split(index));
            self.with(|state| state.reads().filled(grant.entry.slot(index), Some(0)));
            self.release(grant);
            progress.send_replace(u64::MAX);
        }
        let grant = reader?;
        while grant.filling.as_ref().is_some_and(|progress| *progress.reached.borrow() == 0) {
            thread::yield_now();
        }
        assert_eq!(self.read(grant.file.id, index), version.key.split(index));
        if pins {
            self.with(|state| state.retention().pin(grant.entry.slot(index)));
        }
        self.release(grant);
        Some(())
    }

    /// The mapping outlives the grant, as it outlives FUSE's release.
    fn map(self: &Arc<Self>, name: &str) -> Option<()> {
        let version = version(name);
        let grant = self.with(|state| state.reads().expose(version, origin(), |_| true))?;
        let file = grant.file.id;
        self.files.lock().unwrap().get_mut(&file).unwrap().mappings += 1;
        self.release(grant);
        for index in LAYOUT.splits() {
            assert_eq!(self.read(file, index), version.key.split(index));
        }
        self.files.lock().unwrap().get_mut(&file).unwrap().mappings -= 1;
        Some(())
    }

    fn publish(self: &Arc<Self>, name: &str) {
        let (version, empty) = (version(name), Layout { len: 0, ..LAYOUT });
        let entry = self.with(|state| state.drafts().begin(empty, origin(), None));
        for index in LAYOUT.splits() {
            let slot = entry.slot(index);
            for filled in [0, PAGE / 2] {
                let grown = self.until(|state| state.drafts().grow(slot, filled, PAGE / 2));
                let checksum = grown.map(|(grant, _)| {
                    self.write(grant.file, version.key.split(index));
                    self.release(grant);
                    0
                });
                let len = u64::from(index) * PAGE + filled + PAGE / 2;
                self.with(|state| state.drafts().wrote(slot, len, checksum));
            }
        }
        self.with(|state| {
            state.drafts().publish(entry, Some(version), false, Treatment::default())
        });
    }

    fn evict(self: &Arc<Self>, name: &str) {
        let key = ContentKey::of(name);
        self.with(|state| state.retention().probe(key));
        self.with(|state| state.retention().evict(key, &mut Moved::default()));
    }

    fn finish_io(&self) {
        let next = || self.io.lock().unwrap().pop();
        while let Some(thread) = next() {
            thread.join().unwrap();
        }
    }
}

const ACTORS: [fn(&Arc<World>); 6] = [
    |world| [0, 1, 0, 0, 1].into_iter().for_each(|index| _ = world.fetch("read", index, false)),
    |world| {
        for _ in 0..2 {
            LAYOUT.splits().for_each(|index| _ = world.fetch("mapped", index, false));
            world.map("mapped");
            world.map("mapped");
        }
    },
    |world| {
        world.publish("written");
        world.map("written");
    },
    |world| {
        world.fetch("read", 1, true);
        world.with(|state| state.retention().unpin(ContentKey::of("read"), &mut Moved::default()));
        world.fetch("written", 0, false);
    },
    |world| {
        ["mapped", "read", "mapped", "written"].repeat(2).iter().for_each(|name| world.evict(name));
        world.with(|state| state.retention().discard(ContentKey::of("mapped")));
    },
    |world| {
        for _ in 0..6 {
            world.with(|state| state.retention().probe_mapped(1));
            for slot in world.with(|state| state.take_promotable()) {
                world.until(|state| state.promote(slot));
            }
        }
    },
];

fn run_once() {
    let (files, io) = Default::default();
    let limits = Limits { memory: LIMIT, disks: vec![LIMIT, PAGE], variant_share: 0.7 };
    let world = Arc::new(World { state: Mutex::new(State::new(limits)), files, io });
    let actors = ACTORS.map(|act| {
        let world = world.clone();
        thread::spawn(move || act(&world))
    });
    actors.into_iter().for_each(|actor| actor.join().unwrap());
    world.finish_io();
    for name in NAMES {
        world.with(|state| state.retention().discard(ContentKey::of(name)));
    }
    world.with(|state| state.retention().probe_mapped(usize::MAX));
    world.finish_io();
    assert_eq!(world.with(|state| [Tier::Memory, Tier::Disk(0), Tier::Disk(1)].map(|tier| state.used(tier))), [0; 3]);
    assert_eq!(world.files.lock().unwrap().len(), 0);
}

#[test]
fn in_any_order_readers_find_their_bytes_limits_hold_and_nothing_is_left() {
    let scheduler = RandomScheduler::new_from_seed(0, SCHEDULES);
    shuttle::Runner::new(scheduler, shuttle::Config::new()).run(run_once);
}
