//! Calls to the node, from its control file or from the coordinator.
//!
//! On the control file, a client writes one `Call` as JSON and reads one `Answer` to its end. The
//! kernel says who the client is. Anyone may ask about, warm and read what the store lets them
//! read; only an operator may pin, unpin, evict, bypass, drain and restart, and each such change is logged.

mod accounts;
mod debts;
mod exchange;
mod named;
mod permits;
mod streams;
mod tickets;
mod tree;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use memloop_proto::{
    Answer, Call, ContentKey, Describe, FileInfo, FileRef, Keys, Moved, OpenCopy, OpenSplit, Pin,
    Pins, PublishCopy, Warm, answer, call,
};

use self::accounts::Accounts;
pub(super) use self::exchange::{Exchange, SavedExchange};
use self::named::{Named, inside};
use self::permits::Permits;
use self::streams::Streams;
use self::tickets::Tickets;
pub(super) use self::tickets::{Purpose, SavedTicket, Ticket};
use super::backend::Backend;
use super::pins;
use super::status::{Restart, Status};
use crate::cache::PinRecord;
use crate::store::{Layout, Unopened};
use crate::{Caller, Error, Kind, Result};

const BLOCK_SIZES: std::ops::RangeInclusive<u64> = 1 << 12..=1 << 40;

fn refusal(error: Error) -> Answer {
    Answer { kind: Some(answer::Kind::Error(error.to_string())), is_gone: error.is_gone() }
}

