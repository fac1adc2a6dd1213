//! How a share divides the slots of a partition, and the places in its queue, among its groups.

use std::cmp::Ordering;

use super::partition::{Candidate, Partition};
use super::share::ShareState;
use crate::number;
use crate::policy::{QueueOrder, Share};
use crate::time::Time;

/// What holding every slot counts for, as a part of all the work so far. With a tenth, two equal groups share the slots
/// that come free together for as long as both are compliant, and beyond that the underserved one gets them all.
const WEIGHT_OF_ALL_SLOTS: f64 = 0.1;
/// What a slot counts for while there is hardly any work, in seconds.
const LEAST_ADVANCE: f64 = 1.0;

/// The most slots that a group may hold.
pub fn group_limit(share: &Share, group: usize, slots: [u32; 3]) -> u32 {
    let limit = number::round_down(share.groups[group].max / 100.0 * total(slots)) as u32;
    limit.max(1)
}

fn total(slots: [u32; 3]) -> f64 {
    slots.into_iter().map(f64::from).sum()
}

pub struct Fairness<'a> {
    now: Time,
    share: &'a Share,
    state: &'a ShareState,
    partition: &'a Partition,
    allowed: Vec<f64>,
}

impl<'a> Fairness<'a> {
    pub fn new(now: Time, share: &'a Share, state: &'a ShareState, partition: &'a Partition) -> Self {
        Fairness { now, share, state, partition, allowed: state.allowed(share) }
    }

    /// The job that gets a free slot: by precedence, then of the group that is served least, then the earliest.
    pub fn next(&self, slots: [u32; 3], candidates: impl Iterator<Item = Candidate>) -> Option<Candidate> {
        let advance = self.advance(slots);
        let is_within_limit =
            |job: &Candidate| self.partition.running_in(job.group) < group_limit(self.share, job.group, slots);
        candidates.filter(is_within_limit).min_by(|a, b| {
            let by_service = number::compare(self.served(a.group, advance), self.served(b.group, advance));
            a.turn.precedence.cmp(&b.turn.precedence).then(by_service).then(a.turn.cmp(&b.turn))
        })
    }

    /// The work that each running job counts for beyond its seconds. A job that has just started has none of those, so
    /// without this the group that is behind by a hair would get every slot that is free at that moment.
    fn advance(&self, slots: [u32; 3]) -> f64 {
        let tallies = &self.state.tallies;
        let work: f64 = tallies.iter().map(|tally| tally.charged(self.now)).sum();
        // The share may serve other partitions and pools too.
        let running: f64 = tallies.iter().map(|tally| f64::from(tally.running)).sum();
        (WEIGHT_OF_ALL_SLOTS * work / total(slots).max(running + 1.0)).max(LEAST_ADVANCE)
    }

    fn served(&self, group: usize, advance: f64) -> f64 {
        let tally = &self.state.tallies[group];
        (tally.charged(self.now) + advance * f64::from(tally.running)) / self.allowed[group]
    }

    /// The job of another group that gives up its place in a full queue, now that one of this `group` has joined it.
    pub fn displaced_by(&self, group: usize, order: QueueOrder) -> Option<Candidate> {
        let lasts = self.partition.last_jobs(order);
        let greediest = lasts.max_by(|a, b| self.compare_places(a.group, b.group).then(a.turn.cmp(&b.turn)))?;
        self.compare_places(greediest.group, group).is_gt().then_some(greediest)
    }

    /// Which group has more of the queue than is its due. Each is due one place, however small its part, and the rest
    /// go by what it is allowed. If there is not even one for each, the group that has been served more has too many.
    fn compare_places(&self, a: usize, b: usize) -> Ordering {
        let further = |group: usize| self.partition.waiting_in(group).saturating_sub(1);
        match (further(a), further(b)) {
            (0, 0) => number::compare(self.served(a, LEAST_ADVANCE), self.served(b, LEAST_ADVANCE)),
            (of_a, of_b) => number::compare(of_a as f64 / self.allowed[a], of_b as f64 / self.allowed[b]),
        }
    }
}
