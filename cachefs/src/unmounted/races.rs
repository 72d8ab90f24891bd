//! Races by name: one call is stalled at a chosen point while another runs.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use memloop_proto::Tier;
use rustix::fs::OFlags;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::process::{APPEND, OVERWRITE, READ};
use super::{BLOCK, Node, Setup, kind_of, noise, settle};
use crate::fs::Ino;
use crate::store::faulty::Call;
use crate::store::faulty::Point::{After, Before};
use crate::{Caller, Kind, Result};

#[tokio::test]
async fn readers_that_miss_together_share_one_fetch() -> Result<()> {
    for seed in 0..20 {
        let node = Node::start(Setup { seed, ..Setup::ROOMY }).await;
        node.store.put("f", &noise(3 * BLOCK, 1));
        node.faults.reorder();
        let all = try_join_all((0..8).map(async |_| node.process().read("f").await)).await?;
        assert!(all.iter().all(|bytes| *bytes == noise(3 * BLOCK, 1)), "seed {seed}");
        assert_eq!(node.fetched(), 3 * BLOCK, "seed {seed}");
    }
    Ok(())
}

#[tokio::test]
async fn a_change_in_the_middle_of_a_fetch_mixes_no_versions() -> Result<()> {
    for setup in Setup::EACH_WAY {
        let node = Node::start(setup).await;
        node.store.put("f", &noise(BLOCK, 1));
        let (reader, writer, new) = (node.process(), node.process(), noise(BLOCK, 2));
        let overwrite = writer.write("f", OVERWRITE, &new);
        let (read, written) =
            node.faults.interleave(reader.read("f"), After(Call::Chunk), overwrite).await;
        assert_eq!((kind_of(read), kind_of(written)), (Some(Kind::Stale), None));
        assert_eq!(reader.read("f").await?, new);
    }
    Ok(())
}

