//! A job's name, and what makes two jobs runs of the same one, from a container's directory.

use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::open_owned;
use super::process::Pid;
use crate::policy::Phase;

const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_NAME: usize = 200;
const NAME_KEY: &str = "mapreduce.job.name";
const PROGRAM_KEYS: [&str; 7] = [
    "mapreduce.job.user.name",
    "mapreduce.job.map.class",
    "mapreduce.job.reduce.class",
    "mapred.mapper.class",
    "mapred.reducer.class",
    "stream.map.streamprocessor",
    "stream.reduce.streamprocessor",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    /// Names the job's profile: a digest of its user, its code, and its name without numbers.
    pub key: String,
}

impl Job {
    /// `None` while the file is missing or half written; a task rewrites its `job.xml` at start.
    pub fn read(pid: Pid, owner: u32, phase: Phase) -> Option<Self> {
        let text = |name: &str| {
            let file = open_owned(Path::new(&format!("/proc/{pid}/cwd/{name}")), owner)?;
            let mut bytes = Vec::new();
            file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        match phase {
            Phase::Executor => {
                Job::of_spark(&text("__spark_conf__/__spark_conf__.properties")?, owner)
            }
            Phase::Map | Phase::Reduce => Job::of_mapreduce(&text("job.xml")?, owner),
        }
    }

    /// A JVM's start is much of what a task costs, so a warm worker's tasks have their own profile.
    pub fn in_warm_worker(self) -> Self {
        Job { key: format!("{}-warm", self.key), ..self }
    }

    fn of_mapreduce(xml: &str, owner: u32) -> Option<Self> {
        let document = roxmltree::Document::parse(xml).ok()?;
        let mut name = "";
        let mut program = PROGRAM_KEYS.map(|_| "");
        for property in document.root_element().children() {
            let text = |tag| property.children().find(|child| child.has_tag_name(tag))?.text();
            let Some((key, value)) = text("name").zip(text("value")) else { continue };
            match PROGRAM_KEYS.iter().position(|known| *known == key) {
                Some(index) => program[index] = value,
                None if key == NAME_KEY => name = value,
                None => {}
            }
        }
        Some(Job::new(name, owner, &program))
    }

    fn of_spark(properties: &str, owner: u32) -> Option<Self> {
        let name = properties.lines().find_map(|line| line.strip_prefix("spark.app.name="))?;
        Some(Job::new(&unescaped(name), owner, &["spark"]))
    }

    fn new(name: &str, owner: u32, program: &[&str]) -> Self {
        let unnumbered = name.replace(|c: char| c.is_ascii_digit(), "");
        let digest = Sha256::digest(format!("{owner}\0{unnumbered}\0{}", program.join("\0")));
        let key = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Job { name: memloop_text::cut(name, LONGEST_NAME), key }
    }
}

/// Java puts a backslash before `\`, `=`, `:`, `#` and `!` in a properties file.
fn unescaped(value: &str) -> String {
    value.split(r"\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join(r"\")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(name: &str, mapper: &str, owner: u32) -> Job {
        let property =
            |key, value| format!("<property><name>{key}</name><value>{value}</value></property>");
        let body = property(NAME_KEY, name) + &property(PROGRAM_KEYS[1], mapper);
        Job::of_mapreduce(&format!("<configuration>{body}</configuration>"), owner).unwrap()
    }

    #[test]
    fn iterations_share_a_profile_and_other_code_or_users_do_not() {
        let first = job("rank &lt;9&gt;", "Join", 5);
        assert_eq!(first.name, "rank <9>");
        assert_eq!(first.key, job("rank &lt;10&gt;", "Join", 5).key);
        assert_ne!(first.key, job("rank &lt;9&gt;", "Sum", 5).key);
        assert_ne!(first.key, job("rank &lt;9&gt;", "Join", 6).key);
    }

    #[test]
    fn half_a_file_is_no_job() {
        assert_eq!(Job::of_mapreduce("<configuration><property>", 0), None);
    }

    #[test]
    fn a_spark_name_loses_its_escapes() {
        let job = Job::of_spark("#c\nspark.app.name=a\\: b\\\\c\nx=y\n", 0).unwrap();
        assert_eq!(job.name, r"a: b\c");
    }
}
