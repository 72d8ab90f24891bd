//! The maps that have repeated their output, and the advice to reuse it. No I/O.
//!
//! Equal digests are evidence and no proof, so nothing but advice comes of them. A split whose
//! output has once differed under the same code gives no advice for as long as it is remembered.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use lru::LruCache;
use memloop_proto::{ContentKey, JobSubmission, MapReport, ReusableInput, ReuseAdvice};
use memloop_text::{plain, shell_word};

const FLAG: &str = "-Dmemloop.reuse.paths=";
const SPLITS_KEPT: NonZeroUsize = NonZeroUsize::new(200_000).unwrap();
const JOBS_KEPT: usize = 500;
/// Of all jobs.
const MAPS_KEPT: usize = 200_000;
const MAPS_OF_A_JOB: usize = 10_000;
const INPUTS_OF_A_JOB: usize = 100;
const LONGEST_TEXT: usize = 1000;

/// A digest of a user, a job's code and one input split.
type Subject = ContentKey;

enum Evidence {
    /// Other attempts in the same job add nothing.
    Once {
        digest: i64,
        job: u64,
    },
    Repeated {
        digest: i64,
        millis: u64,
    },
    /// Its output has differed, or it read other files.
    Unfit,
}

struct Map {
    subject: Subject,
    files: u32,
}

struct Job {
    serial: u64,
    /// Each path with the numbers of its maps.
    inputs: Vec<(String, Vec<u32>)>,
    maps: HashMap<u32, Map>,
}

pub struct Repeats {
    evidence: LruCache<Subject, Evidence>,
    jobs: LruCache<String, Job>,
    last_serial: u64,
}

impl Default for Repeats {
    fn default() -> Self {
        let (evidence, jobs) = (LruCache::sparse(SPLITS_KEPT), LruCache::unbounded());
        Repeats { evidence, jobs, last_serial: 0 }
    }
}

/// Nobody could type a path that has control characters.
fn can_be_named(input: &ReusableInput) -> bool {
    (1..=LONGEST_TEXT).contains(&input.path.len()) && plain(&input.path) == input.path
}

impl Repeats {
    pub fn submit(&mut self, said: &JobSubmission) {
        self.last_serial += 1;
        let mut job = Job { serial: self.last_serial, inputs: Vec::new(), maps: HashMap::new() };
        let code = ContentKey::of(&format!("{} {}", said.code, said.user));
        let mut room = MAPS_OF_A_JOB;
        for input in said.reusable.iter().filter(|it| can_be_named(it)).take(INPUTS_OF_A_JOB) {
            if (1..=room).contains(&input.maps.len()) {
                room -= input.maps.len();
                job.inputs.push((input.path.clone(), input.maps.iter().map(|it| it.map).collect()));
                job.maps.extend(input.maps.iter().map(|it| {
                    let subject = Subject::of(&format!("{code} {}", it.digest));
                    (it.map, Map { subject, files: it.files })
                }));
            }
        }
        if job.inputs.is_empty() || said.job.len() > LONGEST_TEXT {
            return;
        }
        self.jobs.put(said.job.clone(), job);
        while self.jobs.len() > JOBS_KEPT
            || self.jobs.iter().map(|(_, job)| job.maps.len()).sum::<usize>() > MAPS_KEPT
        {
            self.jobs.pop_lru();
        }
    }

    pub fn hear(&mut self, report: &MapReport) {
        let Some(job) = self.jobs.get(&report.job) else { return };
        let Some(map) = job.maps.get(&report.map) else { return };
        let &MapReport { digest, millis, .. } = report;
        let evidence = match self.evidence.peek(&map.subject) {
            _ if report.opened_files > map.files => Evidence::Unfit,
            None => Evidence::Once { digest, job: job.serial },
            Some(&Evidence::Once { digest: known, job: first })
                if known == digest && first == job.serial =>
            {
                return;
            }
            Some(
                &(Evidence::Once { digest: known, .. } | Evidence::Repeated { digest: known, .. }),
            ) if known == digest => Evidence::Repeated { digest, millis },
            Some(_) => Evidence::Unfit,
        };
        self.evidence.put(map.subject, evidence);
    }

