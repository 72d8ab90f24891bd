//! The declared loops, and the data that they hold. No I/O.
//!
//! A key is released when the last loop that held it drops it. A coordinator that has restarted
//! has seen no loop hold anything, and so releases nothing. What recognised loops and rules hold is
//! joined to this, but they release only the keys that they name.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use memloop_proto::{BadKey, ContentKey, Holds, LoopDeclaration, LoopOutcome, LoopStatus};
use memloop_text::cut;

/// Bounds what a driver that has died can hold.
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

const MOST_LOOPS: usize = 1000;
const LONGEST_ID: usize = 1000;
/// In characters; a longer one is cut.
const LONGEST_NAME: usize = 1000;

pub const ITERATIONS_KEPT: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a loop's id has at most {LONGEST_ID} bytes")]
    LongId,
    #[error("{MOST_LOOPS} loops are running")]
    TooMany,
    #[error(transparent)]
    BadKey(#[from] BadKey),
}

type Keys = BTreeSet<ContentKey>;

#[derive(Clone, Default, PartialEq)]
pub struct Held {
    pub invariant: Keys,
    pub dependent: Keys,
}

impl Held {
    fn keys(&self) -> impl Iterator<Item = &ContentKey> {
        self.invariant.union(&self.dependent)
    }

    fn has(&self, key: &ContentKey) -> bool {
        self.invariant.contains(key) || self.dependent.contains(key)
    }
}

struct Loop {
    status: LoopStatus,
    tag: String,
    lapses: Instant,
    held: Held,
}

#[derive(Default)]
pub struct Loops {
    by_id: HashMap<String, Loop>,
    recognised: Held,
    /// By rules.
    kept: Keys,
    /// Of all loops, as the nodes were last told.
    told: Held,
}

fn parse(keys: &[String]) -> Result<Keys, BadKey> {
    keys.iter().map(|key| key.parse()).collect()
}

fn as_text<'a>(keys: impl IntoIterator<Item = &'a ContentKey>) -> Vec<String> {
    keys.into_iter().map(ContentKey::to_string).collect()
}

/// What others may see of a declaration. Whoever knows its id can end the loop, so that is digested.
fn status_of(said: &LoopDeclaration) -> LoopStatus {
    let outcome =
        if said.lease_millis > 0 { LoopOutcome::Running } else { LoopOutcome::told(&said.outcome) };
    LoopStatus {
        id: ContentKey::of(&said.id).to_string(),
        name: cut(&said.name, LONGEST_NAME),
        user: cut(&said.user, LONGEST_NAME),
        outcome: outcome.name().into(),
        fault: cut(&said.fault, LONGEST_NAME),
        output: cut(&said.output, LONGEST_NAME),
        iteration: said.iteration,
        max_iterations: said.max_iterations,
        invariant_files: said.invariant.len() as u64,
        dependent_files: said.dependent.len() as u64,
        iterations: said.iterations[said.iterations.len().saturating_sub(ITERATIONS_KEPT)..].into(),
        threshold: said.threshold,
        ..LoopStatus::default()
    }
}

impl Loops {
    /// Returns the loop's status, and what the nodes must be told, if anything.
    pub fn declare(
        &mut self,
        said: LoopDeclaration,
        now: Instant,
    ) -> Result<(LoopStatus, Option<Holds>), Refusal> {
        let is_new = said.lease_millis > 0 && !self.by_id.contains_key(&said.id);
        if said.id.len() > LONGEST_ID {
            return Err(Refusal::LongId);
        } else if is_new && self.by_id.len() >= MOST_LOOPS {
            return Err(Refusal::TooMany);
        }
        let keep = parse(&said.keep)?;
        let (invariant, dependent) = (parse(&said.invariant)?, parse(&said.dependent)?);
        let lapses = now + LONGEST_LEASE.min(Duration::from_millis(said.lease_millis));
        let status = status_of(&said);
        if said.lease_millis > 0 {
            let (status, tag) = (status.clone(), cut(&said.tag, LONGEST_NAME));
            self.by_id
                .insert(said.id, Loop { status, tag, lapses, held: Held { invariant, dependent } });
        } else {
            self.by_id.remove(&said.id);
        }
        Ok((status, self.settle_declared(&keep)))
    }

    /// Ends the loops whose lease has lapsed, and returns them too.
    pub fn expire(&mut self, now: Instant) -> (Vec<LoopStatus>, Option<Holds>) {
        let lapsed = self.by_id.extract_if(|_, declared| declared.lapses <= now);
        let lost = |status| LoopStatus { outcome: LoopOutcome::Lost.name().into(), ..status };
        let lapsed: Vec<_> = lapsed.map(|(_, declared)| lost(declared.status)).collect();
        let change = if lapsed.is_empty() { None } else { self.settle_declared(&Keys::new()) };
        (lapsed, change)
    }

    /// A resumed loop has its dead driver's tag, whose lease may not have lapsed yet.
    pub fn tagged(&self, tag: &str) -> Option<&LoopStatus> {
        let tagged = self.by_id.values().filter(|one| one.tag == tag && !tag.is_empty());
        tagged.max_by_key(|one| one.lapses).map(|one| &one.status)
    }

    /// Replaces what all recognised loops hold, and releases `spent` unless another loop holds it.
    pub fn recognise(&mut self, held: Held, spent: Vec<ContentKey>) -> Option<Holds> {
        self.recognised = held;
        self.settle(spent)
    }

