//! The node's session with the coordinator. Nothing else in the node waits for it.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use memloop_net::client::Contact;
use memloop_proto::{CHANGES_PER_HEARTBEAT, Command, Heartbeat, Holds, Outcome};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::fs::Control;

const INTERVAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);
/// A change is reported at once, since the next job may be placed a moment later; but not so
/// often that a burst of changes becomes a burst of messages.
const LEAST_INTERVAL: Duration = Duration::from_millis(5);
/// With so many under way, the session's next command is left unread.
const MOST_CALLS: usize = 10_000;

/// Keeps a session open for ever.
pub async fn run(node: Arc<Control>, contact: Contact) {
    let mut last_complaint = String::new();
    loop {
        node.backend.cache.set_reporting(true);
        let Err(end) = session(&node, &contact).await;
        node.backend.cache.set_reporting(false);
        // Nobody is left to say when they end.
        node.backend.cache.set_holds(&Holds::default());
        let complaint = memloop_net::client::cause_of(&end);
        if complaint != last_complaint {
            last_complaint = complaint;
            tracing::warn!(
                "no session with the coordinator {}: {last_complaint}",
                contact.address()
            );
        }
        tokio::time::sleep(RETRY).await;
    }
}

async fn session(
    node: &Arc<Control>,
    contact: &Contact,
) -> tonic::Result<std::convert::Infallible> {
    let cache = &node.backend.cache;
    let (heartbeats, outbox) = mpsc::channel(1);
    let beat = async |outcomes| {
        let changes = cache.take_changes(CHANGES_PER_HEARTBEAT);
        let (reads, maps) = (node.accounts.take_reads(), node.accounts.take_maps());
        let heartbeat =
            Heartbeat { status: Some(node.status.now()), changes, outcomes, reads, maps };
        heartbeats.send(heartbeat).await.map_err(|_| tonic::Status::unavailable("it hung up"))
    };
    beat(Vec::new()).await?;
    let mut commands = contact.client().attach(ReceiverStream::new(outbox)).await?.into_inner();
    tracing::info!("attached to the coordinator {}", contact.address());

    let mut calls = FuturesUnordered::new();
    let mut ticks = tokio::time::interval(INTERVAL);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            command = commands.message(), if calls.len() < MOST_CALLS => {
                let Command { id, call, holds, rules } =
                    command?.ok_or_else(|| tonic::Status::unavailable("it ended the session"))?;
                if let Some(holds) = holds {
                    cache.set_holds(&holds);
                    continue;
                } else if let Some(rules) = rules {
                    node.backend.rules.set(rules.rules).await;
                    continue;
                }
                let node = node.clone();
                calls.push(tokio::spawn(async move {
                    let answer = node.call_from_coordinator(call.unwrap_or_default()).await;
                    Outcome { id, answer: Some(answer) }
                }));
            }
            Some(outcome) = calls.next() => beat(Vec::from_iter(outcome)).await?,
            () = cache.report_signal().notified() => {
                beat(Vec::new()).await?;
                tokio::time::sleep(LEAST_INTERVAL).await;
            }
            _ = ticks.tick() => beat(Vec::new()).await?,
        }
    }
}
