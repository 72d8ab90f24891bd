//! The rules as they are stored: `rules-1.json` in the state directory, written whole at each change.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use memloop_proto::{Action, Rule};
use memloop_text::small_file;
use serde::{Deserialize, Serialize};
use tonic::{Result, Status};

const FILE: &str = "rules-1.json";
const MOST_MIB: u64 = 128;
const MOST_RULES: usize = 10_000;
/// Each is a label of the metrics, and a part of every heartbeat.
const MOST_QUOTAS: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Content {
    last_id: u32,
    rules: Vec<Rule>,
}

/// A change blocks until it is on the disk. One that fails changes nothing.
pub struct Book {
    path: PathBuf,
    content: Content,
    _lock: File,
}

impl Book {
    pub fn open(directory: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let (lock, path) = (File::open(directory)?, std::path::absolute(directory.join(FILE))?);
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another coordinator is using it"),
            TryLockError::Error(error) => error,
        })?;
        let content = match small_file::read(&path, MOST_MIB) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Content::default(),
            read => serde_json::from_slice(&read?).map_err(|error| {
                io::Error::other(format!("{FILE} is damaged: {error}; restore it, or move it away"))
            })?,
        };
        Ok(Book { path, content, _lock: lock })
    }

    pub fn rules(&self) -> &[Rule] {
        &self.content.rules
    }

    pub fn add(&mut self, rule: Rule) -> Result<Rule> {
        rule.check().map_err(Status::invalid_argument)?;
        let is_quota = |rule: &Rule| rule.action() == Some(Action::Quota);
        let quotas = self.rules().iter().filter(|its| is_quota(its)).count();
        if let Some(Rule { id, action, .. }) =
            self.rules().iter().find(|its| its.clashes_with(&rule))
        {
            return Err(Status::already_exists(format!(
                "{} has a {action} rule already; remove it first, with `memloop rule rm {id}`",
                rule.subject()
            )));
        } else if self.rules().len() >= MOST_RULES || (is_quota(&rule) && quotas >= MOST_QUOTAS) {
            let limits = format!(
                "a cluster has at most {MOST_RULES} rules, and of those {MOST_QUOTAS} quotas"
            );
            return Err(Status::resource_exhausted(limits));
        }
        let rule = Rule { id: self.content.last_id + 1, ..rule };
        self.store(Content {
            last_id: rule.id,
            rules: [self.rules(), std::slice::from_ref(&rule)].concat(),
        })?;
        Ok(rule)
    }

    pub fn remove(&mut self, id: u32) -> Result<Rule> {
        let unknown =
            || Status::not_found(format!("there is no rule {id}; `memloop rule ls` lists them"));
        let mut content = self.content.clone();
        let rule = content.rules.extract_if(.., |rule| rule.id == id).last().ok_or_else(unknown)?;
        self.store(content).map(|()| rule)
    }

    fn store(&mut self, content: Content) -> Result<()> {
        let written = || small_file::replace_durably(&self.path, &serde_json::to_vec(&content)?);
        written().map_err(|error| {
            Status::internal(format!("cannot write {}: {error}", self.path.display()))
        })?;
        self.content = content;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    fn quota(user: usize) -> Rule {
        Rule {
            action: "quota".into(),
            tenant: user.to_string(),
            disk_bytes: Some(0),
            ..Rule::default()
        }
    }

    #[test]
    fn an_id_is_never_given_twice_and_a_refusal_changes_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let mut book = Book::open(directory.path()).unwrap();
        assert!(Book::open(directory.path()).is_err());
        (0..MOST_QUOTAS).for_each(|user| _ = book.add(quota(user)).unwrap());
        assert_eq!(book.add(quota(MOST_QUOTAS)).unwrap_err().code(), Code::ResourceExhausted);
        assert_eq!(book.add(quota(0)).unwrap_err().code(), Code::AlreadyExists);
        book.remove(MOST_QUOTAS as u32).unwrap();
        drop(book);
        let mut book = Book::open(directory.path()).unwrap();
        assert_eq!(book.add(quota(MOST_QUOTAS)).unwrap().id, MOST_QUOTAS as u32 + 1);
        assert_eq!(book.rules().len(), MOST_QUOTAS);
    }
}
