//! Traces of reads against the ledger and `Scans` together, with no files behind them.

use std::collections::VecDeque;
use std::ops::Range;

use memloop_proto::{ContentKey, Region};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::cache::state::ledger::{Claim, EntryId, Ledger, SlotId};
use crate::cache::state::tiers::{Limits, Tier};

const SPLIT: u64 = 4;

fn id(index: u32) -> SlotId {
    SlotId { entry: EntryId(1), index }
}

struct Simulation {
    ledger: Ledger,
    scans: Scans,
    key: ContentKey,
    size_of: fn(u32) -> u64,
    /// How many splits are open at once, and which.
    readers: usize,
    open: VecDeque<SlotId>,
    /// Whether a reader goes on a little into the next split, as a map does.
    reads_past: bool,
    moves: usize,
    random: TestRng,
}

impl Simulation {
    /// The tiers' sizes are in splits.
    fn new(memory: u64, disk: u64) -> Self {
        let limits =
            Limits { memory: memory * SPLIT, disks: vec![disk * SPLIT], variant_share: 0.5 };
        Simulation {
            ledger: Ledger::new(limits),
            scans: Scans::default(),
            key: ContentKey::of("file"),
            size_of: |_| SPLIT,
            readers: 1,
            open: VecDeque::new(),
            reads_past: false,
            moves: 0,
            random: TestRng::deterministic_rng(RngAlgorithm::ChaCha),
        }
    }

    fn with_maps(self, readers: usize) -> Self {
        Simulation { readers, reads_past: true, ..self }
    }

    fn claim(&self, index: u32, tier: Tier) -> Claim {
        Claim::of(Region::Invariant, tier, (self.size_of)(index))
    }

    fn make_room(&mut self, claim: Claim) -> bool {
        let Some(victims) = self.ledger.victims(claim) else { return false };
        for victim in victims {
            if claim.tier == Tier::Memory
                && self.make_room(self.claim(victim.index, Tier::FIRST_DISK))
            {
                self.relocate(victim, Tier::FIRST_DISK);
            } else {
                self.ledger.remove(victim);
            }
        }
        true
    }

    fn relocate(&mut self, slot: SlotId, to: Tier) {
        self.ledger.relocate(slot, to, 0);
        self.moves += 1;
    }

    fn admit(&mut self, index: u32) -> Option<()> {
        let claims = [Tier::Memory, Tier::FIRST_DISK].map(|tier| self.claim(index, tier));
        if let Some(until) = self.scans.stale_until(self.key.split(index)) {
            let place = self.ledger.place_in_scan(claims[0].bytes, Tier::FIRST_DISK, until)?;
            place.victims.into_iter().for_each(|victim| _ = self.ledger.remove(victim));
            self.ledger.charge(id(index), claims[place.tier.index()]);
            self.ledger.update(id(index), |slot| slot.in_window = place.in_window);
        } else {
            let claim = claims.into_iter().find(|&claim| self.make_room(claim))?;
            self.ledger.charge(id(index), claim);
        }
        Some(())
    }

    fn note(&mut self, index: u32, is_hit: bool) {
        self.ledger.touch(id(index), is_hit);
        let bytes = (self.size_of)(index);
        self.scans.note_read(self.key.split(index), bytes, is_hit, self.ledger.extent());
    }

    fn promote(&mut self, slot: SlotId) {
        if self.ledger.get(slot).is_some_and(|its| its.refs == 0)
            && self.ledger.promotion(slot, self.scans.is_recognised()).is_some()
        {
            self.ledger.update(slot, |slot| slot.refs += 1);
            self.make_room(self.claim(slot.index, Tier::Memory));
            self.ledger.update(slot, |slot| slot.refs -= 1);
            self.relocate(slot, Tier::Memory);
        }
    }

    fn close_all_but(&mut self, count: usize) {
        while self.open.len() > count
            && let Some(slot) = self.open.pop_front()
        {
            self.ledger.update(slot, |slot| slot.refs -= 1);
            self.promote(slot);
        }
    }

    /// The tier that had the split.
    fn read(&mut self, index: u32) -> Option<Tier> {
        self.close_all_but(self.readers - 1);
        let tier = self.ledger.get(id(index)).map(|slot| slot.tier);
        let is_cached = tier.is_some() || self.admit(index).is_some();
        self.note(index, tier.is_some());
        if is_cached {
            self.ledger.update(id(index), |slot| slot.refs += 1);
            self.open.push_back(id(index));
        }
        if self.reads_past && self.ledger.get(id(index + 1)).is_some() {
            self.note(index + 1, true);
            self.promote(id(index + 1));
        }
        tier
    }

