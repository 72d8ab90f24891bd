//! Programs as a client would tell of them. A directory has one file, named as it is.

use std::collections::BTreeSet;
use std::time::Duration;

use memloop_proto::{InputDirectory, JobFile};

use super::*;
use crate::catalog::NodeId;

struct World {
    recogniser: Recogniser,
    now: Instant,
    jobs: u32,
    names: HashMap<ContentKey, String>,
    writers: HashMap<ContentKey, String>,
    nodes: Vec<&'static str>,
    held: Held,
    freed: Vec<ContentKey>,
    ended: Vec<LoopStatus>,
}

impl World {
    fn new() -> Self {
        World {
            recogniser: Recogniser::default(),
            now: Instant::now(),
            jobs: 0,
            names: HashMap::new(),
            writers: HashMap::new(),
            nodes: vec!["a", "b"],
            held: Held::default(),
            freed: Vec::new(),
            ended: Vec::new(),
        }
    }

    fn file(&mut self, name: &str) -> JobFile {
        self.names.insert(ContentKey::of(name), name.into());
        JobFile { key: ContentKey::of(name).to_string(), partition: Some(0) }
    }

    /// From `STEP INPUT… > OUTPUT`, where the output may be left out.
    fn job(&mut self, line: &str) -> JobSubmission {
        let (words, output) = line.split_once(" > ").unwrap_or((line, ""));
        let (step, inputs) = words.split_once(' ').unwrap();
        let input = |path: &str| InputDirectory { path: path.into(), files: vec![self.file(path)] };
        let inputs = inputs.split(' ').map(input).collect();
        self.jobs += 1;
        JobSubmission {
            job: self.jobs.to_string(),
            user: "ann".into(),
            name: format!("{step}-{}", self.jobs),
            step: step.into(),
            inputs,
            output: output.into(),
            lease_millis: 30_000,
            ..Default::default()
        }
    }

    fn pass_on(&mut self) {
        if let Some(change) = self.recogniser.take_change() {
            self.held = change.held;
            self.freed.extend(change.spent);
            self.ended.extend(change.ended);
        }
    }

    /// Returns the reducers' nodes.
    fn submit(&mut self, job: &JobSubmission) -> String {
        let nodes = self.nodes.iter().map(|name| Candidate { id: NodeId(0), name, load: 0.0 });
        let writer_of = |key| self.writers.get(&key).cloned();
        let plan = self.recogniser.submit(job, nodes.collect(), &writer_of, self.now).unwrap();
        self.pass_on();
        plan.into_iter().map(|placement| placement.node).collect()
    }

    fn tell(&mut self, job: &JobSubmission, state: &str, written: Vec<JobFile>) {
        let said = JobProgress {
            job: job.job.clone(),
            state: state.into(),
            written,
            ..JobProgress::default()
        };
        self.recogniser.progress(&said, &|key| self.writers.get(&key).cloned(), self.now).unwrap();
        self.pass_on();
    }

    fn finish(&mut self, job: &JobSubmission) {
        let written = (!job.output.is_empty()).then(|| self.file(&job.output));
        self.tell(job, "succeeded", written.into_iter().collect());
    }

    fn start(&mut self, line: &str) -> JobSubmission {
        let job = self.job(line);
        self.submit(&job);
        job
    }

    fn run(&mut self, line: &str) {
        let job = self.start(line);
        self.wait(1);
        self.finish(&job);
    }

    fn run_all(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) {
        lines.into_iter().for_each(|line| self.run(line.as_ref()));
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.recogniser.expire(self.now);
        self.pass_on();
    }

