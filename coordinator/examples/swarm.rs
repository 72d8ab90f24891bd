//! `swarm ADDRESS NODES`: for the scale benchmark, simulated nodes with real sessions.
//!
//! For each line `SPLITS` on stdin, the nodes report splits until they have that many in all. Then
//! 100,000 of them, spread over the whole catalog, are placed a few times, and the seconds that each
//! time took are printed as JSON.

use std::error::Error;
use std::time::{Duration, Instant};

use memloop_net::client::{Client, Contact};
use memloop_proto::{
    CHANGES_PER_HEARTBEAT, ContentKey, Empty, Heartbeat, LocateRequest, NodeStatus, PlaceRequest,
    Portion, Residence, Split, SplitState, Work,
};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

const PLACED: u64 = 100_000;
const ROUNDS: usize = 7;
const SPLITS_A_FILE: u64 = 8;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Split number `n` is on node `n % NODES`.
fn split(n: u64) -> Split {
    ContentKey::of(&(n / SPLITS_A_FILE).to_string()).split((n % SPLITS_A_FILE) as u32).into()
}

async fn attach(contact: &Contact, number: u64) -> Outcome<mpsc::Sender<Heartbeat>> {
    let (beats, outbox) = mpsc::channel(1);
    let status = Some(NodeStatus { name: format!("node{number}"), ..NodeStatus::default() });
    let beat = Heartbeat { status, ..Heartbeat::default() };
    beats.send(beat.clone()).await?;
    let commands = contact.client().attach(ReceiverStream::new(outbox)).await?;
    let steady = beats.clone();
    tokio::spawn(async move {
        let _session = commands;
        while steady.send(beat.clone()).await.is_ok() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
    Ok(beats)
}

async fn time_placing(client: &mut Client, splits: u64, nodes: u64) -> Outcome<f64> {
    // A prime stride visits every node.
    let chosen = || (0..PLACED).map(|n| n * 7919 % splits);
    let portions = chosen().map(|n| vec![Portion { split: Some(split(n)), bytes: 128 << 20 }]);
    let work = portions.map(|portions| Work { portions, replica_hosts: Vec::new() }).collect();
    let began = Instant::now();
    let answer = client.place(PlaceRequest { work, ..PlaceRequest::default() }).await?.into_inner();
    let seconds = began.elapsed().as_secs_f64();
    let expected = chosen().map(|n| format!("node{}", n % nodes));
    match answer.placements.into_iter().map(|placement| placement.node).eq(expected) {
        true => Ok(seconds),
        false => Err("a split was placed away from its node".into()),
    }
}

#[tokio::main]
async fn main() -> Outcome<()> {
    let [_, address, count] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: swarm ADDRESS NODES".into());
    };
    let (contact, count) = (Contact::new(address, None)?, count.parse()?);
    let (mut client, mut nodes, mut reported) = (contact.client(), Vec::new(), 0u64);
    for number in 0..count {
        nodes.push(attach(&contact, number).await?);
    }
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let splits: u64 = line.parse()?;
        let batch = count * CHANGES_PER_HEARTBEAT as u64;
        for first in (reported..splits).step_by(batch as usize) {
            for (node, number) in nodes.iter().zip(0..) {
                let state =
                    |n| SplitState { split: Some(split(n)), residence: Some(Residence::default()) };
                let numbers = (first + number..splits.min(first + batch)).step_by(nodes.len());
                node.send(Heartbeat {
                    changes: numbers.map(state).collect(),
                    ..Heartbeat::default()
                })
                .await?;
            }
        }
        reported = splits;
        let last = LocateRequest { splits: (splits - count..splits).map(split).collect() };
        while client
            .locate(last.clone())
            .await?
            .get_ref()
            .splits
            .iter()
            .any(|one| one.holders.is_empty())
        {
            if client.status(Empty {}).await?.get_ref().nodes.len() < nodes.len() {
                return Err("the coordinator has dropped a node".into());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let mut seconds = Vec::new();
        for _ in 0..ROUNDS {
            seconds.push(time_placing(&mut client, splits, count).await?);
        }
        println!("{seconds:?}");
    }
    Ok(())
}
