//! The cluster's rules on this node: what they say of each file and user.
//!
//! `rules-1` in the cache directory has the last that the coordinator sent, as JSON, so that they hold
//! from the start of the next mount.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memloop_proto::{Action, NodeStatus, Rule, TenantStatus};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Quota, Tenant, Tier, Treatment};
use crate::store::{HdfsUri, Store};
use crate::{Caller, users};

const NOTE: &str = "rules-1";

/// What a rule says of its tree.
struct Effect {
    /// Empty for any namespace.
    store: String,
    action: Action,
    tenant: Tenant,
    lifetime: Option<NonZeroU32>,
}

#[derive(Default)]
struct Table {
    rules: Vec<Rule>,
    by_path: HashMap<PathBuf, Vec<Effect>>,
    by_user: HashMap<String, Tenant>,
    /// Those of the users who have an account on this machine.
    by_uid: HashMap<u32, Tenant>,
    quotas: Vec<(String, Tenant, Quota)>,
}

impl Table {
    /// The nearest rule of each kind decides, so the cost depends only on the path's depth.
    fn of_path(&self, file: &HdfsUri) -> Treatment {
        let is_here = |its: &&Effect| {
            its.store.is_empty() || file.authority.is_empty() || its.store == file.authority
        };
        let all = file.path.ancestors().filter_map(|tree| self.by_path.get(tree));
        let (mut quota, mut other) = (None, None);
        for effect in all.flatten().filter(is_here) {
            if effect.action == Action::Quota { &mut quota } else { &mut other }
                .get_or_insert(effect);
        }
        Treatment {
            tenant: quota.map_or(Tenant::NONE, |its| its.tenant),
            is_by_path: quota.is_some(),
            is_unknown: false,
            is_never_cached: other.is_some_and(|its| its.action == Action::Never),
            lifetime: other.and_then(|its| its.lifetime),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SavedRules {
    rules: Vec<Rule>,
    tenants: Vec<String>,
}

pub struct Rules {
    store: Arc<dyn Store>,
    cache: Arc<Cache>,
    table: Arc<RwLock<Arc<Table>>>,
    /// By their numbers, from 1. One keeps its number after its rule has gone, as its splits do.
    tenants: Mutex<Vec<String>>,
}

impl Rules {
    pub fn new(store: &Arc<dyn Store>, cache: &Arc<Cache>) -> Arc<Self> {
        let (table, tenants) = Default::default();
        Arc::new(Rules { store: store.clone(), cache: cache.clone(), table, tenants })
    }

    pub async fn recall(&self, cache_dir: &Path) {
        let noted = std::fs::read(cache_dir.join(NOTE)).unwrap_or_default();
        self.install(serde_json::from_slice(&noted).unwrap_or_default()).await;
    }

    pub async fn set(&self, rules: Vec<Rule>) {
        if rules != self.table.read().rules {
            self.install(rules).await;
            let table = self.table.clone();
            self.cache
                .note(NOTE, move || serde_json::to_vec(&table.read().rules).unwrap_or_default());
        }
    }

    pub fn save(&self) -> SavedRules {
        SavedRules { rules: self.table.read().rules.clone(), tenants: self.tenants.lock().clone() }
    }

    pub async fn restore(&self, saved: SavedRules) {
        *self.tenants.lock() = saved.tenants;
        self.install(saved.rules).await;
    }

    fn tenant_called(&self, name: &str) -> Tenant {
        let mut tenants = self.tenants.lock();
        let index = tenants.iter().position(|its| its == name).unwrap_or_else(|| {
            tenants.push(name.to_owned());
            tenants.len() - 1
        });
        (index + 1).try_into().map_or(Tenant::NONE, Tenant)
    }

    async fn install(&self, rules: Vec<Rule>) {
        let mut table = Table::default();
        for (rule, action) in rules.iter().filter_map(|rule| Some((rule, rule.action()?))) {
            let tenant = match action {
                Action::Quota => self.tenant_called(&rule.subject()),
                _ => Tenant::NONE,
            };
            if tenant != Tenant::NONE {
                table.quotas.push((rule.subject(), tenant, [rule.memory_bytes, rule.disk_bytes]));
            }
            let Some(tree) = &rule.tree else {
                table.by_user.insert(rule.tenant.clone(), tenant);
                table.by_uid.extend(users::local_uid(&rule.tenant).await.map(|uid| (uid, tenant)));
                continue;
            };
            let namespace = self.store.namespaces().iter().find(|its| its.is_called(&tree.store));
            let store = namespace.map_or(&tree.store, |its| &its.names[0]).clone();
            let seconds = NonZeroU32::new(rule.expire_seconds.try_into().unwrap_or(u32::MAX));
            let lifetime = seconds.filter(|_| action == Action::Expire);
            let effects = table.by_path.entry(tree.path.clone().into()).or_default();
            effects.push(Effect { store, action, tenant, lifetime });
        }
        self.cache
            .set_quotas(table.quotas.iter().map(|&(_, tenant, quota)| (tenant, quota)).collect());
        *self.table.write() = Arc::new(Table { rules, ..table });
    }

    /// A file's own quota comes before its user's.
    pub async fn treatment(&self, who: &Caller, file: impl FnOnce() -> HdfsUri) -> Treatment {
        let table = self.table.read().clone();
        let mut treatment =
            if table.by_path.is_empty() { Treatment::default() } else { table.of_path(&file()) };
        if !treatment.is_by_path && !table.by_user.is_empty() {
            let user = self.store.user_of(who).await;
            treatment.tenant = table.by_user.get(&user).copied().unwrap_or_default();
        }
        treatment
    }

    /// For `scratch/`, which knows only Unix users.
    pub fn tenant_of(&self, uid: u32) -> Tenant {
        self.table.read().by_uid.get(&uid).copied().unwrap_or_default()
    }

    /// It can be, as when copies from before its quota have just joined it.
    pub fn is_past_quota(&self, tenant: Tenant, tier: Tier) -> bool {
        let (table, tier) = (self.table.read().clone(), tier.kind() as usize);
        let quota = table.quotas.iter().find(|its| its.1 == tenant).and_then(|its| its.2[tier]);
        quota.is_some_and(|most| self.cache.use_by(tenant).0[tier] > most)
    }

    pub fn describe(&self, status: &mut NodeStatus) {
        let table = self.table.read().clone();
        let described = table.quotas.iter().map(|(name, tenant, [memory_quota, disk_quota])| {
            let ([memory_bytes, disk_bytes], [miss_bytes, hit_bytes]) = self.cache.use_by(*tenant);
            TenantStatus {
                name: name.clone(),
                memory_quota_bytes: *memory_quota,
                disk_quota_bytes: *disk_quota,
                memory_bytes,
                disk_bytes,
                hit_bytes,
                miss_bytes,
            }
        });
        status.tenants = described.collect();
    }
}
