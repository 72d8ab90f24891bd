//! Who is calling, and the names that HDFS has for Unix users and groups.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use lru::LruCache;
use nix::unistd::{Gid, Group, Uid, User};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

/// Stands for an HDFS owner or group that this machine does not know.
const NOBODY: u32 = 65534;
const NAMES_KEPT: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub uid: u32,
    pub gid: u32,
    pub pid: u32,
    /// The HDFS user that the caller says it is. Simple authentication believes it.
    pub alias: Option<String>,
}

static THIS_PROCESS: LazyLock<Caller> = LazyLock::new(|| Caller {
    uid: Uid::effective().as_raw(),
    gid: Gid::effective().as_raw(),
    pid: std::process::id(),
    alias: None,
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

    pub fn with_alias(&self, user: &str) -> Caller {
        Caller { alias: (!user.is_empty()).then(|| user.to_owned()), ..self.clone() }
    }

    pub async fn hdfs_name(&self) -> String {
        static NAMES: LazyLock<Known<u32, String>> = LazyLock::new(Known::new);
        match &self.alias {
            Some(alias) => alias.clone(),
            None if self.uid == THIS_PROCESS.uid => own_hdfs_name().to_owned(),
            None => NAMES.get(self.uid, |&uid| user_name(uid)).await,
        }
    }
}

/// Answers of the name service. That may be LDAP, so it is asked on another thread, with no lock held.
struct Known<K, V>(Mutex<LruCache<K, V>>);

impl<K: Hash + Eq + Send + 'static, V: Clone + Send + 'static> Known<K, V> {
    fn new() -> Self {
        Known(LruCache::new(NAMES_KEPT).into())
    }

    async fn get(&self, key: K, look_up: fn(&K) -> V) -> V {
        if let Some(known) = self.0.lock().get(&key) {
            return known.clone();
        }
        let asked = spawn_blocking(move || (look_up(&key), key));
        let (answer, key) = asked.await.expect("a lookup does not panic");
        self.0.lock().put(key, answer.clone());
        answer
    }
}

/// It is looked up once, at the start.
pub fn own_hdfs_name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let given = std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
        given.unwrap_or_else(|| user_name(THIS_PROCESS.uid))
    });
    &NAME
}

/// An id with no name goes to HDFS as its digits, and comes back as the same id.
pub fn user_name(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

pub fn group_name(gid: u32) -> String {
    Group::from_gid(gid.into()).ok().flatten().map_or_else(|| gid.to_string(), |group| group.name)
}

/// `None` if this machine has no such user.
pub async fn local_uid(name: &str) -> Option<u32> {
    let name = name.to_owned();
    let found = spawn_blocking(move || User::from_name(&name).ok()?.map(|user| user.uid.as_raw()));
    found.await.ok()?
}

pub async fn uid_of(name: &str) -> u32 {
    static IDS: LazyLock<Known<String, u32>> = LazyLock::new(Known::new);
    let look_up = |name: &String| {
        User::from_name(name).ok().flatten().map_or_else(|| unknown(name), |user| user.uid.as_raw())
    };
    IDS.get(name.to_owned(), look_up).await
}

pub async fn gid_of(name: &str) -> u32 {
    static IDS: LazyLock<Known<String, u32>> = LazyLock::new(Known::new);
    let look_up = |name: &String| {
        Group::from_name(name).ok().flatten().map_or_else(|| unknown(name), |its| its.gid.as_raw())
    };
    IDS.get(name.to_owned(), look_up).await
}

fn unknown(name: &str) -> u32 {
    name.parse().unwrap_or(NOBODY)
}
