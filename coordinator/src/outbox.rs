//! What is on its way to one node.
//!
//! Invariant: it stays bounded even if the node never reads. Newer holds or rules take the place of those
//! that have not been sent, and a call is refused while too many are unanswered.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use memloop_proto::{Answer, Call, Command, Holds, Outcome, Rules};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};

const MOST_UNANSWERED: usize = 10_000;
/// A file whose release is dropped ages like any other.
const MOST_UNSENT_RELEASES: usize = 100_000;

#[derive(Default)]
struct Unsent {
    /// All nodes share it.
    holds: Option<Arc<Holds>>,
    /// What was released by the holds that it has replaced.
    release: HashSet<String>,
    rules: Option<Arc<Rules>>,
}

impl Unsent {
    fn take(&mut self) -> Option<Holds> {
        let mut holds = Arc::unwrap_or_clone(self.holds.take()?);
        for key in holds.invariant.iter().chain(&holds.dependent).chain(&holds.release) {
            self.release.remove(key);
        }
        holds.release.extend(std::mem::take(&mut self.release));
        Some(holds)
    }
}

enum Item {
    Call(u64, Box<Call>),
    /// Each stands for whatever is unsent when its turn comes.
    Holds,
    Rules,
}

pub struct Outbox {
    items: mpsc::UnboundedSender<Item>,
    unsent: Arc<Mutex<Unsent>>,
    unanswered: HashMap<u64, oneshot::Sender<Answer>>,
    last_call: u64,
}

impl Outbox {
    /// With the commands for the node, which end when the outbox is dropped.
    pub fn open() -> (Self, impl Stream<Item = Command>) {
        let (items, queue) = mpsc::unbounded_channel();
        let unsent = Arc::new(Mutex::new(Unsent::default()));
        let outbox =
            Outbox { items, unsent: unsent.clone(), unanswered: HashMap::new(), last_call: 0 };
        let commands = UnboundedReceiverStream::new(queue).map(move |item| match item {
            Item::Call(id, call) => Command { id, call: Some(*call), ..Command::default() },
            Item::Rules => Command {
                rules: unsent.lock().rules.take().map(Arc::unwrap_or_clone),
                ..Command::default()
            },
            Item::Holds => Command { holds: unsent.lock().take(), ..Command::default() },
        });
        (outbox, commands)
    }

    pub fn tell(&self, holds: &Arc<Holds>) {
        let mut unsent = self.unsent.lock();
        match unsent.holds.replace(holds.clone()) {
            Some(old) => {
                let room = MOST_UNSENT_RELEASES - unsent.release.len();
                unsent.release.extend(old.release.iter().take(room).cloned());
            }
            // A node that has gone is told again when it comes back.
            None => _ = self.items.send(Item::Holds),
        }
    }

    pub fn tell_rules(&self, rules: &Arc<Rules>) {
        if self.unsent.lock().rules.replace(rules.clone()).is_none() {
            let _ = self.items.send(Item::Rules);
        }
    }

    /// `None` if the node is too far behind. The receiver fails if the node goes before it answers.
    pub fn call(&mut self, call: Call) -> Option<oneshot::Receiver<Answer>> {
        (self.unanswered.len() < MOST_UNANSWERED).then_some(())?;
        self.last_call += 1;
        let (caller, answer) = oneshot::channel();
        if self.items.send(Item::Call(self.last_call, call.into())).is_ok() {
            self.unanswered.insert(self.last_call, caller);
        }
        Some(answer)
    }

    pub fn answer(&mut self, outcome: Outcome) {
        if let Some(caller) = self.unanswered.remove(&outcome.id) {
            // The caller may have given up.
            let _ = caller.send(outcome.answer.unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(invariant: &str, release: impl IntoIterator<Item = String>) -> Arc<Holds> {
        let release = release.into_iter().collect();
        Arc::new(Holds { invariant: vec![invariant.into()], release, ..Holds::default() })
    }

    async fn sent(tell: impl FnOnce(&Outbox)) -> Vec<Holds> {
        let (outbox, commands) = Outbox::open();
        tell(&outbox);
        drop(outbox);
        commands.map(|command| command.holds.unwrap()).collect().await
    }

    #[tokio::test]
    async fn a_slow_node_gets_the_last_holds_and_every_release_that_still_stands() {
        let all = sent(|outbox| {
            outbox.tell(&holds("a", ["spent", "back"].map(String::from)));
            outbox.tell(&holds("back", ["a".into()]));
        });
        assert_eq!(all.await, [(*holds("back", ["a", "spent"].map(String::from))).clone()]);
    }

    #[tokio::test]
    async fn the_releases_for_a_node_that_never_reads_are_bounded() {
        let keys = |round| (0..1000).map(move |key| format!("{round}.{key}"));
        let all = sent(|outbox| (0..200).for_each(|round| outbox.tell(&holds("a", keys(round)))));
        let counts: Vec<_> = all.await.iter().map(|holds| holds.release.len()).collect();
        assert_eq!(counts, [MOST_UNSENT_RELEASES + 1000]);
    }

    #[test]
    fn calls_are_refused_until_the_node_answers_one() {
        let (mut outbox, _commands) = Outbox::open();
        let call = |_| outbox.call(Call::default());
        assert_eq!((0..2 * MOST_UNANSWERED).filter_map(call).count(), MOST_UNANSWERED);
        outbox.answer(Outcome { id: 1, answer: None });
        assert!(outbox.call(Call::default()).is_some());
    }
}