    /// The same, for what rules keep.
    pub fn keep(&mut self, kept: Keys, gone: Vec<ContentKey>) -> Holds {
        self.kept = kept;
        self.settle(gone).unwrap_or_else(|| self.holds())
    }

    fn settle_declared(&mut self, keep: &Keys) -> Option<Holds> {
        self.settle(self.told.keys().filter(|key| !keep.contains(key)).copied().collect())
    }

    /// Releases those of `unwanted` that no loop holds.
    fn settle(&mut self, mut unwanted: Vec<ContentKey>) -> Option<Holds> {
        let mut held = self.recognised.clone();
        for one in self.by_id.values() {
            held.invariant.extend(&one.held.invariant);
            held.dependent.extend(&one.held.dependent);
        }
        unwanted.retain(|key| !held.has(key) && !self.kept.contains(key));
        if held == self.told && unwanted.is_empty() {
            return None;
        }
        self.told = held;
        Some(Holds { release: as_text(&unwanted), ..self.holds() })
    }

    pub fn holds(&self) -> Holds {
        let (invariant, dependent) =
            (as_text(self.told.invariant.union(&self.kept)), as_text(&self.told.dependent));
        Holds { invariant, dependent, release: Vec::new() }
    }

    pub fn status(&self) -> Vec<LoopStatus> {
        self.by_id.values().map(|one| one.status.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(names: &str) -> Vec<String> {
        as_text(&names.split_whitespace().map(ContentKey::of).collect::<Keys>())
    }

    fn holding(id: &str, lease_millis: u64, invariant: &str) -> LoopDeclaration {
        let invariant = keys(invariant);
        LoopDeclaration { id: id.into(), lease_millis, invariant, ..Default::default() }
    }

    fn released(loops: &mut Loops, said: LoopDeclaration) -> Option<Vec<String>> {
        loops.declare(said, Instant::now()).unwrap().1.map(|holds| holds.release)
    }

    #[test]
    fn only_a_new_loop_is_refused_once_there_are_too_many() {
        let mut loops = Loops::default();
        let mut declare = |id: &str| loops.declare(holding(id, 9, ""), Instant::now());
        assert!(matches!(declare(&"x".repeat(LONGEST_ID + 1)), Err(Refusal::LongId)));
        (0..MOST_LOOPS).for_each(|id| _ = declare(&id.to_string()).unwrap());
        assert_eq!(declare("new").unwrap_err().to_string(), "1000 loops are running");
        assert!(declare("7").is_ok());
    }

    #[test]
    fn a_shared_input_is_released_by_the_last_loop() {
        let mut loops = Loops::default();
        released(&mut loops, holding("a", 1000, "shared own"));
        assert_eq!(released(&mut loops, holding("b", 1000, "shared")), None);
        assert_eq!(released(&mut loops, holding("a", 0, "shared own")), Some(keys("own")));
        assert_eq!(released(&mut loops, holding("b", 0, "shared")), Some(keys("shared")));
    }

    #[test]
    fn what_a_declaration_drops_is_released_unless_it_is_kept() {
        let mut loops = Loops::default();
        let with =
            |dependent| LoopDeclaration { dependent: keys(dependent), ..holding("a", 9, "") };
        released(&mut loops, with("shares ranks"));
        assert_eq!(released(&mut loops, with("ranks")), Some(keys("shares")));
        let end = LoopDeclaration { keep: keys("ranks"), ..holding("a", 0, "") };
        assert_eq!(released(&mut loops, end), Some(Vec::new()));
        assert_eq!(loops.holds(), Holds::default());
    }

    #[test]
    fn a_lease_lapses_unless_it_is_renewed() {
        let (mut loops, start) = (Loops::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        loops.declare(holding("a", 1000, "edges"), at(0)).unwrap();
        loops.declare(holding("a", 1000, "edges"), at(900)).unwrap();
        assert_eq!(loops.expire(at(1500)), (Vec::new(), None));
        let (lapsed, change) = loops.expire(at(1900));
        assert_eq!((&*lapsed[0].outcome, change.unwrap().release), ("lost", keys("edges")));
        assert_eq!(loops.status(), []);
    }

    #[test]
    fn a_recognised_loop_releases_only_what_is_spent_and_held_by_no_other() {
        let (mut loops, set) = (Loops::default(), |names| parse(&keys(names)).unwrap());
        released(&mut loops, holding("a", 1000, "edges shared"));
        loops.recognise(Held { invariant: set("edges"), dependent: set("ranks") }, Vec::new());
        let held = Held { invariant: set("edges"), ..Held::default() };
        let holds = loops.recognise(held, Vec::from_iter(set("shared shares"))).unwrap();
        assert_eq!(holds.release, keys("shares"));
        assert_eq!(released(&mut loops, holding("a", 0, "")), Some(keys("shared")));
        assert_eq!(loops.recognise(Held::default(), Vec::new()), Some(Holds::default()));
    }

    #[test]
    fn a_bad_key_changes_nothing() {
        let mut loops = Loops::default();
        let bad =
            LoopDeclaration { dependent: vec!["x".into()], ..holding("a", u64::MAX, "edges") };
        assert!(loops.declare(bad, Instant::now()).is_err());
        assert_eq!(loops.status(), []);
    }
}
