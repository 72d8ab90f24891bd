//! Profiles on disk.
//!
//! `STATE/profiles/KEY.json` is `{"version": 1, "phases": {PHASE: PROFILE}}`. A profile is only a
//! guess, so a damaged one is learnt again; one of a later version is neither read nor replaced.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::policy::Phase;
use crate::policy::profile::Profile;
use crate::state_dir;

const VERSION: u64 = 1;
const MOST_FILES: usize = 500;

pub type Phases = BTreeMap<Phase, Profile>;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    phases: Phases,
}

pub struct Profiles(pub PathBuf);

impl Profiles {
    fn file(&self, key: &str) -> PathBuf {
        self.0.join(format!("{key}.json"))
    }

    fn read(&self, key: &str) -> Option<serde_json::Value> {
        serde_json::from_slice(&std::fs::read(self.file(key)).ok()?).ok()
    }

    pub fn load(&self, key: &str) -> Phases {
        let stored = self.read(key).and_then(|json| Stored::deserialize(json).ok());
        stored
            .filter(|stored| stored.version == VERSION)
            .map(|stored| stored.phases)
            .unwrap_or_default()
    }

    pub fn save(&self, key: &str, phases: Phases) -> Result<()> {
        if self.read(key).and_then(|json| json["version"].as_u64()) > Some(VERSION) {
            return Ok(());
        }
        state_dir::replace(&self.file(key), &Stored { version: VERSION, phases })?;
        let mut files = state_dir::json_files(&self.0)?;
        let excess = files.len().saturating_sub(MOST_FILES);
        if excess > 0 {
            files
                .sort_by_cached_key(|file| file.metadata().and_then(|found| found.modified()).ok());
        }
        files[..excess].iter().try_for_each(|file| std::fs::remove_file(file).at("remove", file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = r#"{"version":1,"phases":{"map":{"scales":{"spill":1.5,"merge":null,"reduce":null},"traces":{"3":[{"io":10.0,"cost":[1.0,2.0,3.0]}]}}}}"#;

    fn holding(text: &str) -> (tempfile::TempDir, Profiles) {
        let directory = tempfile::tempdir().unwrap();
        let profiles = Profiles(directory.path().to_owned());
        std::fs::write(profiles.file("k"), text).unwrap();
        (directory, profiles)
    }

    #[test]
    fn version_1_opens_whole() {
        let (_directory, profiles) = holding(VERSION_1);
        profiles.save("copy", profiles.load("k")).unwrap();
        assert_eq!(std::fs::read_to_string(profiles.file("copy")).unwrap(), VERSION_1);
    }

    #[test]
    fn a_released_profile_opens_whole() {
        let released = Profiles(crate::released("profiles"));
        let files = state_dir::json_files(&released.0).unwrap();
        assert!(!files.is_empty());
        for key in files.iter().map(|file| file.file_stem().unwrap().to_str().unwrap()) {
            let (_directory, copies) = holding("");
            copies.save(key, released.load(key)).unwrap();
            assert_eq!(copies.read(key).unwrap()["phases"], released.read(key).unwrap()["phases"]);
        }
    }

    #[test]
    fn a_damaged_profile_is_replaced_and_a_later_one_is_kept() {
        for (text, version) in [(&VERSION_1[..40], 1), (&VERSION_1.replace(":1,", ":2,"), 2)] {
            let (_directory, profiles) = holding(text);
            assert!(profiles.load("k").is_empty());
            profiles.save("k", Phases::new()).unwrap();
            assert_eq!(profiles.read("k").unwrap()["version"], version);
        }
    }
}
