//! Where each task should run: a pure function of the catalog and the nodes' load.
//!
//! Cached work goes to the node that holds most of it, memory before disk. Other work goes to a
//! host of its HDFS replicas, else to any node. Among equals it goes to the one that has been
//! given the least so far, so that a first iteration spreads evenly.

use std::collections::{BTreeSet, HashMap};

use memloop_proto::{BadKey, Placement, SplitId, Work};

use crate::catalog::{Catalog, NodeId};

pub struct Candidate<'a> {
    pub id: NodeId,
    pub name: &'a str,
    pub load: f64,
}

/// The bytes of one piece of work that a node has in each tier.
#[derive(Clone, Copy, Default)]
struct Cached {
    memory: u64,
    disk: u64,
}

impl Cached {
    fn worth(self) -> u64 {
        self.memory.saturating_mul(2).saturating_add(self.disk)
    }
}

/// The nodes, least loaded first, and how many bytes each has been given.
struct Tally<'a> {
    nodes: Vec<Candidate<'a>>,
    by_id: HashMap<NodeId, usize>,
    by_name: HashMap<&'a str, usize>,
    given: Vec<u64>,
    emptiest: BTreeSet<(u64, usize)>,
}

impl<'a> Tally<'a> {
    fn new(mut nodes: Vec<Candidate<'a>>) -> Self {
        nodes.sort_by(|a, b| a.load.total_cmp(&b.load).then(a.name.cmp(b.name)));
        Tally {
            by_id: nodes.iter().enumerate().map(|(i, node)| (node.id, i)).collect(),
            by_name: nodes.iter().enumerate().map(|(i, node)| (node.name, i)).collect(),
            given: vec![0; nodes.len()],
            emptiest: (0..nodes.len()).map(|i| (0, i)).collect(),
            nodes,
        }
    }

    fn least_given(&self, among: impl Iterator<Item = usize>) -> Option<usize> {
        among.min_by_key(|&i| (self.given[i], i))
    }

    fn give(&mut self, i: usize, work: &Work, reason: &str) -> Placement {
        self.emptiest.remove(&(self.given[i], i));
        self.given[i] = self.given[i].saturating_add(size(work).max(1));
        self.emptiest.insert((self.given[i], i));
        let node = &self.nodes[i];
        let (node, node_id) = (node.name.to_owned(), node.id.0);
        Placement { node, node_id, reason: reason.to_owned(), cached_on: Vec::new() }
    }

    fn place_cached(
        &mut self,
        catalog: &Catalog,
        work: &Work,
    ) -> Result<Option<Placement>, BadKey> {
        let mut cached: HashMap<usize, Cached> = HashMap::new();
        for portion in &work.portions {
            for holding in catalog.holdings(SplitId::try_from(portion.split.as_ref())?) {
                if let Some(&i) = self.by_id.get(&holding.node) {
                    let cached = cached.entry(i).or_default();
                    let tier =
                        if holding.in_memory { &mut cached.memory } else { &mut cached.disk };
                    *tier = tier.saturating_add(portion.bytes);
                }
            }
        }
        let best = cached.values().map(|cached| cached.worth()).max();
        cached.retain(|_, cached| Some(cached.worth()) == best);
        Ok(self.least_given(cached.keys().copied()).map(|i| {
            let mut cached_on: Vec<_> = cached.keys().map(|&i| self.nodes[i].name.into()).collect();
            cached_on.sort();
            let reason = if cached[&i].memory >= cached[&i].disk { "memory" } else { "disk" };
            Placement { cached_on, ..self.give(i, work, reason) }
        }))
    }

    fn place_uncached(&mut self, work: &Work) -> Placement {
        let replicas = work.replica_hosts.iter().filter_map(|host| self.by_name.get(&**host));
        match (self.least_given(replicas.copied()), self.emptiest.first()) {
            (Some(i), _) => self.give(i, work, "replica"),
            (None, Some(&(_, i))) => self.give(i, work, "idle"),
            (None, None) => Placement { reason: "no-node".into(), ..Placement::default() },
        }
    }
}

