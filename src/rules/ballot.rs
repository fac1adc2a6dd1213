//! The votes of a target's rules on one capacity.

use super::{Instance, Outcome};
use crate::metrics::{Labels, Name, Partial};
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
    /// With series missing, the rule may meet `add` unseen.
    Partial,
    MeetsAdd,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ballot {
    /// The largest step among those due to add.
    pub add: Option<(u32, Voter)>,
    /// The smallest step among those due to reduce.
    pub reduce: Option<(u32, Voter)>,
    pub objection: Option<(Objection, Voter)>,
    pub any_known: bool,
}

impl Ballot {
    pub fn cast(&mut self, rule: &Rule, labels: &Labels, instance: &Instance) {
        let voter = || Voter { rule: rule.common.name.clone(), labels: Some(labels.clone()) };
        let due = |direction| instance.side(direction).due(rule.side(direction)?);
        if let Some(step) =
            due(Direction::Add).filter(|&step| step > self.add.as_ref().map_or(0, |(largest, _)| *largest))
        {
            self.add = Some((step, voter()));
        }
        let reduce = due(Direction::Reduce);
        if let Some(step) = reduce.filter(|step| self.reduce.as_ref().is_none_or(|(smallest, _)| step < smallest)) {
            self.reduce = Some((step, voter()));
        }
        let meets_add = instance.side(Direction::Add).is_met();
        self.any_known |= meets_add || !instance.is_unknown();
        if meets_add {
            self.object(Objection::MeetsAdd, voter);
        } else if instance.is_unknown() {
            self.object(Objection::Unknown, voter);
        } else if instance.partial() == Some(Partial::Missing) {
            self.object(Objection::Partial, voter);
        } else if reduce.is_none() && instance.side(Direction::Reduce).outcome != Outcome::Absent {
            self.object(Objection::NotDue, voter);
        }
    }

    /// A rule with no instance is unknown.
    pub fn abstain(&mut self, rule: &Rule) {
        self.object(Objection::Unknown, || Voter { rule: rule.common.name.clone(), labels: None });
    }

    fn object(&mut self, objection: Objection, voter: impl FnOnce() -> Voter) {
        if self.objection.as_ref().is_none_or(|(gravest, _)| objection > *gravest) {
            self.objection = Some((objection, voter()));
        }
    }

    /// The direction and step that the rules agree on.
    pub fn wish(&self) -> Option<(Direction, u32)> {
        match (&self.add, &self.reduce, &self.objection) {
            (Some((step, _)), ..) => Some((Direction::Add, *step)),
            (None, Some((step @ 1.., _)), None) => Some((Direction::Reduce, *step)),
            _ => None,
        }
    }
}
