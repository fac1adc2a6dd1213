//! The votes of a target's rules on one capacity.

use super::Instance;
use crate::evidence::Grade;
use crate::metrics::{Labels, Name};
use crate::policy::{Direction, Rule};

/// An instance of a rule, or without labels a rule that has none for this capacity.
#[derive(Clone, Debug, PartialEq)]
pub struct Voter {
    pub rule: Name,
    pub labels: Option<Labels>,
}

/// What stands against reducing, the gravest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Objection {
    NotDue,
    /// With data missing, the rule may meet `add` unseen.
    Partial,
    MeetsAdd,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ballot {
    /// The largest step among those due to add.
    pub add: Option<(u32, Voter)>,
    /// The same among those that already count what is on its way, and so need not wait for it.
    pub add_at_once: Option<(u32, Voter)>,
    /// The smallest step among those due to reduce.
    pub reduce: Option<(u32, Voter)>,
    pub objection: Option<(Objection, Voter)>,
    pub any_known: bool,
}

impl Ballot {
    pub fn cast(&mut self, rule: &Rule, labels: &Labels, instance: &Instance) {
        let voter = || Voter { rule: rule.common.name.clone(), labels: Some(labels.clone()) };
        let due = |direction| instance.due(rule, direction);
        if let Some(step) = due(Direction::Add) {
            keep_largest(&mut self.add, step, voter);
            if rule.adds_against_capacity() {
                keep_largest(&mut self.add_at_once, step, voter);
            }
        }
        let reduce = due(Direction::Reduce);
        if let Some(step) = reduce {
            keep_smallest(&mut self.reduce, step, voter);
        }
        let meets_add = instance.side(Direction::Add).is_met();
        self.any_known |= meets_add || instance.is_judged();
        if meets_add {
            self.object(Objection::MeetsAdd, voter);
            return;
        }
        let has_a_say = instance.number().is_some() && !instance.abstains(Direction::Reduce);
        match instance.grade() {
            Grade::Unknown => self.object(Objection::Unknown, voter),
            Grade::Partial => self.object(Objection::Partial, voter),
            Grade::Whole | Grade::Idle if has_a_say && reduce.is_none() => self.object(Objection::NotDue, voter),
            Grade::Whole | Grade::Idle => {}
        }
    }

    /// Takes the votes of another ballot, as if they were cast here now.
    pub fn include(&mut self, other: &Ballot) {
        for (own, theirs) in [(&mut self.add, &other.add), (&mut self.add_at_once, &other.add_at_once)] {
            if let Some((step, voter)) = theirs {
                keep_largest(own, *step, || voter.clone());
            }
        }
        if let Some((step, voter)) = &other.reduce {
            keep_smallest(&mut self.reduce, *step, || voter.clone());
        }
        if let Some((objection, voter)) = &other.objection {
            self.object(*objection, || voter.clone());
        }
        self.any_known |= other.any_known;
    }

    /// A rule with no instance is unknown.
    pub fn miss(&mut self, rule: &Rule) {
        self.object(Objection::Unknown, || Voter { rule: rule.common.name.clone(), labels: None });
    }

    fn object(&mut self, objection: Objection, voter: impl FnOnce() -> Voter) {
        if self.objection.as_ref().is_none_or(|(gravest, _)| objection > *gravest) {
            self.objection = Some((objection, voter()));
        }
    }

    pub fn gravest(&self) -> Option<Objection> {
        self.objection.as_ref().map(|&(objection, _)| objection)
    }

    /// Whether some rule is unknown, and no other has anything to say. An idle rule counts as neither.
    pub fn is_blind(&self) -> bool {
        !self.any_known && self.gravest() == Some(Objection::Unknown)
    }

    /// Whether no rule lacks data or meets `add`.
    pub fn is_content(&self) -> bool {
        self.gravest() <= Some(Objection::NotDue)
    }

    /// The direction and step that the rules agree on.
    pub fn wish(&self) -> Option<(Direction, u32)> {
        if let Some((step, _)) = self.add {
            return Some((Direction::Add, step));
        }
        // One vote is enough to add, but a reduce needs them all.
        if self.objection.is_some() {
            return None;
        }
        let &(step, _) = self.reduce.as_ref()?;
        (step > 0).then_some((Direction::Reduce, step))
    }
}

fn keep_smallest(smallest: &mut Option<(u32, Voter)>, step: u32, voter: impl FnOnce() -> Voter) {
    if smallest.as_ref().is_none_or(|(known, _)| step < *known) {
        *smallest = Some((step, voter()));
    }
}

fn keep_largest(largest: &mut Option<(u32, Voter)>, step: u32, voter: impl FnOnce() -> Voter) {
    if step > largest.as_ref().map_or(0, |(step, _)| *step) {
        *largest = Some((step, voter()));
    }
}
