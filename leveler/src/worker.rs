//! A pool's warm worker: one JVM that runs one attempt after another, each a task of its own.
//!
//! The JVM's counters and files pass from one attempt to the next. Whatever is read of them counts
//! for an attempt only if the worker names that attempt both before and after the reading. So an
//! attempt between two looks is missed, and is never charged to another.

use crate::read::assignment::{Assignment, AssignmentFile};
use crate::read::identity::Identity;
use crate::read::process::{Process, Usage};
use crate::task::Task;
use crate::turn::Turn;

/// Files and processes are stamped by clocks that tick this coarsely.
const CLOCK_SLACK: f64 = 0.02;

pub struct Worker {
    container: String,
    owner: u32,
    jvm: Process,
    descendants: Vec<Process>,
    file: Option<AssignmentFile>,
    /// An attempt that has not been seen yet began after this.
    unseen_since: f64,
    /// The serial and the JVM's counters at the last look, if that found it idle.
    idle: Option<(u64, Usage)>,
}

impl Worker {
    pub fn new(container: String, jvm: Process, owner: u32, started: f64) -> Self {
        let (descendants, unseen_since) = (Vec::new(), started);
        Worker { container, owner, jvm, descendants, file: None, unseen_since, idle: None }
    }

    pub fn adopt(&mut self, process: Process) {
        if self.descendants.iter().all(|known| known.pid != process.pid) {
            self.descendants.push(process);
        }
    }

    /// Forgets the processes that have ended. Returns false once the JVM has.
    pub fn prune(&mut self) -> bool {
        self.descendants.retain(|process| process.stat().is_some());
        self.jvm.stat().is_some()
    }

