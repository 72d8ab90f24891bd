//! Who is calling, and the names that HDFS has for Unix users and groups.

use std::sync::LazyLock;

use dashmap::DashMap;
use nix::unistd::{Gid, Group, Uid, User};

/// Stands for an HDFS owner or group that this machine does not know.
const NOBODY: u32 = 65534;

#[derive(Clone, Debug)]
pub struct Caller {
    pub uid: u32,
    pub gid: u32,
    pub pid: u32,
    /// The HDFS user that the caller says it is. Simple authentication believes any such claim.
    pub claim: Option<String>,
}

static THIS_PROCESS: LazyLock<Caller> = LazyLock::new(|| Caller {
    uid: Uid::effective().as_raw(),
    gid: Gid::effective().as_raw(),
    pid: std::process::id(),
    claim: None,
});

impl Caller {
    pub fn this_process() -> &'static Caller {
        &THIS_PROCESS
    }

    /// Root and the daemon's own user, who could change the cache's files anyway.
    pub fn is_operator(&self) -> bool {
        self.uid == 0 || self.uid == THIS_PROCESS.uid
    }

    /// Its supplementary groups, which the kernel does not send.
    pub fn groups(&self) -> Vec<u32> {
        let status =
            procfs::process::Process::new(self.pid as i32).and_then(|found| found.status());
        status
            .ok()
            .filter(|status| status.fuid == self.uid)
            .map(|status| status.groups)
            .unwrap_or_default()
    }

    pub fn is_in_group(&self, gid: u32) -> bool {
        self.gid == gid || self.groups().contains(&gid)
    }

    pub fn claiming(&self, user: &str) -> Caller {
        Caller { claim: (!user.is_empty()).then(|| user.to_owned()), ..self.clone() }
    }

    pub fn hdfs_name(&self) -> String {
        static NAMES: LazyLock<DashMap<u32, String>> = LazyLock::new(DashMap::new);
        let own = || std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
        self.claim.clone().unwrap_or_else(|| {
            let name = NAMES.entry(self.uid).or_insert_with(|| {
                let own = if self.uid == THIS_PROCESS.uid { own() } else { None };
                own.unwrap_or_else(|| user_name(self.uid))
            });
            name.clone()
        })
    }
}

/// An id with no name goes to HDFS as its digits, and comes back as the same id.
pub fn user_name(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

pub fn group_name(gid: u32) -> String {
    Group::from_gid(gid.into()).ok().flatten().map_or_else(|| gid.to_string(), |group| group.name)
}

pub fn uid_of(name: &str) -> u32 {
    static IDS: LazyLock<DashMap<String, u32>> = LazyLock::new(DashMap::new);
    id_of(&IDS, name, || Some(User::from_name(name).ok()??.uid.as_raw()))
}

pub fn gid_of(name: &str) -> u32 {
    static IDS: LazyLock<DashMap<String, u32>> = LazyLock::new(DashMap::new);
    id_of(&IDS, name, || Some(Group::from_name(name).ok()??.gid.as_raw()))
}

fn id_of(known: &DashMap<String, u32>, name: &str, look_up: impl Fn() -> Option<u32>) -> u32 {
    let id = || look_up().or_else(|| name.parse().ok()).unwrap_or(NOBODY);
    *known.entry(name.to_owned()).or_insert_with(id)
}
