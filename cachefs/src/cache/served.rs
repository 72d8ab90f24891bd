//! How many bytes readers have missed, and how many they have hit.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dashmap::DashMap;

use super::state::Tenant;

#[derive(Default)]
pub struct Served {
    all: [AtomicU64; 2],
    assumed: AtomicU64,
    tenants: DashMap<Tenant, [u64; 2]>,
}

impl Served {
    pub fn count(&self, tenant: Tenant, is_hit: bool, bytes: u64) {
        self.all[usize::from(is_hit)].fetch_add(bytes, Relaxed);
        if tenant != Tenant::NONE {
            let count = &mut self.tenants.entry(tenant).or_default()[usize::from(is_hit)];
            *count = count.wrapping_add(bytes);
        }
    }

    pub fn assume(&self, tenant: Tenant, bytes: u64) {
        self.count(tenant, true, bytes);
        self.assumed.fetch_add(bytes, Relaxed);
    }

    pub fn assumed(&self) -> u64 {
        self.assumed.load(Relaxed)
    }

    pub fn in_all(&self) -> [u64; 2] {
        self.all.each_ref().map(|count| count.load(Relaxed))
    }

    pub fn to(&self, tenant: Tenant) -> [u64; 2] {
        self.tenants.get(&tenant).map_or([0; 2], |counts| *counts)
    }
}
