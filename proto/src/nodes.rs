//! How a node is doing, in the words that `status`, `doctor` and the page share.

use crate::{Departure, Fill, NodeStatus, NodeSummary, RegionUse, hit_share};

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Down,
    Faulty,
    Bypassed,
    Full,
    /// It was bypassed first, so nobody misses it.
    Left,
    Serving,
}

impl Condition {
    pub fn name(self) -> &'static str {
        match self {
            Condition::Down => "down",
            Condition::Faulty => "faulty",
            Condition::Bypassed => "bypassed",
            Condition::Full => "full",
            Condition::Left => "left",
            Condition::Serving => "serving",
        }
    }
}

impl Fill {
    /// Splits are large, so a tier seldom reaches its limit exactly.
    fn is_full(self) -> bool {
        self.used_bytes >= self.limit_bytes - self.limit_bytes / 10
    }
}

impl NodeStatus {
    /// Invariant, then Variant.
    pub fn region_uses(&self) -> [RegionUse; 2] {
        let regions = self.regions.unwrap_or_default();
        [regions.invariant, regions.variant].map(Option::unwrap_or_default)
    }

    fn fill(&self, tier: fn(RegionUse) -> u64, limit_bytes: u64) -> Fill {
        let [invariant, variant] = self.region_uses().map(tier);
        Fill { used_bytes: invariant.saturating_add(variant), limit_bytes }
    }

    pub fn memory(&self) -> Fill {
        self.fill(|used| used.memory_bytes, self.memory_limit_bytes)
    }

    pub fn disk(&self) -> Fill {
        self.fill(|used| used.disk_bytes, self.disk_limit_bytes)
    }

    fn variant(&self) -> Fill {
        let [_, used] = self.region_uses();
        Fill { used_bytes: used.memory_bytes, limit_bytes: self.variant_limit_bytes }
    }

    pub fn hit_share(&self) -> Option<f64> {
        hit_share(self.hit_bytes, self.miss_bytes)
    }

    /// `None` while its disks are healthy.
    pub fn disk_trouble(&self) -> Option<String> {
        let health = if self.disk_is_suspect { "suspect" } else { "out of use" };
        (!self.disk_fault.is_empty()).then(|| format!("{health}: {}", self.disk_fault))
    }

    fn fullness(&self) -> Option<&'static str> {
        let (memory, variant, disk) = (self.memory(), self.variant(), self.disk());
        if memory.is_full() && disk.is_full() && (memory.used_bytes > 0 || disk.used_bytes > 0) {
            Some("the cache is full")
        } else {
            (variant.is_full() && variant.used_bytes > 0).then_some("the Variant region is full")
        }
    }

    pub fn condition(&self) -> Condition {
        if !self.disk_fault.is_empty() {
            Condition::Faulty
        } else if self.bypassed {
            Condition::Bypassed
        } else {
            self.fullness().map_or(Condition::Serving, |_| Condition::Full)
        }
    }

    pub fn state(&self) -> String {
        match (self.bypassed, self.disk_trouble()) {
            (false, None) => {
                self.fullness().map_or("serving".into(), |what| format!("serving; {what}"))
            }
            (true, None) => "bypassed".into(),
            (false, Some(trouble)) => format!("disk {trouble}"),
            (true, Some(trouble)) => format!("bypassed; disk {trouble}"),
        }
    }

    pub fn summary(&self) -> NodeSummary {
        NodeSummary {
            name: self.name.clone(),
            condition: self.condition().name().into(),
            state: self.state(),
            memory: Some(self.memory()),
            variant: Some(self.variant()),
            disk: Some(self.disk()),
            hit_share: self.hit_share(),
            fetched_bytes: self.store_bytes_read,
            load: self.load,
            passthrough: self.passthrough,
            left_millis: 0,
        }
    }
}

impl Departure {
    pub fn condition(&self) -> Condition {
        if self.was_bypassed { Condition::Left } else { Condition::Down }
    }

    pub fn state(&self) -> String {
        if self.was_bypassed { "left after a bypass".into() } else { format!("down: {}", self.why) }
    }

    pub fn summary(&self) -> NodeSummary {
        NodeSummary {
            name: self.name.clone(),
            condition: self.condition().name().into(),
            state: self.state(),
            left_millis: self.millis,
            ..NodeSummary::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Regions;

    #[test]
    fn a_node_is_full_by_all_its_tiers_or_by_the_variant_region_alone() {
        let state = |invariant, variant, disk_limit_bytes| {
            let used = |memory_bytes| Some(RegionUse { memory_bytes, ..RegionUse::default() });
            let node = NodeStatus {
                regions: Some(Regions { invariant: used(invariant), variant: used(variant) }),
                memory_limit_bytes: 100,
                variant_limit_bytes: 50,
                disk_limit_bytes,
                ..NodeStatus::default()
            };
            node.state()
        };
        assert_eq!(state(100, 0, 1000), "serving");
        assert_eq!(state(90, 5, 0), "serving; the cache is full");
        assert_eq!(state(0, 48, 1000), "serving; the Variant region is full");
        assert_eq!(NodeStatus::default().condition(), Condition::Serving);
    }
}
