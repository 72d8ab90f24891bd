//! A cache disk that hangs, fails or is damaged. The clock is the test's own, so waits cost no time.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use memloop_proto::Tier::{Disk, Memory};
use memloop_proto::{Empty, call};
use tokio::time::{Instant, sleep, timeout};

use super::process::{OVERWRITE, READ};
use super::{BLOCK, Node, Setup, noise};
use crate::Result;
use crate::cache::{Taker, Tenant};
use crate::scratch::{Content, spill_file};

const PROMISED: Duration = Duration::from_secs(2);

/// It has `on-disk` there and `in-memory` in its one block of memory, and has not read `cold`.
async fn full_node(passthrough: bool) -> Result<Node> {
    let node = Node::start(Setup { passthrough, ..Setup::of(1, 8) }).await;
    for (seed, name) in (0..).zip(["on-disk", "in-memory", "cold"]) {
        node.store.put(name, &noise(BLOCK, seed));
    }
    node.warm("on-disk", false).await?;
    node.warm("in-memory", false).await?;
    assert_eq!([node.tiers("on-disk").await, node.tiers("in-memory").await], [[Disk], [Memory]]);
    Ok(node)
}

async fn timed<T>(call: impl Future<Output = T>) -> (T, Duration) {
    let began = Instant::now();
    (call.await, began.elapsed())
}

