//! Adding to the end of one HDFS file.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use hdfs_native::WriteOptions;
use memloop_proto::ContentKey;

use super::file::{self, HdfsFile, gone};
use super::notes::Note;
use super::recovery::{self, Cause, Failure};
use super::relay::Relay;
use super::session::{Session, in_time};
use super::side_file::SideFile;
use super::stream::Stream;
use super::tail::Tail;
use super::webhdfs::Status;
use super::{attr_of, truncate};
use super::{checksums, leases};
use crate::store::{Bookmark, Layout, Sink, Source, Target, Version};
use crate::{Kind, Result};

/// How often in a row a write may be taken up again with no byte gained.
const FRUITLESS_RECOVERIES: u32 = 2;
/// Only a cached copy depends on the answer, so a close does not wait long for it.
const WITNESS_PATIENCE: Duration = Duration::from_secs(5);

/// What the sink learnt of its file while it had the lease, and nobody else could change it.
enum Witness {
    /// Its time before the append.
    Begun(SystemTime),
    Closing(ContentKey),
    Missed,
}

pub struct HdfsSink {
    file: HdfsFile,
    target: Target,
    is_striped: bool,
    /// Present from `begin` to `commit` or `abandon`, unless a failure has ended it.
    stream: Option<Stream>,
    lease: Option<Note>,
    /// The length when the stream began.
    begun_at: u64,
    tail: Tail,
    fruitless_recoveries: u32,
    witness: Option<Witness>,
}

impl HdfsSink {
    fn new(file: HdfsFile, status: &Status) -> Self {
        let layout = Layout { len: status.length, block_size: status.block_size };
        HdfsSink::of(file, Target { file_id: status.file_id, layout }, status.ec_policy.is_some())
    }

    pub fn of(file: HdfsFile, target: Target, is_striped: bool) -> Self {
        let layout = target.layout;
        HdfsSink {
            file,
            target,
            is_striped,
            stream: None,
            lease: None,
            begun_at: layout.len,
            tail: Tail::at(layout.len),
            fruitless_recoveries: 0,
            witness: None,
        }
    }

    pub async fn open(session: Session, path: &str) -> Result<Self> {
        let (file, status) = HdfsFile::find(session, path).await?;
        file.check_writable().await?;
        if status.enc_bit {
            return Err(file::encrypted());
        }
        status.check_codec()?;
        Ok(HdfsSink::new(file, &status))
    }

    pub async fn create(session: Session, path: &str, options: &WriteOptions) -> Result<Self> {
        let mut writer = session.rpc(async |client| client.create(path, options).await).await?;
        let (file, status) = match HdfsFile::find(session, path).await {
            Ok(found) => found,
            Err(error) => return in_time(writer.close()).await.and(Err(error)),
        };
        if let Err(error) = status.check_codec() {
            return file.delete().await.and(Err(error));
        }
        let mut sink = HdfsSink::new(file, &status);
        sink.lease = Some(leases::note(&sink.file));
        sink.stream = Some(Stream::Direct(Box::new(writer)));
        Ok(sink)
    }

    pub fn file(&self) -> &HdfsFile {
        &self.file
    }

    /// The file's length with all that has been written.
    pub fn len(&self) -> u64 {
        self.tail.end()
    }

    /// Returns the file's length, which nobody else can change from now on.
    async fn append(&mut self) -> Result<u64> {
        // An inode address rarely strays, so it is checked only afterwards.
        let HdfsFile { session, by_path, .. } = &self.file;
        let address =
            if *by_path { self.file.own_path().await?.0 } else { self.file.address().await };
        let writer = session.rpc(async |client| client.append(&address).await).await;
        // The library reports another client's lease as a file that exists.
        let mut writer = writer.map_err(|error| gone(error).reading(Kind::Exists, Kind::Busy))?;
        drop(address);
        match self.file.status().await {
            Ok(status) => {
                self.lease.get_or_insert_with(|| leases::note(&self.file));
                self.stream = Some(Stream::Direct(Box::new(writer)));
                self.witness = Some(Witness::Begun(attr_of(&status).await.mtime));
                Ok(status.length)
            }
            // The path may have led to another file, which must stay as it is.
            Err(error) => in_time(writer.close()).await.and(Err(error)),
        }
    }

    async fn send(&mut self, data: Bytes) -> std::result::Result<(), Failure> {
        let stream = self.stream.as_mut().ok_or_else(|| crate::Error::from(Kind::BadHandle))?;
        let sent = stream.write(data).await;
        if sent.is_err() {
            stream.forget_if_lost(&mut self.lease).await;
        }
        sent
    }

