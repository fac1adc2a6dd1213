//! An instance of a rule with thresholds: from its value to the outcome of each side.

use super::{Instance, Outcome, Remarks, Working};
use crate::evidence::{Grade, Provenance, Unknown};
use crate::metrics::Labels;
use crate::number;
use crate::policy::{Direction, Rule, Side};
use crate::readings::{Bindings, TickView};

/// What the sides of one instance have come to so far, besides their outcomes.
struct Judging<'a> {
    view: &'a TickView<'a>,
    bindings: Bindings<'a>,
    value: Option<f64>,
    /// Of the value, and of all that the sides read.
    from: Provenance,
    remarks: Remarks,
    /// Of the first side that is met.
    step: Option<u32>,
}

impl Instance {
    #[inline(always)]
    pub fn judge(&mut self, view: &TickView, rule: &Rule, labels: &Labels, capacity: Option<&Result<u32, Unknown>>) {
        if !self.plainly_misses(rule) {
            self.judge_in_full(view, rule, labels, capacity);
        }
    }

    /// Most sides are a constant, which most values miss. Where that holds for both, it sets their outcomes.
    #[inline(always)]
    fn plainly_misses(&mut self, rule: &Rule) -> bool {
        let Some(value) = self.number().filter(|_| self.is_plain()) else { return false };
        for direction in Direction::BOTH {
            let Some(side) = rule.side(direction) else { continue };
            let Some(threshold) = side.threshold.constant.filter(|_| side.when.is_none()) else { return false };
            if side.meets(value, threshold) {
                return false;
            }
            let state = &mut self.sides[direction as usize];
            state.outcome = Outcome::Missed;
            state.set_threshold(Some(threshold));
        }
        true
    }

    #[inline(never)]
    fn judge_in_full(&mut self, view: &TickView, rule: &Rule, labels: &Labels, size: Option<&Result<u32, Unknown>>) {
        let value = self.value();
        let mut judging = Judging {
            view,
            bindings: Bindings::in_rule(labels, &value, size),
            value: self.number(),
            from: value.as_ref().map_or(Provenance::NONE, |value| value.from.clone()),
            remarks: Remarks::default(),
            step: None,
        };
        for direction in Direction::BOTH {
            let Some(side) = rule.side(direction) else { continue };
            let (threshold, outcome) = judging.side(direction, side);
            let state = &mut self.sides[direction as usize];
            state.outcome = outcome;
            state.set_threshold(threshold);
        }
        self.step = judging.step.unwrap_or(0);
        self.set_remarks(Remarks { partial: judging.from.partial.filter(|_| value.is_ok()), ..judging.remarks });
        if self.side(Direction::Reduce).is_met() {
            self.sides[Direction::Reduce as usize].outcome = self.outcome_of_a_met_reduce();
        }
    }

    /// It counts only on whole data that speaks against adding.
    fn outcome_of_a_met_reduce(&self) -> Outcome {
        if self.partial().is_some() {
            Outcome::Partial
        } else if self.side(Direction::Add).is_met() {
            Outcome::Conflict
        } else if self.grade_of(Direction::Add) > Grade::Idle {
            Outcome::Blind
        } else {
            Outcome::Met
        }
    }
}

impl Judging<'_> {
    /// Its threshold and its outcome.
    #[inline]
    fn side(&mut self, direction: Direction, side: &Side) -> (Option<f64>, Outcome) {
        let threshold = self.threshold(direction, side);
        let shown = threshold.as_ref().ok().copied();
        let Some(value) = self.value else { return (shown, Outcome::Blind) };
        let outcome = threshold.and_then(|threshold| self.outcome(side, side.meets(value, threshold)));
        let outcome = outcome.unwrap_or_else(|why| {
            self.remarks.whys[direction as usize] = Some(why.into());
            Outcome::Unknown
        });
        (shown, outcome)
    }

    #[inline]
    fn threshold(&mut self, direction: Direction, side: &Side) -> Result<f64, Unknown> {
        if let Some(constant) = side.threshold.constant {
            return Ok(constant);
        }
        let (threshold, terms) = self.view.number_and_terms(&side.threshold, self.bindings)?;
        self.remarks.terms[direction as usize] = Some(terms).filter(|terms| !terms.is_empty());
        self.from.add(&threshold.from);
        Ok(threshold.number)
    }

    #[inline]
    fn outcome(&mut self, side: &Side, meets_threshold: bool) -> Result<Outcome, Unknown> {
        let when = side.when.as_ref().map(|when| self.view.truth(when, self.bindings)).transpose();
        if !meets_threshold {
            // An idle `when` must not make a rule abstain that its value speaks against. An unknown one is still shown.
            return match when {
                Err(why) if !why.is_idle() => Err(why),
                Ok(_) | Err(_) => Ok(Outcome::Missed),
            };
        }
        if let Some(when) = when? {
            self.from.add(&when.from);
            if !when.holds {
                return Ok(Outcome::Gated);
            }
        }
        let (step, terms) = self.view.number_and_terms(&side.step, self.bindings)?;
        self.from.add(&step.from);
        if self.step.is_none() {
            self.step = Some(number::round_up(step.number) as u32);
            self.remarks.working = side.step.text().map(|_| Box::new(Working { unrounded: step.number, terms }));
        }
        Ok(Outcome::Met)
    }
}

pub(super) fn no_capacity(view: &TickView, rule: &Rule) -> Unknown {
    let owner = rule.target.map_or(&rule.common, |target| &view.policies.targets[target].common);
    Unknown::NoCapacity(owner.name.clone())
}
