//! Which of a program's latest jobs wrote and read each file, and so what it still needs.
//!
//! A file that two jobs have read recurs. An output is *passed over* when each step that read it
//! has run again without it. The readers of a step's last such output are its pattern, and a later
//! output is spent as soon as the same steps have read it and ended.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use memloop_proto::ContentKey;

use super::job::{self, File, Job, State};
use crate::loops::Held;

const RUNS_KEPT: usize = 128;
const FILES_KEPT: usize = 5 * job::MOST_FILES;

/// A job's place among its program's jobs.
type Number = u64;

/// One job.
struct Run {
    id: String,
    step: String,
    /// How many runs of its step there have been, with this one.
    round: u32,
    began: Instant,
    state: State,
    /// It repeated a step, on a new output of this program.
    was_fed: bool,
    output: String,
    /// The files directly in `output` are known, so any other that turns up there is not its own.
    is_listed: bool,
    readers: BTreeSet<Number>,
    is_spent: bool,
}

#[derive(Default)]
enum Pattern {
    #[default]
    Unknown,
    /// The steps that read each output, each as often as it does.
    ReadBy(Vec<String>),
    /// A spent output was read again, so no other is taken for spent.
    Irregular,
}

#[derive(Default)]
struct Step {
    runs: u32,
    last: Number,
    /// Whether any of its outputs has been read.
    is_read: bool,
    pattern: Pattern,
}

#[derive(Default)]
struct Use {
    writer: Option<Number>,
    last_reader: Option<Number>,
    /// If it recurs: the most jobs from one read to the next.
    gap: Option<u64>,
}

impl Use {
    fn last(&self) -> Number {
        self.last_reader.max(self.writer).unwrap_or_default()
    }
}

/// A file that the latest run of a step has turned out to have written.
pub struct Written {
    pub step: String,
    pub file: File,
}

/// Every run's step is in `steps`, and so is every step's last run in `runs`.
#[derive(Default)]
pub struct Flow {
    runs: BTreeMap<Number, Run>,
    steps: HashMap<String, Step>,
    files: HashMap<ContentKey, Use>,
    last: Number,
    /// How many jobs an iteration has: those between the last two runs of a step.
    period: u64,
}

impl Flow {
    pub fn has_run(&self, step: &str) -> bool {
        self.steps.contains_key(step)
    }

    /// Without those that failed.
    pub fn runs_of(&self, step: &str) -> u32 {
        self.steps.get(step).map_or(0, |step| step.runs)
    }

    pub fn last_began(&self, step: &str) -> Option<Instant> {
        self.steps.get(step).map(|step| self.runs[&step.last].began)
    }

    fn number_if_running(&self, job: &str) -> Option<Number> {
        let (&number, run) = self.runs.iter().rfind(|(_, run)| run.id == job)?;
        (run.state == State::Running).then_some(number)
    }

    pub fn is_running(&self, job: &str) -> bool {
        self.number_if_running(job).is_some()
    }

    /// Whether the latest job is known to have ended.
    pub fn is_idle(&self) -> bool {
        self.runs.get(&self.last).is_none_or(|run| run.state != State::Running)
    }

    pub fn has_failed(&self) -> bool {
        self.runs.get(&self.last).is_some_and(|run| run.state == State::Failed)
    }

    /// Not every end is told, so a job also counts as over once its step has run twice more.
    fn is_over(&self, number: Number) -> bool {
        self.runs.get(&number).is_none_or(|run| {
            run.state != State::Running || self.steps[&run.step].runs >= run.round + 2
        })
    }

    fn steps_reading<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a String> + Clone {
        // A reader comes after its writer, so it is kept at least as long.
        run.readers.iter().map(|reader| &self.runs[reader].step)
    }

    /// The job's inputs that this program wrote, each with its writer. A file is known by its key,
    /// which survives a rename, or else by the directory that it is in.
    fn outputs_read_by(&self, job: &Job) -> Vec<(Number, File)> {
        let mut found = Vec::new();
        for directory in &job.inputs {
            let latest = self.runs.iter().rev().find_map(|(&number, run)| {
                let below = directory.path.strip_prefix(&run.output)?;
                let is_own = run.state != State::Failed && !(below.is_empty() && run.is_listed);
                let is_inside =
                    !run.output.is_empty() && (below.is_empty() || below.starts_with('/'));
                is_inside.then_some(is_own.then_some(number))
            });
            for &file in &directory.files {
                let writer = self.files.get(&file.key).map_or(latest.flatten(), |it| it.writer);
                found.extend(writer.filter(|it| self.runs.contains_key(it)).map(|it| (it, file)));
            }
        }
        found
    }

