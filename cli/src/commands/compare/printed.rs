//! What a Hadoop client says of its jobs as it runs.

use std::collections::{BTreeSet, VecDeque};
use std::io::{BufRead, BufReader, Read};

use crate::units;

const LINES_KEPT: usize = 15;
const LONGEST_LINE: u64 = 1 << 16;

#[derive(Default)]
pub struct Printed {
    pub applications: BTreeSet<String>,
    /// From MapReduce's counters, if they were printed.
    pub hdfs_bytes_read: Option<u64>,
    /// How many jobs that covers.
    pub counted_jobs: usize,
    pub last_lines: VecDeque<String>,
}

impl Printed {
    pub fn read(output: impl Read) -> std::io::Result<Self> {
        let (mut printed, mut output, mut line) =
            (Printed::default(), BufReader::new(output), Vec::new());
        while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
            printed.add(String::from_utf8_lossy(&std::mem::take(&mut line)).trim());
        }
        Ok(printed)
    }

    /// A pool's id looks like a job's, and a client may print it too.
    pub fn leave_out<'a>(&mut self, pools: impl Iterator<Item = &'a String>) {
        pools.for_each(|pool| _ = self.applications.remove(pool));
    }

    fn add(&mut self, line: &str) {
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let is_id =
            |id: &String| id.split('_').skip(1).map(|n| n.parse::<u64>().is_ok()).eq([true; 2]);
        self.applications.extend(words.filter_map(|word| units::job(word).ok()).filter(is_id));
        let count = line.strip_prefix("HDFS: Number of bytes read=");
        if let Some(count) = count.and_then(|count| count.parse::<u64>().ok()) {
            self.counted_jobs += 1;
            self.hdfs_bytes_read = Some(count.saturating_add(self.hdfs_bytes_read.unwrap_or(0)));
        }
        self.last_lines.push_back(line.to_owned());
        self.last_lines.drain(..self.last_lines.len().saturating_sub(LINES_KEPT));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_job_is_found_once_and_the_counters_add_up() {
        let said = "Running job: job_17_0001\nhttp://rm/proxy/application_17_0001/ job_local1_0001\n\
                    \t\tHDFS: Number of bytes read=5\n\t\tHDFS: Number of bytes read erasure-coded=9\n\
                    application_17_0002 HDFS\r\n\t\tHDFS: Number of bytes read=7\r\n";
        let printed = super::Printed::read(said.as_bytes()).unwrap();
        assert_eq!(
            Vec::from_iter(printed.applications),
            ["application_17_0001", "application_17_0002"]
        );
        assert_eq!(printed.hdfs_bytes_read, Some(12));
    }
}
