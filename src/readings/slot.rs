//! One metric in a store: its history, and how its collection has gone.

use super::saving::Chain;
use super::{History, Previous, Retention};
use crate::evidence::{
    Absence, Cadence, Gap, GapCause, Gaps, Lack, Lateness, Removals, Sender, Table, Unknown, Unseen,
};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Interner, Labels, Name};
use crate::policy::{Metric, MetricId, MetricKind, Reader};
use crate::time::{Duration, Time};

/// How long after samples were turned away there may be series that never got in.
const REFUSAL_LASTS: Duration = Duration::minutes(5);
/// How long series that are known only by their number are waited for.
const UNLISTED_AWAITED: Duration = Duration::hours(1);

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
    /// Whether its series only name providers, and have no samples.
    pub(super) is_builtin: bool,
    /// How many series it had before a restart, if they are not known one by one.
    pub(super) unlisted: u64,
    /// When samples last arrived, and when some were last turned away.
    pub(super) arrived: Option<Time>,
    pub(super) refused: Option<Time>,
    /// The times in which all its series lack samples.
    pub(super) gaps: Gaps,
    pub(super) lateness: Lateness,
    pub(super) removals: Removals,
    /// For a defined metric: when it was last computed, and what that said of instances without a row.
    pub(super) computed: Option<Time>,
    pub(super) unseen: Vec<Unseen>,
    pub(super) absent: Vec<(Labels, Absence)>,
    /// For a defined metric that uses it.
    pub(super) previous: Option<Previous>,
    /// For a query whose default stands in: since when, and when it last did.
    pub(super) standing_in: Option<(Time, Time)>,
    pub(super) chain: Option<Chain>,
    pub(super) resumption: Option<Resumption>,
}

/// What a defined metric gives at one tick.
pub(super) struct Computation {
    pub table: Table,
    /// For the next tick, if it uses that.
    pub previous: Option<Previous>,
}

/// When the history that a slot began with was saved, and when it was taken up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resumption {
    pub saved: Time,
    pub resumed: Time,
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
            is_builtin: matches!(metric.kind, MetricKind::Builtin(_)),
            unlisted: 0,
            arrived: None,
            refused: None,
            gaps: Gaps::default(),
            lateness: Lateness::default(),
            removals: Removals::default(),
            computed: None,
            unseen: if metric.is_computed() { vec![pending] } else { Vec::new() },
            absent: Vec::new(),
            previous: metric.uses_previous().then(Previous::default),
            standing_in: None,
            chain: None,
            resumption: None,
        }
    }

    /// For another stream, which stores pieces of its own.
    pub(super) fn copy(&self) -> Slot {
        Slot { chain: None, ..self.clone() }
    }

    /// Takes what outlasts a change of reader from the eldest of the `others` that compute the same.
    pub(super) fn inherit<'a>(&mut self, metric: &Metric, others: impl Iterator<Item = &'a Slot>) {
        if self.previous.is_none() && metric.archive().is_none() {
            return;
        }
        let kin = others.filter(|other| other.identity == self.identity);
        let Some(eldest) = kin.min_by_key(|other| other.history.kept_since()) else { return };
        self.previous.clone_from(&eldest.previous);
        if metric.archive().is_some() {
            self.history.clone_from(&eldest.history);
            self.gaps.clone_from(&eldest.gaps);
        }
    }

    /// Notes that samples were dropped on their way here.
    pub(super) fn lose(&mut self, now: Time) {
        self.refused = Some(now);
        self.gaps.add(Gap { from: self.arrived.unwrap_or(self.wanted_since), to: now, cause: GapCause::Dropped });
    }

    /// Takes the result of a defined metric.
    pub(super) fn record(&mut self, now: Time, Computation { table, previous }: Computation, interner: &mut Interner) {
        self.history.record(now, &table, interner);
        if let Some(from) = self.computed {
            for cause in table.gap_causes() {
                self.gaps.add(Gap { from, to: now, cause });
            }
        }
        self.previous = previous;
        self.computed = Some(now);
        self.unseen = table.unseen;
        self.absent = table.absent;
    }

    /// The series that it may lack for reasons of its own, which feeds do not know of. If it has rounds, the first is
    /// over after the `longest_round`, since a sender that takes longer would be stale.
    pub(super) fn unseen(&self, now: Time, longest_round: Option<Duration>) -> Vec<Unseen> {
        let mut unseen = self.unseen.clone();
        let mut lacks = |lack| unseen.push(Unseen { labels: Labels::default(), lack });
        if let Some(refused) = self.refused.filter(|&refused| now - refused < REFUSAL_LASTS) {
            lacks(Lack::Outage(Unknown::Dropped(self.name.clone(), refused)));
        }
        let first_round = self.history.rounds().first_since().filter(|&since| Some(now - since) < longest_round);
        // A series without labels has no siblings to wait for.
        if let Some(since) = first_round.filter(|_| self.history.all().any(|(labels, _)| !labels.is_empty())) {
            lacks(Lack::FirstRound { metric: self.name.clone(), since });
        } else if self.awaits_the_unlisted(now) {
            lacks(Lack::Outage(Unknown::Unlisted(self.name.clone(), self.unlisted)));
        }
        unseen
    }

    pub(super) fn awaits_the_unlisted(&self, now: Time) -> bool {
        let is_short = (self.history.all().len() as u64) < self.unlisted;
        is_short && (self.arrived.is_none() || now - self.wanted_since < UNLISTED_AWAITED)
    }

    /// Marks the silent series that a reduce accounts for.
    pub(super) fn claim_removed(&mut self, now: Time) {
        if self.removals.is_empty() {
            return;
        }
        let history = &self.history;
        let senders = history.all().filter_map(|(labels, series)| {
            let last = series.newest(now).filter(|newest| newest.marker().is_none())?.time;
            let is_overdue = last < now && Cadence::is_overdue(series.entries(last, now, 2), now);
            Some(Sender { labels, last, is_overdue })
        });
        let is_claimed = |labels: &Labels, target: &Name| {
            history.get(labels).is_some_and(|series| series.removed_by().contains(target))
        };
        let claimed = self.removals.claim(now, &senders.collect::<Vec<_>>(), is_claimed);
        for (labels, target) in claimed {
            if let Some(series) = self.history.get_mut(&labels) {
                series.note_removal(target);
            }
        }
        self.removals.expire(now);
    }
}