    /// The share of bytes that hit.
    fn pass(&mut self, splits: impl IntoIterator<Item = u32>) -> f64 {
        let mut bytes = [0, 0];
        for index in splits {
            bytes[usize::from(self.read(index).is_some())] += (self.size_of)(index);
        }
        self.close_all_but(0);
        bytes[1] as f64 / (bytes[0] + bytes[1]) as f64
    }

    fn passes<const N: usize>(&mut self, splits: Range<u32>) -> [f64; N] {
        [(); N].map(|()| self.pass(splits.clone()))
    }

    fn shuffled_passes<const N: usize>(&mut self, splits: Range<u32>) -> [f64; N] {
        [(); N].map(|()| {
            let mut order = Vec::from_iter(splits.clone());
            order.sort_by_cached_key(|_| self.random.next_u32());
            self.pass(order)
        })
    }
}

/// A cache of 64 splits that keeps part of a scan of 0..96.
fn under_a_scan() -> Simulation {
    let mut cache = Simulation::new(64, 0);
    cache.passes::<4>(0..96);
    assert!(cache.scans.is_recognised());
    cache
}

#[track_caller]
fn assert_each_at_least(shares: &[f64], least: f64) {
    assert!(shares.iter().all(|&share| share >= least), "{shares:.2?} falls below {least:.2}");
}

#[track_caller]
fn assert_mean_at_least(shares: &[f64], least: f64) {
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    assert!(mean >= least, "the mean of {shares:.2?} is {mean:.2}, below {least:.2}");
}

#[test]
fn a_scan_keeps_what_fits_from_its_third_pass() {
    for (memory, disk) in [(64, 0), (0, 64), (16, 48), (48, 16), (4, 0), (2, 2)] {
        let capacity = (memory + disk) as u32;
        for length in [capacity + 1, capacity * 3 / 2, capacity * 10] {
            let shares = Simulation::new(memory, disk).passes::<12>(0..length);
            let fits = f64::from(capacity - capacity / 16) / f64::from(length);
            assert_each_at_least(&shares[2..], fits);
        }
    }
}

#[test]
fn a_scan_by_several_maps_keeps_what_fits() {
    for (memory, disk) in [(64, 0), (16, 48)] {
        let shares = Simulation::new(memory, disk).with_maps(6).passes::<12>(0..96);
        assert_each_at_least(&shares[2..], 0.6);
    }
}

#[test]
fn a_scan_whose_order_changes_keeps_what_fits() {
    for (memory, disk) in [(64, 0), (16, 48), (12, 0), (1000, 0)] {
        let length = (memory + disk) as u32 * 3 / 2;
        let shares = Simulation::new(memory, disk).shuffled_passes::<12>(0..length);
        assert_mean_at_least(&shares[2..], 0.58);
        let shares = Simulation::new(memory, disk).with_maps(4).shuffled_passes::<12>(0..length);
        assert_mean_at_least(&shares[2..], 0.55);
    }
}

#[test]
fn a_scan_of_uneven_splits_keeps_what_fits() {
    let size_of = |index| 1 + u64::from(index * index % 7);
    let mut cache = Simulation { size_of, ..Simulation::new(72, 0) };
    assert_eq!((0..144).map(size_of).sum::<u64>() / SPLIT, 108 - 1);
    assert_each_at_least(&cache.passes::<12>(0..144)[2..], 0.6);
}

#[test]
fn a_scan_that_fits_both_tiers_together_comes_to_rest() {
    let mut cache = Simulation::new(32, 64).with_maps(4);
    cache.passes::<3>(0..48);
    let moves = cache.moves;
    assert_each_at_least(&cache.passes::<8>(0..48), 1.0);
    assert_eq!(cache.moves, moves);

    let mut cache = Simulation::new(32, 64).with_maps(4);
    cache.shuffled_passes::<8>(0..48);
    let moves = cache.moves;
    cache.shuffled_passes::<8>(0..48);
    assert!(cache.moves - moves < 48, "{} moves", cache.moves - moves);
}

