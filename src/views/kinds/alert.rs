//! What there is to show of an alert.

use serde_json::json;

use super::{Fact, Gauge, Legend, Point, PolicyView, Reasoning, State, silence_of, silences_in_words, with_reason};
use crate::control::InForce;
use crate::engine::Snapshot;
use crate::evidence::Unknown;
use crate::metrics::Labels;
use crate::policy::{Alert, Kind, Policy, PolicySet};
use crate::rules::{AlertState, Signal};
use crate::time::Time;
use crate::views::Health;

pub struct AlertView<'a> {
    policies: &'a PolicySet,
    alert: &'a Alert,
    state: &'a AlertState,
}

impl<'a> PolicyView<'a> for AlertView<'a> {
    type Instance = Signal;

    const KIND: Kind = Kind::Alert;

    const STATES: &'static [State<Signal>] = &[("firing", is_firing), ("unknown", is_unknown), ("quiet", |_| true)];

    const FACTS: &'static [Fact<Signal>] = &[("firing", |signal| json!(is_firing(signal)))];

    const LEGEND: Legend = Legend { lines: &[("state", "main")], trouble: "firing", levels: &["quiet", "firing"] };

    fn gauges() -> Vec<Gauge<Self, Signal>> {
        vec![
            Gauge::flag("alert_firing", "1 while the alert fires.", is_firing),
            Gauge::flag("alert_unknown", "1 if it is unknown whether the alert holds.", is_unknown)
                .also_when_vacant(|_| true),
            Gauge::of_policy("alert_silenced", "1, and present only, while the alert has a silence.", |view: &Self| {
                (!view.state.silences.list.is_empty()).then_some(1.0)
            }),
        ]
    }

    fn of(snapshot: &'a Snapshot, Policy { index, .. }: Policy<'a>) -> Self {
        let policies = &*snapshot.policies;
        AlertView { policies, alert: &policies.alerts[index], state: &snapshot.alerts[index] }
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &Signal)> {
        self.state.signals.iter()
    }

    fn vacancy(&self) -> Option<&Unknown> {
        self.state.vacancy.as_ref()
    }

    fn health(&self, _: &Labels, signal: &Signal) -> Health {
        Health::of(signal.grade()).busy_if(signal.streak > 0).trouble_if(is_firing(signal))
    }

    fn since(&self, _: &Labels, signal: &Signal) -> Option<Time> {
        signal.firing
    }

    fn controls(&self) -> Vec<InForce<'a>> {
        silences_in_words(&self.state.silences)
    }

    fn point(&self, _: &Labels, signal: &Signal) -> Point {
        Point {
            lines: [Some(is_firing(signal).into()), None, None, None],
            zone: None,
            grade: signal.grade(),
            is_in_trouble: is_firing(signal),
        }
    }

    fn describe(&self, signal: &Signal) -> String {
        let why = match &signal.evidence {
            Err(unknown) => Some(unknown.to_string()),
            Ok(_) => (is_firing(signal) || signal.streak > 0).then(|| signal.why(self.policies, self.alert)),
        };
        match (signal.firing, why) {
            (Some(since), why) => with_reason(format!("firing since {since}"), why),
            (None, Some(why)) if signal.evidence.is_err() => why,
            (None, why) => with_reason("not firing".into(), why),
        }
    }

    fn explain(&self, labels: &Labels, signal: &Signal) -> Reasoning {
        let (outcome, mut details) = match signal.firing {
            Some(since) => ("firing", vec![format!("It fired at {since}.")]),
            None => ("not firing", Vec::new()),
        };
        details.extend(silence_of(&self.state.silences, labels));
        Reasoning { outcome: outcome.into(), why: signal.why(self.policies, self.alert) + ".", details }
    }
}

fn is_firing(signal: &Signal) -> bool {
    signal.firing.is_some()
}

fn is_unknown(signal: &Signal) -> bool {
    signal.lack().is_some()
}
