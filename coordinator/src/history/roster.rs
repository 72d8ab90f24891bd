//! Which nodes have left, and have not come back. No I/O.

use std::collections::BTreeMap;

use memloop_proto::Departure;

use super::samples::HOUR_MILLIS;

const KEPT_MILLIS: u64 = 24 * HOUR_MILLIS;
const DEPARTURES_KEPT: usize = 10_000;

#[derive(Default)]
pub struct Roster {
    /// By name, how many sessions there are. A node that reconnects may have two for a while.
    attached: BTreeMap<String, usize>,
    departures: BTreeMap<String, Departure>,
    pub(super) revision: u64,
}

impl Roster {
    pub fn attach(&mut self, name: &str) {
        *self.attached.entry(name.to_owned()).or_default() += 1;
        self.departures.remove(name);
        self.revision += 1;
    }

    pub fn detach(&mut self, departure: Departure) {
        let sessions = self.attached.remove(&departure.name).unwrap_or_default();
        if sessions > 1 {
            self.attached.insert(departure.name, sessions - 1);
        } else if self.departures.len() < DEPARTURES_KEPT {
            self.departures.insert(departure.name.clone(), departure);
        }
        self.revision += 1;
    }

    pub fn expire(&mut self, now: u64) {
        self.departures.retain(|_, departure| now < departure.millis + KEPT_MILLIS);
    }

    pub fn departures(&self) -> impl Iterator<Item = &Departure> {
        self.departures.values()
    }

    /// What the next coordinator should take to be so. An attached node has no time yet.
    pub(super) fn after_restart(&self) -> Vec<Departure> {
        let why = "it has not attached since the coordinator restarted";
        let gone = |name: &String| Departure {
            name: name.clone(),
            why: why.into(),
            ..Departure::default()
        };
        self.attached.keys().map(gone).chain(self.departures().cloned()).collect()
    }
}
