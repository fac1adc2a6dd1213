//! A session, which can open and close again and again.

use super::HOUR;
use super::ledger::{Subject, Timeline};
use crate::policy::ActivityKind;
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Session {
    /// What it was opened as, or none where it was closed.
    pub events: Timeline<Option<ActivityKind>>,
}

/// A time for which a session was open, or still is.
#[derive(Clone, Copy)]
struct Interval {
    kind: ActivityKind,
    opened: Time,
    closed: Option<Time>,
}

impl Subject for Session {
    fn ended_at(&self) -> Option<Time> {
        match self.intervals().last() {
            Some(interval) => interval.closed,
            None => self.events.iter().next().map(|&(closed, _)| closed),
        }
    }
}

impl Session {
    pub fn record(&mut self, time: Time, opened_as: Option<ActivityKind>) {
        self.events.insert(time, opened_as);
        self.forget_before(time - HOUR);
    }

    /// Drops the events of the intervals that closed before a time, so that a busy session does not grow for ever.
    fn forget_before(&mut self, horizon: Time) {
        let intervals = self.intervals();
        let is_old = |interval: &Interval| interval.closed.is_some_and(|closed| closed < horizon);
        let Some(last_old) = intervals.iter().rposition(is_old) else { return };
        let closed = intervals[last_old].closed;
        match intervals.get(last_old + 1) {
            // The old close goes too, even if the next interval was opened at the same time.
            Some(next) => self.events.retain(|&(time, opened_as)| {
                let is_old_close = opened_as.is_none() && Some(time) == closed;
                time >= next.opened && !is_old_close
            }),
            // The last close stays, since it says when the session ended.
            None => self.events.retain(|&(time, _)| Some(time) >= closed),
        }
    }

    fn intervals(&self) -> Vec<Interval> {
        let mut intervals: Vec<Interval> = Vec::new();
        for moment in self.events.as_slice().chunk_by(|a, b| a.0 == b.0) {
            let time = moment[0].0;
            let opens = moment.iter().find_map(|&(_, opened_as)| opened_as);
            let closes = moment.iter().any(|(_, opened_as)| opened_as.is_none());
            // With both at one time, an open session opens again, and a closed one was open for no time.
            match intervals.last_mut().filter(|last| last.closed.is_none()) {
                Some(open) if closes => {
                    open.closed = Some(time);
                    intervals.extend(opens.map(|kind| Interval { kind, opened: time, closed: None }));
                }
                Some(_) => {}
                None => {
                    intervals.extend(opens.map(|kind| Interval { kind, opened: time, closed: closes.then_some(time) }))
                }
            }
        }
        intervals
    }

    pub fn open_since(&self, wanted: ActivityKind) -> Option<Time> {
        self.intervals()
            .last()
            .filter(|interval| interval.kind == wanted && interval.closed.is_none())
            .map(|interval| interval.opened)
    }

    /// When its interactive use in the last hour began, and how long that was.
    pub fn last_hour(&self, now: Time) -> Option<(Time, Duration)> {
        let interactive = self.intervals().into_iter().filter(|interval| interval.kind == ActivityKind::Interactive);
        let spans = interactive.map(|interval| (interval.opened, interval.closed.unwrap_or(now)));
        let parts = spans.filter(|&(_, end)| end > now - HOUR).map(|(start, end)| (start, end - start.max(now - HOUR)));
        parts.reduce(|(start, total), (_, part)| (start, total + part))
    }
}
