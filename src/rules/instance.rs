//! One instance of a rule: how its value stands to each side, and the streaks.

use std::sync::Arc;

use super::Tracking;
use crate::evidence::{Grade, Partial, Provenance, Unknown, Value};
use crate::policy::{Direction, Rule};
use crate::readings::Terms;
use crate::time::Time;

/// Each tick copies all instances, so what most of them lack is in their `notes`, which the copies share.
#[derive(Clone, Debug)]
pub struct Instance {
    /// Its value and the time of that, unless the notes say why it has none.
    number: f64,
    sampled: Time,
    /// By [`Direction`].
    pub sides: [SideState; 2],
    /// Of the side that is met. At most one is.
    pub step: u32,
    /// Samples up to this time advance no streak: they have counted, or they predate the target's last change.
    pub newest: Time,
    /// Whether this tick had a later one.
    pub fresh: bool,
    /// Whether it has no series, and is there only to vote on a capacity.
    pub(super) stand_in: bool,
    /// Whether the reading that is being taken has it. Those that it lacks are dropped.
    pub(super) present: bool,
    /// Whether it has had no value since a restart.
    pub(super) held: bool,
    notes: Option<Arc<Notes>>,
}

#[derive(Clone, Debug, Default)]
struct Notes {
    why_no_value: Option<Box<Unknown>>,
    lack_of_value: Option<Arc<Partial>>,
    remarks: Remarks,
    tracking: Option<Box<Tracking>>,
}

/// What there is to say of the sides, besides their outcomes. The lists go by [`Direction`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remarks {
    /// What the value lacks, or else a metric in one of the sides.
    pub partial: Option<Arc<Partial>>,
    /// Of the thresholds.
    pub terms: [Option<Terms>; 2],
    /// For a side that is [unknown](Outcome::Unknown).
    pub whys: [Option<Box<Unknown>>; 2],
    /// For a step that is an expression.
    pub working: Option<Box<Working>>,
}

#[derive(Clone, Copy, Debug)]
pub struct SideState {
    pub outcome: Outcome,
    /// NaN if there is none.
    threshold: f64,
    pub streak: u32,
    /// The streak as the last tick left it, before any request took it.
    pub counted: u32,
    pub requests: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// The rule has no such side.
    #[default]
    Absent,
    /// The rule was edited, and has not been evaluated since.
    Pending,
    /// There is no value, or for `reduce` it is unknown whether `add` is met.
    Blind,
    Unknown,
    Missed,
    /// The threshold is met, but not `when`.
    Gated,
    /// `reduce` is met, on partial data.
    Partial,
    /// `reduce` is met, but so is `add`.
    Conflict,
    Met,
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

impl Default for SideState {
    fn default() -> SideState {
        SideState { outcome: Outcome::Absent, threshold: f64::NAN, streak: 0, counted: 0, requests: 0 }
    }
}

impl SideState {
    pub fn threshold(&self) -> Option<f64> {
        Some(self.threshold).filter(|threshold| !threshold.is_nan())
    }

    pub fn set_threshold(&mut self, threshold: Option<f64>) {
        self.threshold = threshold.unwrap_or(f64::NAN);
    }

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
        self.outcome == Outcome::Met
    }
}

impl Remarks {
    #[inline]
    fn is_empty(&self) -> bool {
        matches!(self, Remarks { partial: None, terms: [None, None], whys: [None, None], working: None })
    }
}

impl Instance {
    pub fn new(value: Result<Value, Unknown>) -> Instance {
        let mut instance = Instance::blank();
        instance.set_value(value);
        instance
    }

    /// It must be given its value next.
    pub(super) fn blank() -> Instance {
        Instance {
            number: 0.0,
            sampled: Time::MIN,
            sides: Default::default(),
            step: 0,
            newest: Time::MIN,
            fresh: false,
            stand_in: false,
            present: true,
            held: false,
            notes: None,
        }
    }

    #[inline]
    pub fn value(&self) -> Result<Value, Unknown> {
        if let Some(why) = self.why_no_value() {
            return Err(why.clone());
        }
        let from = Provenance { newest: self.sampled, partial: self.lack_of_value().cloned() };
        Ok(Value { number: self.number, from })
    }

    #[inline]
    pub fn number(&self) -> Option<f64> {
        self.why_no_value().is_none().then_some(self.number)
    }

    /// The time of the newest sample in its value.
    #[inline]
    pub fn sampled(&self) -> Option<Time> {
        self.why_no_value().is_none().then_some(self.sampled)
    }

    #[inline]
    pub fn why_no_value(&self) -> Option<&Unknown> {
        self.notes.as_ref()?.why_no_value.as_deref()
    }

    #[inline]
    pub fn lack_of_value(&self) -> Option<&Arc<Partial>> {
        self.notes.as_ref()?.lack_of_value.as_ref()
    }

    #[inline(always)]
    pub fn set_value(&mut self, value: Result<Value, Unknown>) {
        match value {
            Ok(Value { number, from: Provenance { newest, partial } }) => {
                (self.number, self.sampled) = (number, newest);
                if self.why_no_value().is_some() || self.lack_of_value().is_some() || partial.is_some() {
                    self.note_on_value(None, partial);
                }
            }
            Err(why) => self.note_on_value(Some(why), None),
        }
    }

