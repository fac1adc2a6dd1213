//! What there is to show of a target. Its instances are its capacities.

use serde_json::json;

use super::{
    Fact, Gauge, Legend, Point, PolicyView, Reasoning, RuleView, State, after_controls, with_reason, without_instance,
    worst_instance,
};
use crate::control::InForce;
use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::metrics::Labels;
use crate::policy::{Direction, Kind, Mode, Policy, Target};
use crate::rules::{
    Capacity, Drift, Hold, TargetState, Verdict, explain_capacity, what_holds_it, what_is_amiss, why_it_moves_or_waits,
};
use crate::time::Time;
use crate::views::{Health, MOST_SHOWN};

pub struct TargetView<'a> {
    snapshot: &'a Snapshot,
    target: &'a Target,
    state: &'a TargetState,
}

impl<'a> PolicyView<'a> for TargetView<'a> {
    type Instance = Capacity;

    const KIND: Kind = Kind::Target;

    const STATES: &'static [State<Capacity>] = &[
        ("unknown", |capacity| capacity.desired().is_none()),
        ("switched_off", |capacity| capacity.switched_off),
        ("on", |_| true),
    ];

    const FACTS: &'static [Fact<Capacity>] = &[("capacity", |capacity| json!(capacity.acting()))];

    const LEGEND: Legend = Legend {
        lines: &[("capacity", "main"), ("max", "grey limit"), ("min", "grey limit"), ("observed", "down")],
        trouble: "paused, set, off or short",
        levels: &[],
    };

    fn gauges() -> Vec<Gauge<Self, Capacity>> {
        vec![
            Gauge::number("target_desired", "The capacity that the target should have.", |capacity: &Capacity| {
                capacity.desired().map(f64::from)
            }),
            Gauge::present_while(
                "target_switched_off",
                "1, and present only, while someone has set it to 0.",
                |capacity: &Capacity| capacity.switched_off,
            ),
            Gauge::present_while(
                "target_short",
                "1, and present only, while `current` has been below it for longer than `settle`.",
                Capacity::falls_short,
            ),
            Gauge::number(
                "target_proposed",
                "The capacity that a target in shadow mode would have.",
                |capacity: &Capacity| if capacity.is_guess { None } else { capacity.acting().map(f64::from) },
            )
            .only_if(|view: &Self| view.target.mode == Mode::Shadow),
            Gauge::of_policy("target_paused", "1, and present only, while the target is paused.", |view: &Self| {
                view.state.overrides.pause.is_some().then_some(1.0)
            }),
            Gauge::of_policy("target_set", "1, and present only, while a size is set by hand.", |view: &Self| {
                (!view.state.overrides.pins.is_empty()).then_some(1.0)
            }),
            Gauge::of_summary(
                "target_desired_overall",
                "The sum of the capacities of a target with `gauges: summary`.",
                |view: &Self| view.total(Capacity::desired),
            ),
        ]
    }

    fn of(snapshot: &'a Snapshot, policy: Policy<'a>) -> Self {
        TargetView::at(snapshot, policy.index)
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &Capacity)> {
        self.state.capacities.iter()
    }

    fn vacancy(&self) -> Option<&Unknown> {
        None
    }

    fn health(&self, labels: &Labels, capacity: &Capacity) -> Health {
        let grade = if capacity.verdict == Verdict::Unstarted { Grade::Unknown } else { capacity.grade() };
        let is_moving = matches!(capacity.verdict, Verdict::Held(Direction::Add, _) | Verdict::Moved { .. });
        let is_unsettled = capacity.is_guess || capacity.drift.is_some();
        let is_overridden = self.state.overrides.in_force(labels).is_some();
        Health::of(grade).busy_if(is_moving || is_unsettled).trouble_if(capacity.is_in_trouble() || is_overridden)
    }

    fn since(&self, labels: &Labels, capacity: &Capacity) -> Option<Time> {
        let short = if let Some(Drift::Shortfall { since, .. }) = capacity.drift { Some(since) } else { None };
        short.or(capacity.blind_since).max(self.state.overrides.in_force(labels).and_then(|terms| terms.since))
    }

    fn awaits_first_data(&self) -> bool {
        let rules = &self.target.rules;
        !rules.is_empty() && rules.iter().all(|&rule| RuleView::at(self.snapshot, rule).awaits_first_data())
    }

    fn controls(&self) -> Vec<InForce<'a>> {
        let mut controls = self.state.overrides.all();
        for InForce { terms, words, .. } in &mut controls {
            if terms.labels.keep(&self.target.by) != terms.labels {
                *words += ", to no effect, since an edit has changed its `by`";
            }
        }
        controls
    }

    fn point(&self, labels: &Labels, capacity: &Capacity) -> Point {
        let lines = [capacity.acting(), capacity.ceiling(), capacity.min.value, capacity.observed];
        Point {
            lines: lines.map(|number| number.map(f64::from)),
            zone: None,
            grade: capacity.grade(),
            is_in_trouble: capacity.is_in_trouble() || self.state.overrides.in_force(labels).is_some(),
        }
    }

    fn describe(&self, capacity: &Capacity) -> String {
        if capacity.switched_off {
            return "switched off; someone set it to 0".into();
        }
        let state = match (capacity.desired().zip(capacity.acting()), self.target.mode == Mode::Shadow) {
            (Some((desired, proposed)), true) => format!("desired {desired}, proposed {proposed}"),
            (Some((desired, _)), false) => format!("desired {desired}"),
            (None, _) => "its capacity is not known".into(),
        };
        let reason = what_is_amiss(capacity)
            .or_else(|| capacity.unobserved.as_ref().map(ToString::to_string))
            .or_else(|| why_it_moves_or_waits(&self.snapshot.policies, &self.snapshot.rules, self.target, capacity))
            .or_else(|| what_holds_it(&self.snapshot.policies, &self.snapshot.rules, capacity))
            .or_else(|| {
                capacity
                    .observed
                    .filter(|&seen| Some(seen) != capacity.desired())
                    .map(|seen| format!("{seen} were last seen"))
            });
        with_reason(state, reason)
    }

    fn explain(&self, labels: &Labels, capacity: &Capacity) -> Reasoning {
        let (outcome, why) = self.verdict(capacity);
        let votes = self.target.rules.iter().flat_map(|&rule| RuleView::at(self.snapshot, rule).votes(labels));
        let mut details = vec![self.circumstances(labels, capacity)];
        details.extend(votes.take(MOST_SHOWN));
        Reasoning { outcome, why, details }
    }

    fn status(&self) -> (Health, String) {
        let (health, summary) = worst_instance(self).unwrap_or_else(|| {
            let no_capacity = self.state.ticked.map(|_| Unknown::NoCapacity(self.target.common.name.clone()));
            without_instance(no_capacity.as_ref())
        });
        let controls = self.controls();
        (health.trouble_if(!controls.is_empty()), after_controls(&controls, summary))
    }
}

