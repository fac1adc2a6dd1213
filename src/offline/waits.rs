//! What a replay came to for pools and shares: waits by priority, and work by group.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use crate::admission::DeskView;
use crate::decision::{Decision, Detail};
use crate::formats::quoted;
use crate::metrics::{Name, mean, percentile};
use crate::number::Short;
use crate::policy::{EventKind, Priority};
use crate::time::Duration;

/// The seconds that each job waited for its slot.
#[derive(Default)]
pub struct Waits(BTreeMap<(Name, Reverse<Priority>), Vec<f64>>);

/// How long the jobs of one priority waited.
pub struct WaitFigures {
    jobs: usize,
    pub mean: Duration,
    pub p95: Duration,
    pub longest: Duration,
}

impl Waits {
    pub fn note(&mut self, decision: &Decision) {
        if let (EventKind::Grant, Detail::Ticket { priority, waited, .. }) = (decision.event, &decision.detail) {
            self.0.entry((decision.name.clone(), Reverse(*priority))).or_default().push(*waited);
        }
    }

    /// The highest priority first.
    pub fn of(&self, pool: &str) -> impl Iterator<Item = (Priority, WaitFigures)> {
        let own = self.0.iter().filter(move |((name, _), _)| **name == *pool);
        own.map(|((_, Reverse(priority)), waits)| (*priority, WaitFigures::of(waits)))
    }

    pub fn write(&self, f: &mut fmt::Formatter, pool: &str) -> fmt::Result {
        for (priority, WaitFigures { jobs, mean, p95, longest }) in self.of(pool) {
            let heading = format!("{priority} waits");
            writeln!(f, "  {heading:<15} {jobs} jobs: mean {mean}, p95 {p95}, longest {longest}")?;
        }
        Ok(())
    }
}

impl WaitFigures {
    fn of(waits: &[f64]) -> WaitFigures {
        let mut sorted = waits.to_vec();
        WaitFigures {
            jobs: waits.len(),
            mean: rounded(mean(waits.iter().copied())),
            p95: rounded(percentile(&mut sorted, 95.0)),
            longest: rounded(percentile(&mut sorted, 100.0)),
        }
    }
}

/// To milliseconds if it is short, and else to seconds.
fn rounded(seconds: Option<f64>) -> Duration {
    let seconds = seconds.unwrap_or(0.0);
    if seconds < 10.0 {
        Duration::millis((seconds * 1e3).round() as i64)
    } else {
        Duration::seconds(seconds.round() as i64)
    }
}

/// A warning for each share whose jobs named groups that it lacks.
pub fn unlisted_groups(desk: &DeskView) -> impl Iterator<Item = String> {
    desk.unlisted.iter().filter(|(_, groups)| !groups.is_empty()).map(|(share, groups)| {
        let names: Vec<String> = groups.iter().map(|unlisted| quoted(&unlisted.group)).collect();
        format!("share {share} does not list these groups, so their jobs counted as `other`: {}", names.join(", "))
    })
}

/// Each group's part of all the work of the replay.
pub fn write_shares(f: &mut fmt::Formatter, desk: &DeskView, share: &Name) -> fmt::Result {
    let mut groups: Vec<_> = desk.shares.get(share).into_iter().flatten().collect();
    groups.sort_by_key(|view| &view.group);
    let total = groups.iter().map(|view| view.lifetime_work).sum::<f64>().max(f64::MIN_POSITIVE);
    for view in groups {
        let part = 100.0 * view.lifetime_work / total;
        let work = Short(view.lifetime_work);
        // An idle group is ranked against what it would get if it came back, which is all if the others are idle too.
        let standing = if view.waiting + view.running > 0 { view.rank.to_string() } else { "idle".into() };
        writeln!(f, "  {:<15} {part:.1}% of the work ({work}); {standing} at the end", view.group)?;
    }
    Ok(())
}