    /// Whether the job reads an output of this program that is new to its step. A step that is new
    /// itself, and reads only what the loop reads again and again, is another program's.
    pub fn feeds(&self, job: &Job) -> bool {
        let writers: BTreeSet<_> = self.outputs_read_by(job).iter().map(|(it, _)| *it).collect();
        writers.iter().any(|writer| {
            let mut readers = self.steps_reading(&self.runs[writer]);
            let recurs = readers.clone().collect::<BTreeSet<_>>().len() < readers.clone().count();
            (self.has_run(&job.step) || !recurs) && readers.all(|step| *step != job.step)
        })
    }

    /// Whether the job does what an earlier one did, to the same input, though nothing that the
    /// program wrote is known to lead to it. Where some input differs, it could as well be the
    /// start of another program, so it must also come after that job, and write to a like place.
    pub fn is_repeated_by(&self, job: &Job) -> bool {
        let Some(step) = self.steps.get(&job.step) else { return false };
        let readers = || job.keys().map(|key| self.files.get(&key)?.last_reader);
        let Some(reader) = readers().flatten().max() else { return false };
        let earlier = self.runs.get(&reader).filter(|run| run.step == job.step);
        let earlier = earlier.unwrap_or(&self.runs[&step.last]);
        let follows =
            earlier.state != State::Running && job::are_alike(&earlier.output, &job.output);
        (!earlier.was_fed || earlier.state == State::Failed)
            && (follows || job.output.is_empty() || readers().all(|reader| reader.is_some()))
    }

    pub fn submit(&mut self, job: &Job, now: Instant) -> Vec<Written> {
        let was_fed = self.has_run(&job.step) && self.feeds(job);
        let outputs = self.outputs_read_by(job);
        self.last += 1;
        let number = self.last;
        let mut found = Vec::new();
        for (writer, file) in outputs {
            found.extend(self.note_written(writer, file));
            self.note_output_read(writer, number);
        }
        for key in job.keys() {
            let Some(file) = self.use_of(key) else { continue };
            let earlier = file.last_reader.replace(number).filter(|&earlier| earlier != number);
            file.gap = file.gap.max(earlier.map(|earlier| number - earlier));
        }
        for key in &job.stored {
            // A stored partition is there to be read again.
            self.files.entry(*key).and_modify(|file| file.gap = file.gap.or(Some(0)));
        }
        let step = self.steps.entry(job.step.clone()).or_default();
        if step.runs > 0 {
            self.period = number - step.last;
        }
        (step.runs, step.last) = (step.runs + 1, number);
        let run = Run {
            id: job.id.clone(),
            step: job.step.clone(),
            round: step.runs,
            began: now,
            state: State::Running,
            was_fed,
            output: job.output.clone(),
            is_listed: false,
            readers: BTreeSet::new(),
            is_spent: false,
        };
        self.runs.insert(number, run);
        self.forget_the_oldest();
        found
    }

    /// `None` if there is no room for another file.
    fn use_of(&mut self, key: ContentKey) -> Option<&mut Use> {
        let has_room = self.files.len() < FILES_KEPT || self.files.contains_key(&key);
        has_room.then(|| self.files.entry(key).or_default())
    }

    fn note_written(&mut self, writer: Number, file: File) -> Option<Written> {
        let was_known = self.use_of(file.key)?.writer.replace(writer).is_some();
        let run = self.runs.get_mut(&writer)?;
        run.is_listed = true;
        let is_latest = self.steps[&run.step].last == writer;
        (is_latest && !was_known).then(|| Written { step: run.step.clone(), file })
    }

    fn note_output_read(&mut self, writer: Number, reader: Number) {
        if let Some(run) = self.runs.get_mut(&writer)
            && let Some(step) = self.steps.get_mut(&run.step)
        {
            run.state = State::Succeeded;
            run.readers.insert(reader);
            step.is_read = true;
            if std::mem::take(&mut run.is_spent) {
                step.pattern = Pattern::Irregular;
            }
        }
    }

