//! One instance of an alert: what a tick found, and how that makes it fire and resolve.

use std::sync::Arc;

use super::Calm;
use crate::decision::{Detail, Effects, Subject};
use crate::evidence::{Grade, Partial, Unknown};
use crate::metrics::Labels;
use crate::policy::{Alert, Condition, EventKind, Formula, Kind, PolicySet};
use crate::readings::{Bindings, Terms, TickView, Truth};
use crate::rules::{Awaited, explain};
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Signal {
    pub firing: Option<Time>,
    /// The value that it last fired on.
    pub fired_on: Option<f64>,
    pub streak: u32,
    pub newest: Time,
    pub evidence: Result<Evidence, Unknown>,
    /// While it waits to resolve, and at the tick at which it does.
    pub calm: Option<Box<Calm>>,
    /// After a restart or an edit, until there is data for it again.
    pub awaited: Option<Awaited>,
    /// From a `forget` until the next tick, which shows whether the series that are left still give a result.
    pub has_lost_a_series: bool,
}

/// What a tick found.
#[derive(Clone, Debug)]
pub enum Evidence {
    When {
        holds: bool,
        newest: Time,
        terms: Terms,
        /// What its values lack, which has not kept it from a verdict.
        partial: Option<Arc<Partial>>,
    },
    Absent {
        holds: bool,
        heard: Time,
    },
    /// The first and last time of the latest match that still counts.
    Sequence(Option<(Time, Time)>),
}

impl Evidence {
    pub(super) fn holds(&self) -> bool {
        match *self {
            Evidence::When { holds, .. } | Evidence::Absent { holds, .. } => holds,
            Evidence::Sequence(matched) => matched.is_some(),
        }
    }

    pub(super) fn of_truth(now: Time, formula: &Formula, Truth { holds, from, terms }: Truth) -> Evidence {
        // A condition without metrics has no samples to wait for, so each tick counts.
        let newest = if formula.metrics().is_empty() { now } else { from.newest };
        Evidence::When { holds, newest, terms, partial: from.partial }
    }

    /// The first metric of a `when`, or the seconds of an absence.
    fn value(&self, now: Time, condition: &Condition) -> Option<f64> {
        match (self, condition) {
            (Evidence::When { terms, .. }, Condition::When(formula)) => {
                *terms.get(formula.named_metrics().next()?.0)?
            }
            (Evidence::Absent { heard, .. }, _) => Some((now - *heard).as_seconds()),
            (Evidence::When { .. } | Evidence::Sequence(_), _) => None,
        }
    }

    pub(super) fn of_formula(&self, formula: &Formula) -> String {
        let mut words = format!("`{formula}` is {}", self.holds());
        let Evidence::When { terms, partial, .. } = self else { return words };
        let terms = explain::terms(formula, terms);
        if !terms.is_empty() {
            words += &format!(" ({})", terms.join(", "));
        }
        if let Some(partial) = partial {
            words += &format!(" on partial data ({})", partial.lack);
        }
        words
    }

    fn in_words(&self, policies: &PolicySet, condition: &Condition) -> String {
        match (self, condition) {
            (Evidence::When { .. }, Condition::When(formula)) => self.of_formula(formula),
            (Evidence::Absent { holds, heard }, Condition::Absent { reading, within }) => {
                let long = if *holds { "at least" } else { "less than" };
                format!("{} has been silent since {heard}, which is {long} {within}", policies[*reading].selector)
            }
            (Evidence::Sequence(Some((first, last))), _) => {
                format!("its steps were met in order from {first} to {last}")
            }
            (Evidence::Sequence(None), Condition::Sequence { within, .. }) => {
                format!("no match of its steps has ended in the last {within}")
            }
            (Evidence::When { .. } | Evidence::Absent { .. } | Evidence::Sequence(None), _) => {
                "it has not been evaluated since it was edited".into()
            }
        }
    }
}

