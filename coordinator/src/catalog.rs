//! Which node holds which split. No I/O.

use std::collections::HashMap;

use memloop_proto::{Region, Residence, SplitId, Tier};
use smallvec::SmallVec;

/// One session of one node. A node that reconnects gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holding {
    pub node: NodeId,
    pub in_memory: bool,
    variant: bool,
    pinned: bool,
}

impl Holding {
    pub fn residence(&self) -> Residence {
        let region = if self.variant { Region::Variant } else { Region::Invariant };
        let tier = if self.in_memory { Tier::Memory } else { Tier::Disk };
        Residence { region: region.into(), tier: tier.into(), pinned: self.pinned }
    }
}

#[derive(Default)]
pub struct Catalog {
    splits: HashMap<SplitId, SmallVec<[Holding; 2]>>,
}

impl Catalog {
    /// Records where `node` now has `split`, or that it has it no more.
    pub fn update(&mut self, node: NodeId, split: SplitId, residence: Option<Residence>) {
        let holdings = self.splits.entry(split).or_default();
        holdings.retain(|holding| holding.node != node);
        holdings.extend(residence.map(|residence| Holding {
            node,
            in_memory: residence.tier() == Tier::Memory,
            variant: residence.region() == Region::Variant,
            pinned: residence.pinned,
        }));
        if holdings.is_empty() {
            self.splits.remove(&split);
        }
    }

    /// Scans everything: an index by node would double the memory for a rare event.
    pub fn keep_only(&mut self, is_attached: impl Fn(NodeId) -> bool) {
        self.splits.retain(|_, holdings| {
            holdings.retain(|holding| is_attached(holding.node));
            !holdings.is_empty()
        });
    }

    /// The node that wrote a split. Once it has left Variant, only a sole holder is taken for that.
    pub fn writer(&self, split: SplitId) -> Option<NodeId> {
        match self.holdings(split) {
            [only] => Some(only.node),
            several => several.iter().find(|holding| holding.variant).map(|holding| holding.node),
        }
    }

    pub fn holdings(&self, split: SplitId) -> &[Holding] {
        self.splits.get(&split).map_or(&[], |holdings| holdings)
    }
}

#[cfg(test)]
mod tests {
    use memloop_proto::ContentKey;

    use super::*;

    #[test]
    fn a_report_replaces_only_that_nodes_holding() {
        let split = ContentKey::of("a").split(0);
        let on_disk = Residence { tier: Tier::Disk.into(), ..Residence::default() };
        let mut catalog = Catalog::default();
        catalog.update(NodeId(1), split, Some(Residence::default()));
        catalog.update(NodeId(2), split, Some(Residence::default()));
        catalog.update(NodeId(1), split, Some(on_disk));
        let seen: Vec<_> =
            catalog.holdings(split).iter().map(|h| (h.node.0, h.in_memory)).collect();
        assert_eq!(seen, [(2, true), (1, false)]);

        catalog.update(NodeId(2), split, None);
        catalog.keep_only(|node| node != NodeId(1));
        assert!(catalog.splits.is_empty());
    }
}
