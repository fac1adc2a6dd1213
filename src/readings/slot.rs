//! One metric in a store: its history, and how its collection has gone.

use super::roster::{Attendance, Listed};
use super::{History, Retention};
use crate::evidence::{
    Absence, Cadence, Gap, GapCause, Gaps, Lack, Lateness, Leeway, Partial, Removals, Table, Unknown, Unseen, Value,
};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Interner, Labels, Marker, Name};
use crate::policy::{Metric, MetricId, Reader};
use crate::time::{Duration, Time};

/// How long after samples were turned away there may be series that never got in.
const REFUSAL_LASTS: Duration = Duration::minutes(5);

#[derive(Clone, Debug)]
pub struct Slot {
    pub(super) metric: MetricId,
    pub(super) name: Name,
    /// A history is kept over a reload while this stays the same.
    pub(super) identity: Fingerprint,
    /// For a defined metric, the reader that it is computed for.
    pub(super) reader: Option<Reader>,
    pub(super) history: History,
    /// The shortest `max_age` of its readers.
    pub(super) max_age: Option<Duration>,
    pub(super) wanted_since: Time,
    pub(super) is_pushed: bool,
    /// Whether it is a query whose series also end when their exporter is broken.
    pub(super) doubts_ends: bool,
    /// Whether it had series before a restart that are not known one by one.
    pub(super) is_unlisted: bool,
    /// When samples last arrived, and when some were last turned away.
    pub(super) arrived: Option<Time>,
    pub(super) refused: Option<Time>,
    /// The times in which all its series lack samples.
    pub(super) gaps: Gaps,
    pub(super) lateness: Lateness,
    pub(super) removals: Removals,
    /// For a defined metric: when it was last computed, and what that said of instances without a row.
    pub(super) computed: Option<Time>,
    unseen: Vec<Unseen>,
    pub(super) absent: Vec<(Labels, Absence)>,
    /// For a query whose default stands in: since when, and when it last did.
    standing_in: Option<(Time, Time)>,
}

impl Slot {
    pub(super) fn new(now: Time, id: MetricId, metric: &Metric, identity: Fingerprint, retention: Retention) -> Slot {
        let pending = Unseen { labels: Labels::default(), lack: Lack::Outage(Unknown::Pending(metric.name.clone())) };
        Slot {
            metric: id,
            name: metric.name.clone(),
            identity,
            reader: None,
            history: History::new(now, retention),
            max_age: None,
            wanted_since: now,
            is_pushed: false,
            doubts_ends: false,
            is_unlisted: false,
            arrived: None,
            refused: None,
            gaps: Gaps::default(),
            lateness: Lateness::default(),
            removals: Removals::default(),
            computed: None,
            unseen: if metric.is_computed() { vec![pending] } else { Vec::new() },
            absent: Vec::new(),
            standing_in: None,
        }
    }

    /// Notes that samples were dropped on their way here.
    pub(super) fn lose(&mut self, now: Time) {
        self.refused = Some(now);
        self.gaps.add(Gap { from: self.arrived.unwrap_or(self.wanted_since), to: now, cause: GapCause::Dropped });
    }

    /// Takes the result of a defined metric.
    pub(super) fn record(&mut self, now: Time, table: Table, interner: &mut Interner) {
        let is_first_round = table.unseen.iter().any(|unseen| matches!(unseen.lack, Lack::FirstRound { .. }));
        self.history.record(now, &table, is_first_round, interner);
        let is_unanswered =
            |(_, absence): &(_, Absence)| matches!(absence, Absence::Unanswered { is_of_all: true, .. });
        if let Some(from) = self.computed.filter(|_| table.absent.iter().any(is_unanswered)) {
            self.gaps.add(Gap { from, to: now, cause: GapCause::Unanswered });
        }
        (self.computed, self.unseen, self.absent) = (Some(now), table.unseen, table.absent);
    }

    /// The series that it may lack for reasons of its own, which feeds do not know of.
    pub(super) fn unseen(&self, now: Time, has_rounds: bool) -> Vec<Unseen> {
        let mut unseen = self.unseen.clone();
        let mut lacks = |lack| unseen.push(Unseen { labels: Labels::default(), lack });
        if let Some(refused) = self.refused.filter(|&refused| now - refused < REFUSAL_LASTS) {
            let why = format!("samples of {} were dropped at {refused}: its stream is over budget", self.name);
            lacks(Lack::Outage(Unknown::Source(why.into())));
        }
        match self.history.rounds().first_since() {
            // A series without labels has no siblings to wait for.
            Some(since) if has_rounds && self.history.all().any(|(labels, _)| !labels.is_empty()) => {
                lacks(Lack::FirstRound { metric: self.name.clone(), since });
            }
            None if self.awaits_the_unlisted() => lacks(Lack::Outage(Unknown::Restarted)),
            _ => {}
        }
        unseen
    }

    pub(super) fn awaits_the_unlisted(&self) -> bool {
        self.is_unlisted && self.arrived.is_none()
    }

