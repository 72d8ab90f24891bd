//! Readers, writers an operator and a faulty disk at once, in an order that a seed decides, against a record of
//! what each file has held. `MODEL_SEEDS=100..5000` runs other seeds.

use std::cell::RefCell;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use tokio::time::sleep;

use super::process::{APPEND, OVERWRITE};
use super::{BLOCK, Node, Setup, noise};
use crate::Kind;
use crate::store::faulty::Call;

const FILES: [&str; 3] = ["a", "b", "c"];
const STEPS: usize = 12;
const READERS: usize = 4;
const INJECTED: Kind = Kind::TimedOut;

/// One state of a file. While it is being written, a reader may get from `least` of its bytes on.
struct State {
    bytes: Vec<u8>,
    least: usize,
}

#[derive(Default)]
struct History {
    states: Vec<State>,
    /// The last state whose writer has finished.
    finished: usize,
}

struct Run {
    node: Node,
    setup: Setup,
    histories: [RefCell<History>; FILES.len()],
}

/// The clock moves only while every task waits, and only then do the cache's own tasks run.
async fn pause(random: &mut Rng, most_yields: u32) {
    if random.u8(..8) == 0 {
        sleep(Duration::from_millis(100)).await;
    }
    for _ in 0..random.u32(..=most_yields) {
        tokio::task::yield_now().await;
    }
}

impl Run {
    /// Each file has one writer, which works through the mount or past it.
    async fn write(&self, file: usize, mut random: Rng) {
        let (name, process, history) = (FILES[file], self.node.process(), &self.histories[file]);
        for _ in 0..STEPS {
            let (how, new) = (random.u8(..6), noise(random.usize(1..2 * BLOCK), random.u64(..)));
            let kept = if how < 3 { self.node.store.get(name).unwrap() } else { Vec::new() };
            let state = State { bytes: [&kept[..], &new].concat(), least: kept.len() };
            history.borrow_mut().states.push(state);
            match how {
                0 => self.node.store.append(name, &new),
                1 | 2 => process.write(name, APPEND, &new).await.unwrap(),
                3 => self.node.store.put(name, &new),
                4 => process.write(name, OVERWRITE, &new).await.unwrap(),
                _ => {
                    let temporary = format!("{name}.new");
                    process.write(&temporary, OVERWRITE, &new).await.unwrap();
                    process.rename(&temporary, name).await.unwrap();
                }
            }
            history.borrow_mut().finished += 1;
            let stored = self.node.store.get(name).unwrap();
            assert!(stored == [kept, new].concat(), "close means stored");
            pause(&mut random, 400).await;
        }
    }

    async fn read(&self, mut random: Rng) {
        let process = self.node.process();
        for _ in 0..3 * STEPS {
            pause(&mut random, 0).await;
            let file = random.usize(..FILES.len());
            let first = self.histories[file].borrow().finished;
            let read = process.read(FILES[file]).await;
            let since = &self.histories[file].borrow().states[first..];
            match read {
                Ok(bytes) => {
                    let is_part = |state: &State| {
                        bytes.len() >= state.least && state.bytes.starts_with(&bytes)
                    };
                    let was_held = since[0].bytes == bytes || since[1..].iter().any(is_part);
                    assert!(was_held, "{} bytes that the file did not hold", bytes.len());
                }
                Err(error) => assert!(
                    error.kind == INJECTED || (error.kind == Kind::Stale && since.len() > 1),
                    "{error:?} after {} changes",
                    since.len() - 1
                ),
            }
        }
    }

    /// Any of its calls may be refused, since the files keep changing.
    async fn operate(&self, mut random: Rng) {
        let has_disk_faults = random.bool();
        self.node.disk.fail(if has_disk_faults && random.bool() { 0.01 } else { 0.0 });
        for _ in 0..6 * STEPS {
            pause(&mut random, 0).await;
            if has_disk_faults && random.u8(..16) == 0 {
                self.node.disk.set_frozen(true);
                sleep(Duration::from_millis(random.u64(..3000))).await;
                self.node.disk.set_frozen(false);
            }
            let name = FILES[random.usize(..FILES.len())];
            match random.u8(..4) {
                0 => _ = self.node.warm(name, random.bool()).await,
                1 => _ = self.node.unpin(name).await,
                _ => _ = self.node.evict(name).await,
            }
            let ([memory, disk], setup) = (self.node.used(), self.setup);
            assert!(memory <= setup.memory_blocks * BLOCK && disk <= setup.disk_blocks * BLOCK);
        }
    }
}

async fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let [memory_blocks, disk_blocks] = [(); 2].map(|()| [0, 2, 5, 64][random.usize(..4)]);
    let setup = Setup { memory_blocks, disk_blocks, passthrough: random.bool(), seed };
    // A failed test shows what it has printed.
    println!("{setup:?}");
    let run = Run { node: Node::start(setup).await, setup, histories: Default::default() };
    for (name, history) in FILES.iter().zip(&run.histories) {
        run.node.store.put(name, name.as_bytes());
        history.borrow_mut().states.push(State { bytes: name.as_bytes().into(), least: 0 });
    }
    run.node.faults.reorder();
    run.node.disk.reorder();
    if random.bool() {
        for call in [Call::Read, Call::Chunk, Call::Check] {
            run.node.faults.fail(call, 0.03, INJECTED);
        }
    }
    let writers = join_all((0..FILES.len()).map(|file| run.write(file, random.fork())));
    let readers = join_all((0..READERS).map(|_| run.read(random.fork())));
    tokio::join!(writers, readers, run.operate(random.fork()));

    run.node.faults.heal();
    run.node.disk.fail(0.0);
    for name in FILES {
        assert!(run.node.process().read(name).await.ok() == run.node.store.get(name));
    }
    // A fetch or a move may still be under way.
    while run.node.used() != [0, 0] {
        run.node.fs.backend.cache.empty().await;
        sleep(Duration::from_secs(1)).await;
    }
}

#[test]
fn every_reader_gets_what_its_file_has_held_and_no_space_is_lost() {
    let seeds = std::env::var("MODEL_SEEDS").unwrap_or("0..100".into());
    let (first, end) = seeds.split_once("..").expect("MODEL_SEEDS is FIRST..END");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let in_time = async { tokio::time::timeout(Duration::from_secs(300), run(seed)).await };
        let ended = runtime.unwrap().block_on(in_time);
        ended.expect("calls wait for each other, or the emptied cache still counts some bytes");
    }
}