#[test]
fn a_new_working_set_takes_over_in_one_pass() {
    assert_eq!(under_a_scan().passes(100..164), [0.0, 1.0]);
}

#[test]
fn a_working_set_that_comes_back_takes_over_in_one_pass() {
    let mut cache = Simulation::new(64, 0);
    cache.passes::<3>(100..160);
    cache.passes::<3>(200..264);
    assert_eq!(cache.passes(100..160), [0.0, 1.0]);
    cache.passes::<4>(0..96);
    assert_eq!(cache.passes(200..264), [0.0, 1.0]);
}

#[test]
fn a_part_of_the_scan_takes_over_in_two_passes() {
    for part in [0..2, 0..10, 0..32, 0..64, 20..80] {
        let shares = under_a_scan().passes::<5>(part);
        assert_each_at_least(&shares[2..], 0.8);
        assert_each_at_least(&shares[4..], 1.0);
    }
}

#[test]
fn another_scan_takes_over() {
    let mut cache = under_a_scan();
    assert_each_at_least(&cache.passes::<6>(100..196)[2..], 0.6);
    assert_each_at_least(&cache.passes::<6>(0..96)[2..], 0.6);
    let mut cache = Simulation::new(64, 0);
    cache.passes::<4>(0..640);
    assert_each_at_least(&cache.passes::<6>(0..96)[3..], 0.6);
}

#[test]
fn a_hot_set_beside_a_scan_gets_in_and_stays() {
    let mut cache = under_a_scan();
    let mut hot_misses = [0; 6];
    for misses in &mut hot_misses {
        for index in 0..96 {
            cache.read(index);
            *misses += u32::from(cache.read(index % 8).is_none());
        }
    }
    assert_eq!(hot_misses[1..], [0; 5]);
}

#[test]
fn data_that_is_read_once_does_not_wear_a_scan_away() {
    let mut cache = under_a_scan();
    for fresh in (100..160).step_by(2) {
        cache.pass(fresh..fresh + 2);
        assert_each_at_least(&cache.passes::<1>(0..96), 0.55);
    }
}

#[test]
fn two_readers_of_one_scan_fetch_little_more_than_under_lru() {
    for (lag, most_fetched) in [(0, 1.0), (1, 1.0), (2, 1.35), (20, 1.35)] {
        let mut cache = Simulation::new(64, 0);
        let both = (0..6400).flat_map(|step| [(step + lag) % 640, step % 640]);
        let fetched = 2.0 * (1.0 - cache.pass(both));
        assert!(fetched <= most_fetched, "{fetched:.2} of the scan at a lag of {lag}");
    }
}

#[test]
fn the_history_is_bounded() {
    let (mut scans, key) = (Scans::default(), ContentKey::of("file"));
    for index in 0..3 * REMEMBERED as u32 {
        let extent = Extent { now: index.into(), capacity: u64::MAX, splits: 5 };
        scans.note_read(key.split(index), 1, false, extent);
    }
    assert_eq!([scans.shadow.len(), scans.earlier.len()], [REMEMBERED + 10; 2]);
}

proptest! {
    /// Each phase reads, in any order, a working set that fits; the last may be the first again.
    #[test]
    fn without_a_scan_the_cache_is_lru(
        phases in prop::collection::vec(prop::collection::vec(0..8u32, 0..40), 1..6),
        comes_back in prop::collection::vec(0..8u32, 0..40),
    ) {
        let mut cache = Simulation::new(16, 0);
        let mut model = LruCache::new(16.try_into().unwrap());
        let phases = (0..).zip(phases).flat_map(|(n, reads)| reads.into_iter().map(move |i| 8 * n + i));
        for index in phases.chain(comes_back) {
            prop_assert_eq!(cache.read(index).is_some(), model.put(index, ()).is_some());
        }
    }

    #[test]
    fn whatever_came_before_a_working_set_that_fits_takes_over_and_limits_hold(
        before in prop::collection::vec(0..60u32, 0..600),
        (first, length) in (0..60u32, 1..=32u32),
    ) {
        let mut cache = Simulation::new(32, 0).with_maps(3);
        for index in before {
            cache.read(index);
            prop_assert_eq!(cache.ledger.excess(Tier::Memory), 0);
        }
        cache.reads_past = false;
        prop_assert_eq!(cache.passes::<6>(first..first + length)[5], 1.0);
    }
}
