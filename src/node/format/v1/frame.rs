//! Format 1's frames. Fields that start with `_` take up their place, and are not carried over.

use serde::Deserialize;

use super::common::{Labels, Map, Time, frozen_enum};
use super::policy_records::{Course, Direction};
use super::reason::{Partial, Unknown};
use crate::node::format::frame::reasons::ReasonNumbers;
use crate::node::format::frame::stored::Frame;
use crate::node::format::frame::value::{self, stored_terms};
use crate::node::format::frame::{alert, rule, target, watchdog};

frozen_enum!(Cause => target::Cause { Votes, Limit, Fallback });
frozen_enum!(Objection => target::Objection { NotDue, Partial, MeetsAdd, Unknown });

#[derive(Deserialize)]
pub struct States {
    rules: Map<String, Rule>,
    targets: Map<String, Target>,
    watchdogs: Map<String, Watchdog>,
    alerts: Map<String, Alert>,
}

impl States {
    pub fn upgrade(self) -> Frame {
        let (mut frame, mut reasons) = (Frame::default(), ReasonNumbers::default());
        for (name, rule) in self.rules {
            rule.add_to(&mut frame, name, &mut reasons);
        }
        for (name, target) in self.targets {
            target.add_to(&mut frame, name, &mut reasons);
        }
        for (name, watchdog) in self.watchdogs {
            watchdog.add_to(&mut frame, name, &mut reasons);
        }
        for (name, alert) in self.alerts {
            alert.add_to(&mut frame, name, &mut reasons);
        }
        frame.reasons = reasons.into_reasons();
        frame
    }
}

#[derive(Deserialize)]
struct Value {
    number: f64,
    newest: Time,
    partial: Option<Partial>,
}

impl Value {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> value::Value {
        let partial = self.partial.map(|partial| partial.number(reasons));
        value::Value { number: self.number, newest: self.newest, partial }
    }
}

#[derive(Deserialize)]
struct Rule {
    instances: Map<Labels, Instance>,
    vacancy: Option<Unknown>,
    ticked: Option<Time>,
    fingerprint: u64,
}

impl Rule {
    fn add_to(self, frame: &mut Frame, name: String, reasons: &mut ReasonNumbers) {
        frame.rules.push(rule::Rule {
            name,
            instances: self.instances.len() as u64,
            vacancy: self.vacancy.map(|unknown| unknown.number(reasons)),
            ticked: self.ticked,
            fingerprint: self.fingerprint,
        });
        for (labels, instance) in self.instances {
            frame.labels.push(labels.0);
            frame.instances.push(instance.upgrade(reasons));
        }
    }
}

#[derive(Deserialize)]
struct Instance {
    value: Result<Value, Unknown>,
    add: Side,
    reduce: Side,
    newest: Time,
    fresh: bool,
    _held: bool,
}

impl Instance {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> rule::Instance {
        let (value, unknown) = match self.value {
            Ok(value) => (Some(value.upgrade(reasons)), 0),
            Err(unknown) => (None, unknown.number(reasons)),
        };
        // Format 1 said what a side lacks only where that held back a reduce.
        let partial =
            if let Outcome::Partial(partial) = self.reduce.outcome { Some(partial.number(reasons)) } else { None };
        rule::Instance {
            value,
            unknown,
            add: self.add.upgrade(reasons),
            reduce: self.reduce.upgrade(reasons),
            newest: self.newest,
            fresh: self.fresh,
            partial,
            need: None,
        }
    }
}

#[derive(Deserialize)]
struct Side {
    outcome: Outcome,
    threshold: Option<f64>,
    terms: Vec<Option<f64>>,
    streak: u32,
    counted: u32,
    requests: u32,
}

#[derive(Deserialize)]
enum Outcome {
    Absent,
    Pending,
    Blind,
    Unknown(Unknown),
    Missed,
    Gated,
    Partial(Partial),
    Conflict,
    Met { step: u32 },
}

impl Side {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> rule::Side {
        let (outcome, detail) = match self.outcome {
            Outcome::Absent => (rule::Outcome::Absent, 0),
            Outcome::Pending => (rule::Outcome::Pending, 0),
            Outcome::Blind => (rule::Outcome::Blind, 0),
            Outcome::Unknown(unknown) => (rule::Outcome::Unknown, unknown.number(reasons)),
            Outcome::Missed => (rule::Outcome::Missed, 0),
            Outcome::Gated => (rule::Outcome::Gated, 0),
            Outcome::Partial(_) => (rule::Outcome::Partial, 0),
            Outcome::Conflict => (rule::Outcome::Conflict, 0),
            Outcome::Met { step } => (rule::Outcome::Met, step),
        };
        rule::Side {
            outcome: outcome.into(),
            detail,
            threshold: self.threshold,
            terms: stored_terms(&self.terms).collect(),
            streak: self.streak,
            counted: self.counted,
            requests: self.requests,
            working: None,
        }
    }
}