    /// By all that is known now, which may be more than when the job ran.
    pub fn advice(&self, job: &str) -> Option<ReuseAdvice> {
        let job = self.jobs.peek(job)?;
        let seconds_of = |number: &u32| match self.evidence.peek(&job.maps[number].subject) {
            Some(&Evidence::Repeated { millis, .. }) => Some((*number, millis as f64 / 1000.0)),
            _ => None,
        };
        // By map, since one path may lie within another.
        let (mut paths, mut seconds) = (Vec::new(), HashMap::new());
        for (path, maps) in &job.inputs {
            if let Some(repeated) = maps.iter().map(seconds_of).collect::<Option<Vec<_>>>() {
                paths.push(path.clone());
                seconds.extend(repeated);
            }
        }
        let flag = shell_word(&format!("{FLAG}{}", paths.join(",")));
        let map_seconds = (seconds.values().sum::<f64>() * 1000.0).round() / 1000.0;
        (!paths.is_empty()).then_some(ReuseAdvice { paths, flag, text: String::new(), map_seconds })
    }
}

#[cfg(test)]
mod tests {
    use memloop_proto::MapInput;

    use super::*;

    /// Each input has two maps, and they are numbered in order.
    fn submission(job: &str, paths: &[&str]) -> JobSubmission {
        let input = |(path, at): (&&str, u32)| {
            let map = |n| MapInput { map: 2 * at + n, digest: format!("{path} {n}"), files: 1 };
            ReusableInput { path: path.to_string(), maps: vec![map(0), map(1)] }
        };
        let reusable = paths.iter().zip(0..).map(input).collect();
        JobSubmission { job: job.into(), reusable, ..Default::default() }
    }

    fn report(job: &str, map: u32, digest: i64) -> MapReport {
        MapReport { job: job.into(), map, digest, millis: 1500, opened_files: 1 }
    }

    fn run(repeats: &mut Repeats, said: JobSubmission, digests: &[i64]) -> Option<String> {
        repeats.submit(&said);
        digests.iter().zip(0..).for_each(|(&it, map)| repeats.hear(&report(&said.job, map, it)));
        repeats.advice(&said.job).map(|it| format!("{} {}", it.flag, it.map_seconds))
    }

    #[test]
    fn an_input_is_named_once_all_its_maps_have_repeated_and_until_one_differs() {
        let repeats = &mut Repeats::default();
        let job = |id| submission(id, &["/edges", "/ranks"]);
        assert_eq!(run(repeats, job("1"), &[1, 2, 3, 4]), None);
        let advice = Some("-Dmemloop.reuse.paths=/edges 3".to_owned());
        assert_eq!(run(repeats, job("2"), &[1, 2, 3, 5]), advice);
        assert_eq!(run(repeats, job("3"), &[]), advice);
        assert_eq!(run(repeats, job("4"), &[1, 9, 3, 5]), None);
        assert_eq!(run(repeats, job("5"), &[1, 9, 3, 5]), None);
        assert_eq!(repeats.advice("2"), None);
    }

    #[test]
    fn a_second_attempt_other_code_and_another_user_are_no_repeat() {
        let repeats = &mut Repeats::default();
        let job = |id| submission(id, &["/edges"]);
        run(repeats, job("1"), &[1, 2]);
        repeats.hear(&report("1", 0, 1));
        repeats.hear(&report("1", 1, 2));
        assert_eq!(repeats.advice("1"), None);
        assert_eq!(run(repeats, JobSubmission { code: "new".into(), ..job("2") }, &[1, 2]), None);
        assert_eq!(run(repeats, JobSubmission { user: "bo".into(), ..job("3") }, &[1, 2]), None);
        assert_eq!(run(repeats, job("4"), &[1]), None);
        assert!(run(repeats, job("5"), &[1, 2]).is_some());
    }

    #[test]
    fn a_map_that_opens_other_files_gives_no_advice() {
        let repeats = &mut Repeats::default();
        run(repeats, submission("1", &["/edges"]), &[1, 2]);
        run(repeats, submission("2", &["/edges"]), &[1]);
        repeats.hear(&MapReport { opened_files: 2, ..report("2", 1, 2) });
        assert_eq!(repeats.advice("2"), None);
    }

    #[test]
    fn paths_stay_text_in_the_flag() {
        let repeats = &mut Repeats::default();
        let job = |id| submission(id, &["/it's $(x)", "/b*", "/new\nline"]);
        run(repeats, job("1"), &[1; 6]);
        let advice = run(repeats, job("2"), &[1; 6]).unwrap();
        assert_eq!(advice, r"'-Dmemloop.reuse.paths=/it'\''s $(x),/b*' 6");
    }

    #[test]
    fn the_oldest_jobs_are_forgotten() {
        let repeats = &mut Repeats::default();
        for job in 0..=JOBS_KEPT {
            run(repeats, submission(&job.to_string(), &["/edges"]), &[1, 2]);
        }
        assert!(repeats.advice("0").is_none() && repeats.advice("1").is_some());
    }
}
