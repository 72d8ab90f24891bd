//! The history on disk: `history-1/` in the state directory, with a JSON file for each record.
//!
//! A file is replaced in one step, and not synced. One that a power cut has damaged is left out.

use std::collections::HashMap;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use memloop_proto::ContentKey;
use memloop_text::small_file;

use super::{History, Key, Record};

const DIRECTORY: &str = "history-1";
const MOST_MIB: u64 = 64;

pub struct Store {
    directory: PathBuf,
    /// The revision of each record that has a file.
    stored: HashMap<Key, u64>,
    /// Each file that could not be taken in, and why. It is left where it is.
    pub damaged: Vec<String>,
}

/// What a store lacks, taken from the history in a moment.
pub struct Changes {
    changed: Vec<(u64, Record)>,
    forgotten: Vec<Key>,
}

impl Store {
    pub fn open(state_dir: &Path, now: u64) -> io::Result<(Store, History)> {
        let directory = std::path::absolute(state_dir.join(DIRECTORY))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let (mut records, mut damaged) = (Vec::<Record>::new(), Vec::new());
        for entry in directory.read_dir()? {
            let path = entry?.path();
            let extension = path.extension().and_then(|extension| extension.to_str());
            if extension == Some("json") {
                let record = small_file::read(&path, MOST_MIB)
                    .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
                match record {
                    Ok(record) => records.push(record),
                    Err(error) => damaged.push(format!("{}: {error}", path.display())),
                }
            } else if extension == Some("partial") {
                let _ = std::fs::remove_file(&path);
            }
        }
        records.sort_by_key(Record::age);
        let mut stored: HashMap<_, _> = records.iter().map(|record| (record.key(), 0)).collect();
        let mut history = History::default();
        records.into_iter().for_each(|record| history.restore(record, now));
        // The nodes have just been given the time at which they were first missed.
        stored.extend(history.revisions().filter(|(key, _)| *key != Key::Nodes));
        Ok((Store { directory, stored, damaged }, history))
    }

    pub fn changes(&self, history: &History) -> Changes {
        let present: HashMap<_, _> = history.revisions().collect();
        let changed =
            present.iter().filter(|(key, revision)| self.stored.get(key) != Some(revision));
        Changes {
            changed: changed.filter_map(|(key, &at)| Some((at, history.record(key)?))).collect(),
            forgotten: self
                .stored
                .keys()
                .filter(|key| !present.contains_key(key))
                .cloned()
                .collect(),
        }
    }

    /// What fails is among the next changes again.
    pub fn write(&mut self, Changes { changed, forgotten }: Changes) -> io::Result<()> {
        for key in forgotten {
            match std::fs::remove_file(self.path_of(&key)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => self.stored.remove(&key),
            };
        }
        for (revision, record) in changed {
            small_file::replace(&self.path_of(&record.key()), &serde_json::to_vec(&record)?)?;
            self.stored.insert(record.key(), revision);
        }
        Ok(())
    }

    /// An id is whatever a client has sent, so only its digest is in a name.
    fn path_of(&self, key: &Key) -> PathBuf {
        self.directory.join(match key {
            Key::Job(id) => format!("job-{}.json", ContentKey::of(id)),
            Key::Loop(id) => format!("loop-{}.json", ContentKey::of(id)),
            Key::Tasks(page) => format!("tasks-{page}.json"),
            Key::Hour => "hour.json".into(),
            Key::Week => "week.json".into(),
            Key::Nodes => "nodes.json".into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use memloop_proto::TaskStatus;

    use super::*;

    fn files(store: &Store) -> usize {
        store.directory.read_dir().unwrap().count()
    }

    #[test]
    fn it_holds_only_what_is_remembered_and_writes_only_what_has_changed() {
        let state = tempfile::tempdir().unwrap();
        let (mut store, mut history) = Store::open(state.path(), 1).unwrap();
        for number in 0..1200 {
            history.jobs.note_task(&format!("../{number}"), "name", number + 1);
            (0..50).for_each(|_| history.tasks.add(TaskStatus::default()));
            if number % 400 == 399 {
                store.write(store.changes(&history)).unwrap();
            }
        }
        assert_eq!(files(&store), 500 + 200 + 1);
        history.jobs.note_task("../1199", "name", 2000);
        assert_eq!(store.changes(&history).changed.len(), 1);

        let (store, opened) = Store::open(state.path(), 3000).unwrap();
        assert_eq!(opened.jobs.list(0)[1..], history.jobs.list(0)[1..]);
        assert_eq!((opened.tasks.all().count(), store.damaged.len()), (50_000, 0));
        assert!(store.changes(&opened).changed.iter().all(|(_, it)| it.key() == Key::Nodes));
    }

    #[test]
    fn a_damaged_record_costs_only_itself() {
        let state = tempfile::tempdir().unwrap();
        let (mut store, mut history) = Store::open(state.path(), 1).unwrap();
        ["a", "b"].iter().for_each(|job| history.jobs.note_task(job, "", 1));
        store.write(store.changes(&history)).unwrap();
        let path = store.path_of(&Key::Job("a".into()));
        std::fs::write(&path, "").unwrap();
        std::fs::create_dir(path.with_file_name("unreadable.json")).unwrap();
        let (store, opened) = Store::open(state.path(), 1).unwrap();
        assert_eq!((&*opened.jobs.list(0)[0].job, store.damaged.len()), ("b", 2));
    }

    #[test]
    fn version_1_opens() {
        let state = tempfile::tempdir().unwrap();
        std::fs::create_dir(state.path().join("history-1")).unwrap();
        let sample = r#"{"millis":9,"hit_bytes":3,"miss_bytes":1}"#;
        let records = [
            r#"{"job":{"job":"j","name":"n","outcome":"killed","nodes":{"a":{"disk_bytes":5}}}}"#,
            r#"{"loop":{"id":"l","outcome":"running","iterations":[{"number":1,"seconds":2.0}]}}"#,
            r#"{"tasks":[4,[{"job":"j","phase":"map"}]]}"#,
            &format!(r#"{{"hour":{{"total":{sample},"samples":[{sample}]}}}}"#),
            &format!(r#"{{"week":[{sample}]}}"#),
            r#"{"nodes":[{"name":"a","millis":0}]}"#,
        ];
        for (number, record) in records.iter().enumerate() {
            std::fs::write(state.path().join(format!("history-1/{number}.json")), record).unwrap();
        }
        let (store, history) = Store::open(state.path(), 70).unwrap();
        assert_eq!(store.damaged, Vec::<String>::new());
        let job = history.jobs.report(&["j"], 70);
        assert_eq!((&*job.name, &*job.outcome, job.hit_share), ("n", "killed", Some(1.0)));
        assert_eq!(history.runs.get("l").unwrap().outcome, "lost");
        assert_eq!(history.tasks.all().next().unwrap().phase, "map");
        assert_eq!(
            (history.samples.total().hit_bytes, history.samples.last_week()[0].millis),
            (3, 9)
        );
        assert_eq!(history.roster.departures().next().unwrap().millis, 70);
    }
}