    /// Since when the answer to its query has been empty, if it is.
    pub(super) fn empty_since(&self, now: Time) -> Option<Time> {
        let mut since = self.wanted_since;
        for (labels, series) in self.history.all() {
            match (series.newest(now), self.standing_in) {
                (Some(newest), Some((first, last))) if labels.is_empty() && newest.time <= last => since = first,
                (Some(newest), _) if newest.marker() == Some(Marker::Ended) => since = since.max(newest.time),
                (Some(_), _) => return None,
                (None, _) => {}
            }
        }
        Some(self.standing_in.map_or(since, |(first, _)| first))
    }

    /// Notes an answer that has series again, after answers that had none and may have been broken.
    pub(super) fn end_empty_answers(&mut self, now: Time) {
        if self.doubts_ends
            && let Some(from) = self.empty_since(now)
        {
            self.gaps.add(Gap { from, to: now, cause: GapCause::Unanswered });
        }
    }

    /// The default of a query goes into the history in place of an empty answer, so that windows have it too.
    pub(super) fn stand_in(&mut self, now: Time, metric: &Metric, outage: Option<Unknown>, interner: &mut Interner) {
        let (Some(default), labels) = (metric.default, Labels::default()) else { return };
        let Some(since) = self.empty_since(now) else {
            let standing_in = self.standing_in.take();
            if let Some(((_, last), series)) = standing_in.zip(self.history.get_mut(&labels))
                && series.newest(now).is_some_and(|newest| newest.time <= last)
            {
                series.mark(now, Marker::Ended, None);
            }
            return;
        };
        let result = match outage {
            Some(_) if self.standing_in.is_none() => return,
            Some(why) => Err(why),
            None => {
                let lack = Lack::Unanswered { metric: metric.name.clone(), labels: labels.clone(), since };
                let partial = metric.is_unguarded_query().then(|| Partial::new(lack, Leeway::AS_SEEN));
                Ok(Value::new_at(now, default).lacking(partial.as_ref()))
            }
        };
        self.history.record_one(now, &labels, &result, None, interner);
        self.standing_in = Some((since, now));
    }

    /// Marks the silent series that a reduce accounts for.
    pub(super) fn claim_removed(&mut self, now: Time) {
        let Some(max_age) = self.max_age.filter(|_| !self.removals.is_empty()) else { return };
        let history = &self.history;
        let reporting = history.all().filter_map(|(labels, series)| {
            let newest = series.newest(now).filter(|newest| newest.marker().is_none())?;
            Some((labels, series, newest.time))
        });
        let overdue = reporting.clone().filter(|(_, series, last)| {
            now - *last >= max_age || Cadence::is_overdue(series.entries(*last, now, 2), now)
        });
        let overdue: Vec<_> = overdue.map(|(labels, _, last)| (labels, last)).collect();
        let is_claimed = |labels: &Labels, target: &Name| {
            history.get(labels).is_some_and(|series| series.removed_by().contains(target))
        };
        let claimed = self.removals.claim(&overdue, reporting.map(|(labels, _, last)| (labels, last)), is_claimed);
        for (labels, target) in claimed {
            if let Some(series) = self.history.get_mut(&labels) {
                series.note_removal(target);
            }
        }
        self.removals.expire(now, max_age);
    }

    /// Its series, as they should be known after a restart.
    pub(super) fn list(&self, now: Time) -> Vec<Listed> {
        let silent_after = self.max_age.unwrap_or(Duration::hours(1));
        let listed = self.history.all().filter_map(|(labels, series)| {
            let newest = series.newest(Time::MAX)?;
            let attendance = match newest.marker() {
                Some(Marker::Ended) => Attendance::EndedAt(newest.time),
                Some(Marker::Awaited) => Attendance::SilentSince(newest.time),
                None if now - newest.time >= silent_after => Attendance::SilentSince(newest.time),
                Some(Marker::Failed | Marker::Idle) | None => Attendance::Reports,
            };
            let (labels, removed_by) = (labels.clone(), series.removed_by().into());
            Some(Listed { labels, joined: series.joined(), attendance, removed_by })
        });
        listed.collect()
    }

    /// Expects the series of before a restart. Those of a query have ended unless its next answer has them.
    pub(super) fn recall(&mut self, now: Time, listed: &[Listed], is_query: bool, interner: &mut Interner) {
        self.is_pushed |= !is_query;
        for Listed { labels, joined, attendance, removed_by } in listed {
            let series = self.history.entry(labels, *joined, interner);
            if series.newest(Time::MAX).is_some() {
                continue;
            }
            // A first sample or answer can be stamped a moment before the stream began.
            let before = now - Duration::seconds(1);
            match *attendance {
                Attendance::EndedAt(time) => series.mark(time.min(before), Marker::Ended, None),
                _ if is_query => series.mark(before, Marker::Ended, None),
                Attendance::SilentSince(time) => series.mark(time.min(before), Marker::Awaited, None),
                Attendance::Reports => series.mark(before, Marker::Awaited, None),
            }
            for target in removed_by {
                series.note_removal(target.clone());
            }
        }
    }
}
