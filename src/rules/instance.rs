//! One instance of a rule: how its value stands to each side, and the streaks.

use std::sync::Arc;

use super::Tracking;
use crate::evidence::{Grade, Partial, Provenance, Unknown, Value};
use crate::metrics::Labels;
use crate::number;
use crate::policy::{Direction, Rule, Side};
use crate::readings::{Bindings, Terms, TickView};
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Instance {
    pub value: Result<Value, Unknown>,
    /// What the value lacks, or else a metric in one of the sides.
    pub partial: Option<Arc<Partial>>,
    /// By [`Direction`].
    pub sides: [SideState; 2],
    /// For a rule that tracks.
    pub tracking: Option<Box<Tracking>>,
    /// Samples up to this time advance no streak: they have counted, or they predate the target's last change.
    pub newest: Time,
    /// Whether this tick had a later one.
    pub fresh: bool,
    /// The labels of its target's capacity; none if it lacks some, and so votes on several.
    pub(super) group: Option<Labels>,
    /// Whether it has no series, and is there only to vote on a capacity.
    pub(super) stand_in: bool,
    /// Whether the reading that is being taken has it. Those that it lacks are dropped.
    pub(super) present: bool,
    /// Whether it has had no value since a restart.
    pub(super) held: bool,
}

#[derive(Clone, Debug, Default)]
pub struct SideState {
    pub outcome: Outcome,
    pub threshold: Option<f64>,
    /// Of the threshold.
    pub terms: Terms,
    pub streak: u32,
    /// The streak as the last tick left it, before any request took it.
    pub counted: u32,
    pub requests: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    /// The rule has no such side.
    #[default]
    Absent,
    /// The rule was edited, and has not been evaluated since.
    Pending,
    /// There is no value, or for `reduce` it is unknown whether `add` is met.
    Blind,
    Unknown(Box<Unknown>),
    Missed,
    /// The threshold is met, but not `when`.
    Gated,
    /// `reduce` is met, on partial data.
    Partial,
    /// `reduce` is met, but so is `add`.
    Conflict,
    Met {
        step: u32,
        /// For a step that is an expression.
        working: Option<Box<Working>>,
    },
}

/// How a step was worked out.
#[derive(Clone, Debug, PartialEq)]
pub struct Working {
    pub unrounded: f64,
    pub terms: Terms,
}

/// Why a rule is evaluated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Occasion {
    Tick,
    /// Its target is about to act between the rule's ticks. Nothing is counted.
    SecondLook,
}

impl SideState {
    /// One sample never counts twice: a hit on old data holds the count.
    fn count(&mut self, fresh: bool) {
        if !self.is_met() {
            self.streak = 0;
        } else if fresh {
            self.streak = self.streak.saturating_add(1);
        }
        self.counted = self.streak;
    }

    pub fn is_met(&self) -> bool {
        matches!(self.outcome, Outcome::Met { .. })
    }

    /// The step that the side asks for, if it is due.
    pub fn due(&self, rule: &Rule, direction: Direction) -> Option<u32> {
        let Outcome::Met { step, .. } = self.outcome else { return None };
        (self.streak >= rule.frequency(direction)?).then_some(step)
    }

    pub(super) fn abstains(&self) -> bool {
        self.outcome == Outcome::Absent || self.grade() == Grade::Idle
    }

    /// Of what the side itself reads.
    fn grade(&self) -> Grade {
        match &self.outcome {
            Outcome::Pending => Grade::Unknown,
            Outcome::Unknown(why) => why.grade(),
            Outcome::Absent
            | Outcome::Blind
            | Outcome::Missed
            | Outcome::Gated
            | Outcome::Partial
            | Outcome::Conflict
            | Outcome::Met { .. } => Grade::Whole,
        }
    }

    /// Adds all that the side reads to `from`.
    fn judge(&mut self, view: &TickView, side: &Side, bindings: Bindings, value: Option<f64>, from: &mut Provenance) {
        // Most sides are a constant that most values miss.
        if let Some(threshold) = side.threshold.constant
            && let Some(value) = value
            && side.when.is_none()
            && !side.operator.holds(side.with_margin(value), threshold)
        {
            self.threshold = Some(threshold);
            self.outcome = Outcome::Missed;
            return;
        }
        let threshold = view.number_and_terms(&side.threshold, bindings).map(|(threshold, terms)| {
            self.terms = terms;
            from.add(&threshold.from);
            threshold.number
        });
        self.threshold = threshold.as_ref().ok().copied();
        self.outcome = match value {
            Some(value) => threshold
                .and_then(|threshold| outcome(view, side, bindings, (value, threshold), from))
                .unwrap_or_else(|unknown| Outcome::Unknown(unknown.into())),
            None => Outcome::Blind,
        };
    }
}