    fn named<'a>(&self, keys: impl IntoIterator<Item = &'a ContentKey>) -> String {
        let names: BTreeSet<_> = keys.into_iter().map(|key| &*self.names[key]).collect();
        Vec::from_iter(names).join(" ")
    }

    /// `INVARIANT | DEPENDENT`.
    fn held(&self) -> String {
        let [invariant, dependent] = [&self.held.invariant, &self.held.dependent];
        format!("{} | {}", self.named(invariant), self.named(dependent)).trim().into()
    }

    /// Since the last call.
    fn freed(&mut self) -> String {
        let freed = std::mem::take(&mut self.freed);
        self.named(&freed)
    }

    fn loops(&self) -> Vec<String> {
        let loops = self.recogniser.status().map(|it| format!("{} {}", it.name, it.iteration));
        loops.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn pagerank(out: &str, i: u32) -> [String; 2] {
    [format!("join edges {out}r{} > {out}s{i}", i - 1), format!("sum {out}s{i} > {out}r{i}")]
}

fn after_pagerank(iterations: u32) -> World {
    let mut world = World::new();
    world.run_all((1..=iterations).flat_map(|i| pagerank("", i)));
    world
}

#[test]
fn a_chain_of_different_jobs_is_no_loop() {
    let mut world = World::new();
    world.run_all(["parse logs > rows", "count rows > counts", "grep logs > hits"]);
    assert_eq!((world.loops().len(), world.held(), world.freed()), (0, "|".into(), "".into()));
}

#[test]
fn a_loop_holds_its_input_and_frees_each_output_as_its_reader_ends() {
    let mut world = after_pagerank(3);
    assert_eq!((world.held(), world.freed()), ("edges | r3".into(), "r1 r2 s1 s2 s3".into()));
    let join = world.start("join edges r3 > s4");
    assert_eq!((world.held(), world.freed()), ("edges | r3".into(), "".into()));
    world.finish(&join);
    assert_eq!((world.held(), world.freed()), ("edges | s4".into(), "r3".into()));
    let status = world.recogniser.status().next().unwrap();
    assert_eq!((&*status.name, status.iteration, status.recognised), ("join", 4, true));
    assert_eq!(status.iterations.iter().map(|it| it.seconds).collect::<Vec<_>>(), [2.0; 3]);
}

#[test]
fn when_the_jobs_stop_the_input_and_the_result_are_left_to_age() {
    let mut world = after_pagerank(3);
    world.run("top r3 > best");
    world.freed();
    world.wait(25);
    assert_eq!(world.loops(), ["join 3"]);
    world.wait(10);
    assert_eq!((world.held(), world.freed()), ("|".into(), "".into()));
    assert_eq!((world.loops().len(), world.ended.len()), (0, 1));
    world.wait(3600);
    assert!(world.recogniser.programs.is_empty());
}

#[test]
fn a_loop_is_followed_though_no_end_is_told() {
    let mut world = World::new();
    (1..=3).flat_map(|i| pagerank("", i)).for_each(|line| _ = world.start(&line));
    assert_eq!((world.held(), world.freed()), ("edges | s3".into(), "r1 r2 s1 s2".into()));
}

#[test]
fn inputs_recur_without_an_output_directory() {
    let mut world = World::new();
    for i in 0..3 {
        world.run(&format!("join edges r{i}"));
        world.run(&format!("sum tmp{i}"));
    }
    assert_eq!((world.loops(), world.held()), (vec!["join 3".into()], "edges |".into()));
    assert_eq!(world.freed(), "");
}

#[test]
fn inputs_recur_where_only_some_outputs_are_named() {
    let mut world = World::new();
    for i in 1..=3 {
        world.run(&format!("join edges r{} > /tmp/temp-{i}/tmp{i}", i - 1));
        world.run(&format!("split /tmp/temp-{i}/tmp{i}"));
        world.run(&format!("sum part{i} > r{i}"));
    }
    assert_eq!(world.loops(), ["join 3"]);
    assert!(world.held().starts_with("edges |"));
}

#[test]
fn outputs_that_no_job_reads_are_neither_held_nor_freed() {
    let mut world = World::new();
    world.run_all(["first", "second", "third"].map(|out| format!("assign points > {out}")));
    assert_eq!((world.held(), world.freed()), ("points |".into(), "".into()));
}

#[test]
fn an_output_is_followed_through_a_rename() {
    let mut world = World::new();
    for i in 1..=3 {
        let mut job = world.job(&format!("step v{} > out", i - 1));
        job.inputs[0].path = "in".into();
        world.submit(&job);
        let written = world.file(&format!("v{i}"));
        world.tell(&job, "succeeded", vec![written]);
    }
    assert_eq!((world.held(), world.freed()), ("| v3".into(), "v1 v2".into()));
}

#[test]
fn two_programs_with_the_same_code_and_input_stay_apart() {
    let mut world = World::new();
    for i in 1..=3 {
        let ([x_join, x_sum], [y_join, y_sum]) = (pagerank("x/", i), pagerank("y/", i));
        world.run_all([x_join, y_join, y_sum, x_sum]);
    }
    assert_eq!(world.recogniser.status().map(|it| it.iteration).collect::<Vec<_>>(), [3, 3]);
    assert_eq!(world.held(), "edges | x/r3 y/r3");
    for i in 4..30 {
        world.run_all(pagerank("y/", i));
    }
    assert_eq!((world.loops(), world.held()), (vec!["join 29".into()], "edges | y/r29".into()));
}

#[test]
fn the_jobs_of_two_users_make_no_loop() {
    let mut world = World::new();
    world.run("count text > out1");
    let job = JobSubmission { user: "bo".into(), ..world.job("count text > out2") };
    world.submit(&job);
    assert_eq!(world.loops().len(), 0);
}

#[test]
fn an_output_with_several_readers_stays_for_the_last() {
    let mut world = World::new();
    for i in 1..=5 {
        world.run(&format!("step r{} > r{i}", i - 1));
        assert!(!world.freed().contains(&format!("r{}", i - 1)));
        world.run(&format!("check r{} r{i} > d{i}", i - 1));
        assert_eq!(world.freed().contains(&format!("r{}", i - 1)), i >= 3);
    }
    assert_eq!(world.held(), "| r5");
}

#[test]
fn outputs_that_every_later_iteration_reads_are_never_freed() {
    let mut world = World::new();
    for i in 1..=4 {
        let all: Vec<_> = (0..i).map(|earlier| format!("new{earlier}")).collect();
        world.run(&format!("join edges new{} > found{i}", i - 1));
        world.run(&format!("dedup found{i} {} > new{i}", all.join(" ")));
    }
    assert_eq!(world.freed(), "found1 found2 found3 found4");
    assert_eq!(world.held(), "edges new0 new1 new2 new3 | new4");
}

#[test]
fn a_result_that_only_a_check_reads_is_not_freed() {
    let mut world = World::new();
    for i in 1..=3 {
        world.run(&format!("assign points > c{i}"));
        world.run(&format!("check c{i} > d{i}"));
    }
    assert_eq!(world.freed(), "c1 c2");
}

#[test]
fn what_a_first_job_prepares_for_the_loop_is_invariant() {
    let mut world = World::new();
    world.run("parse text > graph");
    (1..=3).for_each(|i| world.run(&format!("step graph r{} > r{i}", i - 1)));
    assert_eq!((world.held(), world.freed()), ("graph | r3".into(), "r1 r2".into()));
}

#[test]
fn a_wrong_guess_stops_the_freeing_of_that_steps_outputs() {
    let mut world = World::new();
    (1..=3).for_each(|i| world.run(&format!("step r{} > r{i}", i - 1)));
    assert_eq!(world.freed(), "r1 r2");
    (4..=7).for_each(|i| world.run(&format!("step r1 r{} > r{i}", i - 1)));
    assert_eq!(world.freed(), "");
    assert!(world.held().starts_with("r1 |"));
}

#[test]
fn a_failed_job_leaves_its_input_for_the_next_try() {
    let mut world = after_pagerank(3);
    world.freed();
    let join = world.start("join edges r3 > s4");
    world.tell(&join, "failed", Vec::new());
    assert_eq!((world.held(), world.freed()), ("edges | r3".into(), "".into()));
    world.run("join edges r3 > s4");
    assert_eq!((world.loops(), world.freed()), (vec!["join 4".into()], "r3".into()));
}

#[test]
fn an_input_that_gives_way_to_stored_partitions_is_let_go() {
    let mut world = after_pagerank(2);
    for i in 3..=4 {
        let mut join = world.job(&format!("join r{} > s{i}", i - 1));
        join.stored = vec![world.file("stored").key];
        world.submit(&join);
        assert!(world.named(&world.held.invariant).contains("stored"));
        world.run(&format!("sum s{i} > r{i}"));
    }
    assert_eq!(world.held(), "stored | r4");
    assert!(!world.freed().contains("edges"));
}

#[test]
fn holds_last_through_a_long_job_that_gives_signs() {
    let mut world = after_pagerank(2);
    let join = world.start("join edges r2 > s3");
    for _ in 0..1000 {
        world.wait(5);
        world.tell(&join, "running", Vec::new());
    }
    world.finish(&join);
    assert_eq!((world.held(), world.ended.len()), ("edges | s3".into(), 0));
    world.wait(40);
    assert_eq!(world.held(), "|");
}

#[test]
fn holds_last_through_the_pauses_that_a_script_has_shown() {
    let mut world = World::new();
    for i in 0..4 {
        world.run(&format!("count text > out{i}"));
        world.wait(120);
    }
    assert_eq!((world.held(), world.ended.len()), ("text |".into(), 0));
    world.wait(100);
    assert_eq!(world.held(), "|");

    world.wait(1000);
    world.run("count text > again");
    assert_eq!(world.held(), "text |");
    world.wait(220);
    assert_eq!(world.held(), "|");
}

#[test]
fn partitions_return_to_where_they_ran_up_to_an_even_share() {
    let mut world = World::new();
    let run_on = |world: &mut World, nodes: &str| {
        let job = JobSubmission { reducers: 4, ..world.job("count text > out") };
        let planned = world.submit(&job);
        let part = |(node, partition): (char, u32)| {
            let key = ContentKey::of(&format!("{} {partition}", job.job));
            world.writers.insert(key, node.into());
            JobFile { key: key.to_string(), partition: Some(partition) }
        };
        let written = nodes.chars().zip(0..).map(part).collect();
        world.tell(&job, "succeeded", written);
        planned
    };
    assert_eq!(run_on(&mut world, "babb"), "");
    assert_eq!(run_on(&mut world, "bbaa"), "baba");
    assert_eq!(run_on(&mut world, ""), "bbaa");
    assert_eq!(run_on(&mut world, ""), "bbaa");
    world.nodes = vec!["a", "c"];
    assert_eq!(run_on(&mut world, ""), "ccaa");
}

#[test]
fn a_partitions_node_is_also_learnt_when_its_output_is_read() {
    let mut world = World::new();
    world.writers.insert(ContentKey::of("r1"), "b".into());
    let jobs = ["step r0 > r1", "step r1 > r2"].map(|line| world.job(line));
    assert_eq!(jobs.map(|job| world.submit(&JobSubmission { reducers: 1, ..job })), ["", "b"]);
}

#[test]
fn a_flood_of_single_jobs_is_bounded_and_ends_no_loop() {
    let mut world = after_pagerank(2);
    for number in 0..2 * PROGRAMS_KEPT {
        let user = if number < 100 { "ann".into() } else { format!("user{}", number % 100) };
        let job = JobSubmission { user, ..world.job(&format!("count text{number}")) };
        world.submit(&job);
        let own = world.recogniser.programs.values().filter(|it| it.user == "ann");
        assert!(own.count() <= PROGRAMS_OF_A_USER);
    }
    assert_eq!(world.recogniser.programs.len(), PROGRAMS_KEPT);
    assert_eq!(world.loops(), ["join 2"]);
}

#[test]
fn an_endless_loop_takes_bounded_memory() {
    let items = |world: &World| world.recogniser.programs.values().map(Program::items).sum();
    let (short, long): (usize, usize) = (items(&after_pagerank(100)), items(&after_pagerank(300)));
    assert_eq!(short, long);
}

#[test]
fn a_bad_key_changes_nothing() {
    let mut world = World::new();
    let job = JobSubmission { stored: vec!["x".into()], ..world.job("count text") };
    assert!(world.recogniser.submit(&job, Vec::new(), &|_| None, world.now).is_err());
    assert!(world.recogniser.programs.is_empty());
}

#[test]
fn outputs_are_alike_if_they_differ_in_numbers_and_ids() {
    assert!(job::are_alike("/tmp/temp-12/tmp34", "/tmp/temp56/tmp-78"));
    assert!(job::are_alike("/out/3f2a-beef", "/out/99c1-0a0b"));
    assert!(!job::are_alike("/a/ranks/1", "/b/ranks/1"));
}
