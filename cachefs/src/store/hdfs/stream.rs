//! The ways in which a sink's bytes reach HDFS, from one opening of the file to its close.

use std::ops::Range;

use bytes::Bytes;
use hdfs_native::file::FileWriter;

use super::closing;
use super::file::HdfsFile;
use super::notes::Note;
use super::recovery::{self, Failure, attempt};
use super::relay::Relay;
use super::side_file::SideFile;
use crate::Kind;

pub enum Stream {
    Direct(Box<FileWriter>),
    Relay(Relay),
    SideFile(SideFile),
}

impl Stream {
    pub async fn write(&mut self, data: Bytes) -> Result<(), Failure> {
        match self {
            Stream::Direct(writer) => attempt(writer.write_bytes(data)).await.map(drop),
            Stream::Relay(relay) => Ok(relay.write(data).await?),
            Stream::SideFile(side_file) => Ok(side_file.write(data).await?),
        }
    }

    /// `written` is the part of the file that went through this stream.
    pub async fn close(
        mut self,
        file: &HdfsFile,
        written: Range<u64>,
        lease: &mut Option<Note>,
    ) -> Result<(), Failure> {
        let closed = match self {
            Stream::Direct(ref mut writer) => close_direct(writer, file, &written).await,
            // A DataNode's client chooses its own checksums, so there is nothing to note.
            Stream::Relay(relay) => {
                relay.close().await?;
                if file.status().await?.length < written.end {
                    return Err(Kind::Stale.because("HDFS lacks some of what was written").into());
                }
                return Ok(());
            }
            Stream::SideFile(ref mut side_file) => {
                side_file.join(file).await.map_err(Failure::from)
            }
        };
        if closed.is_err() {
            self.forget_if_lost(lease).await;
            self.abandon().await;
        } else if !written.is_empty() {
            file.session.connections.chunk_sizes.note_own(file.id, written.end);
        }
        closed
    }

    /// Call after a failure, so that a lease which another client has taken is left alone.
    pub async fn forget_if_lost(&mut self, lease: &mut Option<Note>) {
        if let Stream::Direct(writer) = self
            && recovery::has_lost_lease(writer).await
        {
            lease.take().inspect(Note::forget);
        }
    }

    pub async fn abandon(self) {
        if let Stream::SideFile(side_file) = self {
            side_file.abandon().await;
        }
    }
}

async fn close_direct(
    writer: &mut FileWriter,
    file: &HdfsFile,
    written: &Range<u64>,
) -> Result<(), Failure> {
    // The length shows the commit, unless nothing was written.
    let is_committed = || async move {
        !written.is_empty() && file.status().await.is_ok_and(|now| now.length == written.end)
    };
    let is_complete = async {
        let now = file.blocks(0..1).await;
        now.is_ok_and(|now| !now.is_under_construction && now.file_length == written.end)
    };
    attempt(closing::close(writer, is_committed, is_complete)).await
}
