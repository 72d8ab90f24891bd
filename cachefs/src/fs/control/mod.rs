//! Calls to the node, from its control file or from the coordinator.
//!
//! On the control file, a client writes one `Call` as JSON and reads one `Answer` to its end. The
//! kernel says who the client is. Anyone may ask about, warm and read what the store lets them
//! read; only an operator may pin, unpin, evict, bypass and drain.

mod accounts;
mod named;
mod permits;
mod streams;
mod tickets;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use memloop_proto::{
    Answer, Call, ContentKey, FileInfo, FileRef, Keys, Moved, OpenSplit, PublishCopy, Warm, answer,
    call,
};

use self::accounts::Accounts;
use self::named::{Named, inside};
use self::permits::Permits;
use self::streams::Streams;
use self::tickets::Tickets;
pub(super) use self::tickets::{Purpose, Ticket};
use super::backend::Backend;
use super::status::Status;
use crate::store::{Layout, Source, Store, Unopened};
use crate::{Caller, Error, Kind, Result};

const MAX_CALL_BYTES: usize = 1 << 20;
const BLOCK_SIZES: std::ops::RangeInclusive<u64> = 1 << 12..=1 << 40;

/// One open of the control file.
#[derive(Default)]
pub struct Exchange {
    call: Vec<u8>,
    /// Lasts, since the kernel turns the first refusal into a short write.
    is_overrun: bool,
    answer: Bytes,
    /// The last ticket issued here.
    ticket: Option<Arc<Ticket>>,
}

impl Exchange {
    pub fn receive(&mut self, data: &[u8]) -> Result<()> {
        self.is_overrun |= self.call.len() + data.len() > MAX_CALL_BYTES;
        if self.is_overrun {
            self.call.clear();
            return Err(Kind::TooLarge.because("a call is at most 1 MiB"));
        }
        self.call.extend_from_slice(data);
        Ok(())
    }
}

fn refusal(error: Error) -> Answer {
    Answer { kind: Some(answer::Kind::Error(error.to_string())), is_gone: error.is_gone() }
}

fn operators_only(who: &Caller) -> Result<()> {
    let refusal = "only root and the mount's owner may pin, unpin, evict, bypass or drain";
    if who.is_operator() { Ok(()) } else { Err(Kind::NotPermitted.because(refusal)) }
}

/// The versions that an operator has named.
fn parse(who: &Caller, keys: Keys) -> Result<Vec<ContentKey>> {
    operators_only(who)?;
    keys.keys.iter().map(|key| Ok(key.parse()?)).collect()
}

pub struct Control {
    pub backend: Arc<Backend>,
    pub status: Arc<Status>,
    pub accounts: Accounts,
    pub(super) tickets: Tickets,
    permits: Permits,
}

impl Control {
    pub(super) fn new(backend: &Arc<Backend>, status: &Arc<Status>) -> Arc<Self> {
        Arc::new(Control {
            backend: backend.clone(),
            status: status.clone(),
            accounts: Accounts::new(&backend.cache),
            tickets: Tickets::default(),
            permits: Permits::default(),
        })
    }