    fn note_on_value(&mut self, why_none: Option<Unknown>, lack: Option<Arc<Partial>>) {
        if self.why_no_value() != why_none.as_ref() || self.lack_of_value() != lack.as_ref() {
            self.edit_notes(|notes| (notes.why_no_value, notes.lack_of_value) = (why_none.map(Box::new), lack));
        }
    }

    /// Whether it has a whole value, and nothing to say but for its own fields.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.notes.is_none()
    }

    #[inline]
    pub fn remarks(&self) -> Option<&Remarks> {
        self.notes.as_ref().map(|notes| &notes.remarks)
    }

    #[inline]
    pub fn set_remarks(&mut self, remarks: Remarks) {
        if self.remarks().map_or(!remarks.is_empty(), |own| *own != remarks) {
            self.edit_notes(|notes| notes.remarks = remarks);
        }
    }

    /// For a rule that tracks.
    #[inline]
    pub fn tracking(&self) -> Option<&Tracking> {
        self.notes.as_ref()?.tracking.as_deref()
    }

    pub fn tracking_mut(&mut self) -> &mut Tracking {
        Arc::make_mut(self.notes.get_or_insert_default()).tracking.get_or_insert_default()
    }

    /// Forgets all that it was judged by.
    pub(super) fn clear_judgement(&mut self) {
        if !self.is_plain() {
            self.edit_notes(|notes| (notes.remarks, notes.tracking) = (Remarks::default(), None));
        }
        for side in &mut self.sides {
            side.set_threshold(None);
        }
    }

    fn edit_notes(&mut self, edit: impl FnOnce(&mut Notes)) {
        let notes = Arc::make_mut(self.notes.get_or_insert_default());
        edit(notes);
        if let Notes { why_no_value: None, lack_of_value: None, remarks, tracking: None } = notes
            && remarks.is_empty()
        {
            self.notes = None;
        }
    }

    #[inline]
    pub fn side(&self, direction: Direction) -> &SideState {
        &self.sides[direction as usize]
    }

    /// What the value lacks, or else a metric in one of the sides.
    #[inline]
    pub fn partial(&self) -> Option<&Arc<Partial>> {
        self.remarks()?.partial.as_ref()
    }

    /// Of a side's threshold.
    pub fn terms(&self, direction: Direction) -> &[Option<f64>] {
        self.remarks().and_then(|remarks| remarks.terms[direction as usize].as_deref()).unwrap_or_default()
    }

    /// For a side that is [unknown](Outcome::Unknown).
    #[inline]
    pub fn why_unknown(&self, direction: Direction) -> Option<&Unknown> {
        self.remarks()?.whys[direction as usize].as_deref()
    }

    /// For a side that is met, if its step is an expression.
    pub fn working(&self, direction: Direction) -> Option<&Working> {
        self.remarks()?.working.as_deref().filter(|_| self.side(direction).is_met())
    }

    /// The step that a side asks for, if it is due.
    #[inline]
    pub fn due(&self, rule: &Rule, direction: Direction) -> Option<u32> {
        let side = self.side(direction);
        (side.is_met() && side.streak >= rule.frequency(direction)?).then_some(self.step)
    }

    pub(super) fn abstains(&self, direction: Direction) -> bool {
        self.side(direction).outcome == Outcome::Absent || self.grade_of(direction) == Grade::Idle
    }

    /// Of what a side itself reads.
    #[inline]
    pub(super) fn grade_of(&self, direction: Direction) -> Grade {
        match self.side(direction).outcome {
            Outcome::Pending => Grade::Unknown,
            Outcome::Unknown => self.why_unknown(direction).map_or(Grade::Unknown, Unknown::grade),
            Outcome::Absent
            | Outcome::Blind
            | Outcome::Missed
            | Outcome::Gated
            | Outcome::Partial
            | Outcome::Conflict
            | Outcome::Met => Grade::Whole,
        }
    }

    /// The worst among its value and all that its sides read.
    #[inline]
    pub fn grade(&self) -> Grade {
        let of_sides = self.grade_of(Direction::Add).max(self.grade_of(Direction::Reduce));
        match self.why_no_value() {
            Some(why) => why.grade(),
            None if self.partial().is_some() => of_sides.max(Grade::Partial),
            None => of_sides,
        }
    }

    #[inline]
    pub fn is_unknown(&self) -> bool {
        self.grade() == Grade::Unknown
    }

    /// Whether it is known of each side if it is met.
    pub fn is_judged(&self) -> bool {
        self.number().is_some() && Direction::BOTH.into_iter().all(|side| self.grade_of(side) == Grade::Whole)
    }

    /// Why the value or a side has no result.
    pub fn why_unjudged(&self) -> Option<&Unknown> {
        let of_sides = Direction::BOTH.into_iter().filter_map(|direction| self.why_unknown(direction));
        self.why_no_value().or_else(|| of_sides.rev().max_by_key(|why| why.grade()))
    }

    /// What it lacks, if its grade is partial.
    pub fn lack(&self) -> Option<&Partial> {
        if let Some(Unknown::Partial(partial)) = self.why_unjudged() {
            return Some(partial);
        }
        self.partial().filter(|_| self.grade() == Grade::Partial).map(|partial| &**partial)
    }

    #[inline]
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

    #[inline]
    pub(super) fn count(&mut self) {
        if !self.held {
            // A need is a whole capacity and not a step, so no harm comes of a sample that counts twice.
            let counts = self.fresh || self.tracking().is_some();
            for side in &mut self.sides {
                side.count(counts);
            }
        }
    }
}
