use Region::{Invariant, Variant};
use proptest::prelude::*;

use super::*;

fn ledger(disks: &[u64]) -> Ledger {
    Ledger::new(Limits { memory: 40, disks: disks.into(), variant_share: 0.5 })
}

fn id(index: u32) -> SlotId {
    SlotId { entry: EntryId(1), index }
}

fn memory(region: Region, bytes: u64) -> Claim {
    Claim::of(region, Tier::Memory, bytes)
}

fn full_of(claim: Claim) -> Ledger {
    let mut ledger = ledger(&[40]);
    (0..4).for_each(|index| ledger.charge(id(index), claim));
    ledger
}

fn victims(ledger: &Ledger, claim: Claim) -> Option<Vec<u32>> {
    Some(ledger.victims(claim)?.iter().map(|id| id.index).collect())
}

#[test]
fn the_least_recently_used_gives_way_first() {
    let mut ledger = full_of(memory(Invariant, 10));
    ledger.touch(id(0), true);
    assert_eq!(victims(&ledger, memory(Invariant, 15)), Some(vec![1, 2]));
}

#[test]
fn open_pinned_and_unfinished_splits_stay_and_nothing_leaves_in_vain() {
    let mut ledger = full_of(memory(Invariant, 10));
    ledger.update(id(0), |slot| slot.refs += 1);
    ledger.update(id(1), |slot| slot.pinned = true);
    ledger.update(id(2), |slot| slot.phase = Phase::Filling);
    assert_eq!(victims(&ledger, memory(Invariant, 10)), Some(vec![3]));
    assert_eq!(victims(&ledger, memory(Invariant, 11)), None);
    ledger.update(id(0), |slot| slot.refs -= 1);
    assert_eq!(victims(&ledger, memory(Invariant, 11)), Some(vec![0, 3]));
}

#[test]
fn what_is_leaving_takes_up_room_but_spares_further_victims() {
    let mut ledger = full_of(memory(Invariant, 10));
    ledger.update(id(0), |slot| slot.is_moving = true);
    ledger.remove(id(1));
    ledger.begin_freeing(Tier::Memory, 10);
    assert!(!ledger.fits(memory(Invariant, 1)));
    assert_eq!(victims(&ledger, memory(Invariant, 20)), Some(vec![]));
    assert_eq!(victims(&ledger, memory(Invariant, 21)), Some(vec![2]));
    ledger.end_freeing(Tier::Memory, 10);
    assert!(ledger.fits(memory(Invariant, 10)));
}

#[test]
fn variant_takes_back_its_share_and_no_more() {
    let ledger = full_of(memory(Invariant, 10));
    assert_eq!(victims(&ledger, memory(Variant, 20)), Some(vec![0, 1]));
    assert_eq!(victims(&ledger, memory(Variant, 21)), None);
}

#[test]
fn variant_is_never_displaced() {
    let ledger = full_of(Claim { tier: Tier::FIRST_DISK, ..memory(Variant, 10) });
    for region in [Variant, Invariant] {
        assert_eq!(victims(&ledger, Claim { tier: Tier::FIRST_DISK, ..memory(region, 1) }), None);
    }
}

#[test]
fn a_loop_does_not_evict_its_own_data() {
    let held = Claim { held: true, ..memory(Invariant, 10) };
    let mut ledger = full_of(held);
    assert_eq!(victims(&ledger, held), None);
    ledger.update(id(3), |slot| slot.held = false);
    assert_eq!(victims(&ledger, held), Some(vec![3]));
    assert_eq!(victims(&ledger, memory(Variant, 20)), Some(vec![3, 0]));
}

#[test]
fn scratch_may_take_all_of_the_disk_from_invariant() {
    let mut ledger = full_of(Claim { tier: Tier::FIRST_DISK, held: true, ..memory(Invariant, 10) });
    let claim = Claim { tier: Tier::FIRST_DISK, ..memory(Variant, 30) };
    assert_eq!(victims(&ledger, claim), None);
    assert_eq!(victims(&ledger, Claim { held: true, ..claim }), Some(vec![0, 1, 2]));
    ledger.set_ceiling(Tier::FIRST_DISK, 0);
    assert_eq!(victims(&ledger, Claim { held: true, ..claim }), Some(vec![0, 1, 2]));
}

