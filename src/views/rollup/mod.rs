//! Many ticks as one: the lowest and highest that each instance showed. A long plot is drawn from these, so it reads
//! little and misses no spike.

mod columns;
mod layout;

use self::columns::Columns;
use self::layout::Layout;
use super::Column;
use super::kinds::{PolicyView, with_view};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::Labels;
use crate::policy::Policy;
use crate::time::{Duration, Time};

#[derive(Debug, Default)]
pub struct Rollup {
    /// The times of its first and its last tick.
    pub first: Time,
    pub last: Time,
    pub layout: Layout,
    /// For each policy of the layout, and for each of its places.
    pub extremes: Vec<Extremes>,
    pub columns: Columns,
    /// Whether any tick after its first was not idle.
    has_changed: bool,
}

/// Of one policy.
#[derive(Debug, Default)]
pub struct Extremes {
    /// The times of the first and the last tick that had the policy.
    pub first: Time,
    pub last: Time,
    /// Whether ticks are missing between those, or some tick had no instance.
    pub has_gap: bool,
    /// The most instances that one tick had.
    pub most_at_once: usize,
    /// How many instances have a place.
    pub places: usize,
    /// All those together that came when there was no place left. Labels that churn would fill any number.
    pub unnamed: Option<Box<Column>>,
}

impl Rollup {
    const TICKS: f64 = 16.0;
    /// How many of one level make one of the next.
    const PARTS: f64 = 4.0;
    /// One in which nothing changes goes on for up to so many ticks.
    pub const MOST_IDLE_TICKS: u32 = 512;

    /// The time that one covers at a level, counted from 0. Each ends before a multiple of it, unless it is idle.
    pub fn width(every: Duration, level: u8) -> Duration {
        every.times(Rollup::TICKS * Rollup::PARTS.powi(level.into()))
    }

    pub fn between(first: Time, last: Time) -> Rollup {
        Rollup { first, last, ..Rollup::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.extremes.is_empty()
    }

    /// It keeps its memory for the next.
    pub fn clear(&mut self) {
        self.layout.clear();
        self.extremes.clear();
        self.columns.clear();
        self.has_changed = false;
    }

    /// Whether a tick lies beyond one of level 0. A tick that is only a little out of order does not.
    pub fn is_over(&self, time: Time, every: Duration, is_idle: bool) -> bool {
        let usual = Rollup::width(every, 0);
        let goes_on = is_idle && !self.has_changed && time - self.last <= every + every;
        let width = if goes_on { every.times(Rollup::MOST_IDLE_TICKS.into()) } else { usual };
        !self.is_empty() && (time >= self.first.next(width) || time + usual < self.first)
    }

    /// Takes a tick that has left all as the one before did.
    pub fn prolong(&mut self, time: Time, every: Duration) {
        for extremes in self.extremes.iter_mut().filter(|extremes| extremes.last == self.last) {
            extremes.extend(time, time, every);
        }
        self.last = self.last.max(time);
    }

    /// Takes the state in which a tick left some policies.
    pub fn note<'a>(
        &mut self,
        time: Time,
        every: Duration,
        snapshot: &'a Snapshot,
        policies: impl Iterator<Item = Policy<'a>>,
    ) {
        self.has_changed = !self.is_empty();
        if self.is_empty() {
            (self.first, self.last) = (time, time);
        }
        self.last = self.last.max(time);
        let (mut next_policy, mut next_place) = (0, 0);
        for policy in policies.filter(|&policy| snapshot.ticked(policy).is_some()) {
            let owner = self.layout.policy(next_policy, policy.kind, &policy.common.name);
            self.extremes_from(owner, time).extend(time, time, every);
            with_view!(policy.kind, V => self.note_instances(owner, &V::of(snapshot, policy), &mut next_place));
            next_policy = owner + 1;
        }
    }

    fn extremes_from(&mut self, owner: usize, first: Time) -> &mut Extremes {
        if owner == self.extremes.len() {
            self.extremes.push(Extremes { first, last: first, ..Extremes::default() });
        }
        &mut self.extremes[owner]
    }

