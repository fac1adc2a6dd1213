//! An alert: it fires once, resolves once, and stays as it is while unknown.

use std::sync::Arc;

use super::trouble::{Awaited, Situation, closing_decision};
use super::{Calm, Farewell, Silences, Trouble, absence, explain, sequence};
use crate::decision::{Decision, Departure, Detail, Effects, Subject};
use crate::evidence::{Grade, Partial, Table, Unknown, Value, Whereabouts};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{Alert, Condition, EventKind, Formula, Kind, PolicySet};
use crate::readings::{Bindings, Terms, TickView, Truth};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default)]
pub struct AlertState {
    pub signals: OrderedMap<Labels, Signal>,
    /// Why there is no instance.
    pub vacancy: Option<Unknown>,
    pub ticked: Option<Time>,
    /// When any series was last seen, or else when watching began.
    pub heard: Option<Time>,
    pub fingerprint: Fingerprint,
    pub silences: Silences,
}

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

pub(super) type Findings = OrderedMap<Labels, Result<Evidence, Unknown>>;

impl Evidence {
    pub(super) fn holds(&self) -> bool {
        match *self {
            Evidence::When { holds, .. } | Evidence::Absent { holds, .. } => holds,
            Evidence::Sequence(matched) => matched.is_some(),
        }
    }