    async fn close(&mut self) -> std::result::Result<(), Failure> {
        let written = self.begun_at..self.len();
        self.witness = None;
        let Some(stream) = self.stream.take() else { return Ok(()) };
        if matches!(stream, Stream::Direct(_)) && !written.is_empty() {
            let key = tokio::time::timeout(WITNESS_PATIENCE, self.file.key_at(written.end)).await;
            let key = key.ok().and_then(Result::ok);
            self.witness = Some(key.map_or(Witness::Missed, Witness::Closing));
        }
        stream.close(&self.file, written, &mut self.lease).await
    }

    /// Opens a new stream at what HDFS has kept, and returns what has to be sent again.
    async fn reopen(&mut self, cause: Cause) -> Result<Bytes> {
        self.stream = None;
        let recovered =
            recovery::recover(&self.file, &self.tail, cause, self.lease.is_some()).await?;
        let stored = self.tail.end() - recovered.missing.len() as u64;
        let gained = stored > self.begun_at;
        self.fruitless_recoveries = if gained { 0 } else { self.fruitless_recoveries + 1 };
        self.begun_at = stored;
        // WebHDFS cannot append to an erasure-coded file.
        if cause == Cause::Pipeline && !self.is_striped {
            match Relay::open(&self.file, &recovered.pipeline).await {
                Ok(relay) => self.stream = Some(Stream::Relay(relay)),
                Err(error) => tracing::warn!("cannot write through WebHDFS: {error}"),
            }
        }
        if self.stream.is_none() && self.append().await? != stored {
            return Err(Kind::Stale.because("another client has written the file meanwhile"));
        }
        Ok(recovered.missing)
    }

    /// Takes the write up again if it can be. Otherwise returns the failure's error.
    async fn resume(&mut self, mut failure: Failure) -> Result<()> {
        while failure.cause != Cause::Other && self.fruitless_recoveries < FRUITLESS_RECOVERIES {
            tracing::info!("recovering a write to {}: {}", self.file.path(), failure.error);
            let missing = self.reopen(failure.cause).await.map_err(|why| {
                let first = &failure.error;
                let kind = if why.kind == Kind::Stale { why.kind } else { first.kind };
                kind.because(format_args!("{first}; the write cannot go on: {why}"))
            })?;
            match self.send(missing).await {
                Ok(()) => return Ok(()),
                Err(next) => failure = next,
            }
        }
        Err(failure.error)
    }
}

#[async_trait]
impl Sink for HdfsSink {
    fn target(&self) -> Target {
        self.target
    }

    fn bookmark(&self) -> Bookmark {
        self.file.bookmark(self.is_striped)
    }

    async fn begin(&mut self, expected_len: u64) -> Result<u64> {
        self.witness = None;
        self.begun_at = expected_len;
        let fits = loop {
            let layout = Layout { len: self.begun_at, ..self.target.layout };
            let fits = self.is_striped || checksums::fit(&self.file, layout).await?;
            self.begun_at = self.append().await?;
            if self.begun_at == layout.len || self.is_striped {
                break fits;
            }
            // Another client has written it since, and the check must be of that last block.
            self.tail = Tail::at(self.begun_at);
            self.commit(false).await?;
        };
        if !fits && let Some(Stream::Direct(holder)) = self.stream.take() {
            let (path, options) = SideFile::plan(&self.file).await?;
            let sink = HdfsSink::create(self.file.session.clone(), &path, &options).await?;
            let side_file = SideFile::new(sink.file.clone(), Box::new(sink), holder);
            self.stream = Some(Stream::SideFile(side_file));
        }
        self.tail = Tail::at(self.begun_at);
        Ok(self.begun_at)
    }

    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.tail.push(&data);
        if let Err(failure) = self.send(data).await {
            self.resume(failure).await?;
        }
        self.tail.trim();
        Ok(())
    }

    /// The library has the DataNodes sync each block as it ends, so every commit is durable.
    async fn commit(&mut self, _durable: bool) -> Result<()> {
        while let Err(failure) = self.close().await {
            self.resume(failure).await?;
        }
        self.tail = Tail::at(self.tail.end());
        self.lease.take().inspect(Note::forget);
        Ok(())
    }

    async fn abandon(&mut self) {
        self.tail = Tail::at(self.tail.end());
        if let Some(stream) = self.stream.take() {
            stream.abandon().await;
        }
        if let Some(note) = self.lease.take() {
            leases::give_up(self.file.clone(), note).await;
        }
    }

    async fn truncate(&mut self, len: u64) -> Result<()> {
        if self.is_striped {
            let (file, status) = truncate::striped(&self.file, len).await?;
            *self = HdfsSink::new(file, &status);
        } else {
            truncate::replicated(&self.file, len).await?;
            self.tail = Tail::at(len);
        }
        Ok(())
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        self.file.source().await
    }

    fn vouches_for(&self, version: &Version) -> bool {
        match self.witness {
            Some(Witness::Begun(mtime)) => version.attr.mtime == mtime,
            Some(Witness::Closing(key)) => version.key == key,
            Some(Witness::Missed) => false,
            None => version.file_id == self.target.file_id,
        }
    }
}
