//! What a rule means, and what makes one valid.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use crate::{FileRef, NodeStatus, Rule, TenantStatus};

const LONGEST_TEXT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Keep,
    Never,
    Expire,
    Quota,
}

impl Action {
    const ALL: [Action; 4] = [Action::Keep, Action::Never, Action::Expire, Action::Quota];

    pub fn name(self) -> &'static str {
        match self {
            Action::Keep => "keep",
            Action::Never => "never",
            Action::Expire => "expire",
            Action::Quota => "quota",
        }
    }
}

impl Rule {
    /// `None` for one of a later release.
    pub fn action(&self) -> Option<Action> {
        Action::ALL.into_iter().find(|action| action.name() == self.action)
    }

    /// What it is about, as people read it: `user:NAME`, a URI or a path.
    pub fn subject(&self) -> String {
        self.tree.as_ref().map_or_else(|| format!("user:{}", self.tenant), FileRef::describe)
    }

    /// All of it, on one line.
    pub fn describe(&self) -> String {
        let size = |bytes: Option<u64>| bytes.map_or("any".into(), |bytes| bytes.to_string());
        let terms = match self.action() {
            Some(Action::Keep) => format!(" at {} bytes a second", self.bytes_per_second),
            Some(Action::Expire) => format!(" after {} s", self.expire_seconds),
            Some(Action::Quota) => {
                format!(
                    " of {} bytes in memory and {} on disk",
                    size(self.memory_bytes),
                    size(self.disk_bytes)
                )
            }
            Some(Action::Never) | None => String::new(),
        };
        format!(
            "{} {}{terms}",
            self.action().map_or("unknown", Action::name),
            crate::quoted(&self.subject())
        )
    }

    /// Says what is wrong with it, if anything is.
    pub fn check(&self) -> Result<(), &'static str> {
        let action = self.action().ok_or("a rule's action is keep, never, expire or quota")?;
        let is_plain = |path: &Path| {
            path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
        };
        let has_limit = self.memory_bytes.or(self.disk_bytes).is_some();
        match &self.tree {
            _ if self.subject().len() > LONGEST_TEXT => Err("a rule's path is at most 4096 bytes"),
            Some(tree) if !is_plain(Path::new(&tree.path)) => {
                Err("a rule's path is absolute, and has no '..'")
            }
            Some(_) if !self.tenant.is_empty() => Err("a rule is for a path or a user, not both"),
            None if action != Action::Quota => Err("only a quota can be for a user"),
            None if self.tenant.is_empty() => Err("a quota needs a path or a user"),
            _ if action == Action::Quota && !has_limit => Err("a quota needs a size"),
            _ if action == Action::Keep && self.bytes_per_second == 0 => Err("keep needs a rate"),
            _ if action == Action::Expire && self.expire_seconds == 0 => {
                Err("expire needs a time of at least a second")
            }
            _ => Ok(()),
        }
    }

    /// Whether the two cannot both hold. A tree may have a quota beside one other rule.
    pub fn clashes_with(&self, other: &Rule) -> bool {
        let is_quota = |rule: &Rule| rule.action() == Some(Action::Quota);
        is_quota(self) == is_quota(other)
            && match (&self.tree, &other.tree) {
                (Some(a), Some(b)) => {
                    Path::new(&a.path) == Path::new(&b.path) && a.is_in_store_of(b)
                }
                (None, None) => self.tenant == other.tenant,
                _ => false,
            }
    }
}

/// Whether two authorities of `hdfs://` URIs are spelt alike, but for case and the default port.
pub fn is_same_store(a: &str, b: &str) -> bool {
    a.trim_end_matches(":8020").eq_ignore_ascii_case(b.trim_end_matches(":8020"))
}

impl FileRef {
    /// A URI, or a path if it names no namespace.
    pub fn describe(&self) -> String {
        if self.store.is_empty() {
            self.path.clone()
        } else {
            format!("hdfs://{}{}", self.store, self.path)
        }
    }

    /// One that names no namespace may be in any.
    pub fn is_in_store_of(&self, other: &FileRef) -> bool {
        is_same_store(&self.store, &other.store) || self.store.is_empty() || other.store.is_empty()
    }
}

impl TenantStatus {
    /// Each tenant over all of `nodes`, by name.
    pub fn summed<'a>(nodes: impl IntoIterator<Item = &'a NodeStatus>) -> Vec<TenantStatus> {
        let mut sums = BTreeMap::<_, TenantStatus>::new();
        for one in nodes.into_iter().flat_map(|node| &node.tenants) {
            let add = |sum: &mut TenantStatus| {
                let quota = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
                sum.memory_quota_bytes = quota(sum.memory_quota_bytes, one.memory_quota_bytes);
                sum.disk_quota_bytes = quota(sum.disk_quota_bytes, one.disk_quota_bytes);
                sum.memory_bytes = sum.memory_bytes.saturating_add(one.memory_bytes);
                sum.disk_bytes = sum.disk_bytes.saturating_add(one.disk_bytes);
                sum.hit_bytes = sum.hit_bytes.saturating_add(one.hit_bytes);
                sum.miss_bytes = sum.miss_bytes.saturating_add(one.miss_bytes);
            };
            sums.entry(&one.name).and_modify(add).or_insert_with(|| one.clone());
        }
        sums.into_values().collect()
    }
}
