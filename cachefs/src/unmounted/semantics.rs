//! The promises of `docs/semantics.md`, one call after another.

use rustix::fs::OFlags;

use super::process::{APPEND, OVERWRITE, READ};
use super::{BLOCK, Node, Setup, kind_of, noise};
use crate::store::faulty::Call;
use crate::{Kind, Result};

const STRANGER: u32 = 65_001;

#[tokio::test]
async fn close_and_fsync_mean_stored() -> Result<()> {
    for setup in Setup::EACH_WAY {
        let node = Node::start(setup).await;
        let mut file = node.process().open("f", OVERWRITE).await?;
        file.write(b"synced").await?;
        file.sync().await?;
        assert_eq!(node.store.get("f").unwrap(), b"synced");
        file.write(b", closed").await?;
        file.close().await?;
        assert_eq!(node.store.get("f").unwrap(), b"synced, closed");
    }
    Ok(())
}

#[tokio::test]
async fn an_outside_change_shows_at_the_next_open() -> Result<()> {
    for setup in Setup::EACH_WAY {
        let node = Node::start(setup).await;
        for bytes in [&b"one"[..], b"two", b"longer", b""] {
            node.store.put("f", bytes);
            assert_eq!(node.process().read("f").await?, bytes);
            node.store.append("f", b"+");
            assert_eq!(node.process().read("f").await?, [bytes, b"+"].concat());
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_store_decides_who_may_read_a_cached_file() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    let (owner, stranger) = (node.process(), node.process_of(STRANGER));
    owner.write("f", OVERWRITE, b"secret").await?;
    assert_eq!(stranger.read("f").await?, b"secret");
    owner.chmod("f", 0o600).await?;
    assert_eq!(kind_of(stranger.read("f").await), Some(Kind::Denied));
    assert_eq!(kind_of(stranger.chmod("f", 0o644).await), Some(Kind::NotPermitted));
    assert_eq!((owner.read("f").await?, node.fetched()), (b"secret".into(), 0));
    Ok(())
}

#[tokio::test]
async fn a_reader_keeps_a_cached_version_and_is_told_when_another_is_gone() -> Result<()> {
    for (setup, is_kept) in Setup::EACH_WAY.into_iter().zip([true, true, false]) {
        let (node, old) = (Node::start(setup).await, noise(3 * BLOCK, 1));
        node.store.put("f", &old);
        node.process().read("f").await?;
        let reader = node.process().open("f", READ).await?;
        assert_eq!(reader.is_passthrough(), setup.passthrough && is_kept);
        node.store.put("f", &noise(3 * BLOCK, 2));
        assert_eq!(node.process().read("f").await?, noise(3 * BLOCK, 2));
        let read = reader.read_and_close().await.map_err(|error| error.kind);
        assert_eq!(read, if is_kept { Ok(old) } else { Err(Kind::Stale) });
    }
    Ok(())
}

#[tokio::test]
async fn a_reader_follows_appends_through_the_mount_and_no_others() -> Result<()> {
    for setup in Setup::EACH_WAY {
        let node = Node::start(setup).await;
        node.process().write("log", APPEND, b"one").await?;
        let mut reader = node.process().open("log", READ).await?;
        assert_eq!(reader.read_on().await?, b"one");
        let mut writer = node.process().open("log", APPEND).await?;
        writer.write(b"unflushed").await?;
        assert_eq!(reader.read_on().await?, b"unflushed");
        writer.close().await?;
        node.store.append("log", b"another client's");
        assert_eq!(reader.read_on().await?, b"");
    }
    Ok(())
}

#[tokio::test]
async fn a_write_goes_only_at_or_past_the_end() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    let mut file = node.process().open("f", OVERWRITE).await?;
    file.write(b"ab").await?;
    for (position, refusal) in [(1, Some(Kind::Unsupported)), (2 << 30, Some(Kind::TooLarge))] {
        file.position = position;
        assert_eq!(kind_of(file.write(b"x").await), refusal);
    }
    file.position = 4;
    file.write(b"e").await?;
    file.close().await?;
    assert_eq!(node.store.get("f").unwrap(), b"ab\0\0e");
    Ok(())
}

#[tokio::test]
async fn after_a_failed_write_or_commit_close_fails_and_nothing_is_cached() -> Result<()> {
    for call in [Call::Write, Call::Commit] {
        let node = Node::start(Setup::ROOMY).await;
        let mut file = node.process().open("f", OVERWRITE).await?;
        file.write(&noise(BLOCK, 1)).await?;
        node.faults.fail(call, 1.0, Kind::Quota);
        assert_eq!(kind_of(file.write(b"more").await.and(file.sync().await)), Some(Kind::Quota));
        node.faults.heal();
        assert_eq!(kind_of(file.close().await), Some(Kind::Quota));
        assert_eq!(node.used(), [0, 0]);
        node.process().write("f", OVERWRITE, b"again").await?;
        assert_eq!(node.store.get("f").unwrap(), b"again");
    }
    Ok(())
}

#[tokio::test]
async fn a_failed_fetch_is_an_error_and_leaves_nothing() -> Result<()> {
    for call in [Call::Read, Call::Chunk, Call::Check] {
        let node = Node::start(Setup::ROOMY).await;
        node.store.put("f", &noise(BLOCK, 1));
        node.faults.fail(call, 1.0, Kind::TimedOut);
        assert_eq!(kind_of(node.process().read("f").await), Some(Kind::TimedOut));
        assert_eq!(node.used(), [0, 0]);
        node.faults.heal();
        assert_eq!(node.process().read("f").await?, noise(BLOCK, 1));
    }
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_open_for_writing_outlives_its_name() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    let mut file = node.process().open("f", OFlags::RDWR | OFlags::CREATE).await?;
    file.write(b"before").await?;
    node.process().unlink("f").await?;
    file.write(b", after").await?;
    file.position = 0;
    assert_eq!(file.read_and_close().await?, b"before, after");
    assert_eq!((node.store.get("f"), node.used()), (None, [0, 0]));
    Ok(())
}
