//! Hits and misses: which splits a reader is granted, and where a fetch may put one.

use std::collections::BTreeSet;
use std::ops::Range;

use memloop_proto::{ContentKey, Region, SplitId};
use tokio::sync::watch;

use super::effects::{Attempt, Filling, Grant};
use super::entries::{Entry, Origin};
use super::eviction;
use super::health::Healths;
use super::index::Index;
use super::ledger::{Claim, EntryId, Phase, Place, Slot, SlotId, Tenant, allocated};
use super::lifetimes::Lifetimes;
use super::scans::Scans;
use super::tiers::Tier;
use crate::store::Content;

/// Who is reading, as far as that matters to the cache.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub origin: Origin,
    /// The bytes reach that uid alone, so it may be given a copy that it handed in.
    pub is_private: bool,
    pub job: Option<&'a str>,
}

impl From<Origin> for Reading<'_> {
    fn from(origin: Origin) -> Self {
        Reading { origin, is_private: false, job: None }
    }
}

impl Reading<'_> {
    pub(super) fn may_read(&self, entry: &Entry, slot: &Slot) -> bool {
        entry.origin.store == self.origin.store
            && (!slot.is_private
                || (self.is_private && entry.private_to == Some(self.origin.owner)))
    }
}

/// Who brings a missing split's bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Supplier {
    Daemon,
    /// A reader that could change the cache's files anyway.
    Operator,
    /// Any other reader. The daemon has only its word for the bytes.
    User,
}

/// A miss that wants to be cached.
pub struct Request<'a> {
    pub content: Content,
    pub split: u32,
    pub reading: Reading<'a>,
    /// It displaces even what a repeated scan keeps.
    pub is_forced: bool,
    pub supplier: Supplier,
    /// Nobody has asked for its bytes yet, so a refusal is no miss.
    pub is_ahead: bool,
    /// Where in a scan it is waiting to go.
    place: Option<Place>,
}

impl<'a> Request<'a> {
    pub fn new(content: Content, split: u32, reading: Reading<'a>, is_forced: bool) -> Self {
        Request {
            content,
            split,
            reading,
            is_forced,
            supplier: Supplier::Daemon,
            is_ahead: false,
            place: None,
        }
    }

    pub fn ahead(self) -> Self {
        Request { is_ahead: true, ..self }
    }

    pub fn supplied_by(self, supplier: Supplier) -> Self {
        Request { supplier, ..self }
    }

    fn id(&self) -> SplitId {
        self.content.key.split(self.split)
    }

    fn tenant(&self) -> Tenant {
        self.reading.origin.treatment.tenant
    }

    fn bytes(&self) -> u64 {
        allocated(self.content.layout.split_len(self.split))
    }
}

pub struct FetchGrants {
    /// `None` if the split is there, but cannot be read just now.
    pub reader: Option<Grant>,
    /// For the first to miss, who must fetch it and then call `filled`.
    pub fill: Option<(Grant, watch::Sender<u64>)>,
}

pub struct Reads<'a> {
    pub(super) index: &'a mut Index,
    pub(super) lifetimes: &'a mut Lifetimes,
    pub(super) scans: &'a mut Scans,
    pub(super) promotable: &'a mut BTreeSet<SlotId>,
    pub(super) health: &'a Healths,
}

