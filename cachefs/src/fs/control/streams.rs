//! The adapter's reads: it opens a file once, and then asks for one split at a time.

use std::sync::Arc;

use bytes::Bytes;
use memloop_proto::{Miss, OpenFile, OpenSplit, OpenedFile, Read, Region};

use super::accounts::Accounts;
use super::named::Named;
use super::permits::Permits;
use super::tickets::Purpose;
use crate::cache::{Guard, Reading, Supplier};
use crate::fs::admission::{self, Arrival};
use crate::fs::backend::Backend;
use crate::fs::backing::Backing;
use crate::fs::reader::Reader;
use crate::fs::status::Status;
use crate::store::{Content, Source, Unopened};
use crate::{Caller, Kind, Result};

pub struct Streams<'a> {
    pub backend: &'a Arc<Backend>,
    pub status: &'a Status,
    pub accounts: &'a Accounts,
    pub permits: &'a Permits,
}

/// What to tell the reader of a split, and what its ticket is for, if it gets one.
type Offer = (memloop_proto::Ticket, Option<Purpose>);

/// One request for a split, of a version that the store has let the caller open.
struct Wanted<'a> {
    content: Content,
    split: u32,
    reading: Reading<'a>,
    /// How much of it the reader is to read uncached before it is fetched.
    allowance: u64,
    /// Found first, since a fetch that finds no room changes the answer.
    miss: Miss,
}

fn reading<'a>(file: &Named, job: &'a str) -> Reading<'a> {
    Reading { origin: file.origin, is_private: true, job: Some(job).filter(|job| !job.is_empty()) }
}

