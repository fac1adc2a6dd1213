//! How evenly the samples of a window came: their usual interval, and the entries that a gap may follow.

use std::collections::VecDeque;
use std::ops::Range;

use super::Cadence;
use super::window::SKIPPED_AFTER;
use crate::metrics::{Counter, Link, Point, Ranked, Sieve, Slide, Synthesis, Tally};
use crate::time::Duration;

/// What a window's gaps are found from.
pub struct Spacing {
    /// The time between samples that two thirds of them keep to. A median would take a sender of pairs for a fast one.
    pub(super) usual: Option<Duration>,
    /// In order, and with the newest entry. No gap follows any other.
    pub(super) suspects: Vec<Link>,
}

/// Which entries a gap begins or ends at.
#[derive(Clone, Copy)]
pub struct Milestones {
    reads_a_counter: bool,
}

impl Sieve for Milestones {
    /// A NaN is no sample, and neither is a negative count. One with no sample before it is kept even so, since a gap
    /// can only be seen from where it begins.
    fn keeps(self, points: &[Point], position: usize) -> bool {
        let entry = points[position];
        let counts = entry.value.is_finite() && (!self.reads_a_counter || Counter::takes(entry.value));
        counts || entry.marker().is_some() || points[..position].last().is_none_or(|before| before.marker().is_some())
    }
}

impl Milestones {
    fn of(cadence: Cadence) -> Milestones {
        Milestones { reads_a_counter: cadence.function.is_some_and(Synthesis::reads_a_counter) }
    }
}

impl Spacing {
    /// From a look at all entries.
    pub fn of(entries: &[Point], cadence: Cadence) -> Spacing {
        let suspects: Vec<Link> = Milestones::of(cadence).links(entries, 0..entries.len()).collect();
        let usual = if cadence.are_events { None } else { usual_interval(suspects.iter().copied()) };
        Spacing { usual, suspects }
    }
}

/// The same for a long window, kept up as it slides.
pub struct Pace {
    are_events: bool,
    /// In microseconds.
    intervals: Ranked,
    /// No gap follows a sample whose next one comes within this time.
    patience: Option<Duration>,
    suspects: VecDeque<Link>,
}

impl Pace {
    pub fn slide(cadence: Cadence) -> Slide<Milestones, Pace> {
        let (are_events, patience) = (cadence.are_events, cadence.max_age);
        let pace = Pace { are_events, intervals: Ranked::default(), patience, suspects: VecDeque::new() };
        Slide::new(Milestones::of(cadence), pace)
    }

    fn add_interval(&mut self, link: Link) {
        if let Some(interval) = interval(link).filter(|_| !self.are_events) {
            self.intervals.add(interval.micros());
        }
    }

    fn remove_interval(&mut self, link: Link) {
        if let Some(interval) = interval(link).filter(|_| !self.are_events) {
            self.intervals.remove(interval.micros());
        }
    }

    fn usual_with(&mut self, edges: [Link; 3]) -> Option<Duration> {
        for link in edges {
            self.add_interval(link);
        }
        let usual = usual_rank(self.intervals.count()).and_then(|rank| self.intervals.at(rank));
        for link in edges {
            self.remove_interval(link);
        }
        usual.map(|(micros, _)| Duration::from_micros(micros))
    }
}

impl Tally for Pace {
    fn clear(&mut self) {
        self.intervals = Ranked::default();
        self.suspects.clear();
    }

    fn push(&mut self, link: Link) {
        self.add_interval(link);
        let is_slow = link.to.zip(self.patience).is_some_and(|(next, patience)| next.time - link.from.time > patience);
        if is_slow || link.from.marker().is_some() {
            self.suspects.push_back(link);
        }
    }

    fn pop_first(&mut self, link: Link) {
        self.remove_interval(link);
        self.suspects.pop_front_if(|suspect| suspect.position == link.position);
    }

    fn pop_last(&mut self, link: Link) -> bool {
        self.remove_interval(link);
        self.suspects.pop_back_if(|suspect| suspect.position == link.position);
        true
    }
}

impl Slide<Milestones, Pace> {
    /// Of a range of a series. None if that has hardly any samples.
    pub fn spacing(&mut self, cadence: Cadence, points: &[Point], range: Range<usize>) -> Option<Spacing> {
        let edges = self.move_to(points, range.start, range.end)?;
        let usual = self.tally.usual_with(edges.all());
        if let Some(skipped_after) = usual.filter(|_| cadence.minds_skips()).map(|usual| usual.times(SKIPPED_AFTER))
            && self.tally.patience.is_none_or(|patience| patience > skipped_after)
        {
            // With room for the usual interval to shrink, so that this is rare.
            self.tally.patience = Some(skipped_after.times(0.5));
            self.clear();
            self.move_to(points, range.start, range.end)?;
        }
        let suspects = [edges.first].into_iter().chain(self.tally.suspects.iter().copied()).chain(edges.last);
        Some(Spacing { usual, suspects: suspects.collect() })
    }
}

/// That between two samples.
fn interval(Link { from, to, .. }: Link) -> Option<Duration> {
    to.filter(|to| from.marker().is_none() && to.marker().is_none()).map(|to| to.time - from.time)
}

fn usual_rank(count: usize) -> Option<usize> {
    Some(count.checked_sub(1)? * 2 / 3)
}

pub(super) fn usual_interval(links: impl Iterator<Item = Link>) -> Option<Duration> {
    let mut intervals: Vec<Duration> = links.filter_map(interval).collect();
    let rank = usual_rank(intervals.len())?;
    Some(*intervals.select_nth_unstable(rank).1)
}