    fn note_instances<'a>(&mut self, owner: usize, view: &impl PolicyView<'a>, next_place: &mut usize) {
        let (extremes, count) = (&mut self.extremes[owner], view.instances().count());
        extremes.has_gap |= count == 0;
        extremes.most_at_once = extremes.most_at_once.max(count);
        let is_new = extremes.places == 0;
        if is_new {
            self.layout.reserve(count);
            self.columns.reserve(count);
        }
        for (labels, instance) in view.instances() {
            let place = if is_new { None } else { self.layout.place(*next_place, owner, labels) };
            self.add_instance(place, owner, labels, view.point(labels, instance).into());
            *next_place = place.map_or(*next_place, |place| place + 1);
        }
    }

    #[inline]
    fn add_instance(&mut self, place: Option<usize>, owner: usize, labels: &Labels, column: Column) {
        match place {
            Some(place) => self.columns.add(place, column),
            None => self.add_newcomer(owner, labels, column),
        }
    }

    fn add_newcomer(&mut self, owner: usize, labels: &Labels, column: Column) {
        let extremes = &mut self.extremes[owner];
        if extremes.has_a_place_left() {
            extremes.places += 1;
            self.layout.push(owner, labels.clone());
            self.columns.push(column);
        } else {
            extremes.unnamed.get_or_insert_default().add(&column);
        }
    }

    pub fn add(&mut self, later: &Rollup, every: Duration) {
        self.last = self.last.max(later.last);
        let mut owners = Vec::new();
        for ((kind, name), extremes) in later.layout.policies.iter().zip(&later.extremes) {
            let owner = self.layout.policy(owners.len(), *kind, name);
            self.extremes_from(owner, extremes.first).add(extremes, every);
            owners.push(owner);
        }
        let (mut next_place, mut is_in_later) = (0, vec![false; self.layout.places().len()]);
        for ((owner, labels), column) in later.layout.places().zip(later.columns.iter()) {
            let place = self.layout.place(next_place, owners[owner], labels);
            self.add_instance(place, owners[owner], labels, column);
            if let Some(place) = place.filter(|&place| place < is_in_later.len()) {
                is_in_later[place] = true;
                next_place = place + 1;
            }
        }
        let mut has_unnamed = vec![false; self.extremes.len()];
        for (&owner, extremes) in owners.iter().zip(&later.extremes) {
            self.extremes[owner].add_unnamed(extremes);
            has_unnamed[owner] = extremes.unnamed.is_some();
        }
        for (place, ((owner, _), is_in_later)) in self.layout.places().zip(is_in_later).enumerate() {
            // It may be among the unnamed, with values that it no longer shows.
            if has_unnamed[owner] && !is_in_later {
                self.columns.add(place, Column { grade: Grade::Unknown, ..Column::default() });
            }
        }
    }

    /// For one that has the same layout, which neither needs to hold.
    pub fn add_alike(&mut self, later: &Rollup, every: Duration) {
        self.last = self.last.max(later.last);
        for (own, later) in self.extremes.iter_mut().zip(&later.extremes) {
            own.add(later, every);
            own.add_unnamed(later);
        }
        let places = self.columns.iter().len();
        for (place, column) in (0..places).zip(later.columns.iter()) {
            self.columns.add(place, column);
        }
    }

    /// What it has of a policy, and the columns of its instances.
    pub fn of(&self, policy: Policy) -> Option<(&Extremes, impl Iterator<Item = (&Labels, Column)> + use<'_>)> {
        let wanted = self.layout.policies.get_index_of(&(policy.kind, policy.common.name.clone()))?;
        let own = self.layout.places().zip(self.columns.iter()).filter(move |((owner, _), _)| *owner == wanted);
        Some((self.extremes.get(wanted)?, own.map(|((_, labels), column)| (labels, column))))
    }
}

impl Extremes {
    /// Places for instances, beyond twice as many as one tick had.
    const SPARE_PLACES: usize = 100;

    /// Goes on to later ticks. As in a plot of single ticks, each may stand for two intervals.
    fn extend(&mut self, first: Time, last: Time, every: Duration) {
        self.has_gap |= first - self.last > every + every;
        self.last = self.last.max(last);
    }

    fn add(&mut self, later: &Extremes, every: Duration) {
        self.extend(later.first, later.last, every);
        self.has_gap |= later.has_gap;
        self.most_at_once = self.most_at_once.max(later.most_at_once);
    }

    fn add_unnamed(&mut self, later: &Extremes) {
        if let Some(unnamed) = &later.unnamed {
            self.unnamed.get_or_insert_default().add(unnamed);
        }
    }

    /// Once some are unnamed, a newcomer may have been one of them.
    fn has_a_place_left(&self) -> bool {
        self.unnamed.is_none()
            && self.places < self.most_at_once.saturating_mul(2).saturating_add(Extremes::SPARE_PLACES)
    }
}
