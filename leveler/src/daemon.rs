//! The running leveler: its clock, its talk with the coordinator, and its socket. Levelling waits
//! for neither of those.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use memloop_proto::client::Contact;
use memloop_proto::{LevelReport, TaskStatus, Tasks};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::time::{MissedTickBehavior, timeout};

use crate::cgroup::{Cgroups, Journal};
use crate::engine::Engine;
use crate::error::{At, Error, Result};
use crate::profiles::Profiles;
use crate::read::census::Census;
use crate::read::uptime;
use crate::state_dir::{self, StateDir};
use crate::wave::Change;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const ANSWER_TIME: Duration = Duration::from_secs(3);
const ENDED_TASKS_KEPT: usize = 5000;

pub struct Options {
    pub state_dir: PathBuf,
    pub interval: Duration,
    pub dry_run: bool,
    /// The name under which tasks are reported.
    pub node: String,
    /// Whether to leave alone the containers of a NodeManager with another name.
    pub only_this_node: bool,
    pub coordinator: Option<Contact>,
}

pub struct Leveler {
    engine: Mutex<Engine>,
    ended: Mutex<Ended>,
    remote: Mutex<Vec<TaskStatus>>,
    listener: UnixListener,
    options: Options,
    _state: StateDir,
}

#[derive(Default)]
struct Ended {
    tasks: VecDeque<TaskStatus>,
    /// How many of the newest the coordinator has not taken.
    unreported: usize,
}

/// Undoes what a leveler that has crashed left behind. Returns the number of containers.
pub fn restore(state_dir: &Path) -> Result<usize> {
    undo_journals(&StateDir::lock(state_dir)?)
}

fn undo_journals(state: &StateDir) -> Result<usize> {
    let outcomes: Vec<_> =
        Journal::left_in(&state.journals())?.into_iter().map(Journal::undo).collect();
    Ok(outcomes.into_iter().collect::<Result<Vec<()>>>()?.len())
}

/// The tasks, running and ended, of the leveler that uses `state_dir`.
pub fn tasks_of(state_dir: &Path) -> Result<Tasks> {
    let ask = |socket: &Path| {
        let (mut stream, mut answer) = (UnixStream::connect(socket)?, Vec::new());
        stream.set_read_timeout(Some(ANSWER_TIME))?;
        stream.read_to_end(&mut answer)?;
        Ok(serde_json::from_slice(&answer)?)
    };
    state_dir::with_socket(state_dir, ask)
        .map_err(|cause| Error::NotRunning(state_dir.to_owned(), cause))
}

impl Leveler {
    pub fn start(options: Options) -> Result<Self> {
        let cgroups = Cgroups::find()?;
        if !options.dry_run {
            cgroups.check()?;
        }
        let state = StateDir::lock(&options.state_dir)?;
        let (left, what) = match options.dry_run {
            true => (Journal::left_in(&state.journals())?.len(), "a real run would restore"),
            false => (undo_journals(&state)?, "restored"),
        };
        if left > 0 {
            tracing::warn!("{what} the {left} containers that an earlier leveler left changed");
        }
        raise_file_limit();
        let bind = |socket: &Path| {
            std::fs::remove_file(socket).or_else(|error| match error.kind() {
                io::ErrorKind::NotFound => Ok(()),
                _ => Err(error),
            })?;
            UnixListener::bind(socket)
        };
        let listener = state_dir::with_socket(&state.path, bind).at("listen in", &state.path)?;
        let census = Census::new(Some(options.node.clone()).filter(|_| options.only_this_node));
        let journals = Some(state.journals()).filter(|_| !options.dry_run);
        let engine = Engine::new(
            options.node.clone(),
            census,
            cgroups,
            journals,
            Profiles(state.profiles()),
        )?;
        let (ended, remote) = Default::default();
        Ok(Leveler { engine: Mutex::new(engine), ended, remote, listener, options, _state: state })
    }

    /// Levels until `stop`, or until `tell` fails, and then restores every setting.
    pub async fn run<E: From<Error>>(
        self,
        stop: impl Future<Output = ()>,
        tell: impl Fn(&Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let outcome = tokio::select! {
            outcome = self.level(tell) => outcome,
            () = self.report() => Ok(()),
            () = self.answer() => Ok(()),
            () = stop => Ok(()),
        };
        self.engine.into_inner().stop()?;
        outcome
    }

    async fn level<E: From<Error>>(
        &self,
        tell: impl Fn(&Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut ticks = tokio::time::interval(self.options.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let tick = self.engine.lock().tick(uptime(), &self.remote.lock())?;
            tick.changes.iter().try_for_each(&tell)?;
            let mut ended = self.ended.lock();
            ended.unreported += tick.ended.len();
            ended.tasks.extend(tick.ended);
            let excess = ended.tasks.len().saturating_sub(ENDED_TASKS_KEPT);
            ended.tasks.drain(..excess);
        }
    }

    /// The `newest` tasks that have ended, and all that run.
    fn tasks(&self, newest: usize) -> Vec<TaskStatus> {
        let (ended, engine) = (self.ended.lock(), self.engine.lock());
        let skipped = ended.tasks.len().saturating_sub(newest);
        ended.tasks.iter().skip(skipped).chain(engine.running()).cloned().collect()
    }

    async fn report(&self) {
        let Some(contact) = &self.options.coordinator else { return std::future::pending().await };
        let (mut client, mut was_heard) = (contact.client(), true);
        loop {
            tokio::time::sleep(REPORT_INTERVAL).await;
            let unreported = self.ended.lock().unreported;
            let report =
                LevelReport { node: self.options.node.clone(), tasks: self.tasks(unreported) };
            let answer = timeout(ANSWER_TIME, client.level(report)).await;
            let answer = answer.map_err(|_| "no answer".to_owned());
            let answer =
                answer.and_then(|answer| answer.map_err(|status| status.message().to_owned()));
            match &answer {
                Ok(_) => self.ended.lock().unreported -= unreported,
                Err(why) if was_heard => tracing::warn!(
                    "levelling locally, without the coordinator {}: {why}",
                    contact.address()
                ),
                Err(_) => {}
            }
            was_heard = answer.is_ok();
            *self.remote.lock() =
                answer.map(|answer| answer.into_inner().tasks).unwrap_or_default();
        }
    }

    async fn answer(&self) {
        loop {
            let sent = async {
                let (mut stream, _) = self.listener.accept().await?;
                let json = serde_json::to_vec(&Tasks { tasks: self.tasks(usize::MAX) })?;
                timeout(ANSWER_TIME, stream.write_all(&json)).await?
            };
            if let Err(error) = sent.await {
                tracing::debug!("cannot answer on the socket: {error}");
                tokio::time::sleep(self.options.interval).await;
            }
        }
    }
}

/// A task costs a few descriptors, and the usual soft limit is 1,024.
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(errno) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!("cannot raise the limit of open files: {errno}");
    }
}
