//! What someone who is on call can tell a running host.

mod commands;
mod forget;
mod rollback;
mod set;
mod silence;

use trimtab::node::{Candidacy, Lease};
use trimtab::time::Duration;

use crate::memory::{MemoryHost, Records};

/// A leader and a standby that get the same samples.
struct Pair {
    leader: MemoryHost,
    standby: MemoryHost,
    lease: Lease,
}

impl Pair {
    fn start(policies: &str) -> Pair {
        let [leader, standby] = ["a", "b"].map(|identity| {
            let candidacy = Candidacy { identity: identity.into(), duration: Duration::seconds(15) };
            MemoryHost::start_as(Some(candidacy), policies)
        });
        let mut pair = Pair { leader, standby, lease: Lease::default() };
        pair.tick("", 1);
        assert!(pair.leader.node.may_act());
        pair
    }

    /// With one that has no state, and starts so much later.
    fn replace_standby(&mut self, policies: &str, later: Duration) {
        let candidacy = Candidacy { identity: "c".into(), duration: Duration::seconds(15) };
        self.standby = MemoryHost::resume(self.leader.node.now() + later, Records::new(), Some(candidacy), policies);
    }

    fn tick(&mut self, samples: &str, count: usize) {
        for _ in 0..count {
            for host in [&mut self.leader, &mut self.standby] {
                host.tick(samples);
                host.use_lease(&mut self.lease);
            }
        }
    }

    /// The leader falls silent, a few seconds after its last word has been heard.
    fn fail_over(&mut self, samples: &str) {
        self.tick(samples, 8);
        while !self.standby.node.may_act() {
            self.tick_standby(samples, 1);
        }
    }

    fn tick_standby(&mut self, samples: &str, count: usize) {
        for _ in 0..count {
            self.standby.tick(samples);
            self.standby.use_lease(&mut self.lease);
        }
    }
}

fn ticks(host: &mut MemoryHost, samples: &str, count: usize) {
    for _ in 0..count {
        host.tick(samples);
    }
}