fn size(work: &Work) -> u64 {
    work.portions.iter().fold(0, |sum, portion| sum.saturating_add(portion.bytes))
}

/// One placement for each piece of work, in the same order.
pub fn place(
    catalog: &Catalog,
    nodes: Vec<Candidate<'_>>,
    work: &[Work],
) -> Result<Vec<Placement>, BadKey> {
    let mut tally = Tally::new(nodes);
    // Cached work has no choice, so it goes first and the rest fills in around it.
    let cached: Vec<_> =
        work.iter().map(|work| tally.place_cached(catalog, work)).collect::<Result<_, _>>()?;
    let all = cached.into_iter().zip(work);
    Ok(all.map(|(cached, work)| cached.unwrap_or_else(|| tally.place_uncached(work))).collect())
}

#[cfg(test)]
mod tests {
    use memloop_proto::{ContentKey, Portion, Residence, Tier};

    use super::*;

    fn split(index: u32) -> SplitId {
        ContentKey::of("file").split(index)
    }

    fn work(indexes: &[u32], replicas: &[&str]) -> Work {
        let portion = |&index| Portion { split: Some(split(index).into()), bytes: 100 };
        Work {
            portions: indexes.iter().map(portion).collect(),
            replica_hosts: replicas.iter().map(|host| host.to_string()).collect(),
        }
    }

    /// Places on nodes `a`, `b` and `c`, of which `a` is the busiest.
    fn placed(holdings: &[(u32, u32, Tier)], work: &[Work]) -> Vec<String> {
        let mut catalog = Catalog::default();
        for &(node, index, tier) in holdings {
            let residence = Residence { tier: tier.into(), ..Residence::default() };
            catalog.update(NodeId(node), split(index), Some(residence));
        }
        let nodes = [(0, "a", 0.9), (1, "b", 0.1), (2, "c", 0.2)]
            .map(|(id, name, load)| Candidate { id: NodeId(id), name, load });
        let placements = place(&catalog, nodes.into(), work).unwrap();
        placements.iter().map(|p| format!("{} {}", p.node, p.reason)).collect()
    }

    #[test]
    fn memory_beats_disk_and_disk_beats_a_replica() {
        let holdings = [(0, 0, Tier::Memory), (1, 0, Tier::Disk), (1, 1, Tier::Disk)];
        let work = [work(&[0], &["c"]), work(&[1], &["c"])];
        assert_eq!(placed(&holdings, &work), ["a memory", "b disk"]);
    }

    #[test]
    fn work_of_several_splits_goes_where_most_of_it_is() {
        let holdings = [(1, 0, Tier::Memory), (0, 1, Tier::Memory), (0, 2, Tier::Memory)];
        assert_eq!(placed(&holdings, &[work(&[0, 1, 2], &[])]), ["a memory"]);
    }

    #[test]
    fn uncached_work_spreads_over_its_replicas_around_cached_work() {
        let work = [work(&[1], &["a", "b"]), work(&[2], &["a", "b"]), work(&[0], &[])];
        assert_eq!(placed(&[(1, 0, Tier::Memory)], &work), ["a replica", "b replica", "b memory"]);
    }

    #[test]
    fn work_with_no_attached_replica_goes_to_the_idlest_nodes_in_turn() {
        let work = vec![work(&[0], &["gone"]); 4];
        assert_eq!(placed(&[], &work), ["b idle", "c idle", "a idle", "b idle"]);
    }

    #[test]
    fn an_empty_cluster_places_nothing() {
        let placements = place(&Catalog::default(), Vec::new(), &[work(&[0], &["a"])]).unwrap();
        assert_eq!((&*placements[0].node, &*placements[0].reason), ("", "no-node"));
    }
}
