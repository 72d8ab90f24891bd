//! How busy the machine's CPUs and disks are.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use procfs::{CpuTime, CurrentSI, DiskStats, FromRead, KernelStats};

use crate::error::{At, Result};
use crate::policy::rate::Rate;
use crate::policy::{Device, Load};

const DISKS: &str = "/proc/diskstats";
/// Missing on a kernel without pressure figures.
const PRESSURE: &str = "/proc/pressure/cpu";

#[derive(Default)]
pub struct Machine {
    cpu_busy: Rate,
    cpu_all: Rate,
    cpu_stalled: Rate,
    /// `None` for a partition, which cannot be throttled apart from its disk.
    disk_busy: HashMap<Device, Option<Rate>>,
}

impl Machine {
    pub fn open() -> Result<Self> {
        KernelStats::current()
            .map_err(std::io::Error::other)
            .at("read", Path::new("/proc/stat"))?;
        File::open(DISKS).at("read", Path::new(DISKS))?;
        Ok(Machine::default())
    }

    pub fn load(&mut self, now: f64) -> Load {
        if let Ok(stats) = KernelStats::current() {
            let (busy, all) = cpu_ticks(&stats.total);
            self.cpu_busy.observe(now, busy);
            self.cpu_all.observe(now, all);
        }
        if let Some(seconds) = std::fs::read_to_string(PRESSURE).ok().and_then(stalled_seconds) {
            self.cpu_stalled.observe(now, seconds);
        }
        if let Ok(table) = File::open(DISKS) {
            self.observe_disks(now, table);
        }
        let disks = self.disk_busy.iter();
        Load {
            cpu_busy: self.cpu_busy.get() / self.cpu_all.get().max(f64::MIN_POSITIVE),
            cores_in_use: self.cpu_busy.get() / procfs::ticks_per_second() as f64,
            cpu_stalled: self.cpu_stalled.get(),
            disks: disks
                .filter_map(|(&device, busy)| Some((device, busy.as_ref()?.get())))
                .collect(),
        }
    }

    fn observe_disks(&mut self, now: f64, table: impl Read) {
        for disk in DiskStats::from_read(table).map_or(Vec::new(), |disks| disks.0) {
            let device = Device(disk.major as u32, disk.minor as u32);
            let whole = || !Path::new(&format!("/sys/dev/block/{device}/partition")).exists();
            let busy = self.disk_busy.entry(device).or_insert_with(|| whole().then(Rate::default));
            busy.iter_mut().for_each(|busy| busy.observe(now, disk.time_in_progress as f64 / 1e3));
        }
    }
}

/// Those that were busy, and all.
fn cpu_ticks(cpu: &CpuTime) -> (f64, f64) {
    let others: u64 = [cpu.irq, cpu.softirq, cpu.steal].into_iter().flatten().sum();
    let busy = cpu.user + cpu.nice + cpu.system + others;
    (busy as f64, (busy + cpu.idle + cpu.iowait.unwrap_or(0)) as f64)
}

/// From the first line alone. `procfs::CpuPressure` wants a second, which came with Linux 5.13.
fn stalled_seconds(pressure: String) -> Option<f64> {
    Some(procfs::parse_pressure_record(pressure.lines().next()?).ok()?.total as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use procfs::FromReadSI;

    use super::*;

    #[test]
    fn waiting_for_a_disk_is_idle_and_a_guest_is_counted_once() {
        let stat = "cpu  10 1 5 70 10 0 3 1 9 9\nctxt 1\nbtime 1\nprocesses 1\n";
        let stats = KernelStats::from_read(stat.as_bytes(), procfs::current_system_info()).unwrap();
        assert_eq!(cpu_ticks(&stats.total), (20.0, 100.0));
    }

    #[test]
    fn an_older_kernels_one_line_of_pressure_is_enough() {
        let pressure = "some avg10=1.0 avg60=0.1 avg300=0.0 total=2500000\n";
        assert_eq!(stalled_seconds(pressure.into()), Some(2.5));
    }

    /// As the kernel gives a table: at most one page for each read.
    struct Paged<'a>(&'a [u8]);

    impl Read for Paged<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(4096).read(buffer)
        }
    }

    #[test]
    fn disks_beyond_the_first_page_are_seen() {
        let mut machine = Machine::default();
        for (now, millis) in [(0.0, 0), (1.0, 500)] {
            let line =
                |minor| format!("4000 {minor} d{minor} 11 0 1408 26 0 0 0 0 0 {millis} 26\n");
            let table: String = (0..500).map(line).collect();
            machine.observe_disks(now, Paged(table.as_bytes()));
        }
        assert_eq!(machine.disk_busy.len(), 500);
        assert_eq!(machine.disk_busy[&Device(4000, 499)].unwrap().get(), 0.5);
    }
}