#[test]
fn under_a_lower_ceiling_the_oldest_that_can_go_are_surplus() {
    let mut ledger = full_of(memory(Invariant, 10));
    ledger.update(id(0), |slot| slot.refs += 1);
    ledger.set_ceiling(Tier::Memory, 25);
    assert_eq!(ledger.surplus(Tier::Memory, ledger.excess(Tier::Memory)), [id(1), id(2)]);
    assert_eq!(ledger.surplus(Tier::Memory, 40), [id(1), id(2), id(3)]);
    ledger.set_ceiling(Tier::Memory, 99);
    assert_eq!((ledger.excess(Tier::Memory), ledger.fits(memory(Invariant, 1))), (0, false));
}

#[test]
fn a_split_read_twice_from_disk_displaces_only_what_was_not_read_in_between() {
    let mut ledger = full_of(memory(Invariant, 10));
    ledger.charge(id(9), Claim { tier: Tier::FIRST_DISK, ..memory(Invariant, 10) });
    ledger.touch(id(9), true);
    assert_eq!(ledger.promotion(id(9), false), None);
    (0..4).for_each(|index| ledger.touch(id(index), true));
    ledger.touch(id(9), true);
    assert_eq!(ledger.promotion(id(9), false), None);
    ledger.touch(id(9), true);
    assert_eq!(ledger.promotion(id(9), false), Some(vec![id(0)]));
}

#[test]
fn a_tenant_at_its_quota_displaces_only_its_own_and_its_holds_count() {
    let (mut ledger, own) = (ledger(&[40]), Claim { tenant: Tenant(1), ..memory(Invariant, 10) });
    ledger.quotas.set([(Tenant(1), [Some(20), None])].into());
    ledger.charge(id(0), memory(Invariant, 10));
    [1, 2].into_iter().for_each(|index| ledger.charge(id(index), own));
    assert_eq!((ledger.fits(own), victims(&ledger, own)), (false, Some(vec![1])));
    [1, 2].into_iter().for_each(|index| ledger.update(id(index), |slot| slot.held = true));
    assert_eq!(victims(&ledger, own), None);
    assert_eq!(victims(&ledger, Claim::for_scratch(Tier::Memory, 10, Tenant(1))), Some(vec![1]));
    assert!(
        ledger.fits(Claim { tier: Tier::FIRST_DISK, ..own }) && ledger.fits(memory(Invariant, 10))
    );
}

#[test]
fn the_best_disk_has_most_room_or_else_the_stalest_data() {
    let (mut ledger, disks) = (ledger(&[20, 30]), [0, 1].map(Tier::Disk));
    for index in 0..5 {
        ledger.charge(id(index), Claim::of(Invariant, ledger.best_disk(10), 10));
    }
    assert_eq!((disks.map(|disk| ledger.used(disk)), ledger.best_disk(10)), ([20, 30], disks[1]));
    ledger.set_ceiling(disks[1], 0);
    assert_eq!(ledger.best_disk(10), disks[0]);
}

proptest! {
    #[test]
    fn limits_hold_and_totals_balance(
        steps in prop::collection::vec((any::<[bool; 4]>(), 1..25u64), 1..60),
    ) {
        let mut ledger = ledger(&[40]);
        for (index, &([variant, disk, held, open], bytes)) in (0..).zip(&steps) {
            let region = if variant { Variant } else { Invariant };
            let tier = if disk { Tier::FIRST_DISK } else { Tier::Memory };
            let claim = Claim { held, ..Claim::of(region, tier, bytes) };
            let Some(victims) = ledger.victims(claim) else { continue };
            for victim in victims {
                let slot = ledger.remove(victim).unwrap();
                prop_assert_eq!((slot.refs, slot.region), (0, Invariant));
            }
            ledger.charge(id(index), claim);
            ledger.update(id(index), |slot| slot.refs = open.into());
            prop_assert!(ledger.used(Tier::Memory) <= 40 && ledger.used(Tier::FIRST_DISK) <= 40);
            prop_assert!(ledger.totals.bytes[Variant as usize][Tier::Memory.index()] <= 20);
        }
        (0..60).for_each(|index| _ = ledger.remove(id(index)));
        prop_assert_eq!(*ledger.totals(), Totals::default());
    }
}