    fn streams(&self) -> Streams<'_> {
        let Control { backend, status, accounts, permits, .. } = self;
        Streams { backend, status, accounts, permits }
    }

    fn store(&self) -> &dyn Store {
        &*self.backend.store
    }

    /// The next piece of the answer to what has been written.
    pub(super) async fn answer(
        &self,
        who: &Caller,
        exchange: &tokio::sync::Mutex<Exchange>,
        size: u32,
    ) -> Vec<u8> {
        let mut exchange = exchange.lock().await;
        if !exchange.call.is_empty() {
            let answer = match serde_json::from_slice(&std::mem::take(&mut exchange.call)) {
                Ok(call) => self.call(who, call, &mut exchange.ticket).await,
                Err(error) => refusal(Kind::Invalid.because(error)),
            };
            exchange.answer = serde_json::to_vec(&answer).unwrap_or_default().into();
        }
        let size = exchange.answer.len().min(size as usize);
        exchange.answer.split_to(size).into()
    }

    /// Whoever has the coordinator's secret may send it, so it gets no ticket, nor one of root's.
    pub async fn call_from_coordinator(&self, call: Call) -> Answer {
        use call::Kind as C;
        if let Some(C::OpenFile(_) | C::OpenSplit(_) | C::OpenCopy(_) | C::PublishCopy(_)) =
            call.kind
        {
            let why = "tickets are only for the mount's own control file";
            return refusal(Kind::NotPermitted.because(why));
        }
        self.call(Caller::this_process(), call, &mut None).await
    }

    async fn call(&self, who: &Caller, call: Call, issued: &mut Option<Arc<Ticket>>) -> Answer {
        use answer::Kind as A;
        use call::Kind as C;
        let cache = &self.backend.cache;
        let answer = match call.kind {
            Some(C::Status(_)) => {
                cache.look_for_deleted();
                Ok(A::Status(self.status.now()))
            }
            Some(C::Describe(file)) => self.describe(who, Path::new(&file.path)).await.map(A::File),
            Some(C::Warm(warm)) => self.warm(who, warm).await.map(A::Moved),
            Some(C::Unpin(keys)) => parse(who, keys).map(|keys| A::Moved(cache.unpin(&keys))),
            Some(C::Evict(keys)) => {
                async { Ok(A::Moved(cache.evict(&parse(who, keys)?).await)) }.await
            }
            Some(C::OpenFile(open)) => self.streams().open_file(who, open).await.map(A::Opened),
            Some(C::OpenSplit(open)) => self.open_split(who, open, issued).await.map(A::Ticket),
            Some(C::OpenCopy(open)) => self.open_copy(who, open.block_size, issued).map(A::Ticket),
            Some(C::PublishCopy(copy)) => self.publish_copy(who, copy).await.map(A::Moved),
            Some(C::Account(reads)) => {
                self.accounts.add_reads(reads.reads);
                Ok(A::Moved(Moved::default()))
            }
            Some(C::ReportMap(report)) => {
                self.accounts.add_map(report);
                Ok(A::Moved(Moved::default()))
            }
            Some(C::Bypass(to)) => {
                self.bypass(who, to.on).await.map(|()| A::Status(self.status.now()))
            }
            Some(C::Drain(_)) => self.drain(who).await.map(A::Moved),
            None => Err(Kind::Unsupported.because("this node does not know the call")),
        };
        answer.map_or_else(refusal, |kind| Answer { kind: Some(kind), is_gone: false })
    }

    async fn bypass(&self, who: &Caller, on: bool) -> Result<()> {
        operators_only(who)?;
        self.backend.cache.set_bypassed(on).await
    }

    async fn drain(&self, who: &Caller) -> Result<Moved> {
        operators_only(who)?;
        let switched = self.backend.cache.set_bypassed(true).await;
        let moved = self.backend.cache.empty().await;
        switched?;
        Ok(Moved { open_files: self.status.open_files.load(Relaxed), ..moved })
    }

    /// Opens the file at the store as the caller.
    async fn resolve(&self, who: &Caller, file: Option<FileRef>) -> Result<Arc<dyn Source>> {
        Named::new(&self.backend, who, file)?.open().await
    }

    async fn describe(&self, who: &Caller, path: &Path) -> Result<FileInfo> {
        let source = self.store().open(who, inside(path)?).await?;
        let version = source.version();
        let cached = self.backend.cache.cached(version.content());
        Ok(FileInfo { cached, ..version.info(&self.store().root().join(path), "") })
    }

    async fn warm(&self, who: &Caller, warm: Warm) -> Result<Moved> {
        if warm.pin {
            operators_only(who)?;
        }
        let source = self.resolve(who, warm.file).await?;
        let (cache, version) = (&self.backend.cache, source.version());
        if !version.layout.splits().contains(&warm.index) {
            return Err(Kind::Invalid.because("the file has no such split"));
        }
        let guard = cache.warm(&source, warm.index, self.backend.origin(who.uid)).await?;
        if let Err(error) = guard.reach(version.layout.range(warm.index).end).await {
            return source.check().await.and(Err(error));
        }
        if warm.pin {
            cache.pin(&guard, &source);
        }
        let fetched = if guard.is_hit() { 0 } else { version.layout.split_len(warm.index) };
        Ok(Moved { bytes: fetched, ..Moved::default() })
    }

    async fn open_split(
        &self,
        who: &Caller,
        open: OpenSplit,
        issued: &mut Option<Arc<Ticket>>,
    ) -> Result<memloop_proto::Ticket> {
        let (mut ticket, purpose) = self.streams().open_split(who, &open).await?;
        if let Some(purpose) = purpose {
            ticket.name = issued.insert(self.tickets.issue(who, purpose)).name();
        }
        Ok(ticket)
    }

    fn open_copy(
        &self,
        who: &Caller,
        block_size: u64,
        issued: &mut Option<Arc<Ticket>>,
    ) -> Result<memloop_proto::Ticket> {
        if !BLOCK_SIZES.contains(&block_size) {
            return Err(Kind::Invalid.because("a block size is from 4 KiB to 1 TiB"));
        }
        if self.backend.cache.is_bypassed() {
            return Ok(memloop_proto::Ticket::default());
        }
        let draft =
            self.backend.cache.draft(Layout { len: 0, block_size }, self.backend.origin(who.uid));
        let name = issued.insert(self.tickets.issue(who, Purpose::Copy(Some(draft).into()))).name();
        Ok(memloop_proto::Ticket { name, ..Default::default() })
    }

    async fn publish_copy(&self, who: &Caller, copy: PublishCopy) -> Result<Moved> {
        let (_, ticket) = self.tickets.named(who, &copy.ticket)?;
        let Purpose::Copy(draft) = &ticket.purpose else { return Err(Kind::BadHandle.into()) };
        let draft = draft.lock().await.take().ok_or(Kind::BadHandle)?;
        let source = self.resolve(who, copy.file).await?;
        let published = self.backend.publish(draft, &source, !who.is_operator());
        Ok(Moved {
            bytes: if published { source.version().layout.len } else { 0 },
            ..Moved::default()
        })
    }
}