#[derive(Deserialize)]
struct Target {
    capacities: Map<Labels, Capacity>,
    paused: bool,
    ticked: Option<Time>,
}

impl Target {
    fn add_to(self, frame: &mut Frame, name: String, reasons: &mut ReasonNumbers) {
        let capacities = self.capacities.len() as u64;
        frame.targets.push(target::Target {
            name,
            capacities,
            paused: self.paused,
            ticked: self.ticked,
            overrides: None,
        });
        for (labels, capacity) in self.capacities {
            frame.labels.push(labels.0);
            frame.capacities.push(capacity.upgrade(reasons));
        }
    }
}

#[derive(Deserialize)]
struct Capacity {
    real: Option<Course>,
    shadow: Option<Course>,
    min: Limit,
    max: Limit,
    observed: Option<u32>,
    unobserved: Option<Unknown>,
    ordered: Option<Time>,
    switched_off: bool,
    blind_since: Option<Time>,
    heard: Time,
    dormant: bool,
    ballot: Ballot,
    verdict: Verdict,
}

impl Capacity {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> target::Capacity {
        target::Capacity {
            real: self.real.map(Course::upgrade),
            shadow: self.shadow.map(Course::upgrade),
            min: self.min.upgrade(reasons),
            max: self.max.upgrade(reasons),
            observed: self.observed,
            unobserved: self.unobserved.map(|unknown| unknown.number(reasons)),
            ordered: self.ordered,
            switched_off: self.switched_off,
            blind_since: self.blind_since,
            heard: self.heard,
            is_abandoned: self.dormant,
            is_guess: false,
            follows_min: false,
            drift: None,
            ballot: self.ballot.upgrade(),
            verdict: self.verdict.upgrade(),
        }
    }
}

#[derive(Deserialize)]
struct Limit {
    value: Option<u32>,
    unknown: Option<Unknown>,
    partial: bool,
}

impl Limit {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> target::Limit {
        let unknown = self.unknown.map(|unknown| unknown.number(reasons));
        target::Limit { value: self.value, unknown, partial: self.partial }
    }
}

#[derive(Deserialize)]
struct Ballot {
    add: Option<(u32, Voter)>,
    reduce: Option<(u32, Voter)>,
    objection: Option<(Objection, Voter)>,
    any_known: bool,
}

impl Ballot {
    fn upgrade(self) -> target::Ballot {
        let (add_step, adder) = self.add.unzip();
        let (reduce_step, reducer) = self.reduce.unzip();
        let (objection, objector) = self.objection.unzip();
        target::Ballot {
            adder: adder.map(Voter::upgrade),
            add_step: add_step.unwrap_or(0),
            reducer: reducer.map(Voter::upgrade),
            reduce_step: reduce_step.unwrap_or(0),
            objector: objector.map(Voter::upgrade),
            objection: objection.map_or(0, Objection::number),
            any_known: self.any_known,
        }
    }
}

#[derive(Deserialize)]
struct Voter {
    rule: String,
    labels: Option<Labels>,
}

impl Voter {
    fn upgrade(self) -> target::Voter {
        target::Voter { rule: self.rule, labels: self.labels.map(|labels| labels.0) }
    }
}

#[derive(Deserialize)]
enum Verdict {
    Unstarted,
    Steady,
    Held(Direction, Hold),
    Moved { from: u32, to: u32, cause: Cause },
}

impl Verdict {
    fn upgrade(self) -> target::Verdict {
        let of_kind = target::Verdict::of_kind;
        match self {
            Verdict::Unstarted => of_kind(target::VerdictKind::Unstarted),
            Verdict::Steady => of_kind(target::VerdictKind::Steady),
            Verdict::Held(direction, hold) => {
                let (hold, until) = hold.upgrade();
                let direction = direction.number();
                target::Verdict { direction, hold: hold.into(), until, ..of_kind(target::VerdictKind::Held) }
            }
            Verdict::Moved { from, to, cause } => {
                target::Verdict { from, to, cause: cause.number(), ..of_kind(target::VerdictKind::Moved) }
            }
        }
    }
}

#[derive(Deserialize)]
enum Hold {
    Paused,
    SwitchedOff,
    AtLimit,
    UnknownLimit,
    PartialLimit,
    Unobserved,
    Cooldown { until: Time },
    Settling { until: Time },
    Standby,
}

impl Hold {
    fn upgrade(self) -> (target::Hold, Time) {
        match self {
            Hold::Paused => (target::Hold::Paused, 0),
            Hold::SwitchedOff => (target::Hold::SwitchedOff, 0),
            Hold::AtLimit => (target::Hold::AtLimit, 0),
            Hold::UnknownLimit => (target::Hold::UnknownLimit, 0),
            Hold::PartialLimit => (target::Hold::PartialLimit, 0),
            Hold::Unobserved => (target::Hold::Unobserved, 0),
            Hold::Cooldown { until } => (target::Hold::Cooldown, until),
            Hold::Settling { until } => (target::Hold::Settling, until),
            Hold::Standby => (target::Hold::Standby, 0),
        }
    }
}