#[tokio::test]
async fn a_stalled_fetch_holds_up_neither_a_hit_nor_an_eviction() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    node.process().write("hit", OVERWRITE, b"cached").await?;
    node.store.put("f", &noise(BLOCK, 1));
    let meanwhile = async { (node.process().read("hit").await, node.evict("f").await) };
    let reader = node.process();
    let (read, (hit, evicted)) =
        node.faults.interleave(reader.read("f"), After(Call::Chunk), meanwhile).await;
    assert_eq!((read?, hit?), (noise(BLOCK, 1), b"cached".into()));
    assert_eq!((evicted?.open_bytes, node.faults.count(Call::Read)), (BLOCK as u64, 1));
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_deleted_while_it_is_pinned_leaves_nothing() -> Result<()> {
    for point in [Before(Call::Read), After(Call::Chunk), After(Call::Check)] {
        let node = Node::start(Setup::ROOMY).await;
        node.store.put("f", &noise(BLOCK, 1));
        let process = node.process();
        let (pinned, deleted) =
            node.faults.interleave(node.warm("f", true), point, process.unlink("f")).await;
        deleted?;
        assert_eq!(pinned.is_ok(), point == After(Call::Check), "{point:?}");
        assert_eq!((node.used(), node.fs.status.now().pinned_bytes), ([0, 0], 0), "{point:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_copy_is_not_published_once_another_client_has_changed_the_file() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    let (writer, append) = (node.process(), async { node.store.append("f", b" and theirs") });
    let write = writer.write("f", OVERWRITE, b"ours");
    node.faults.interleave(write, After(Call::Commit), append).await.0?;
    assert_eq!(node.used(), [0, 0]);
    assert_eq!(writer.read("f").await?, b"ours and theirs");
    assert_eq!(node.tiers("f").await, [Tier::Memory]);
    Ok(())
}

#[tokio::test]
async fn a_call_below_a_directory_that_is_being_renamed_finds_its_file() -> Result<()> {
    for flags in [READ, APPEND, OFlags::RDWR] {
        let (node, process) = with_directories(0).await?;
        let directory = process.look_up(Ino::DATA, "a").await?;
        let (opener, mut opening) = (node.process(), JoinSet::new());
        let start_opening = async {
            opening.spawn(async move { opener.open_at(directory, "f", flags).await });
            settle().await;
        };
        let rename = process.rename("a", "c");
        node.faults.interleave(rename, After(Call::Rename), start_opening).await.0?;
        assert_eq!(opening.join_next().await.unwrap()??.stat().await?.attr.len, 4);
    }
    Ok(())
}

#[tokio::test]
async fn a_call_below_directories_that_trade_names_never_finds_the_others_file() -> Result<()> {
    for seed in 0..50 {
        let (node, process) = with_directories(seed).await?;
        let directory = process.look_up(Ino::DATA, "a").await?;
        node.faults.reorder();
        let trade = async {
            for (from, to) in [("a", "c"), ("b", "a"), ("c", "b")].repeat(5) {
                process.rename(from, to).await?;
            }
            Result::Ok(())
        };
        let read = async {
            for _ in 0..10 {
                let file = node.process().open_at(directory, "f", READ).await?;
                assert_eq!(file.read_and_close().await?, b"in a", "seed {seed}");
            }
            Ok(())
        };
        tokio::try_join!(trade, read)?;
    }
    Ok(())
}

#[tokio::test]
async fn a_stalled_call_does_not_hold_up_a_rename_for_ever() -> Result<()> {
    let (node, process) = with_directories(0).await?;
    let (read, rename) = (process.read("a/f"), process.rename("a", "c"));
    let (read, renamed) = node.faults.interleave(read, After(Call::Open), rename).await;
    assert_eq!((read?, kind_of(renamed)), (b"in a".into(), None));
    Ok(())
}

#[tokio::test]
async fn an_open_succeeds_while_its_file_is_replaced_again_and_again() -> Result<()> {
    for (seed, flags) in (0..90).zip([READ, APPEND, OFlags::RDWR].into_iter().cycle()) {
        let node = Node::start(Setup { seed, ..Setup::ROOMY }).await;
        node.store.put("f", b"first");
        node.faults.reorder();
        let (writer, reader) = (node.process(), node.process());
        let replace = async {
            for len in (1..40).rev() {
                node.store.put("new", &noise(len, 1));
                writer.rename("new", "f").await?;
            }
            Result::Ok(())
        };
        let open = async {
            for _ in 0..40 {
                reader.open("f", flags).await?.close().await?;
            }
            Ok(())
        };
        tokio::try_join!(replace, open)?;
    }
    Ok(())
}

async fn with_directories(seed: u64) -> Result<(Node, super::Process)> {
    let node = Node::start(Setup { seed, ..Setup::ROOMY }).await;
    let process = node.process();
    for name in ["a", "b"] {
        process.mkdir(name).await?;
        node.store.put(&format!("{name}/f"), format!("in {name}").as_bytes());
    }
    Ok((node, process))
}

#[tokio::test(start_paused = true)]
async fn readers_queue_for_a_store_that_is_slow_but_not_for_one_that_is_silent() -> Result<()> {
    for is_silent in [false, true] {
        let node = Node::start(Setup::UNCACHED).await;
        node.store.put("f", b"bytes");
        let source = node.fs.backend.store.open(Caller::this_process(), "f".as_ref()).await?;
        node.faults.delay(Duration::from_secs(if is_silent { 30 } else { 3 }));
        node.faults.fail(Call::Read, is_silent.into(), Kind::TimedOut);
        let (began, cache) = (Instant::now(), &node.fs.backend.cache);
        let reads = join_all((0..1000).map(|_| cache.read_through(&*source, 0..5))).await;
        let expected = is_silent.then_some(Kind::TimedOut);
        assert!(reads.into_iter().all(|read| kind_of(read) == expected));
        assert_eq!(began.elapsed() <= Duration::from_secs(60), is_silent);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_append_does_not_spoil_a_readers_last_try() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    let (reader, mut appending) = (node.process(), JoinSet::new());
    node.process().write("f", OVERWRITE, b"a").await?;
    for expected in [Some(Kind::Stale), None] {
        node.warm("f", false).await?;
        let ino = reader.look_up(Ino::DATA, "f").await?;
        let (_other, writer) = (node.process().open("f", READ).await?, node.process());
        appending.spawn(async move { writer.write("f", APPEND, b"b").await });
        settle().await;
        assert_eq!(kind_of(node.fs.open(&reader.who, ino, READ).await), expected);
        appending.join_next().await.unwrap()??;
    }
    assert_eq!(node.store.get("f"), Some(b"abb".into()));
    Ok(())
}