impl Reads<'_> {
    /// Grants a split that is cached or on its way.
    pub fn open(&mut self, content: Content, split: u32, reading: Reading) -> Option<Grant> {
        let entry = self.find(content, reading)?;
        self.grant_read(entry, split..split + 1, reading)
    }

    /// Grants a file that is complete in one tier, if that `is_fit`.
    pub fn open_whole(
        &mut self,
        content: Content,
        origin: Origin,
        is_fit: impl Fn(Tier) -> bool,
    ) -> Option<Grant> {
        let entry = self.find(content, origin.into())?;
        let first = self.index.ledger.get(entry.slot(0))?;
        (first.phase == Phase::Complete && is_fit(first.tier)).then_some(())?;
        self.grant_read(entry, content.layout.splits(), origin.into())
    }

    /// The same, for the kernel to read and map by itself.
    pub fn expose(
        &mut self,
        content: Content,
        origin: Origin,
        is_fit: impl Fn(Tier) -> bool,
    ) -> Option<Grant> {
        let grant = self.open_whole(content, origin, is_fit)?;
        self.index.expose(grant.entry);
        Some(grant)
    }

    pub fn release(&mut self, entry: EntryId, indexes: Range<u32>) {
        for id in indexes.map(|index| entry.slot(index)) {
            if self.index.ledger.is_due_for_memory(id) && self.index.slot(id).refs == 1 {
                self.promotable.insert(id);
                self.index.effects.has_promotable = true;
            }
            self.index.drop_ref(id);
        }
    }

    /// The version's entry, if it is of this reader's store and has the same splits.
    fn find(&mut self, content: Content, reading: Reading) -> Option<EntryId> {
        let id = self.index.entries.find(content.key)?;
        let entry = &self.index.entries[id];
        // A directory's files are split anew when it is mounted with another --block-size.
        (entry.layout.divides_like(content.layout) && entry.origin.store == reading.origin.store)
            .then_some(())?;
        if entry.region == Region::Variant && self.lifetimes.note_read(content.key, reading.job) {
            self.index.set_region(id, Region::Invariant);
        }
        self.lifetimes.limit(content.key, reading.origin.treatment.lifetime);
        Some(id)
    }

    fn grant_read(
        &mut self,
        entry: EntryId,
        indexes: Range<u32>,
        reading: Reading,
    ) -> Option<Grant> {
        let ledger = &self.index.ledger;
        let first = *ledger.get(entry.slot(indexes.start))?;
        let is_readable = |index| {
            ledger.get(entry.slot(index)).is_some_and(|slot| {
                let is_alone_filling = slot.phase == Phase::Filling && indexes.len() == 1;
                reading.may_read(&self.index.entries[entry], slot)
                    && slot.tier == first.tier
                    && (slot.phase == Phase::Complete || is_alone_filling)
            })
        };
        (self.health.serves(first.tier) && indexes.clone().all(is_readable)).then_some(())?;
        let (grant, treatment) =
            (self.index.grant(entry, indexes.clone()), reading.origin.treatment);
        let known = &mut self.index.entries[entry].origin.treatment;
        let joining = match known.is_unknown {
            true => {
                *known = treatment;
                self.index.ledger.slots_of(entry).map(|(id, _)| id).collect()
            }
            false if treatment.is_by_path => {
                let is_another = |&id: &SlotId| self.index.slot(id).tenant != treatment.tenant;
                indexes.clone().map(|index| entry.slot(index)).filter(is_another).collect()
            }
            false => Vec::new(),
        };
        for id in joining {
            self.index.ledger.update(id, |slot| slot.tenant = treatment.tenant);
        }
        indexes.for_each(|index| self.note_read(entry.slot(index), grant.filling.is_none()));
        Some(grant)
    }

    fn note_read(&mut self, id: SlotId, is_hit: bool) {
        self.index.ledger.touch(id, is_hit);
        let (slot, key) = (self.index.slot(id), self.index.entries[id.entry].key());
        if let Some(key) = key.filter(|_| is_hit && slot.is_under_lru()) {
            self.scans.note_read(key.split(id.index), slot.bytes, true, self.index.ledger.extent());
        }
    }

    /// One user may hand in a file's splits. For any other, the daemon fetches what all may share.
    pub fn accepts(&self, key: ContentKey, reading: Reading, supplier: Supplier) -> bool {
        let entry = self.index.entries.find(key).map(|id| &self.index.entries[id]);
        supplier != Supplier::User
            || entry
                .and_then(|entry| entry.private_to)
                .is_none_or(|uid| uid == reading.origin.owner)
    }

    /// Joins the split's fill, or begins one. A copy that this reader may not use is discarded, to
    /// make way for one that all may. After a refusal, call `note_uncached`.
    pub fn admit(&mut self, request: &mut Request) -> Attempt<FetchGrants> {
        let (content, split) = (request.content, request.split);
        if !self.accepts(content.key, request.reading, request.supplier) {
            return Attempt::Refused;
        }
        let entry = self.find(content, request.reading);
        if let (None, Some(unusable)) = (entry, self.index.entries.find(content.key)) {
            self.index.discard(unusable);
        }
        if let Some(id) = entry.map(|entry| entry.slot(split))
            && let Some(slot) =
                self.index.ledger.get(id).filter(|its| its.phase != Phase::Condemned)
            && !request.reading.may_read(&self.index.entries[id.entry], slot)
        {
            self.index.condemn(id);
            // It may be open or mapped, and then its place in the entry's file is not free.
            if self.index.ledger.get(id).is_some() {
                self.index.discard(id.entry);
            }
        }
        let entry = self.index.entries.find(content.key);
        if let Some(entry) = entry.filter(|its| self.index.ledger.get(its.slot(split)).is_some()) {
            self.index.ledger.update(entry.slot(split), |its| its.in_window &= !request.is_forced);
            let reader = self.grant_read(entry, split..split + 1, request.reading);
            return Attempt::Done(FetchGrants { reader, fill: None });
        }
        let (held, bytes) = (self.lifetimes.is_held_invariant(content.key), request.bytes());
        let (tenant, disk) = (request.tenant(), self.index.disk_for(entry, bytes));
        let claim = |tier| Claim { region: Region::Invariant, tier, bytes, held, tenant };
        let stale_until = self.scans.stale_until(request.id());
        let room =
            match stale_until.filter(|_| !held && !request.is_forced && tenant == Tenant::NONE) {
                Some(until) => self.make_room_in_scan(&mut request.place, claim, (disk, until)),
                None => {
                    request.place = None;
                    let mut room = |tier| eviction::make_room(self.index, claim(tier));
                    let in_memory = room(Tier::Memory).map(|()| Tier::Memory);
                    in_memory.or_else(|| room(disk).map(|()| disk))
                }
            };
        room.and_then(|tier| self.begin_fill(request, claim(tier)))
    }

    fn make_room_in_scan(
        &mut self,
        place: &mut Option<Place>,
        claim: impl Fn(Tier) -> Claim,
        (disk, stale_until): (Tier, u64),
    ) -> Attempt<Tier> {
        let ledger = &self.index.ledger;
        // Once its victims have left, a place in the window would look like any free room.
        let is_cleared = |place: &Place| {
            [Tier::Memory, disk].contains(&place.tier)
                && ledger.victims(claim(place.tier)) == Some(Vec::new())
        };
        let chosen = place.take().filter(is_cleared);
        let bytes = claim(Tier::Memory).bytes;
        *place = chosen.or_else(|| ledger.place_in_scan(bytes, disk, stale_until));
        self.index.effects.has_run_short |=
            place.as_ref().is_none_or(|its| !its.victims.is_empty());
        let Some(Place { tier, victims, .. }) = place else { return Attempt::Refused };
        if ledger.fits(claim(*tier)) {
            return Attempt::Done(*tier);
        }
        eviction::drop_all(self.index, &std::mem::take(victims));
        Attempt::Pending
    }

    fn begin_fill(&mut self, request: &Request, claim: Claim) -> Attempt<FetchGrants> {
        let (content, entries) = (request.content, &mut self.index.entries);
        let entry = entries.find(content.key).unwrap_or_else(|| {
            let entry = entries.add(content.layout, Region::Invariant, request.reading.origin);
            entries.set_key(entry, Some(content.key));
            entry
        });
        let (id, indexes) = (entry.slot(request.split), request.split..request.split + 1);
        if self.index.is_unsettled(id, claim.tier) {
            return Attempt::Pending;
        }
        self.index.add_split(id, claim, Phase::Filling);
        let in_window = request.place.as_ref().is_some_and(|place| place.in_window);
        let is_private = request.supplier == Supplier::User;
        self.index
            .ledger
            .update(id, |its| (its.in_window, its.is_private) = (in_window, is_private));
        if is_private {
            self.index.entries[entry].private_to = Some(request.reading.origin.owner);
        }
        let (progress, reached) = watch::channel(0);
        self.index.fills.insert(id, Filling { reached, awaited: Default::default() });
        self.lifetimes.limit(content.key, request.reading.origin.treatment.lifetime);
        self.note_miss(request);
        let reader = Some(self.index.grant(entry, indexes.clone()));
        Attempt::Done(FetchGrants {
            reader,
            fill: Some((self.index.grant(entry, indexes), progress)),
        })
    }

    /// `checksum` is `None` if the fetch has failed.
    pub fn filled(&mut self, id: SlotId, checksum: Option<u32>) {
        self.index.fills.remove(&id);
        let slot = self.index.slot(id);
        let Some(checksum) = checksum.filter(|_| slot.phase == Phase::Filling) else {
            return self.index.condemn(id);
        };
        self.index.entries[id.entry].note_made(slot.tier);
        self.index
            .ledger
            .refresh(id, |its| (its.phase, its.checksum) = (Phase::Complete, checksum));
        self.index.report(id);
    }

    pub fn note_uncached(&mut self, request: &Request) {
        if !request.is_ahead {
            self.note_miss(request);
            self.index.history.note_left(request.id());
        }
    }

    fn note_miss(&mut self, request: &Request) {
        // A tenant's quota keeps its scans from the others' data.
        if !self.lifetimes.is_held_invariant(request.content.key)
            && request.tenant() == Tenant::NONE
        {
            self.scans.note_read(request.id(), request.bytes(), false, self.index.ledger.extent());
        }
    }
}