fn parse(keys: Keys) -> Result<Vec<ContentKey>> {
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
                Ok(call) => self.call_from_mount(who, call, &mut exchange.ticket).await,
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
        call.change().inspect(|change| tracing::info!("for the coordinator: {change}"));
        self.call(Caller::this_process(), call, &mut None).await
    }

    async fn call_from_mount(
        &self,
        who: &Caller,
        call: Call,
        issued: &mut Option<Arc<Ticket>>,
    ) -> Answer {
        let (Caller { uid, pid, .. }, change) = (who, call.change());
        if call.is_for_operators() && !who.is_operator() {
            change.inspect(|change| tracing::warn!("refused to uid {uid} (pid {pid}): {change}"));
            let why =
                "only root and the mount's owner may pin, unpin, evict, bypass, drain or restart";
            return refusal(Kind::NotPermitted.because(why));
        }
        change.inspect(|change| tracing::info!("for uid {uid} (pid {pid}): {change}"));
        self.call(who, call, issued).await
    }

    async fn call(&self, who: &Caller, call: Call, issued: &mut Option<Arc<Ticket>>) -> Answer {
        let answer = self.carry_out(who, call.kind, issued).await;
        answer.map_or_else(refusal, |kind| Answer { kind: Some(kind), is_gone: false })
    }

    async fn carry_out(
        &self,
        who: &Caller,
        call: Option<call::Kind>,
        issued: &mut Option<Arc<Ticket>>,
    ) -> Result<answer::Kind> {
        use answer::Kind as A;
        use call::Kind as C;
        let cache = &self.backend.cache;
        Ok(
            match call
                .ok_or_else(|| Kind::Unsupported.because("this node does not know the call"))?
            {
                C::Status(_) => {
                    cache.look_for_deleted();
                    A::Status(self.status.now())
                }
                C::Describe(file) => A::File(self.describe(who, file).await?),
                C::Warm(warm) => A::Moved(self.warm(who, warm).await?),
                C::Unpin(keys) => A::Moved(cache.unpin(&parse(keys)?).await),
                C::Evict(keys) => A::Moved(cache.evict(&parse(keys)?).await),
                C::OpenFile(open) => A::Opened(self.streams().open_file(who, open).await?),
                C::OpenSplit(open) => A::Ticket(self.open_split(who, open, issued).await?),
                C::OpenCopy(open) => A::Ticket(self.open_copy(who, open, issued).await?),
                C::PublishCopy(copy) => A::Moved(self.publish_copy(who, copy).await?),
                C::Account(reads) => {
                    self.accounts.add_reads(who.uid, reads.reads);
                    A::Moved(Moved::default())
                }
                C::ReportMap(report) => {
                    self.accounts.add_map(report);
                    A::Moved(Moved::default())
                }
                C::Bypass(to) => {
                    cache.set_bypassed(to.on).await?;
                    A::Status(self.status.now())
                }
                C::Drain(_) => A::Moved(self.drain().await?),
                C::ListTree(root) => {
                    A::Tree(tree::list(&self.named(who, Some(root)).await?).await?)
                }
                C::ListPins(_) if !who.is_operator() => {
                    return Err(Kind::NotPermitted
                        .because("only root and the mount's owner may list pins here"));
                }
                C::ListPins(_) => A::Pins(self.pins().await),
                C::Restart(_) => {
                    self.status
                        .restart
                        .send_replace(Restart { is_wanted: true, fault: String::new() });
                    A::Status(self.status.now())
                }
            },
        )
    }

    async fn drain(&self) -> Result<Moved> {
        let switched = self.backend.cache.set_bypassed(true).await;
        let moved = self.backend.cache.empty().await;
        switched?;
        Ok(Moved { open_files: self.status.open_files.load(Relaxed), ..moved })
    }

    async fn named(&self, who: &Caller, file: Option<FileRef>) -> Result<Named> {
        Named::new(&self.backend, who, file).await
    }

    async fn describe(&self, who: &Caller, Describe { path, file }: Describe) -> Result<FileInfo> {
        let (source, place, user) = match file {
            Some(file) => {
                let (user, file) = (file.user.clone(), self.named(who, Some(file)).await?);
                (file.store.open(&file.who, &file.below).await?, file.place, user)
            }
            None => {
                let (store, path) = (&self.backend.store, inside(Path::new(&path))?);
                (store.open(who, path).await?, store.uri_of(path), String::new())
            }
        };
        let cached = self.backend.cache.cached(source.version().content());
        Ok(FileInfo { cached, ..source.version().info(place, &user) })
    }

    async fn pins(&self) -> Pins {
        let pin = |PinRecord { bookmark, version, indexes }| Pin {
            file: version.info(pins::place_of(&self.backend, &bookmark), "").file,
            bytes: indexes.iter().map(|&index| version.layout.split_len(index)).sum(),
        };
        Pins { pins: self.backend.cache.pins().all().await.into_iter().map(pin).collect() }
    }

    async fn warm(&self, who: &Caller, warm: Warm) -> Result<Moved> {
        let file = self.named(who, warm.file).await?;
        let source = file.open().await?;
        let version = source.version();
        if !version.layout.splits().contains(&warm.index) {
            return Err(Kind::Invalid.because("the file has no such split"));
        }
        let was_cached =
            pins::warm(&self.backend, &source, warm.index, file.origin, || warm.pin).await?;
        let fetched = if was_cached { 0 } else { version.layout.split_len(warm.index) };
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

    async fn open_copy(
        &self,
        who: &Caller,
        OpenCopy { block_size, file }: OpenCopy,
        issued: &mut Option<Arc<Ticket>>,
    ) -> Result<memloop_proto::Ticket> {
        if !BLOCK_SIZES.contains(&block_size) {
            return Err(Kind::Invalid.because("a block size is from 4 KiB to 1 TiB"));
        }
        let origin = match self.named(who, file).await {
            Ok(file) => file.origin,
            // An earlier release names the file only when it publishes the copy.
            Err(_) => self.backend.origin(who, || self.backend.store.uri_of(Path::new(""))).await,
        };
        if self.backend.cache.is_bypassed() || origin.treatment.is_never_cached {
            return Ok(memloop_proto::Ticket::default());
        }
        let draft = self.backend.cache.draft(Layout { len: 0, block_size }, origin);
        let name = issued.insert(self.tickets.issue(who, Purpose::Copy(Some(draft).into()))).name();
        Ok(memloop_proto::Ticket { name, ..Default::default() })
    }

    async fn publish_copy(&self, who: &Caller, copy: PublishCopy) -> Result<Moved> {
        let (_, ticket) = self.tickets.named(who, &copy.ticket)?;
        let draft = match &ticket.purpose {
            Purpose::Copy(draft) => draft.lock().await.take().ok_or(Kind::BadHandle)?,
            Purpose::Lapsed => return Ok(Moved::default()),
            _ => return Err(Kind::BadHandle.into()),
        };
        let file = self.named(who, copy.file).await?;
        let source = file.open().await?;
        let published = self.backend.publish(draft, &source, file.origin, !who.is_operator());
        Ok(Moved {
            bytes: if published { source.version().layout.len } else { 0 },
            ..Moved::default()
        })
    }
}