pub(super) fn no_capacity(view: &TickView, rule: &Rule) -> Unknown {
    let owner = rule.target.map_or(&rule.common, |target| &view.policies.targets[target].common);
    Unknown::NoCapacity(owner.name.clone())
}

fn outcome(
    view: &TickView,
    side: &Side,
    bindings: Bindings,
    (value, threshold): (f64, f64),
    from: &mut Provenance,
) -> Result<Outcome, Unknown> {
    let when = side.when.as_ref().map(|when| view.truth(when, bindings)).transpose();
    if !side.operator.holds(side.with_margin(value), threshold) {
        // An idle `when` must not make a rule abstain that its value speaks against. An unknown one is still shown.
        return match when {
            Err(why) if !why.is_idle() => Err(why),
            Ok(_) | Err(_) => Ok(Outcome::Missed),
        };
    }
    if let Some(when) = when? {
        from.add(&when.from);
        if !when.holds {
            return Ok(Outcome::Gated);
        }
    }
    let (step, terms) = view.number_and_terms(&side.step, bindings)?;
    from.add(&step.from);
    let working = side.step.text().map(|_| Box::new(Working { unrounded: step.number, terms }));
    Ok(Outcome::Met { step: number::round_up(step.number) as u32, working })
}

impl Instance {
    pub fn new(value: Result<Value, Unknown>) -> Instance {
        Instance {
            value,
            partial: None,
            sides: Default::default(),
            tracking: None,
            newest: Time::MIN,
            fresh: false,
            group: None,
            stand_in: false,
            present: true,
            held: false,
        }
    }

    pub fn side(&self, direction: Direction) -> &SideState {
        &self.sides[direction as usize]
    }

    /// The worst among its value and all that its sides read.
    pub fn grade(&self) -> Grade {
        let of_sides = self.sides[0].grade().max(self.sides[1].grade());
        match &self.value {
            Err(why) => why.grade(),
            Ok(_) if self.partial.is_some() => of_sides.max(Grade::Partial),
            Ok(_) => of_sides,
        }
    }

    pub fn is_unknown(&self) -> bool {
        self.grade() == Grade::Unknown
    }

    /// Whether it is known of each side if it is met.
    pub fn is_judged(&self) -> bool {
        self.value.is_ok() && self.sides.iter().all(|side| side.grade() == Grade::Whole)
    }

    /// Why the value or a side has no result.
    pub fn why_unjudged(&self) -> Option<&Unknown> {
        let of_sides = self.sides.iter().filter_map(|side| {
            let Outcome::Unknown(why) = &side.outcome else { return None };
            Some(&**why)
        });
        self.value.as_ref().err().or_else(|| of_sides.rev().max_by_key(|why| why.grade()))
    }

    /// What it lacks, if its grade is partial.
    pub fn lack(&self) -> Option<&Partial> {
        if let Some(Unknown::Partial(partial)) = self.why_unjudged() {
            return Some(partial);
        }
        self.partial.as_deref().filter(|_| self.grade() == Grade::Partial)
    }

    pub fn is_in_conflict(&self) -> bool {
        self.side(Direction::Reduce).outcome == Outcome::Conflict
    }

    /// Starts counting again, with the samples after a change.
    pub(super) fn restart(&mut self, changed: Option<Time>) {
        for side in &mut self.sides {
            side.streak = 0;
        }
        if let Some(changed) = changed
            && changed >= self.newest
        {
            self.newest = changed;
            self.fresh = false;
        }
    }

    pub fn judge(&mut self, view: &TickView, rule: &Rule, labels: &Labels, capacity: Option<&Result<u32, Unknown>>) {
        let bindings = Bindings::in_rule(labels, &self.value, capacity);
        let value = self.value.as_ref().ok();
        let mut from = value.map_or(Provenance::NONE, |value| value.from.clone());
        for (direction, side) in rule.sides() {
            self.sides[direction as usize].judge(view, side, bindings, value.map(|value| value.number), &mut from);
        }
        self.partial = from.partial.filter(|_| value.is_some());
        let [add, reduce] = &mut self.sides;
        if !reduce.is_met() {
            return;
        }
        if self.partial.is_some() {
            reduce.outcome = Outcome::Partial;
        } else if add.is_met() {
            reduce.outcome = Outcome::Conflict;
        } else if add.grade() > Grade::Idle {
            reduce.outcome = Outcome::Blind;
        }
    }

    pub(super) fn count(&mut self) {
        if !self.held {
            // A need is a whole capacity and not a step, so no harm comes of a sample that counts twice.
            let counts = self.fresh || self.tracking.is_some();
            for side in &mut self.sides {
                side.count(counts);
            }
        }
    }
}