#[tokio::test(start_paused = true)]
async fn every_read_gets_past_a_frozen_disk_and_only_the_first_waits() -> Result<()> {
    for (passthrough, order) in [(true, [2, 0]), (true, [0, 2]), (false, [0, 2])] {
        let node = full_node(passthrough).await?;
        node.disk.set_frozen(true);
        let (process, mut waited) = (node.process(), Duration::ZERO);
        for seed in order {
            let (read, took) = timed(process.read(["on-disk", "", "cold"][seed])).await;
            assert_eq!(read?, noise(BLOCK, seed as u64));
            waited += took;
        }
        assert!(waited < PROMISED, "{waited:?}");
        sleep(PROMISED).await;
        assert!(node.fs.status.now().disk_is_suspect);
        node.disk.set_frozen(false);
        sleep(PROMISED).await;
        assert_eq!(
            (node.fs.status.now().disk_fault, node.tiers("on-disk").await),
            ("".into(), vec![Disk])
        );
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn memory_and_status_do_not_wait_for_a_miss_that_waits_for_the_disk() -> Result<()> {
    let node = Node::start(Setup::of(4, 8)).await;
    let mut scratch = Content::new(node.fs.backend.cache.space(), Tenant::NONE);
    scratch.write(0, noise(BLOCK, 9).into()).await?;
    for name in ["a", "b", "hit", "cold"] {
        node.store.put(name, &noise(BLOCK, 1));
    }
    for name in ["a", "b", "hit"] {
        node.warm(name, false).await?;
    }
    node.disk.set_frozen(true);
    let meanwhile = timed(async {
        sleep(Duration::from_millis(100)).await;
        scratch.write(1, noise(100, 9).into()).await?;
        scratch.read(0, 100).await?;
        node.evict("b").await?;
        assert!(node.fs.status.now().disk_fault.is_empty());
        node.process().read("hit").await
    });
    let reader = node.process();
    let (cold, (hit, took)) = tokio::join!(reader.read("cold"), meanwhile);
    assert_eq!((cold?, hit?, took), (noise(BLOCK, 1), noise(BLOCK, 1), Duration::from_millis(100)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_write_gets_past_a_frozen_disk_and_its_late_call_harms_nothing() -> Result<()> {
    let node = Node::start(Setup::of(2, 8)).await;
    let (process, bytes) = (node.process(), noise(3 * BLOCK, 1));
    node.disk.set_frozen(true);
    let (written, took) = timed(process.write("f", OVERWRITE, &bytes)).await;
    assert!(written.is_ok() && took < PROMISED, "{written:?} after {took:?}");
    assert_eq!(node.store.get("f"), Some(bytes.clone()));
    node.disk.set_frozen(false);
    sleep(PROMISED).await;
    assert_eq!(node.used(), [BLOCK, 0]);
    assert_eq!([process.read("f").await?, process.read("f").await?], [bytes.clone(), bytes]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn scratch_waits_for_a_suspect_disk_but_takes_memory_from_copies_first() -> Result<()> {
    let node = Node::start(Setup::of(2, 8)).await;
    node.process().write("copy", OVERWRITE, &noise(2 * BLOCK, 1)).await?;
    node.disk.set_frozen(true);
    node.process().read("copy").await?;
    sleep(PROMISED).await;
    let mut scratch = Content::new(node.fs.backend.cache.space(), Tenant::NONE);
    assert_eq!(timed(scratch.write(0, noise(BLOCK, 2).into())).await.1, Duration::ZERO);
    {
        let mut spilling = std::pin::pin!(scratch.write(BLOCK as u64, noise(BLOCK, 3).into()));
        assert!(timeout(10 * PROMISED, &mut spilling).await.is_err());
        node.disk.set_frozen(false);
        spilling.await?;
    }
    assert_eq!(
        scratch.read(0, 2 * BLOCK as u32).await?,
        [noise(BLOCK, 2), noise(BLOCK, 3)].concat()
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_is_silent_or_fails_is_out_of_use_until_it_is_sound() -> Result<()> {
    for (is_frozen, complaint) in [(true, "no answer in 60 s"), (false, "Input/output error")] {
        let node = full_node(true).await?;
        node.disk.set_frozen(is_frozen);
        node.disk.fail(if is_frozen { 0.0 } else { 1.0 });
        assert_eq!(node.process().read("on-disk").await?, noise(BLOCK, 0));
        sleep(Duration::from_secs(70)).await;
        assert!(
            node.fs.status.now().disk_fault.contains(complaint),
            "{}",
            node.fs.status.now().disk_fault
        );
        if is_frozen {
            assert_eq!(node.tiers("on-disk").await, []);
        }
        node.disk.fail(0.0);
        node.disk.set_frozen(false);
        sleep(Duration::from_secs(400)).await;
        assert_eq!((node.fs.status.now().disk_fault, node.used()[1]), ("".into(), 0));
        node.warm("cold", false).await?;
        assert_eq!(node.used(), [BLOCK, BLOCK]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_scrub_drops_a_split_that_was_damaged_after_its_first_use() -> Result<()> {
    let node = Node::start(Setup::of(0, 8)).await;
    node.store.put("f", &noise(3 * BLOCK, 1));
    node.warm("f", true).await?;
    let copy = std::fs::File::options().write(true).open(node.cache_dir.path().join("splits/1"))?;
    for _ in 0..2 {
        sleep(Duration::from_secs(100)).await;
        assert_eq!(node.tiers("f").await, [Disk; 3]);
        copy.write_all_at(b"damage", BLOCK as u64)?;
        sleep(Duration::from_secs(3600)).await;
        assert_eq!(node.tiers("f").await, [Disk; 2]);
        assert_eq!(node.process().read("f").await?, noise(3 * BLOCK, 1));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_open_does_not_join_a_reader_whose_file_the_scrub_has_found_damaged() -> Result<()> {
    let node = Node::start(Setup::of(0, 8)).await;
    node.store.put("f", &noise(3 * BLOCK, 1));
    node.warm("f", false).await?;
    let _earlier = node.process().open("f", READ).await?;
    let copy = std::fs::File::options().write(true).open(node.cache_dir.path().join("splits/1"))?;
    copy.write_all_at(b"damage", BLOCK as u64)?;
    sleep(Duration::from_secs(100)).await;
    assert_eq!(node.process().read("f").await?, noise(3 * BLOCK, 1));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_not_refused_for_many_mappings_that_have_just_ended() -> Result<()> {
    let (node, mut mappings) = (Node::start(Setup::of(0, 40)).await, Vec::new());
    for number in 1..=40 {
        node.store.put(&format!("f{number}"), &noise(BLOCK, 1));
        node.warm(&format!("f{number}"), false).await?;
        node.process().read(&format!("f{number}")).await?;
        mappings.push(std::fs::File::open(node.cache_dir.path().join(format!("splits/{number}")))?);
        assert_eq!(node.evict(&format!("f{number}")).await?.open_bytes, BLOCK as u64);
    }
    let space = node.fs.backend.cache.space();
    assert_eq!(space.take(Taker::default(), 30 * BLOCK as u64).await.ok(), None);
    drop(mappings);
    assert_eq!(space.take(Taker::default(), 30 * BLOCK as u64).await?.kind(), Disk);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_file_of_scratch_can_be_used_while_it_is_moving_to_a_frozen_disk() -> Result<()> {
    for is_changed in [false, true] {
        let node = Node::start(Setup::of(8, 8)).await;
        let file =
            tokio::sync::Mutex::new(Content::new(node.fs.backend.cache.space(), Tenant::NONE));
        let mut expected = noise(2 * BLOCK, 1);
        file.lock().await.write(0, expected.clone().into()).await?;
        node.disk.set_frozen(true);
        let meanwhile = async {
            sleep(PROMISED).await;
            let mut file = file.try_lock().expect("the move does not hold it");
            assert_eq!(file.read(0, u32::MAX).await?, expected);
            if is_changed {
                file.changes += 1;
                file.write(0, b"new"[..].into()).await?;
                expected[..3].copy_from_slice(b"new");
            }
            node.disk.set_frozen(false);
            Result::Ok(())
        };
        let (moved, ()) = tokio::try_join!(spill_file(&file), meanwhile)?;
        let moved = moved as usize;
        assert_eq!(moved, if is_changed { 0 } else { 2 * BLOCK });
        assert_eq!(node.used(), [2 * BLOCK - moved, moved]);
        assert_eq!(file.lock().await.read(0, u32::MAX).await?, expected);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_node_with_a_frozen_disk_can_be_drained_and_records_that_later() -> Result<()> {
    let node = full_node(true).await?;
    node.disk.set_frozen(true);
    node.process().read("on-disk").await?;
    node.moved(call::Kind::Drain(Empty {})).await?;
    assert!(node.fs.status.now().bypassed && node.used()[0] == 0);
    node.disk.set_frozen(false);
    sleep(PROMISED).await;
    assert!(node.cache_dir.path().join("bypassed").exists());
    Ok(())
}
