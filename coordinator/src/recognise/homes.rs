//! The node on which each reduce partition of one step last ran.

use std::collections::HashMap;

use memloop_proto::Placement;

use crate::scheduler::Candidate;

/// Hadoop places the reducers of a job that has more.
const MOST_PARTITIONS: usize = 10_000;

#[derive(Default)]
pub struct Homes {
    nodes: Vec<Option<String>>,
}

impl Homes {
    pub fn new(partitions: usize) -> Self {
        let partitions = if partitions > MOST_PARTITIONS { 0 } else { partitions };
        Homes { nodes: vec![None; partitions] }
    }

    pub fn partitions(&self) -> usize {
        self.nodes.len()
    }

    pub fn note(&mut self, partition: u32, node: String) {
        if let Some(home) = self.nodes.get_mut(partition as usize) {
            *home = Some(node);
        }
    }

    /// Each partition returns to its node, and one that has none goes to the emptiest.
    ///
    /// Reducers crowd on a few nodes while a pool has workers only there, and would stay for good.
    /// So no more return to a node than an even share.
    pub fn plan(&mut self, mut nodes: Vec<Candidate<'_>>) -> Vec<Placement> {
        if nodes.is_empty() {
            return Vec::new();
        }
        nodes.sort_by(|a, b| a.load.total_cmp(&b.load).then(a.name.cmp(b.name)));
        let by_name: HashMap<_, _> = nodes.iter().map(|node| node.name).zip(0_usize..).collect();
        let share = self.nodes.len().div_ceil(nodes.len());
        let mut given = vec![0; nodes.len()];
        let mut returning = Vec::new();
        for home in &self.nodes {
            let at = home.as_deref().and_then(|name| by_name.get(name).copied());
            let at = at.filter(|&at| given[at] < share);
            at.inspect(|&at| given[at] += 1);
            returning.push(at);
        }
        let mut placements = Vec::new();
        for (home, returns_to) in self.nodes.iter_mut().zip(returning) {
            let at = returns_to.unwrap_or_else(|| {
                let emptiest = (0..nodes.len()).min_by_key(|&at| given[at]).unwrap_or_default();
                given[emptiest] += 1;
                emptiest
            });
            let (node, node_id) = (nodes[at].name.to_owned(), nodes[at].id.0);
            let reason = if returns_to.is_some() { "previous" } else { "idle" }.to_owned();
            *home = Some(node.clone());
            placements.push(Placement { node, node_id, reason, cached_on: Vec::new() });
        }
        placements
    }
}
