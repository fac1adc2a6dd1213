//! The `system` source: this machine, or the part of it that a container or a unit is limited to.

mod cgroup;

use std::time::Instant;

use self::cgroup::{Cgroups, CpuQuota, Usage};
use super::fetcher::{Error, Fetcher, Outcomes};
use crate::formats::exposition::Batch;
use crate::metrics::{Labels, Observation, Sample, Wanted};
use crate::policy::SYSTEM_METRICS;
use crate::time::Time;

/// For a ratio that is not known. To leave it out would end its series, and so resolve its alerts.
const UNKNOWN: f64 = f64::NAN;

#[derive(Default)]
pub struct System {
    machine: Option<sysinfo::System>,
    /// CPU use is the difference between two looks, which must not be too close.
    last_look: Option<CpuLook>,
    cpu: Option<f64>,
    has_told_of_limits: bool,
}

#[derive(Clone, Copy)]
struct CpuLook {
    at: Instant,
    quota: Usage<CpuQuota>,
}

impl CpuLook {
    /// The part of the quota that was used between two looks, or `of_machine` without one. None if a look has failed,
    /// the quota has changed, or its counter has fallen.
    fn ratio_since(self, before: CpuLook, of_machine: f64) -> Option<f64> {
        match (before.quota, self.quota) {
            (_, Usage::Unlimited) => Some(of_machine),
            (Usage::Of(earlier), Usage::Of(quota)) if earlier.cores == quota.cores => {
                let used = quota.used_seconds - earlier.used_seconds;
                let allowed = quota.cores * (self.at - before.at).as_secs_f64();
                (used >= 0.0).then(|| (used / allowed).min(1.0))
            }
            (_, Usage::Of(_) | Usage::Unreadable) => None,
        }
    }
}

impl System {
    fn tell_of_limits(&mut self, memory: Usage<f64>) {
        let has_quota = self.last_look.is_some_and(|look| look.quota != Usage::Unlimited);
        let ratios = match (has_quota, memory != Usage::Unlimited) {
            (true, true) => "system_cpu_ratio and system_memory_ratio are",
            (true, false) => "system_cpu_ratio is",
            (false, true) => "system_memory_ratio is",
            (false, false) => return,
        };
        if !std::mem::replace(&mut self.has_told_of_limits, true) {
            tracing::info!("{ratios} of the limit of this process's cgroup, not of the machine");
        }
    }
}

impl Fetcher for System {
    async fn fetch(&mut self, time: Time, wanted: &Wanted) -> Result<Outcomes, Error> {
        let machine = match &mut self.machine {
            Some(machine) => machine,
            unopened => unopened.insert(sysinfo::System::new()?),
        };
        // A process can be moved to another group, and a group can be given other limits.
        let cgroups = Cgroups::of_this_process();
        if self.last_look.is_none_or(|look| look.at.elapsed() > sysinfo::MINIMUM_CPU_UPDATE_INTERVAL) {
            machine.refresh_cpu_usage();
            let look = CpuLook { at: Instant::now(), quota: cgroups.cpu_quota(machine.cpus().len() as f64) };
            let of_machine = f64::from(machine.global_cpu_usage()) / 100.0;
            self.cpu =
                self.last_look.replace(look).map(|before| look.ratio_since(before, of_machine).unwrap_or(UNKNOWN));
        }
        machine.refresh_memory();
        let total = machine.total_memory() as f64;
        let usage = cgroups.memory_ratio(total);
        let memory = match usage {
            Usage::Unlimited => 1.0 - machine.available_memory() as f64 / total,
            Usage::Unreadable => UNKNOWN,
            Usage::Of(ratio) => ratio,
        };
        self.tell_of_limits(usage);
        let values = [self.cpu, Some(memory), sysinfo::System::load_average().ok().map(|load| load.one)];
        let sample = |(name, value): (&str, Option<f64>)| {
            Some(Sample {
                metric: wanted.get(name)?.clone(),
                labels: Labels::default(),
                time,
                value: Observation::Number(value?),
            })
        };
        Ok(vec![Ok(Batch::of(SYSTEM_METRICS.into_iter().zip(values).filter_map(sample).collect()).map(Into::into))])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_is_a_part_of_the_quota_where_there_is_one() {
        let start = Instant::now();
        let look = |seconds, quota: Option<(f64, f64)>| CpuLook {
            at: start + std::time::Duration::from_secs(seconds),
            quota: quota.map_or(Usage::Unlimited, |(cores, used_seconds)| Usage::Of(CpuQuota { cores, used_seconds })),
        };
        let before = look(0, Some((0.5, 7.0)));
        assert_eq!(look(10, Some((0.5, 11.0))).ratio_since(before, 0.1), Some(0.8));
        assert_eq!(look(10, Some((2.0, 11.0))).ratio_since(before, 0.1), None);
        assert_eq!(look(10, None).ratio_since(before, 0.1), Some(0.1));
        assert_eq!(look(10, Some((0.5, 6.0))).ratio_since(before, 0.1), None);
        assert_eq!(CpuLook { quota: Usage::Unreadable, ..look(10, None) }.ratio_since(before, 0.1), None);
    }
}
