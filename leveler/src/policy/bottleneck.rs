//! Which resource a wave's tasks are competing for. It takes more to enter a state than to stay.

use super::{Device, Load, Resource};

/// Below this, a disk is busy with somebody else's work.
const LEAST_BYTES_A_SECOND: f64 = 64.0 * 1024.0;
const FULL: f64 = 0.85;
const STALLED: f64 = 0.25;
const TO_STAY: f64 = 0.7;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Bottleneck {
    #[default]
    None,
    Cpu,
    Disk(Device),
}

impl Bottleneck {
    pub fn name(self) -> &'static str {
        match self {
            Bottleneck::None => "none",
            Bottleneck::Cpu => "cpu",
            Bottleneck::Disk(_) => "disk",
        }
    }

    pub fn resource(self) -> Resource {
        match self {
            Bottleneck::None => Resource::Time,
            Bottleneck::Cpu => Resource::Cpu,
            Bottleneck::Disk(_) => Resource::Disk,
        }
    }

    /// The disks that could be the next bottleneck.
    pub fn busy_disks(self, load: &Load) -> impl Iterator<Item = Device> {
        let is_full = move |device, busy| busy >= FULL * self.leeway(Bottleneck::Disk(device));
        load.disks.iter().filter(move |disk| is_full(disk.0, disk.1)).map(|disk| disk.0)
    }

    /// `traffic` has the wave's bytes a second on each busy disk.
    pub fn next(self, load: &Load, traffic: &[(Device, f64)]) -> Self {
        let used = traffic.iter().filter(|(_, bytes)| *bytes >= LEAST_BYTES_A_SECOND);
        let present = used.clone().find(|(device, _)| self == Bottleneck::Disk(*device));
        let disk = present.or(used.max_by(|a, b| a.1.total_cmp(&b.1)));
        let leeway = self.leeway(Bottleneck::Cpu);
        match disk {
            Some(&(device, _)) if present.is_some() || load.cpu_busy < FULL => {
                Bottleneck::Disk(device)
            }
            _ if load.cpu_busy >= FULL * leeway || load.cpu_stalled >= STALLED * leeway => {
                Bottleneck::Cpu
            }
            _ => Bottleneck::None,
        }
    }

    fn leeway(self, state: Bottleneck) -> f64 {
        if self == state { TO_STAY } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::Bottleneck::{Cpu, Disk, None};
    use super::*;

    const SDA: Device = Device(8, 0);

    fn next(from: Bottleneck, cpu_busy: f64, disk_busy: f64, bytes: f64) -> Bottleneck {
        let load = Load { cpu_busy, disks: vec![(SDA, disk_busy)], ..Load::default() };
        let traffic: Vec<_> = from.busy_disks(&load).map(|device| (device, bytes)).collect();
        from.next(&load, &traffic)
    }

    #[test]
    fn the_full_resource_that_the_wave_uses_is_the_bottleneck() {
        assert_eq!(next(None, 0.95, 0.1, 1e7), Cpu);
        assert_eq!(next(None, 0.3, 0.99, 1e7), Disk(SDA));
        assert_eq!(next(None, 0.3, 0.99, 0.0), None);
        assert_eq!(next(None, 0.95, 0.99, 1e7), Cpu);
    }

    #[test]
    fn a_dip_changes_nothing() {
        assert_eq!((next(None, 0.7, 0.0, 0.0), next(Cpu, 0.7, 0.0, 0.0)), (None, Cpu));
        assert_eq!((next(None, 0.1, 0.7, 1e7), next(Disk(SDA), 0.1, 0.7, 1e7)), (None, Disk(SDA)));
    }
}
