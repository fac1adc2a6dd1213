//! What remote write and OTLP have in common. The meaning of a request depends on those before it.

mod doubts;
mod markers;
mod replicas;
mod request;
mod totals;

pub use self::doubts::Doubt;
use self::markers::ScrapeTargets;
pub use self::replicas::Replicas;
pub use self::request::{Fault, Needed, Request, TooMuch};
use self::totals::Totals;
pub use self::totals::{DELTA_LABEL, Delta, Export};
use super::exposition::Batch;
use crate::readings::Roster;
use crate::time::Time;

/// What is remembered of those who push.
#[derive(Debug)]
pub struct Senders {
    totals: Totals,
    targets: ScrapeTargets,
    replicas: Replicas,
}

impl Senders {
    /// The `rosters` are those of before a restart.
    pub fn new(now: Time, replicas: Replicas, rosters: &[Roster]) -> Senders {
        let totals = Totals::new(now, rosters.iter().flat_map(Roster::unended));
        let targets = ScrapeTargets::resumed(now, replicas.labels(), rosters.iter().flat_map(Roster::unscraped));
        Senders { totals, targets, replicas }
    }

    /// Of a request that has yet to be interpreted.
    pub fn doubts(&self, request: &Request) -> Vec<Doubt> {
        request.find_doubts(self.targets.has_had_up(), self.replicas.labels())
    }

    /// The samples that a request comes to. It keeps what it says of those that were left out.
    pub fn interpret(&mut self, now: Time, request: &mut Request) -> Batch {
        let mut batch = std::mem::take(&mut request.batch);
        let refused = self.totals.add(now, std::mem::take(&mut request.exports), &mut batch.samples);
        request.leave_out(refused, Fault::TooManyTotals);
        // Before the replicas are merged, since a marker is explained only by the `up` of its own server.
        self.targets.interpret(now, &request.ups, &mut batch.samples);
        batch.copies = self.replicas.merge(now, &mut batch.samples, |_| true);
        // Failures from before a restart are known under the merged labels.
        self.targets.drop_returned(&batch.samples);
        batch
    }
}

#[cfg(test)]
mod tests;
