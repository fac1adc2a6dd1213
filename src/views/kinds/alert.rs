//! What there is to show of an alert.

use serde_json::json;

use super::{Fact, Gauge, Legend, Point, PolicyView, Reasoning, State, with_reason};
use crate::engine::Snapshot;
use crate::evidence::Unknown;
use crate::metrics::Labels;
use crate::policy::{Alert, Kind, Policy, PolicySet};
use crate::rules::{AlertState, Signal};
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

    fn health(signal: &Signal) -> Health {
        Health::of(signal.grade()).busy_if(signal.streak > 0).trouble_if(is_firing(signal))
    }

    fn point(&self, signal: &Signal) -> Point {
        Point {
            lines: [Some(is_firing(signal).into()), None, None, None],
            zone: None,
            grade: signal.grade(),
            is_in_trouble: is_firing(signal),
        }
    }

    fn describe(&self, signal: &Signal) -> String {
        match (signal.firing, signal.evidence.as_ref().err()) {
            (Some(since), unknown) => with_reason(format!("firing since {since}"), unknown),
            (None, Some(unknown)) => unknown.to_string(),
            (None, None) => "not firing".into(),
        }
    }

    fn explain(&self, _: &Labels, signal: &Signal) -> Reasoning {
        let (outcome, details) = match signal.firing {
            Some(since) => ("firing", vec![format!("It fired at {since}.")]),
            None => ("not firing", Vec::new()),
        };
        Reasoning { outcome: outcome.into(), why: signal.why(self.policies, self.alert) + ".", details }
    }
}

fn is_firing(signal: &Signal) -> bool {
    signal.firing.is_some()
}

fn is_unknown(signal: &Signal) -> bool {
    signal.lack().is_some()
}