    /// The attempt that it is running. Ask only when the last one has ended.
    pub fn next_task(&mut self, now: f64) -> Option<Task> {
        if self.file.is_none() {
            self.file = AssignmentFile::open(self.jvm.pid, self.owner);
        }
        let file = self.file.clone()?;
        let line = file.read()?;
        let (usage, written) = (self.jvm.usage()?, file.written());
        let Assignment { serial, attempt } = file.read().filter(|again| *again == line)?;
        let started = written.max(std::mem::replace(&mut self.unseen_since, now) - CLOCK_SLACK);
        let idle = std::mem::replace(&mut self.idle, attempt.is_none().then_some((serial, usage)));
        let attempt = attempt?;
        let identity = Identity::of_attempt(&attempt, &self.container)?;
        let (before, uncounted_seconds) = match idle {
            // No other attempt has come between.
            Some((last, usage)) if last.checked_add(1) == Some(serial) => (usage, 0.0),
            _ => (usage, (now - started).max(0.0)),
        };
        let turn = Turn { file, attempt, before, uncounted_seconds };
        let mut task = Task::new(identity, self.jvm.clone(), self.owner, started, now, Some(turn));
        let is_its =
            |one: &&Process| one.stat().is_some_and(|stat| stat.started >= started - CLOCK_SLACK);
        task.processes.extend(self.descendants.iter().filter(is_its).cloned());
        task.sample(now);
        Some(task)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::fs::FileExt;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    use super::*;
    use crate::read::process::Pid;
    use crate::read::uptime;

    const MIB: u64 = 1 << 20;

    /// A shell in the place of the JVM. It does what it is told, and ends with its input.
    struct Rig {
        worker: Worker,
        shell: Child,
        directory: tempfile::TempDir,
        serial: u64,
    }

    impl Rig {
        fn new() -> Self {
            let directory = tempfile::tempdir().unwrap();
            let mut shell = Command::new("sh");
            shell.current_dir(&directory).stdin(Stdio::piped()).stdout(Stdio::piped());
            let shell = shell.spawn().unwrap();
            let jvm = Process::open(shell.id() as Pid).unwrap();
            let (owner, container) = (rustix::process::geteuid().as_raw(), "container_1_2_3_4");
            let worker = Worker::new(container.into(), jvm, owner, uptime());
            let mut rig = Rig { worker, shell, directory, serial: 0 };
            rig.run("mkdir tmp; : > .memloop-task");
            rig.assign(None);
            rig
        }

        fn run(&mut self, command: &str) {
            writeln!(self.shell.stdin.as_ref().unwrap(), "{command}; echo").unwrap();
            let mut output = BufReader::new(self.shell.stdout.as_mut().unwrap());
            output.read_line(&mut String::new()).unwrap();
        }

        /// Reads and writes so many MiB in all.
        fn work(&mut self, mib: u64) {
            self.run(&format!("head -c {} /dev/zero > /dev/null", mib * MIB / 2));
        }

        fn assign(&mut self, map: Option<u32>) {
            self.serial += 1;
            let attempt = map.map_or("-".into(), |map| format!("attempt_17_0009_m_{map:06}_0"));
            let line = format!("1 {0} {attempt} {0}", self.serial);
            let path = self.directory.path().join(".memloop-task");
            let file = std::fs::OpenOptions::new().write(true).open(path).unwrap();
            file.write_all_at(format!("{line:80}\n").as_bytes(), 0).unwrap();
        }

        fn look(&mut self) -> Option<Task> {
            self.worker.next_task(uptime())
        }
    }

    impl Drop for Rig {
        fn drop(&mut self) {
            self.shell.wait().unwrap();
        }
    }

    #[test]
    fn an_attempt_counts_from_its_own_start_to_its_own_end() {
        let mut rig = Rig::new();
        rig.work(50);
        std::thread::sleep(Duration::from_millis(200));
        assert!(rig.look().is_none());
        let began = crate::task::unix_millis(uptime());
        rig.assign(Some(3));
        rig.work(2);
        std::thread::sleep(Duration::from_millis(200));
        let mut task = rig.look().unwrap();
        assert_eq!((&*task.status.job, task.status.number), ("application_17_0009", 3));
        assert!(task.status.started_millis.abs_diff(began) < 150);
        assert_eq!(task.status.io_bytes / MIB, 2);
        rig.assign(None);
        rig.assign(Some(4));
        rig.work(20);
        assert!(!task.sample(uptime()));
        assert_eq!(task.status.io_bytes / MIB, 2);
        assert!(task.end().ended_millis <= rig.look().unwrap().status.started_millis + 1);
    }

    #[test]
    fn an_attempt_between_two_looks_is_charged_to_no_other() {
        let mut rig = Rig::new();
        assert!(rig.look().is_none());
        rig.assign(Some(0));
        rig.work(50);
        rig.assign(None);
        rig.assign(Some(1));
        let mut task = rig.look().unwrap();
        rig.work(4);
        assert!(task.sample(uptime()));
        assert_eq!((task.status.number, task.status.io_bytes / MIB), (1, 4));
    }

    #[test]
    fn each_attempt_has_its_own_position_and_processes() {
        let mut rig = Rig::new();
        let mut children = Vec::new();
        for (map, stage) in [(0, "sort"), (1, "map")] {
            std::thread::sleep(Duration::from_millis(100));
            rig.assign(Some(map));
            rig.run(&format!("rm -f tmp/*; echo 1 1 {stage} 0.5 1 > tmp/memloop-progress"));
            children.push(Command::new("cat").stdin(Stdio::piped()).spawn().unwrap());
            let child = children[map as usize].id() as Pid;
            rig.worker.adopt(Process::open(child).unwrap());
            let task = rig.look().unwrap();
            let stages: Vec<_> = task.status.stages.iter().map(|stage| &*stage.name).collect();
            assert_eq!(stages, ["start", stage]);
            assert!(task.processes[1..].iter().map(|process| process.pid).eq([child]));
        }
        children.iter_mut().for_each(|child| _ = child.wait().unwrap());
    }
}
