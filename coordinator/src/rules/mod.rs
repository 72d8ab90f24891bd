//! The operators' rules. Nodes obey `never`, `expire` and `quota` by themselves; for `keep`, a task here
//! watches the tree and has its files fetched.

mod book;
mod keeper;
mod survey;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use memloop_proto::{Action, Rule};
use parking_lot::{Mutex, RwLock};
use tokio::task::{AbortHandle, block_in_place};
use tonic::{Result, Status};

pub use self::book::Book;
pub use self::keeper::Kept;
use crate::cluster::Cluster;
use crate::rights::Peer;

pub struct Rules {
    book: tokio::sync::Mutex<Option<Book>>,
    cluster: Arc<RwLock<Cluster>>,
    /// By rule.
    tasks: Mutex<HashMap<u32, AbortHandle>>,
}

fn no_book() -> Status {
    Status::failed_precondition(
        "it has nowhere to store rules; start it with --coordinator-state-dir DIR",
    )
}

impl Rules {
    pub fn start(book: Option<Book>, cluster: &Arc<RwLock<Cluster>>) -> Arc<Self> {
        let stored = book.as_ref().map_or(Vec::new(), |book| book.rules().into());
        cluster.write().set_rules(stored.clone());
        let rules = Rules { book: book.into(), cluster: cluster.clone(), tasks: Mutex::default() };
        stored.into_iter().for_each(|rule| rules.follow(rule));
        Arc::new(rules)
    }

    fn follow(&self, rule: Rule) {
        let (cluster, id) = (self.cluster.clone(), rule.id);
        let task = match rule.action() {
            Some(Action::Keep) => tokio::spawn(keeper::keep(cluster, rule)),
            Some(Action::Never) => tokio::spawn(survey::evict(cluster, rule, Duration::ZERO)),
            Some(Action::Expire) => {
                let lifetime = Duration::from_secs(rule.expire_seconds);
                tokio::spawn(survey::evict(cluster, rule, lifetime))
            }
            Some(Action::Quota) | None => return,
        };
        self.tasks.lock().insert(id, task.abort_handle());
    }

    pub async fn add(self: Arc<Self>, rule: Rule, peer: Peer) -> Result<Rule> {
        let mut book = self.book.lock().await;
        let book = book.as_mut().ok_or_else(no_book)?;
        let rule = block_in_place(|| book.add(rule))?;
        peer.log(&format!("add rule {}: {}", rule.id, rule.describe()));
        self.cluster.write().set_rules(book.rules().into());
        self.follow(rule.clone());
        Ok(rule)
    }

    pub async fn remove(self: Arc<Self>, id: u32, peer: Peer) -> Result<Rule> {
        let mut book = self.book.lock().await;
        let book = book.as_mut().ok_or_else(no_book)?;
        let rule = block_in_place(|| book.remove(id))?;
        peer.log(&format!("remove rule {id}: {}", rule.describe()));
        self.tasks.lock().remove(&id).inspect(|task| task.abort());
        self.cluster.write().set_rules(book.rules().into());
        Ok(rule)
    }
}
