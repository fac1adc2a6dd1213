//! What the replicas share: the Lease and the workload of a Kubernetes cluster, and the load.

use trimtab::metrics::{Labels, Observation, Sample};
use trimtab::node::Lease;
use trimtab::time::{Duration, Time};

pub const LEASE_DURATION: Duration = Duration::seconds(15);
pub const QUEUES: [&str; 2] = ["mail", "video"];

pub struct Outside {
    pub lease: Lease,
    writes: u64,
    pub workload: u32,
    pub cluster_down_until: Duration,
    pub receivers_down_until: Duration,
    /// Of the workload, and of each queue.
    pub loads: [f64; 3],
}

impl Outside {
    pub fn new() -> Outside {
        let (cluster_down_until, receivers_down_until) = Default::default();
        Outside {
            lease: Lease::default(),
            writes: 0,
            workload: 7,
            cluster_down_until,
            receivers_down_until,
            loads: [50.0; 3],
        }
    }

    /// False if someone has written it since it had this version.
    pub fn write_lease(&mut self, version: &Option<String>, holder: Option<String>, handover: String) -> bool {
        if *version != self.lease.version {
            return false;
        }
        self.writes += 1;
        self.lease = Lease {
            version: Some(self.writes.to_string()),
            holder,
            duration: Some(LEASE_DURATION),
            handover: Some(handover),
        };
        true
    }

    pub fn samples(&self, time: Time) -> Vec<Sample> {
        let sample = |metric: &str, labels, value| Sample {
            metric: metric.into(),
            labels,
            time,
            value: Observation::Number(value),
        };
        let backlogs = QUEUES.iter().zip(&self.loads[1..]);
        let backlogs = backlogs.map(|(queue, &load)| {
            sample("backlog", Labels::new([("queue", *queue), ("zone", "north")]).unwrap(), load)
        });
        backlogs.chain([sample("load", Labels::default(), self.loads[0])]).collect()
    }
}
