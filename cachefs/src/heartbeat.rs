//! The node's session with the coordinator. Nothing else in the node waits for it.

use std::sync::Arc;
use std::time::Duration;

use memloop_proto::client::Contact;
use memloop_proto::{CHANGES_PER_HEARTBEAT, Command, Heartbeat, Holds, Outcome};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::fs::FileSystem;

const INTERVAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);
/// A change is reported at once, since the next job may be placed a moment later; but not so
/// often that a burst of changes becomes a burst of messages.
const LEAST_INTERVAL: Duration = Duration::from_millis(5);

/// Keeps a session open for ever.
pub async fn run(fs: Arc<FileSystem>, contact: Contact) {
    let mut last_complaint = String::new();
    loop {
        fs.backend.cache.set_reporting(true);
        let Err(end) = session(&fs, &contact).await;
        fs.backend.cache.set_reporting(false);
        // Nobody is left to say when they end.
        fs.backend.cache.set_holds(&Holds::default());
        let complaint = memloop_proto::client::cause_of(&end);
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
    fs: &Arc<FileSystem>,
    contact: &Contact,
) -> tonic::Result<std::convert::Infallible> {
    let cache = &fs.backend.cache;
    let (heartbeats, outbox) = mpsc::channel(1);
    let beat = async |outcomes| {
        let changes = cache.take_changes(CHANGES_PER_HEARTBEAT);
        let (reads, maps) = (fs.take_reads(), fs.take_maps());
        let heartbeat = Heartbeat { status: Some(fs.status()), changes, outcomes, reads, maps };
        heartbeats.send(heartbeat).await.map_err(|_| tonic::Status::unavailable("it hung up"))
    };
    beat(Vec::new()).await?;
    let mut commands = contact.client().attach(ReceiverStream::new(outbox)).await?.into_inner();
    tracing::info!("attached to the coordinator {}", contact.address());

    let (finished, mut outcomes) = mpsc::unbounded_channel();
    let mut ticks = tokio::time::interval(INTERVAL);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            command = commands.message() => {
                let Command { id, call, holds } =
                    command?.ok_or_else(|| tonic::Status::unavailable("it ended the session"))?;
                if let Some(holds) = holds {
                    cache.set_holds(&holds);
                    continue;
                }
                let (fs, finished) = (fs.clone(), finished.clone());
                tokio::spawn(async move {
                    let answer = fs.call_from_coordinator(call.unwrap_or_default()).await;
                    finished.send(Outcome { id, answer: Some(answer) })
                });
            }
            Some(outcome) = outcomes.recv() => beat(vec![outcome]).await?,
            () = cache.signals.report.notified() => {
                beat(Vec::new()).await?;
                tokio::time::sleep(LEAST_INTERVAL).await;
            }
            _ = ticks.tick() => beat(Vec::new()).await?,
        }
    }
}