impl Signal {
    pub(super) fn new() -> Signal {
        Signal {
            firing: None,
            fired_on: None,
            streak: 0,
            newest: Time::MIN,
            evidence: Ok(Evidence::Sequence(None)),
            calm: None,
            awaited: None,
            has_lost_a_series: false,
        }
    }

    pub fn resumed(now: Time, firing: Option<Time>) -> Signal {
        Signal { firing, evidence: Err(Unknown::Restarted), awaited: Some(Awaited::Restart(now)), ..Signal::new() }
    }

    pub(super) fn take(
        &mut self,
        view: &TickView,
        alert: &Alert,
        labels: &Labels,
        evidence: Result<Evidence, Unknown>,
        effects: &mut Effects,
    ) {
        self.evidence = evidence;
        let Some(event) = self.count(view, alert, labels) else { return };
        let value = self.evidence.as_ref().ok().and_then(|evidence| evidence.value(view.now, &alert.condition));
        self.fired_on = value.filter(|_| event == EventKind::Fire);
        let subject = Subject { time: view.now, kind: Kind::Alert, name: &alert.common.name, labels };
        effects.decisions.push(subject.decides(event, Detail::of_value(value), self.why(view.policies, alert)));
    }

    /// Counts the evidence, and gives the event that it leads to.
    fn count(&mut self, view: &TickView, alert: &Alert, labels: &Labels) -> Option<EventKind> {
        let calm = self.calm.take();
        let Ok(evidence) = &self.evidence else {
            // A restart alone breaks no streak.
            if self.awaited.is_none() {
                self.streak = 0;
            }
            return None;
        };
        let newest = if let Evidence::When { newest, .. } = *evidence { newest } else { view.now };
        let has_new_sample = newest > self.newest;
        self.newest = self.newest.max(newest);
        if evidence.holds() {
            // One sample never counts twice: a hit on old data holds the count.
            self.streak = self.streak.saturating_add(has_new_sample.into());
            if self.firing.is_some() || self.streak < alert.frequency {
                return None;
            }
            self.firing = Some(view.now);
            return Some(EventKind::Fire);
        }
        self.streak = 0;
        self.firing?;
        let calm = self.calm.insert(calm.unwrap_or_default());
        calm.all_clear = alert.resolve_when.as_ref().map(|formula| {
            let truth = view.all_clear(formula, Bindings::of(labels))?;
            Ok(Evidence::of_truth(view.now, formula, truth))
        });
        if !calm.observe(view.now, alert.resolve_after, has_new_sample) {
            return None;
        }
        self.firing = None;
        Some(EventKind::Resolve)
    }

    /// Whether it fires on a match whose samples a restart or an edit has lost, and that may still count.
    pub(super) fn may_still_match(&self, now: Time, alert: &Alert) -> bool {
        let Condition::Sequence { within, .. } = alert.condition else { return false };
        self.firing.is_some() && self.awaited.is_some_and(|awaited| now - awaited.since() < within)
    }

    /// What keeps it from being judged.
    pub fn lack(&self) -> Option<&Unknown> {
        self.evidence.as_ref().err().or_else(|| self.calm.as_ref()?.lack())
    }

    pub fn grade(&self) -> Grade {
        self.lack().map_or(Grade::Whole, Unknown::grade)
    }

    pub fn why(&self, policies: &PolicySet, alert: &Alert) -> String {
        match &self.evidence {
            Ok(evidence) if evidence.holds() => {
                format!(
                    "{}, {} of {}",
                    evidence.in_words(policies, &alert.condition),
                    self.streak.min(alert.frequency),
                    alert.frequency
                )
            }
            Ok(evidence) => {
                let calm = self.calm.as_ref().map(|calm| calm.in_words(alert, self.firing.is_some()));
                evidence.in_words(policies, &alert.condition) + &*calm.unwrap_or_default()
            }
            Err(unknown) => explain::undecided(unknown, "it"),
        }
    }
}
