//! Making room: starts the leaving of the ledger's victims. Memory moves to disk, and disk is freed.

use super::effects::Attempt;
use super::index::Index;
use super::ledger::{Claim, SlotId, Tenant};
use super::tiers::Tier;

/// A split that is moving cannot be dropped, should memory become urgent.
const MOST_MOVING_TO_SHRINK: u64 = 32 << 20;

/// Done once `claim` fits.
pub fn make_room(index: &mut Index, claim: Claim) -> Attempt<()> {
    if index.ledger.fits(claim) {
        return Attempt::Done(());
    }
    index.effects.has_run_short = true;
    let Some(victims) = index.ledger.victims(claim) else { return Attempt::Refused };
    displace(index, claim.tier, &victims);
    Attempt::Pending
}

fn displace(index: &mut Index, tier: Tier, victims: &[SlotId]) {
    if tier.is_disk() { drop_all(index, victims) } else { spill(index, victims) }
}

/// Starts the leaving of what tenants have beyond their quotas, as after one has been lowered.
pub fn trim_to_quotas(index: &mut Index) {
    for tenant in index.ledger.quotas.limited() {
        for tier in [Tier::FIRST_DISK, Tier::Memory] {
            let (victims, _) = index.ledger.own_victims(Claim::for_scratch(tier, 0, tenant));
            displace(index, tier, &victims);
        }
    }
}

/// The same, for a split that is about to enter the tier.
pub fn make_room_for(index: &mut Index, id: SlotId, claim: Claim) -> Attempt<()> {
    let room = make_room(index, claim);
    room.and_then(|()| Attempt::pending_if(index.is_unsettled(id, claim.tier)))
}

/// Starts to move a split to the other tier.
pub fn relocate(index: &mut Index, id: SlotId, to: Tier) -> Attempt<()> {
    let claim = index.slot(id).claim_in(to);
    // Or a split that leaves memory for this one might take this one's place on disk.
    index.add_ref(id);
    let room = make_room_for(index, id, claim);
    index.drop_ref(id);
    room.map(|()| index.begin_move(id, to))
}

/// Starts the probes that the victims need first. The choice is made again after their answers.
fn are_probed(index: &mut Index, victims: &[SlotId]) -> bool {
    victims.iter().filter(|victim| index.probe_if_exposed(victim.entry)).count() == 0
}

pub fn drop_all(index: &mut Index, victims: &[SlotId]) {
    if are_probed(index, victims) {
        victims.iter().for_each(|&victim| index.condemn(victim));
    }
}

fn spill(index: &mut Index, victims: &[SlotId]) {
    let Some(&first) = victims.first().filter(|_| are_probed(index, victims)) else { return };
    // For all at once, or many small victims would each wait for the disk in turn.
    let slots = victims.iter().map(|&victim| index.slot(victim));
    let bytes =
        slots.filter(|its| its.tenant == index.slot(first).tenant).map(|its| its.bytes).sum();
    let disk = index.disk_for(Some(first.entry), index.slot(first).bytes);
    let claim = Claim { bytes, ..index.slot(first).claim_in(disk) };
    if make_room(index, claim) == Attempt::Pending {
        return;
    }
    for &victim in victims {
        let disk = index.disk_for(Some(victim.entry), index.slot(victim).bytes);
        match relocate(index, victim, disk) {
            Attempt::Done(()) => {}
            Attempt::Pending => return,
            Attempt::Refused => index.condemn(victim),
        }
    }
}

/// Brings the memory tier toward its ceiling. Refused if nothing more of the cache's own can leave.
pub fn shrink_memory(index: &mut Index, is_urgent: bool) -> Attempt<()> {
    let excess = index.ledger.excess(Tier::Memory);
    index.effects.has_run_short |= excess > 0;
    let moving = index.ledger.totals().moving[Tier::Memory.index()];
    let wanted = match is_urgent {
        true => excess,
        false => excess.min(MOST_MOVING_TO_SHRINK).saturating_sub(moving),
    };
    let victims = index.ledger.surplus(Tier::Memory, wanted);
    match is_urgent {
        _ if excess == 0 => return Attempt::Done(()),
        _ if victims.is_empty() && moving == 0 => return Attempt::Refused,
        true => drop_all(index, &victims),
        false => spill(index, &victims),
    }
    Attempt::Pending
}

/// Makes room for `scratch/` in memory, else on disk. Every cached copy that is neither in use nor
/// pinned gives way before it is refused.
pub fn make_scratch_room(
    index: &mut Index,
    tiers: &[Tier],
    bytes: u64,
    tenant: Tenant,
) -> Attempt<Tier> {
    let claim = |tier| Claim::for_scratch(tier, bytes, tenant);
    for &tier in tiers {
        match make_room(index, claim(tier)) {
            Attempt::Refused => {}
            room => return room.map(|()| tier),
        }
    }
    let allowed = tiers.iter().rev().filter(|&&tier| !index.ledger.is_past_quota(claim(tier)));
    let mut spare = allowed.map(|&tier| index.ledger.spare_variant(tier, bytes));
    let Some(victims) = spare.find(|victims| !victims.is_empty()) else { return Attempt::Refused };
    drop_all(index, &victims);
    Attempt::Pending
}
