//! What is cached where, and what gives way.

use memloop_proto::Tier::{Disk, Memory};

use super::process::{OVERWRITE, READ};
use super::{BLOCK, Node, Setup, noise, settle};
use crate::cache::{Origin, Reading};
use crate::store::{Store, StoreId};
use crate::{Caller, Result};

async fn read_new(node: &Node, names: &str) -> Result<()> {
    for name in names.split(' ') {
        node.store.put(name, &noise(BLOCK, 1));
        node.process().read(name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_least_recently_used_split_moves_to_disk_and_then_out() -> Result<()> {
    let node = Node::start(Setup::of(2, 1)).await;
    read_new(&node, "a b").await?;
    node.process().read("a").await?;
    read_new(&node, "c d").await?;
    for (name, tiers) in [("b", &[][..]), ("a", &[Disk]), ("c", &[Memory]), ("d", &[Memory])] {
        assert_eq!(node.tiers(name).await, tiers, "{name}");
    }
    assert_eq!((node.process().read("a").await?, node.fetched()), (noise(BLOCK, 1), 4 * BLOCK));
    Ok(())
}

#[tokio::test]
async fn variant_takes_back_its_share_and_spills_the_rest() -> Result<()> {
    let node = Node::start(Setup::of(4, 4)).await;
    read_new(&node, "a b c d").await?;
    node.process().write("out", OVERWRITE, &noise(3 * BLOCK, 2)).await?;
    assert_eq!(node.tiers("out").await, [Memory, Memory, Disk]);
    assert_eq!([node.tiers("b").await, node.tiers("c").await], [[Disk], [Memory]]);
    assert_eq!(node.process().read("out").await?, noise(3 * BLOCK, 2));
    assert_eq!(node.fetched(), 4 * BLOCK);
    Ok(())
}

#[tokio::test]
async fn only_the_splits_that_are_read_are_fetched() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    node.store.put("f", &noise(5 * BLOCK, 1));
    let mut file = node.process().open("f", READ).await?;
    file.position = 3 * BLOCK as u64;
    assert!(noise(5 * BLOCK, 1)[3 * BLOCK..].starts_with(&file.read().await?));
    assert_eq!((node.tiers("f").await, node.fetched()), (vec![Memory], BLOCK));
    Ok(())
}

#[tokio::test]
async fn what_is_open_or_pinned_stays() -> Result<()> {
    let node = Node::start(Setup::of(2, 0)).await;
    read_new(&node, "open pinned").await?;
    let open = node.process().open("open", READ).await?;
    node.warm("pinned", true).await?;
    read_new(&node, "a b").await?;
    assert_eq!(node.evict("open").await?.open_bytes, BLOCK as u64);
    assert_eq!(node.evict("pinned").await?.pinned_bytes, BLOCK as u64);
    assert!(node.warm("a", true).await.unwrap_err().to_string().starts_with("no room"));
    open.close().await?;
    node.unpin("pinned").await?;
    for name in ["open", "pinned"] {
        assert_eq!(node.evict(name).await?.bytes, BLOCK as u64);
    }
    assert_eq!(node.used(), [0, 0]);
    Ok(())
}

#[tokio::test]
async fn a_rename_keeps_the_copy_and_a_delete_frees_it() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    node.process().write("part", OVERWRITE, &noise(BLOCK, 1)).await?;
    node.process().rename("part", "done").await?;
    assert_eq!((node.process().read("done").await?, node.fetched()), (noise(BLOCK, 1), 0));
    node.process().unlink("done").await?;
    assert_eq!(node.used(), [0, 0]);
    Ok(())
}

#[tokio::test]
async fn a_private_copy_is_for_its_owner_and_any_copy_for_its_store() -> Result<()> {
    let node = Node::start(Setup::ROOMY).await;
    node.store.put("f", b"bytes");
    let source = node.store.open(Caller::this_process(), "f".as_ref()).await?;
    let (backend, version) = (&node.fs.backend, source.version());
    let origin = Origin { owner: 7, store: node.store.id(), treatment: Default::default() };
    let own = Reading { origin, is_private: true, job: None };
    let readers = [
        (own, true),
        (Reading { is_private: false, ..own }, false),
        (Reading { origin: Origin { owner: 8, ..origin }, ..own }, false),
        (Reading { origin: Origin { store: StoreId::default(), ..own.origin }, ..own }, false),
    ];
    for (reading, is_served) in readers {
        backend.cache.discard(version.key);
        let empty = crate::store::Layout { len: 0, ..version.layout };
        let mut draft = backend.cache.draft(empty, own.origin);
        draft.append("bytes".into()).await;
        assert!(backend.publish(draft, &source, origin, true));
        assert_eq!(backend.cache.get(version.content(), 0, reading).await.is_some(), is_served);
    }
    Ok(())
}

#[tokio::test]
async fn a_reader_that_misses_well_into_a_second_split_has_the_third_fetched() -> Result<()> {
    for (setup, reads, fetched) in
        [(Setup::ROOMY, 2, 1), (Setup::ROOMY, 3, 3), (Setup::of(4, 0), 3, 2)]
    {
        let node = Node::start(setup).await;
        node.store.put("f", &noise(6 * BLOCK, 1));
        let mut file = node.process().open("f", READ).await?;
        for _ in 0..reads {
            file.read().await?;
        }
        settle().await;
        assert_eq!(node.tiers("f").await.len(), fetched, "{setup:?} {reads}");
        file.position = 0;
        assert_eq!(file.read_and_close().await?, noise(6 * BLOCK, 1));
    }
    Ok(())
}