    fn of_truth(now: Time, formula: &Formula, Truth { holds, from, terms }: Truth) -> Evidence {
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
    fn new() -> Signal {
        Signal {
            firing: None,
            fired_on: None,
            streak: 0,
            newest: Time::MIN,
            evidence: Ok(Evidence::Sequence(None)),
            calm: None,
            awaited: None,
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
    fn may_still_match(&self, now: Time, alert: &Alert) -> bool {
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

impl AlertState {
    pub fn tick(&mut self, view: &TickView, alert: &Alert, effects: &mut Effects) {
        match &alert.condition {
            Condition::When(formula) => {
                let findings = when(view, formula);
                let why_empty = view.why_no_instance(formula);
                self.drop_departed(view, alert, &findings, |labels| view.whereabouts(formula, labels), effects);
                self.take_findings(view, alert, findings, why_empty, effects);
            }
            Condition::Absent { reading, within } => absence::tick(self, view, alert, *reading, *within, effects),
            Condition::Sequence { steps, within, by } => {
                let is_firing =
                    |labels: &Labels| self.signals.get(labels).is_some_and(|signal| signal.firing.is_some());
                let (findings, why_empty) = sequence::find(view, steps, *within, by, alert.common.every, is_firing);
                let why_hidden = sequence::outages(view, steps);
                let whereabouts = |labels: &Labels| why_hidden(labels).map_or(Whereabouts::Ended, Whereabouts::Hidden);
                self.drop_departed(view, alert, &findings, whereabouts, effects);
                self.take_findings(view, alert, findings, why_empty, effects);
            }
        }
    }

    fn take_findings(
        &mut self,
        view: &TickView,
        alert: &Alert,
        findings: Findings,
        why_empty: Option<Unknown>,
        effects: &mut Effects,
    ) {
        for (labels, evidence) in findings {
            let signal = self.signal(&labels);
            if evidence.is_ok() {
                signal.awaited = None;
            }
            signal.take(view, alert, &labels, evidence, effects);
        }
        self.vacancy = why_empty.filter(|_| self.signals.is_empty());
        self.ticked = Some(view.now);
    }

    pub(super) fn signal(&mut self, labels: &Labels) -> &mut Signal {
        self.signals.entry(labels.clone()).or_insert_with(Signal::new)
    }

    /// Drops the instances that have no finding and are over. The others without one are unknown.
    pub(super) fn drop_departed(
        &mut self,
        view: &TickView,
        alert: &Alert,
        findings: &Findings,
        whereabouts: impl Fn(&Labels) -> Whereabouts,
        effects: &mut Effects,
    ) {
        let with_results = std::cell::LazyCell::new(|| {
            let rows = findings.iter().filter(|(_, evidence)| evidence.is_ok());
            let rows = rows.map(|(labels, _)| (labels.clone(), Ok(Value::new_at(view.now, 0.0))));
            Table::of(alert.common.name.clone(), rows.collect())
        });
        let is_listed = std::cell::LazyCell::new(|| view.is_listed(view.policies.read_by_alert(alert)));
        let situation = Situation {
            now: view.now,
            forget_after: match alert.condition {
                // A match ends by itself.
                Condition::Sequence { within, .. } => Some(within),
                Condition::When(_) | Condition::Absent { .. } => alert.common.forget_after,
            },
            is_listed: &|| *is_listed,
            has_result: &|labels| with_results.has_partner(labels),
        };
        self.signals.retain(|labels, signal| {
            if findings.contains_key(labels) || signal.may_still_match(view.now, alert) {
                return true;
            }
            match situation.departure(labels, whereabouts(labels), signal.awaited, signal.firing.is_some()) {
                Ok(cause) => {
                    let subject = Subject { time: view.now, kind: Kind::Alert, name: &alert.common.name, labels };
                    if signal.firing.is_some() {
                        effects.decisions.push(closing_decision(subject, EventKind::Resolve, cause));
                    }
                    false
                }
                Err(why) => {
                    signal.take(view, alert, labels, Err(why), effects);
                    true
                }
            }
        });
    }

    /// Whether, with no data, it will never change again.
    pub fn is_at_rest(&self) -> bool {
        self.signals.values().all(|signal| signal.firing.is_some() && signal.awaited.is_none() && signal.calm.is_none())
    }

    pub fn end_deleted(&self, time: Time, name: &Name, effects: &mut Effects) {
        for (labels, _) in self.signals.iter().filter(|(_, signal)| signal.firing.is_some()) {
            let subject = Subject { time, kind: Kind::Alert, name, labels };
            let decision = closing_decision(subject, EventKind::Resolve, Departure::Deleted);
            effects.decisions.push(Decision { silenced: self.silences.untold.contains(labels), ..decision });
        }
    }

    /// Drops the instances that wait for series which will not return.
    pub fn forget(&mut self, name: &Name, farewell: &Farewell, effects: &mut Effects) {
        let is_over = |labels: &Labels, signal: &mut Signal| match (&signal.evidence, signal.lack()) {
            (Err(why), _) => why.is_silence() && farewell.ends(labels, signal.awaited),
            (Ok(Evidence::Absent { holds, .. }), _) => *holds && farewell.ends(labels, signal.awaited),
            // Its condition is false, and all that it waits for is the series behind `resolve_when`.
            (Ok(_), Some(why)) => farewell.names(labels) && (why.is_silence() || matches!(why, Unknown::NoPartner(_))),
            (Ok(_), None) => false,
        };
        for (labels, _) in self.signals.extract_if(.., is_over).filter(|(_, signal)| signal.firing.is_some()) {
            let subject = Subject { time: farewell.now, kind: Kind::Alert, name, labels: &labels };
            effects.decisions.push(closing_decision(subject, EventKind::Resolve, Departure::Retired));
        }
    }

    pub fn troubles(&self, policies: &PolicySet, alert: &Alert) -> Vec<Trouble> {
        let trouble = |(labels, signal): (&Labels, &Signal)| {
            let since = signal.firing?;
            Some(Trouble { labels: labels.clone(), since, value: signal.fired_on, reason: signal.why(policies, alert) })
        };
        self.signals.iter().filter_map(trouble).collect()
    }

    /// A firing keeps its time unless that is now in the future, since Alertmanager knows it by that.
    pub fn jump(&mut self, jump: Jump) {
        for signal in self.signals.values_mut() {
            signal.firing = signal.firing.map(|time| time.min(jump.to));
            if let Some(since) = signal.calm.as_mut().and_then(|calm| calm.since.as_mut()) {
                *since = jump.past(*since);
            }
            if let Some(Awaited::Restart(since) | Awaited::Edit(since)) = &mut signal.awaited {
                *since = jump.past(*since);
            }
        }
        self.heard = self.heard.map(|time| jump.past(time));
        self.silences.jump(jump);
    }

    /// Carries the state over to a definition. If that computes something else, counting starts again.
    pub fn adapt(&mut self, now: Time, alert: &Alert) {
        let before = std::mem::replace(&mut self.fingerprint, alert.fingerprint);
        if before != alert.fingerprint && before != Fingerprint::default() {
            self.heard = None;
            for signal in self.signals.values_mut() {
                signal.streak = 0;
                signal.calm = None;
                signal.awaited = Some(Awaited::Edit(now));
            }
        }
    }
}

fn when(view: &TickView, formula: &Formula) -> Findings {
    let findings = view.instances(formula).into_iter().map(|labels| {
        let truth = view.verdict(formula, Bindings::of(&labels));
        (labels, truth.map(|truth| Evidence::of_truth(view.now, formula, truth)))
    });
    findings.collect()
}
