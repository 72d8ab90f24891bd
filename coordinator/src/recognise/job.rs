//! A job as its client has told of it, parsed and cut to a bounded size.

use std::time::Duration;

use memloop_proto::{BadKey, ContentKey, JobFile, JobOutcome, JobSubmission};
use memloop_text::cut;

/// Of one job's input, and of its output.
pub const MOST_FILES: usize = 10_000;
const LONGEST_NAME: usize = 100;
const LONGEST_PATH: usize = 1000;

#[derive(Clone, Copy)]
pub struct File {
    pub key: ContentKey,
    pub partition: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    Succeeded,
    Failed,
}

impl From<JobOutcome> for State {
    fn from(outcome: JobOutcome) -> Self {
        match outcome {
            JobOutcome::Running | JobOutcome::Unknown => State::Running,
            JobOutcome::Succeeded => State::Succeeded,
            JobOutcome::Failed | JobOutcome::Killed => State::Failed,
        }
    }
}

pub struct Directory {
    pub path: String,
    pub files: Vec<File>,
}

pub struct Job {
    pub id: String,
    pub user: String,
    pub name: String,
    pub step: String,
    pub inputs: Vec<Directory>,
    pub stored: Vec<ContentKey>,
    /// Empty if it names none.
    pub output: String,
    pub reducers: usize,
    pub lease: Duration,
}

pub fn parse_files(files: &[JobFile]) -> Result<Vec<File>, BadKey> {
    let parse = |file: &JobFile| Ok(File { key: file.key.parse()?, partition: file.partition });
    files.iter().take(MOST_FILES).map(parse).collect()
}

impl Job {
    pub fn parse(said: &JobSubmission) -> Result<Self, BadKey> {
        let (mut inputs, mut room) = (Vec::new(), MOST_FILES);
        for directory in &said.inputs {
            let files = parse_files(&directory.files[..directory.files.len().min(room)])?;
            room -= files.len();
            if !files.is_empty() {
                inputs.push(Directory { path: cut(&directory.path, LONGEST_PATH), files });
            }
        }
        let stored = said.stored.iter().take(MOST_FILES).map(|key| key.parse());
        Ok(Job {
            id: cut(&said.job, LONGEST_NAME),
            user: cut(&said.user, LONGEST_NAME),
            name: cut(&said.name, LONGEST_NAME),
            step: cut(&said.step, LONGEST_NAME),
            inputs,
            stored: stored.collect::<Result<_, _>>()?,
            output: cut(&said.output, LONGEST_PATH),
            reducers: said.reducers as usize,
            lease: Duration::from_millis(said.lease_millis),
        })
    }

    /// Of all that it reads.
    pub fn keys(&self) -> impl Iterator<Item = ContentKey> {
        let files = self.inputs.iter().flat_map(|directory| &directory.files);
        files.map(|file| file.key).chain(self.stored.iter().copied())
    }
}

/// Whether two paths differ only as a loop's outputs do: in numbers and in random ids.
pub fn are_alike(one: &str, other: &str) -> bool {
    fn letters(path: &str) -> impl Iterator<Item = char> {
        let is_id = |word: &str| {
            word.bytes().all(|byte| byte.is_ascii_hexdigit())
                && (word.len() >= 4 || word.bytes().any(|byte| byte.is_ascii_digit()))
        };
        let words = path.split(|c: char| !c.is_alphanumeric()).filter(move |word| !is_id(word));
        words.flat_map(str::chars).filter(|c| !c.is_ascii_digit())
    }
    letters(one).eq(letters(other))
}
