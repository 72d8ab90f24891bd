//! How busy the machine's CPUs and disks are.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use super::reread;
use crate::error::{At, Result};
use crate::policy::rate::Rate;
use crate::policy::{Device, Load};

pub struct Machine {
    stat: File,
    disks: File,
    /// Missing on a kernel without pressure figures.
    pressure: Option<File>,
    cpu_busy: Rate,
    cpu_all: Rate,
    cpu_stalled: Rate,
    /// `None` for a partition, which cannot be throttled apart from its disk.
    disk_busy: HashMap<Device, Option<Rate>>,
    buffer: Vec<u8>,
}

impl Machine {
    pub fn open() -> Result<Self> {
        let open = |path| File::open(path).at("read", Path::new(path));
        Ok(Machine {
            stat: open("/proc/stat")?,
            disks: open("/proc/diskstats")?,
            pressure: open("/proc/pressure/cpu").ok(),
            cpu_busy: Rate::default(),
            cpu_all: Rate::default(),
            cpu_stalled: Rate::default(),
            disk_busy: HashMap::new(),
            buffer: vec![0; 256 << 10],
        })
    }

    pub fn load(&mut self, now: f64) -> Load {
        if let Some((busy, all)) = reread(&self.stat, &mut self.buffer[..256]).and_then(cpu_ticks) {
            self.cpu_busy.observe(now, busy);
            self.cpu_all.observe(now, all);
        }
        let pressure = self.pressure.as_ref().and_then(|file| reread(file, &mut self.buffer));
        if let Some(seconds) = pressure.and_then(stalled_seconds) {
            self.cpu_stalled.observe(now, seconds);
        }
        let disks = reread(&self.disks, &mut self.buffer).unwrap_or_default();
        for (device, seconds) in disks.lines().filter_map(busy_seconds) {
            let whole = || !Path::new(&format!("/sys/dev/block/{device}/partition")).exists();
            let busy = self.disk_busy.entry(device).or_insert_with(|| whole().then(Rate::default));
            busy.iter_mut().for_each(|busy| busy.observe(now, seconds));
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
}

fn cpu_ticks(stat: &str) -> Option<(f64, f64)> {
    let fields = stat.lines().next()?.split_ascii_whitespace().skip(1).take(8);
    let ticks: Vec<f64> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let all: f64 = ticks.iter().sum();
    Some((all - ticks.get(3)? - ticks.get(4)?, all))
}

fn stalled_seconds(pressure: &str) -> Option<f64> {
    Some(pressure.lines().next()?.rsplit_once("total=")?.1.parse::<f64>().ok()? / 1e6)
}

fn busy_seconds(line: &str) -> Option<(Device, f64)> {
    let mut fields = line.split_ascii_whitespace();
    let device = Device(fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((device, fields.nth(10)?.parse::<f64>().ok()? / 1e3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_lines_are_read_by_position() {
        assert_eq!(cpu_ticks("cpu  10 1 5 70 10 0 3 1 9 9\ncpu0 1"), Some((20.0, 100.0)));
        let pressure = "some avg10=1.0 avg60=0.1 avg300=0.0 total=2500000\nfull total=0\n";
        assert_eq!(stalled_seconds(pressure), Some(2.5));
        let disk = "   7       0 loop0 1100 0 140800 26021 0 0 0 0 0 8720 26021 0 0 0 0 0 0";
        assert_eq!(busy_seconds(disk), Some((Device(7, 0), 8.72)));
    }
}
