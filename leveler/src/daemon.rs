//! The running leveler: its clock, its talk with the coordinator, and its socket. Levelling waits
//! for neither of those.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use memloop_net::client::Contact;
use memloop_proto::{LevelReport, TaskStatus, Tasks};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::time::timeout;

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
/// Looking at a task costs some 60 µs, so more are looked at less often.
const TASKS_AN_INTERVAL: f64 = 32.0;
const LONGEST_STRETCH: f64 = 3.0;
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
    engine: Engine,
    listener: UnixListener,
    options: Options,
    state: StateDir,
}

/// What the engine's thread shares. Moving a process between cgroups can hold that thread for a
/// good part of a second, so nothing else runs on it.
#[derive(Default)]
struct Board {
    running: Vec<TaskStatus>,
    ended: VecDeque<TaskStatus>,
    /// How many of the newest ended tasks the coordinator has not taken.
    unreported: usize,
    /// The coordinator's last answer.
    remote: Vec<TaskStatus>,
}

impl Board {
    fn post(&mut self, running: Vec<TaskStatus>, ended: Vec<TaskStatus>) {
        self.running = running;
        self.unreported += ended.len();
        self.ended.extend(ended);
        self.ended.drain(..self.ended.len().saturating_sub(ENDED_TASKS_KEPT));
    }

    /// The `newest` tasks that have ended, and all that run.
    fn tasks(&self, newest: usize) -> Vec<TaskStatus> {
        let ended = self.ended.iter().skip(self.ended.len().saturating_sub(newest));
        ended.chain(&self.running).cloned().collect()
    }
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
        Ok(Leveler { engine, listener, options, state })
    }

    /// Levels until `stop`, or until `tell` fails, and then restores every setting.
    pub async fn run<E: From<Error> + Send + 'static>(
        self,
        stop: impl Future<Output = ()>,
        tell: impl Fn(&Change) -> Result<(), E> + Send + 'static,
    ) -> Result<(), E> {
        let Leveler { mut engine, listener, options, state: _locked } = self;
        let board = Arc::new(Mutex::new(Board::default()));
        let ((go_on, stopped), shared) = (mpsc::channel::<()>(), board.clone());
        let mut levelling = tokio::task::spawn_blocking(move || {
            let mut level = || {
                let mut pause = options.interval;
                while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    let remote = shared.lock().remote.clone();
                    let tick = engine.tick(uptime(), &remote)?;
                    shared.lock().post(engine.running().cloned().collect(), tick.ended);
                    tick.changes.iter().try_for_each(&tell)?;
                    let crowding = engine.running().count() as f64 / TASKS_AN_INTERVAL;
                    pause = options.interval.mul_f64(crowding.clamp(1.0, LONGEST_STRETCH));
                }
                Ok(())
            };
            let outcome = level();
            engine.stop()?;
            outcome
        });
        let beside = async {
            tokio::select! {
                () = report(&board, options.coordinator, options.node) => {}
                () = answer(&board, listener) => {}
                () = stop => {}
            }
            drop(go_on);
            std::future::pending().await
        };
        let outcome =
            tokio::select! { outcome = &mut levelling => outcome, never = beside => never };
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
    }
}

async fn report(board: &Mutex<Board>, coordinator: Option<Contact>, node: String) {
    let Some(contact) = coordinator else { return std::future::pending().await };
    let (mut client, mut was_heard) = (contact.client(), true);
    loop {
        tokio::time::sleep(REPORT_INTERVAL).await;
        let (unreported, tasks) = {
            let board = board.lock();
            (board.unreported, board.tasks(board.unreported))
        };
        let answer =
            timeout(ANSWER_TIME, client.level(LevelReport { node: node.clone(), tasks })).await;
        let answer = answer.map_err(|_| "no answer".to_owned());
        let answer = answer.and_then(|answer| answer.map_err(|status| status.message().to_owned()));
        match &answer {
            Ok(_) => board.lock().unreported -= unreported,
            Err(why) if was_heard => tracing::warn!(
                "levelling locally, without the coordinator {}: {why}",
                contact.address()
            ),
            Err(_) => {}
        }
        was_heard = answer.is_ok();
        board.lock().remote = answer.map(|answer| answer.into_inner().tasks).unwrap_or_default();
    }
}

async fn answer(board: &Mutex<Board>, listener: UnixListener) {
    loop {
        let sent = async {
            let (mut stream, _) = listener.accept().await?;
            let tasks = board.lock().tasks(usize::MAX);
            timeout(ANSWER_TIME, stream.write_all(&serde_json::to_vec(&Tasks { tasks })?)).await?
        };
        if let Err(error) = sent.await {
            tracing::debug!("cannot answer on the socket: {error}");
            tokio::time::sleep(REPORT_INTERVAL).await;
        }
    }
}
