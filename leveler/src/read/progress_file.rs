//! The position that the adapter shows from inside a task.
//!
//! It is one line of `tmp/memloop-progress` in the container's directory, rewritten in place:
//! `1 SERIAL STAGE PART [RECORDS BYTES SPILLS SPILL_SECONDS] SERIAL`. The 1 is the version. The
//! serials differ in a line that was read while it was being written.

use std::fs::File;
use std::path::Path;

use super::process::Pid;
use super::{open_owned, reread};
use crate::policy::estimator::{Output, Position, Stage};

pub struct ProgressFile(File);

impl ProgressFile {
    pub fn open(pid: Pid, owner: u32) -> Option<Self> {
        open_owned(Path::new(&format!("/proc/{pid}/cwd/tmp/memloop-progress")), owner)
            .map(ProgressFile)
    }

    pub fn position(&self) -> Option<Position> {
        parse(reread(&self.0, &mut [0; 128])?)
    }
}

fn parse(line: &str) -> Option<Position> {
    let words: Vec<_> = line.split_ascii_whitespace().collect();
    let ["1", serial, stage, part, output @ .., again] = &words[..] else { return None };
    let number = |word: &&str| word.parse().ok().filter(|value| (0.0..1e18).contains(value));
    let output = match output.iter().map(number).collect::<Option<Vec<f64>>>()?[..] {
        [] => Output::default(),
        [records, bytes, spills, spill_seconds] => Output { records, bytes, spills, spill_seconds },
        _ => return None,
    };
    let stage = Stage::REPORTED.into_iter().find(|known| known.name() == *stage)?;
    (serial == again).then_some(Position { stage, part: number(part)?.min(1.0), output })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_the_stage_the_part_and_the_output() {
        let map = parse("1 7 map 2.5E-4 30 400 0.5 0.0 7    \n").unwrap();
        assert_eq!((map.stage, map.part, map.output.bytes), (Stage::Map, 0.00025, 400.0));
        assert_eq!(parse("1 8 reduce 1.0 8").unwrap().stage, Stage::Reduce);
    }

    #[test]
    fn a_released_adapters_lines_are_read_whole() {
        let files: Vec<_> = crate::released("progress").read_dir().unwrap().flatten().collect();
        assert!(files.len() > 1);
        for file in files {
            let text = std::fs::read_to_string(file.path()).unwrap();
            let Position { stage, part, output } =
                ProgressFile(File::open(file.path()).unwrap()).position().unwrap();
            let words: Vec<_> = text.split_whitespace().collect();
            let shown = words[3..words.len() - 1].iter().map(|word| word.parse::<f64>().unwrap());
            let read = [part, output.records, output.bytes, output.spills, output.spill_seconds];
            assert_eq!(stage.name(), words[2]);
            assert!(shown.zip(read).all(|(shown, read)| shown == read), "{text}");
        }
    }

    #[test]
    fn a_torn_later_or_senseless_line_is_ignored() {
        for line in
            ["", "1 7 map 0.5 8", "2 7 map 0.5 7", "1 7 map NaN 7", "1 7 map -1 7", "1 7 x 0 7"]
        {
            assert!(parse(line).is_none(), "{line}");
        }
    }
}
