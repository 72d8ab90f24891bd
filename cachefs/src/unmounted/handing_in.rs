//! The adapter's calls: a file is opened once, and a missing split is handed in.

use bytes::Bytes;
use memloop_proto::{Answer, Call, FileRef, OpenFile, OpenSplit, Ticket, answer, call};
use rustix::fs::OFlags;

use super::process::{Process, READ};
use super::{BLOCK, Node, Setup, kind_of, noise, settle};
use crate::fs::{HandleId, Ino};
use crate::store::faulty;
use crate::{Caller, Kind, Result};

/// One stream of a task.
struct Stream {
    process: Process,
    file: FileRef,
    control: HandleId,
}

struct Split {
    ticket: Ticket,
    handle: (Ino, HandleId),
}

impl Stream {
    async fn open(node: &Node, uid: u32) -> Result<Stream> {
        let (process, file) = (node.process_of(uid), node.describe("f").await?.file.unwrap());
        let control = process.fs.open(&process.who, Ino::CONTROL, OFlags::RDWR).await?.handle;
        let stream = Stream { process, file, control };
        let open = OpenFile { file: Some(stream.file.clone()), listed_bytes: 0 };
        stream.call(call::Kind::OpenFile(open)).await.map(|_| stream)
    }

    async fn call(&self, call: call::Kind) -> Result<answer::Kind> {
        let (Process { fs, who }, control) = (&self.process, (Ino::CONTROL, self.control));
        fs.write(control, 0, true, serde_json::to_vec(&Call::from(call)).unwrap().into()).await?;
        let answer = fs.read(who, control, 0, 1 << 20, false).await?;
        match serde_json::from_slice::<Answer>(&answer).unwrap().kind.unwrap() {
            answer::Kind::Error(why) => Err(Kind::Store.because(why)),
            answer => Ok(answer),
        }
    }

    async fn split(&self, index: usize) -> Result<Split> {
        let open = OpenSplit {
            file: Some(self.file.clone()),
            offset: (index * BLOCK) as u64,
            fill: true,
            is_opened: true,
            hands_in: true,
            ..OpenSplit::default()
        };
        let answer::Kind::Ticket(ticket) = self.call(call::Kind::OpenSplit(open)).await? else {
            unreachable!()
        };
        let (Process { fs, who }, ino) = (&self.process, Ino(ticket.name.parse().unwrap()));
        let opened = fs.open(who, ino, if ticket.hand_in { OFlags::WRONLY } else { READ }).await?;
        Ok(Split { ticket, handle: (ino, opened.handle) })
    }

    async fn hand_in(&self, split: &Split, bytes: &[u8]) -> Result<()> {
        self.process.fs.write(split.handle, 0, true, Bytes::copy_from_slice(bytes)).await
    }

    /// The split's bytes, and where they are said to come from.
    async fn read(&self, index: usize) -> Result<(Vec<u8>, String)> {
        let (Process { fs, who }, split) = (&self.process, self.split(index).await?);
        let bytes = fs.read(who, split.handle, split.ticket.start, BLOCK as u32, false).await;
        fs.release(split.handle.0, split.handle.1).await?;
        Ok((bytes?, split.ticket.source))
    }

    async fn close(self, split: Split) -> Result<()> {
        self.process.fs.release(split.handle.0, split.handle.1).await?;
        self.process.fs.release(Ino::CONTROL, self.control).await
    }
}

async fn node_with_file() -> (Node, Vec<u8>) {
    let (node, bytes) = (Node::start(Setup::ROOMY).await, noise(2 * BLOCK, 1));
    node.store.put("f", &bytes);
    (node, bytes)
}

