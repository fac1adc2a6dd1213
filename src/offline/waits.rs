//! What a replay came to for pools and shares: waits by priority, and work by group.

use std::collections::BTreeMap;
use std::fmt;

use crate::admission::DeskView;
use crate::decision::{Decision, Detail};
use crate::metrics::{Name, mean, percentile};
use crate::number::Short;
use crate::policy::{EventKind, Priority};
use crate::time::Duration;

/// The seconds that each job waited for its slot.
#[derive(Default)]
pub struct Waits(BTreeMap<(Name, std::cmp::Reverse<Priority>), Vec<f64>>);

/// The number of jobs, and their mean, 95th percentile and longest wait.
pub struct WaitFigures(pub usize, pub [Duration; 3]);

impl Waits {
    pub fn note(&mut self, decision: &Decision) {
        if let (EventKind::Grant, Detail::Ticket { priority, waited, .. }) = (decision.event, &decision.detail) {
            self.0.entry((decision.name.clone(), std::cmp::Reverse(*priority))).or_default().push(*waited);
        }
    }

    /// The highest priority first.
    pub fn of(&self, pool: &str) -> impl Iterator<Item = (Priority, WaitFigures)> {
        self.0.iter().filter(move |((name, _), _)| **name == *pool).map(|((_, priority), waits)| {
            let sorted = &mut waits.clone();
            let figures = [mean(waits.iter().copied()), percentile(sorted, 95.0), percentile(sorted, 100.0)];
            let rounded = |seconds: f64| {
                if seconds < 10.0 {
                    Duration::millis((seconds * 1e3).round() as i64)
                } else {
                    Duration::seconds(seconds.round() as i64)
                }
            };
            (priority.0, WaitFigures(waits.len(), figures.map(|seconds| rounded(seconds.unwrap_or(0.0)))))
        })
    }
}

impl fmt::Display for WaitFigures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let WaitFigures(jobs, [mean, p95, longest]) = self;
        write!(f, "{jobs} jobs: mean {mean}, p95 {p95}, longest {longest}")
    }
}

/// Each group's part of all the work of the replay.
pub fn write_shares(f: &mut fmt::Formatter, desk: &DeskView, share: &Name) -> fmt::Result {
    let mut groups: Vec<_> = desk.shares.get(share).into_iter().flatten().collect();
    groups.sort_by_key(|view| &view.group);
    let total = groups.iter().map(|view| view.lifetime_work).sum::<f64>().max(f64::MIN_POSITIVE);
    groups.iter().try_for_each(|view| {
        let (part, work) = (100.0 * view.lifetime_work / total, Short(view.lifetime_work));
        writeln!(f, "  {:<15} {part:.1}% of the work ({work}); {} at the end", view.group, view.rank)
    })
}