    fn forget_the_oldest(&mut self) {
        if self.runs.len() > RUNS_KEPT {
            self.runs.pop_first();
        }
        self.steps.retain(|_, step| self.runs.contains_key(&step.last));
        let is_crowded = self.files.len() > FILES_KEPT / 2;
        let mut files = std::mem::take(&mut self.files);
        files.retain(|_, file| {
            self.runs.contains_key(&file.last()) && (!is_crowded || self.is_current(file))
        });
        self.files = files;
    }

    pub fn end(&mut self, job: &str, state: State, written: &[File]) -> Vec<Written> {
        let Some(number) = self.number_if_running(job) else { return Vec::new() };
        self.runs.entry(number).and_modify(|run| run.state = state);
        if state == State::Succeeded {
            return written.iter().filter_map(|&file| self.note_written(number, file)).collect();
        }
        // It may be run again, on the same input.
        self.runs.values_mut().for_each(|run| _ = run.readers.remove(&number));
        self.steps.entry(self.runs[&number].step.clone()).and_modify(|step| step.runs -= 1);
        Vec::new()
    }

    fn is_passed_over(&self, run: &Run) -> bool {
        let has_moved_on = |step: &String| {
            let last = self.steps[step].last;
            !run.readers.contains(&last) && self.runs[&last].state != State::Failed
        };
        self.steps_reading(run).all(has_moved_on)
    }

    fn fits_the_pattern(&self, number: Number, run: &Run) -> bool {
        let step = &self.steps[&run.step];
        let Pattern::ReadBy(expected) = &step.pattern else { return false };
        let readers = self.steps_reading(run);
        let has_read = |one: &String| {
            readers.clone().filter(|it| *it == one).count()
                >= expected.iter().filter(|it| *it == one).count()
        };
        // A step's newest output is the loop's result, unless something that is read is made of it.
        let is_result = step.last == number && !readers.clone().any(|it| self.steps[it].is_read);
        !is_result && expected.iter().all(has_read)
    }

    /// The files of the outputs that have become spent.
    pub fn take_spent(&mut self) -> Vec<ContentKey> {
        let is_open = |run: &Run| {
            let step = &self.steps[&run.step];
            !run.is_spent
                && step.runs > 1
                && !matches!(step.pattern, Pattern::Irregular)
                && !run.readers.is_empty()
                && run.readers.iter().all(|&reader| self.is_over(reader))
        };
        let open = self.runs.iter().filter(|(_, run)| is_open(run));
        let mut spent: BTreeSet<_> = open.map(|(&number, _)| number).collect();
        // The oldest comes first, so each has the pattern of those before it.
        spent.retain(|&number| {
            let run = &self.runs[&number];
            if !self.is_passed_over(run) {
                return self.fits_the_pattern(number, run);
            }
            let pattern = Pattern::ReadBy(self.steps_reading(run).cloned().collect());
            self.steps.entry(run.step.clone()).and_modify(|step| step.pattern = pattern);
            true
        });
        for &number in &spent {
            self.runs.entry(number).and_modify(|run| run.is_spent = true);
        }
        let is_spent = |file: &Use| file.writer.is_some_and(|writer| spent.contains(&writer));
        self.files.iter().filter(|(_, file)| is_spent(file)).map(|(&key, _)| key).collect()
    }

    /// Whether a file is being read, or has missed its turn no more than once.
    fn is_current(&self, file: &Use) -> bool {
        self.last - file.last() < 2 * self.period.max(file.gap.unwrap_or_default()).max(1)
            || file.last_reader.is_some_and(|reader| !self.is_over(reader))
    }

    pub fn add_holds(&self, held: &mut Held) {
        for (&key, file) in self.files.iter().filter(|(_, file)| self.is_current(file)) {
            let writer = file.writer.and_then(|writer| self.runs.get(&writer));
            let step = writer.map(|run| &self.steps[&run.step]);
            let is_passing = step.is_some_and(|step| matches!(step.pattern, Pattern::ReadBy(_)));
            if writer.is_some_and(|run| run.is_spent) {
                continue;
            } else if file.gap.is_some() && !is_passing {
                held.invariant.insert(key);
            } else if step.is_some_and(|step| step.is_read) {
                held.dependent.insert(key);
            }
        }
    }

    pub fn items(&self) -> usize {
        self.runs.len() + self.files.len()
    }
}