#[tokio::test]
async fn planted_bytes_reach_only_their_planter() -> Result<()> {
    let (node, bytes) = node_with_file().await;
    let (planter, other) = (Stream::open(&node, 7).await?, Stream::open(&node, 8).await?);
    planter.hand_in(&planter.split(0).await?, &[0; BLOCK]).await?;
    assert_eq!(planter.read(0).await?, (vec![0; BLOCK], "memory".into()));

    assert_eq!(other.read(0).await?, (bytes[..BLOCK].into(), "store".into()));
    assert_eq!(planter.read(0).await?, (bytes[..BLOCK].into(), "memory".into()));
    planter.hand_in(&planter.split(1).await?, &[0; BLOCK]).await?;
    assert_eq!(planter.read(1).await?.0, [0; BLOCK]);
    assert_eq!((node.process().read("f").await?, node.fetched()), (bytes, 4 * BLOCK));
    Ok(())
}

#[tokio::test]
async fn another_reader_takes_only_the_split_that_it_wants_from_a_user() -> Result<()> {
    let (node, bytes) = node_with_file().await;
    let (first, second) = (Stream::open(&node, 7).await?, Stream::open(&node, 8).await?);
    for (index, bytes) in bytes.chunks(BLOCK).enumerate() {
        first.hand_in(&first.split(index).await?, bytes).await?;
    }
    assert_eq!([second.read(0).await?.1, first.read(1).await?.1], ["store", "memory"]);
    Ok(())
}

#[tokio::test]
async fn a_hand_in_that_is_under_way_reaches_no_other_user() -> Result<()> {
    let (node, bytes) = node_with_file().await;
    let planter = Stream::open(&node, 7).await?;
    let split = planter.split(0).await?;
    planter.hand_in(&split, &[0; 100]).await?;
    assert_eq!(node.process_of(7).read("f").await?, bytes);
    planter.hand_in(&split, &[0; BLOCK - 100]).await?;
    assert_eq!(node.process().read("f").await?, bytes);
    assert_eq!(planter.read(0).await?.0, bytes[..BLOCK]);
    Ok(())
}

#[tokio::test]
async fn the_daemon_fetches_the_rest_for_a_second_reader_or_after_the_first() -> Result<()> {
    let (node, bytes) = node_with_file().await;
    let (first, second) = (Stream::open(&node, 7).await?, Stream::open(&node, 7).await?);
    let split = first.split(0).await?;
    first.hand_in(&split, &bytes[..100]).await?;
    assert_eq!(second.read(0).await?.0, bytes[..BLOCK]);
    assert_eq!(kind_of(first.hand_in(&split, &bytes[100..200]).await), Some(Kind::Stale));

    let split = first.split(1).await?;
    first.hand_in(&split, &bytes[BLOCK..][..100]).await?;
    first.close(split).await?;
    settle().await;
    assert_eq!(second.read(1).await?, (bytes[BLOCK..].into(), "memory".into()));
    assert_eq!(node.fetched(), 2 * BLOCK);
    Ok(())
}

#[tokio::test]
async fn too_much_or_a_changed_file_leaves_nothing_cached() -> Result<()> {
    let (node, bytes) = node_with_file().await;
    let stream = Stream::open(&node, Caller::this_process().uid).await?;
    assert!(stream.hand_in(&stream.split(0).await?, &bytes).await.is_err());
    let split = stream.split(1).await?;
    node.store.append("f", b"more");
    stream.hand_in(&split, &bytes[BLOCK..]).await?;
    settle().await;
    assert_eq!(node.used(), [0, 0]);
    Ok(())
}

#[tokio::test]
async fn only_the_uid_that_has_opened_a_file_is_spared_the_question() -> Result<()> {
    let (node, _) = node_with_file().await;
    node.warm("f", false).await?;
    let opened = Stream::open(&node, 7).await?;
    node.faults.fail(faulty::Call::Open, 1.0, Kind::Denied);
    assert!(opened.read(0).await.is_ok() && opened.read(1).await.is_ok());
    let other = Stream { process: node.process_of(8), ..opened };
    assert!(other.read(0).await.is_err());
    Ok(())
}
