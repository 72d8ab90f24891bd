//! Going on with a write after `hdfs-native` has failed where Hadoop's client would not.
//!
//! The library's writer cannot be used again. So the NameNode is asked to recover the file, which
//! closes it with the bytes that its replicas agree on, and the rest is appended from the tail.

use std::time::Duration;

use bytes::Bytes;
use hdfs_native::HdfsError;
use hdfs_native::file::FileWriter;
use tokio::time::{sleep, timeout};

use super::blocks::DataNode;
use super::file::{HdfsFile, gone};
use super::session::{in_time, too_late};
use super::tail::Tail;
use super::{DEADLINE, errors};
use crate::{Error, Kind, Result};

/// DataNodes wait a minute for one that is frozen, and may do so twice.
pub const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(100);
const LEASE_CHECK_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The NameNode wants the request again later, as when a block has not been reported yet.
    NotYet,
    /// A DataNode is down or silent.
    Pipeline,
    Other,
}

pub struct Failure {
    pub cause: Cause,
    pub error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure { cause: Cause::Other, error }
    }
}

/// Runs a call of the library's writer, and sorts its failure.
pub async fn attempt<T>(
    call: impl Future<Output = hdfs_native::Result<T>>,
) -> std::result::Result<T, Failure> {
    let late = |_| Failure { cause: Cause::Pipeline, error: too_late() };
    timeout(DEADLINE, call).await.map_err(late)?.map_err(|error| {
        let cause = match &error {
            HdfsError::DataTransferError(_) | HdfsError::IOError(_) => Cause::Pipeline,
            _ if errors::is_passing(&error) => Cause::NotYet,
            _ => Cause::Other,
        };
        Failure { cause, error: gone(error.into()) }
    })
}

/// Whether the NameNode says that a writer which has failed no longer holds its file's lease. Another
/// client may have taken it, and must be left alone.
pub async fn has_lost_lease(writer: &mut FileWriter) -> bool {
    // A sync asks the NameNode only once the writer has let go of its broken pipeline.
    let ask = async {
        match writer.hsync().await {
            Err(HdfsError::DataTransferError(_)) => _ = writer.close().await,
            answer => return answer,
        }
        writer.hsync().await
    };
    let answer = timeout(LEASE_CHECK_DEADLINE, ask).await;
    answer.is_ok_and(|answer| answer.is_err_and(|error| gone(error.into()).kind == Kind::Stale))
}

pub struct Recovered {
    /// What the file still lacks.
    pub missing: Bytes,
    /// The DataNodes of the block that was being written.
    pub pipeline: Vec<DataNode>,
}

async fn last_pipeline(file: &HdfsFile) -> Result<Option<Vec<DataNode>>> {
    let blocks = file.blocks(0..1).await?;
    let nodes = blocks.last_located_block.map(|last| last.locations).unwrap_or_default();
    Ok(blocks.is_under_construction.then_some(nodes))
}

/// The NameNode gives the recovery to the DataNode that it heard from last, which may be the one
/// that has just failed until another's next heartbeat.
async fn await_heartbeat(file: &HdfsFile, pipeline: &[DataNode]) -> Result<()> {
    let latest = |nodes: &[DataNode]| nodes.iter().map(|node| node.last_update).max();
    while last_pipeline(file).await?.is_some_and(|now| latest(&now) == latest(pipeline)) {
        sleep(POLL * 5).await;
    }
    Ok(())
}

async fn end_lease(file: &HdfsFile) -> Result<()> {
    loop {
        match file.recover_lease().await {
            // It is refused until the blocks before the last have been reported.
            Err(error) if error.kind == Kind::Exists => sleep(POLL).await,
            started => break started?,
        }
    }
    while !file.is_closed().await? {
        sleep(POLL).await;
    }
    Ok(())
}

/// Fails unless the file now ends in bytes of `tail`. Another client may have got in between.
async fn compare(file: &HdfsFile, tail: &Tail) -> Result<Bytes> {
    let differs = || Kind::Stale.because("the file does not end in what was written");
    let (address, _) = file.own_address().await?;
    let reader = file.session.ask(async |client| client.read(&address).await).await?;
    let (stored, missing) = tail.split_at(reader.file_length() as u64).ok_or_else(differs)?;
    let found = in_time(reader.read_range(tail.start() as usize, stored.len())).await?;
    if found == stored { Ok(missing) } else { Err(differs()) }
}

/// The library's writer must have been dropped.
pub async fn recover(
    file: &HdfsFile,
    tail: &Tail,
    cause: Cause,
    has_lease: bool,
) -> Result<Recovered> {
    let Some(pipeline) = last_pipeline(file).await? else {
        // Either the close went through after all, or somebody has taken the lease away.
        return match compare(file, tail).await? {
            missing if missing.is_empty() => Ok(Recovered { missing, pipeline: Vec::new() }),
            _ => Err(Kind::Stale.because("another client has closed the file")),
        };
    };
    if !has_lease {
        return Err(Kind::Stale.because("another client has taken the file's lease"));
    }
    if cause == Cause::Pipeline && pipeline.len() == 1 {
        return Err(Kind::Store.because("its block has no other replica"));
    }
    let closing = async {
        if cause == Cause::Pipeline && !pipeline.is_empty() {
            timeout(DEADLINE, await_heartbeat(file, &pipeline)).await.map_err(|_| too_late())??;
        }
        end_lease(file).await
    };
    let late = |_| Kind::TimedOut.because(format_args!("HDFS did not close it in {PATIENCE:?}"));
    timeout(PATIENCE, closing).await.map_err(late)??;
    Ok(Recovered { missing: compare(file, tail).await?, pipeline })
}