impl Streams<'_> {
    pub async fn open_file(&self, who: &Caller, open: OpenFile) -> Result<OpenedFile> {
        let file = Named::new(self.backend, who, open.file).await?;
        let (store, cache, mut answer) = (&file.store, &self.backend.cache, OpenedFile::default());
        if cache.is_bypassed() {
            return Ok(answer);
        }
        let located = store.locate(&file.who, &file.below, open.listed_bytes).await?;
        let content = located.and_then(|located| {
            let cached = cache.layout_for(located.key, reading(&file, ""));
            // The blocks do not say whether the file is encrypted, but no such file is ever cached.
            answer.blocks = located.blocks.filter(|_| cached.is_some()).unwrap_or_default();
            let layout = cached.or(located.layout)?;
            Some(Content { key: located.key, layout, cacheable: located.is_closed })
        });
        let content = match content {
            Some(content) => content,
            None => store.open(&file.who, &file.below).await?.version().content(),
        };
        if !content.cacheable {
            return Ok(OpenedFile::default());
        }
        cache.note_version(&file.path, content.key);
        self.permits.grant(who.uid, content);
        Ok(OpenedFile { key: content.key.to_string(), store: store.uri().to_owned(), ..answer })
    }

    pub async fn open_split(&self, who: &Caller, open: &OpenSplit) -> Result<Offer> {
        let (cache, file) =
            (&self.backend.cache, Named::new(self.backend, who, open.file.clone()).await?);
        let file = Arc::new(file);
        if let Some(permitted) = self.permits.get(who.uid, file.key()?).filter(|_| open.is_opened) {
            let cached = cache.layout_for(permitted.key, reading(&file, ""));
            let content = Content { layout: cached.unwrap_or(permitted.layout), ..permitted };
            if let Some(offer) = self.without_fetching(&file, open, content).await? {
                return Ok(offer);
            }
        }
        let source = file.open().await?;
        let wanted = self.wanted(&file, open, source.version().content())?;
        let Wanted { content, split, reading, .. } = wanted;
        if open.is_opened {
            self.permits.grant(who.uid, content);
        }
        let guard = match wanted.allowance == 0 {
            true => cache.fetch(&source, split, reading, Bytes::new()).await,
            false => cache.get(content, split, reading).await,
        };
        Ok(match guard {
            Some(guard) if guard.is_hit() => self.hit(&wanted, guard),
            guard => self.miss(&wanted, guard.map(|guard| self.following(&wanted, source, guard))),
        })
    }

    fn wanted<'a>(
        &self,
        file: &Named,
        open: &'a OpenSplit,
        content: Content,
    ) -> Result<Wanted<'a>> {
        let layout = content.layout;
        if open.offset >= layout.len {
            return Err(Kind::Invalid.because("the offset is past the end of the file"));
        }
        let allowance = match open.sought {
            _ if open.fill => 0,
            Some(true) => admission::allowance(layout, open.offset, Arrival::Sought),
            Some(false) => admission::allowance(layout, open.offset, Arrival::InPassing),
            None => layout.block_size,
        };
        let (split, reading) = (layout.index_of(open.offset), reading(file, &open.job));
        let miss = self.backend.cache.why_missing(&file.path, content, split, file.origin);
        self.accounts.note_tenant(file.origin, content.key);
        Ok(Wanted { content, split, reading, allowance, miss })
    }

    /// Asks the store nothing. `None` if the daemon has to fetch the split, or the rest of it.
    async fn without_fetching(
        &self,
        file: &Arc<Named>,
        open: &OpenSplit,
        content: Content,
    ) -> Result<Option<Offer>> {
        let (cache, wanted) = (&self.backend.cache, self.wanted(file, open, content)?);
        let Wanted { split, reading, .. } = wanted;
        let supplier = if file.who.is_operator() { Supplier::Operator } else { Supplier::User };
        let may_hand_in = open.hands_in && admission::is_near_start(content.layout, open.offset);
        Ok(match cache.get(content, split, reading).await {
            Some(guard) if guard.is_hit() => Some(self.hit(&wanted, guard)),
            // A reader in passing would make the daemon take over from the task that reads it all.
            _ if wanted.allowance > 0 || !cache.takes(content, file.origin) => {
                Some(self.miss(&wanted, None))
            }
            None if may_hand_in && cache.accepts(content, reading, supplier) => {
                match cache.receive(file.clone(), (content, split), reading, supplier).await {
                    Ok(intake) => intake
                        .map(|intake| self.miss(&wanted, Some(Purpose::HandIn(intake.into())))),
                    Err(_) => Some(self.miss(&wanted, None)),
                }
            }
            _ => None,
        })
    }

    fn following(&self, wanted: &Wanted, source: Arc<dyn Source>, guard: Guard) -> Purpose {
        let reader = Reader::new(self.backend, wanted.reading.origin, source).uncounted();
        Purpose::Fetch(
            reader.at_split(wanted.split, guard),
            wanted.content.layout.range(wanted.split),
        )
    }

    fn hit(&self, wanted: &Wanted, guard: Guard) -> Offer {
        let (range, tier) = (wanted.content.layout.range(wanted.split), guard.tier().name());
        let ticket = memloop_proto::Ticket {
            source: tier.to_owned(),
            variant: guard.region() == Region::Variant,
            passthrough: self.status.has_passthrough(),
            ..wanted.described(tier)
        };
        (ticket, Some(Purpose::Hit(Backing::new(guard, range.end), range)))
    }

    fn miss(&self, wanted: &Wanted, purpose: Option<Purpose>) -> Offer {
        let ticket = memloop_proto::Ticket {
            source: purpose.as_ref().map_or("", |_| "store").to_owned(),
            hand_in: matches!(purpose, Some(Purpose::HandIn(_))),
            ..wanted.described(wanted.miss.name())
        };
        let job = wanted.reading.job.unwrap_or_default().to_owned();
        let (split, outcome) = (ticket.split.clone(), ticket.outcome.clone());
        self.accounts.add_reads(
            wanted.reading.origin.owner,
            [Read { job, split, outcome, ..Read::default() }],
        );
        (ticket, purpose)
    }
}

impl Wanted<'_> {
    fn described(&self, outcome: &str) -> memloop_proto::Ticket {
        let Content { key, layout, .. } = self.content;
        let range = layout.range(self.split);
        memloop_proto::Ticket {
            start: range.start,
            end: range.end,
            split: Some(key.split(self.split).into()),
            outcome: outcome.to_owned(),
            // A split that has found no room is not worth asking for again.
            uncached_bytes: if self.allowance == 0 { layout.block_size } else { self.allowance },
            ..Default::default()
        }
    }
}
