//! Prometheus metrics. A node and the coordinator show a node's status under the same names.

use std::sync::atomic::AtomicU64;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use memloop_proto::{DiskStatus, NodeStatus, TenantStatus};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub type Labels = Vec<(&'static str, String)>;

/// How long each kind of operation takes, from 16 µs to 67 s.
#[derive(Clone)]
pub struct Latencies(Family<[(&'static str, &'static str); 1], Histogram>);

impl Default for Latencies {
    fn default() -> Self {
        let buckets = || Histogram::new(exponential_buckets(16e-6, 4.0, 12));
        Latencies(Family::new_with_constructor(buckets))
    }
}

impl Latencies {
    pub fn observe(&self, operation: &'static str, began: Instant) {
        self.0.get_or_create(&[("operation", operation)]).observe(began.elapsed().as_secs_f64());
    }
}

/// One answer to Prometheus.
pub struct Scrape(Registry);

impl Scrape {
    pub fn of(nodes: &[NodeStatus]) -> Self {
        let mut scrape = Scrape(Registry::with_prefix("memloop"));
        let named = |node: &NodeStatus| vec![("node", node.name.clone())];
        let each = |value: Field| nodes.iter().map(move |node| (named(node), value(node)));
        for (name, help, value) in GAUGES {
            scrape.gauge(name, help, each(value).map(|(labels, value)| (labels, value as f64)));
        }
        for (name, help, value) in COUNTERS {
            scrape.counter(name, help, each(value));
        }
        let mut cached = Vec::new();
        for node in nodes {
            let regions = node.regions.unwrap_or_default();
            for (region, used) in [("invariant", regions.invariant), ("variant", regions.variant)] {
                let used = used.unwrap_or_default();
                for (tier, bytes) in [("memory", used.memory_bytes), ("disk", used.disk_bytes)] {
                    let place = vec![("region", region.into()), ("tier", tier.into())];
                    cached.push(([named(node), place].concat(), bytes as f64));
                }
            }
        }
        scrape.gauge("cached_bytes", "What each region has in each tier", cached);
        scrape.disks(nodes);
        scrape.tenants(nodes);
        scrape
    }

    fn disks(&mut self, nodes: &[NodeStatus]) {
        let each = |value: fn(&DiskStatus) -> u64| {
            let disks =
                nodes.iter().flat_map(|node| node.disks.iter().map(move |disk| (node, disk)));
            disks.map(move |(node, disk)| {
                (
                    vec![("node", node.name.clone()), ("disk", disk.directory.clone())],
                    value(disk) as f64,
                )
            })
        };
        self.gauge(
            "cache_disk_used_bytes",
            "What each cache disk holds",
            each(|its| its.used_bytes),
        );
        self.gauge(
            "cache_disk_failed",
            "1 if it is out of use",
            each(|its| (!its.fault.is_empty()).into()),
        );
    }

    /// Summed over the nodes, so that there are no more series than quotas.
    fn tenants(&mut self, nodes: &[NodeStatus]) {
        let tenants = TenantStatus::summed(nodes);
        let each = |value: fn(&TenantStatus) -> u64| {
            tenants.iter().map(move |its| (vec![("tenant", its.name.clone())], value(its)))
        };
        let level = |value| each(value).map(|(labels, value)| (labels, value as f64));
        self.gauge(
            "tenant_memory_bytes",
            "What a tenant has in memory",
            level(|its| its.memory_bytes),
        );
        self.gauge("tenant_disk_bytes", "What a tenant has on disk", level(|its| its.disk_bytes));
        self.counter(
            "tenant_hit_bytes",
            "What a tenant got from the cache",
            each(|its| its.hit_bytes),
        );
        self.counter(
            "tenant_miss_bytes",
            "What a tenant got from the store",
            each(|its| its.miss_bytes),
        );
    }

    fn counter(&mut self, name: &str, help: &str, values: impl Iterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        values.for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    pub fn gauge(
        &mut self,
        name: &str,
        help: &str,
        values: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
        self.0.register(name, help, family);
    }

    pub fn latencies(&mut self, name: &str, help: &str, latencies: &Latencies) {
        self.0.register(name, help, latencies.0.clone());
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0).expect("a String takes all");
        text
    }
}

type Field = fn(&NodeStatus) -> u64;

const GAUGES: [(&str, &str, Field); 8] = [
    ("memory_limit_bytes", "The memory tier's limit", |node| node.memory_limit_bytes),
    ("memory_usable_bytes", "What of it is idle or in use", |node| node.memory_usable_bytes),
    ("disk_limit_bytes", "The disk tier's limit", |node| node.disk_limit_bytes),
    ("pinned_bytes", "What is pinned", |node| node.pinned_bytes),
    ("kept_page_bytes", "What the page cache holds a second time", |node| node.kept_page_bytes),
    ("passthrough", "1 if the kernel serves hits", |node| node.passthrough.into()),
    ("bypassed", "1 if the cache is bypassed", |node| node.bypassed.into()),
    ("disk_failed", "1 if the disk tier is out of use", |node| {
        (!node.disk_fault.is_empty()).into()
    }),
];

const COUNTERS: [(&str, &str, Field); 7] = [
    ("hit_bytes", "What readers got from the cache", |node| node.hit_bytes),
    ("miss_bytes", "What readers got from the store", |node| node.miss_bytes),
    ("store_read_bytes", "What the node fetched", |node| node.store_bytes_read),
    ("handed_in_bytes", "What of that tasks read by themselves", |node| node.handed_in_bytes),
    ("store_written_bytes", "What the node wrote through", |node| node.store_bytes_written),
    ("passthrough_opens", "Opens that the kernel served", |node| node.passthrough_opens),
    ("daemon_opens", "Opens whose reads came to the daemon", |node| node.daemon_opens),
];