#[derive(Deserialize)]
struct Watchdog {
    queues: Map<Labels, Queue>,
    vacancy: Option<Unknown>,
    ticked: Option<Time>,
    fingerprint: u64,
}

impl Watchdog {
    fn add_to(self, frame: &mut Frame, name: String, reasons: &mut ReasonNumbers) {
        frame.watchdogs.push(watchdog::Watchdog {
            silences: None,
            name,
            queues: self.queues.len() as u64,
            vacancy: self.vacancy.map(|unknown| unknown.number(reasons)),
            ticked: self.ticked,
            fingerprint: self.fingerprint,
        });
        for (labels, queue) in self.queues {
            frame.labels.push(labels.0);
            frame.queues.push(queue.upgrade(reasons));
        }
    }
}

#[derive(Deserialize)]
struct Queue {
    armed: bool,
    tripped: Option<Time>,
    grace_until: Option<Time>,
    unknown: Option<Unknown>,
    failures: u32,
    last: Option<Check>,
    _held_until: Option<Time>,
}

impl Queue {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> watchdog::Queue {
        watchdog::Queue {
            armed: self.armed,
            tripped: self.tripped,
            grace_until: self.grace_until,
            unknown: self.unknown.map(|unknown| unknown.number(reasons)),
            failures: self.failures,
            last: self.last.map(|check| check.upgrade(reasons)),
        }
    }
}

#[derive(Deserialize)]
struct Check {
    depth: Value,
    processed: Value,
    capacity: f64,
    finding: Finding,
}

#[derive(Deserialize)]
enum Finding {
    First,
    Unarmed,
    CounterRestarted,
    Passed(f64, f64),
    Excused(f64, f64),
    Failed(f64, f64),
}

impl Check {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> watchdog::Check {
        let (finding, drained, earlier_depth) = match self.finding {
            Finding::First => (watchdog::Finding::First, 0.0, 0.0),
            Finding::Unarmed => (watchdog::Finding::Unarmed, 0.0, 0.0),
            Finding::CounterRestarted => (watchdog::Finding::CounterRestarted, 0.0, 0.0),
            Finding::Passed(drained, depth) => (watchdog::Finding::Passed, drained, depth),
            Finding::Excused(drained, depth) => (watchdog::Finding::Excused, drained, depth),
            Finding::Failed(drained, depth) => (watchdog::Finding::Failed, drained, depth),
        };
        watchdog::Check {
            depth: self.depth.upgrade(reasons),
            sampled: self.processed.newest,
            capacity: self.capacity,
            finding: finding.into(),
            drained,
            earlier_depth,
        }
    }
}

#[derive(Deserialize)]
struct Alert {
    signals: Map<Labels, Signal>,
    vacancy: Option<Unknown>,
    ticked: Option<Time>,
    heard: Option<Time>,
    fingerprint: u64,
}

impl Alert {
    fn add_to(self, frame: &mut Frame, name: String, reasons: &mut ReasonNumbers) {
        frame.alerts.push(alert::Alert {
            silences: None,
            name,
            signals: self.signals.len() as u64,
            vacancy: self.vacancy.map(|unknown| unknown.number(reasons)),
            ticked: self.ticked,
            heard: self.heard,
            fingerprint: self.fingerprint,
        });
        for (labels, signal) in self.signals {
            frame.labels.push(labels.0);
            frame.signals.push(signal.upgrade(reasons));
        }
    }
}

#[derive(Deserialize)]
struct Signal {
    firing: Option<Time>,
    streak: u32,
    newest: Time,
    evidence: Result<Evidence, Unknown>,
    _resumed: Option<Time>,
}

#[derive(Deserialize)]
enum Evidence {
    When { holds: bool, newest: Time, terms: Vec<Option<f64>> },
    Absent { holds: bool, heard: Time },
    Sequence(Option<(Time, Time)>),
}

impl Signal {
    fn upgrade(self, reasons: &mut ReasonNumbers) -> alert::Signal {
        let evidence = match self.evidence {
            Err(unknown) => alert::Evidence::Unknown(unknown.number(reasons)),
            Ok(Evidence::When { holds, newest, terms }) => alert::Evidence::When(alert::When {
                holds,
                newest,
                terms: stored_terms(&terms).collect(),
                partial: None,
            }),
            Ok(Evidence::Absent { holds, heard }) => alert::Evidence::Absent(alert::Absent { holds, heard }),
            Ok(Evidence::Sequence(Some((first, last)))) => alert::Evidence::Matched(alert::Match { first, last }),
            Ok(Evidence::Sequence(None)) => alert::Evidence::Unmatched(()),
        };
        alert::Signal {
            calm: None,
            firing: self.firing,
            streak: self.streak,
            newest: self.newest,
            evidence: Some(evidence),
        }
    }
}
