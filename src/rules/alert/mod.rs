//! An alert: it fires once, resolves once, and stays as it is while unknown.

mod absence;
mod calm;
mod sequence;
mod signal;

pub use self::calm::Calm;
pub use self::signal::{Evidence, Signal};
use super::trouble::{Awaited, Situation, closing_decision};
use super::{Farewell, Silences, Trouble};
use crate::decision::{Decision, Departure, Effects, Subject};
use crate::evidence::{Table, Unknown, Value, Whereabouts};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{Alert, Condition, EventKind, Formula, Kind, PolicySet};
use crate::readings::{Bindings, TickView};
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

type Findings = OrderedMap<Labels, Result<Evidence, Unknown>>;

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
            if std::mem::take(&mut signal.has_lost_a_series) && evidence.is_err() {
                if signal.firing.is_some() {
                    effects.decisions.push(resolution(view.now, &alert.common.name, &labels, Departure::Retired));
                }
                self.signals.shift_remove(&labels);
                continue;
            }
            if evidence.is_ok() {
                signal.awaited = None;
            }
            signal.take(view, alert, &labels, evidence, effects);
        }
        self.vacancy = why_empty.filter(|_| self.signals.is_empty());
        self.ticked = Some(view.now);
    }

    fn signal(&mut self, labels: &Labels) -> &mut Signal {
        self.signals.entry(labels.clone()).or_insert_with(Signal::new)
    }

    /// Drops the instances that have no finding and are over. The others without one are unknown.
    fn drop_departed(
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
                    if signal.firing.is_some() {
                        effects.decisions.push(resolution(view.now, &alert.common.name, labels, cause));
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
            let decision = resolution(time, name, labels, Departure::Deleted);
            effects.decisions.push(Decision { silenced: self.silences.untold.contains(labels), ..decision });
        }
    }

    /// Drops the instances that wait for series which will not return.
    pub fn forget(&mut self, name: &Name, farewell: &Farewell, effects: &mut Effects) {
        let waits_in_vain = |labels: &Labels, signal: &Signal| match (&signal.evidence, signal.lack()) {
            (Err(why), _) => why.is_silence() && farewell.ends(labels, signal.awaited),
            (Ok(Evidence::Absent { holds, .. }), _) => *holds && farewell.ends(labels, signal.awaited),
            // Its condition is false, and all that it waits for is the series behind `resolve_when`.
            (Ok(_), Some(why)) => farewell.names(labels) && (why.is_silence() || matches!(why, Unknown::NoPartner(_))),
            (Ok(_), None) => false,
        };
        let is_over = |labels: &Labels, signal: &mut Signal| {
            signal.has_lost_a_series |= farewell.takes_from(labels);
            farewell.takes_all(labels) || waits_in_vain(labels, signal)
        };
        let had_instances = !self.signals.is_empty();
        for (labels, _) in self.signals.extract_if(.., is_over).filter(|(_, signal)| signal.firing.is_some()) {
            effects.decisions.push(resolution(farewell.now, name, &labels, Departure::Retired));
        }
        // Otherwise `absent` would fire again at once, for having no series at all.
        if had_instances && self.signals.is_empty() {
            self.heard = self.heard.and(Some(farewell.now));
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

/// Of a firing instance that is dropped.
fn resolution(time: Time, name: &Name, labels: &Labels, cause: Departure) -> Decision {
    closing_decision(Subject { time, kind: Kind::Alert, name, labels }, EventKind::Resolve, cause)
}

fn when(view: &TickView, formula: &Formula) -> Findings {
    let findings = view.instances(formula).into_iter().map(|labels| {
        let truth = view.verdict(formula, Bindings::of(&labels));
        (labels, truth.map(|truth| Evidence::of_truth(view.now, formula, truth)))
    });
    findings.collect()
}