impl<'a> TargetView<'a> {
    /// By the target's position among the targets.
    pub fn at(snapshot: &'a Snapshot, index: usize) -> Self {
        TargetView { snapshot, target: &snapshot.policies.targets[index], state: &snapshot.targets[index] }
    }

    /// The sum of a number over the capacities that have it, if any has.
    pub fn total(&self, number: impl Fn(&Capacity) -> Option<u32>) -> Option<f64> {
        self.state.capacities.values().filter_map(number).map(f64::from).reduce(|sum, number| sum + number)
    }

    /// What it did with the capacities that an instance of a rule votes on.
    pub(super) fn verdicts(&self, voter: &Labels) -> impl Iterator<Item = String> {
        self.instances().filter(|(labels, _)| labels.agrees_with(voter)).map(|(labels, capacity)| {
            let (outcome, why) = self.verdict(capacity);
            format!("target {}{labels}: {outcome}. {why}", self.target.common.name)
        })
    }

    fn verdict(&self, capacity: &Capacity) -> (String, String) {
        explain_capacity(&self.snapshot.policies, &self.snapshot.rules, self.target, capacity)
    }

    /// A capacity's numbers, and whatever is unusual about it.
    fn circumstances(&self, labels: &Labels, capacity: &Capacity) -> String {
        let known = |number: Option<u32>| number.map_or("unknown".into(), |number| number.to_string());
        let [desired, min, max] = [capacity.desired(), capacity.min.value, capacity.max.value].map(known);
        let numbers = format!("The capacity is {desired} (min {min}, max {max})");
        let mut sentences = Vec::new();
        if let Some(observed) = capacity.observed {
            sentences.push(format!("{numbers}, and {observed} were last seen."));
            if let Some(why) = &capacity.unobserved {
                sentences.push(format!("What is running now is {}: {why}.", why.grade()));
            }
        } else {
            sentences.push(format!("{numbers}."));
        }
        if capacity.is_guess {
            let guess = "It has no `initial` or `current`, so its size is only a guess, and the gauge and the API do \
                not give it. They will after its first change, or once its rules have all their data and ask for no more.";
            sentences.push(guess.into());
        }
        if let Some(amiss) = what_is_amiss(capacity) {
            sentences.push(format!("Note that {amiss}."));
        }
        if let Some(course) = capacity.shadow {
            sentences.push(format!("In shadow mode it proposes {}.", course.capacity));
        }
        sentences.extend(self.state.overrides.pin_of(labels).map(|pin| format!("It is {}.", pin.in_words())));
        sentences.extend(self.state.overrides.pause.iter().map(|pause| format!("It is paused{pause}.")));
        if matches!(capacity.verdict, Verdict::Held(_, Hold::Paused | Hold::Pinned))
            && self.state.overrides.in_force(labels).is_none()
        {
            sentences.push("It has been resumed since, and goes on at its next tick.".into());
        }
        sentences.join(" ")
    }
}
