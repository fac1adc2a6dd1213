//! Many ticks as one: the lowest and highest that each instance showed. A long plot is drawn from these, so it reads
//! little and misses no spike.

use indexmap::map::Entry;

use super::Column;
use super::kinds::{PolicyView, with_view};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{Kind, Policy};
use crate::time::{Duration, Time};

#[derive(Debug)]
pub struct Rollup {
    /// The times of its first and its last tick.
    pub first: Time,
    pub last: Time,
    pub policies: OrderedMap<(Kind, Name), Extremes>,
}

/// Of one policy.
#[derive(Debug)]
pub struct Extremes {
    /// The times of the first and the last tick that had the policy.
    pub first: Time,
    pub last: Time,
    /// Whether ticks are missing between those, or some tick had no instance.
    pub has_gap: bool,
    /// The most instances that one tick had.
    pub most_at_once: usize,
    pub instances: OrderedMap<Labels, Column>,
    /// All those together that came when there was no place left. Labels that churn would fill any number.
    pub unnamed: Option<Column>,
}

impl Rollup {
    const TICKS: f64 = 16.0;
    /// How many of one level make one of the next.
    const PARTS: f64 = 4.0;

    /// The time that one covers at a level, counted from 0. Each begins at a multiple of it.
    pub fn width(every: Duration, level: u8) -> Duration {
        every.times(Rollup::TICKS * Rollup::PARTS.powi(level.into()))
    }

    pub fn new(time: Time) -> Rollup {
        Rollup { first: time, last: time, policies: OrderedMap::default() }
    }

    /// Whether a tick lies beyond one of level 0. A tick that is only a little out of order does not.
    pub fn is_over(&self, time: Time, every: Duration) -> bool {
        let width = Rollup::width(every, 0);
        time >= self.first.next(width) || time + width < self.first
    }

    /// Takes the state in which a tick left some policies.
    pub fn note(&mut self, time: Time, every: Duration, snapshot: &Snapshot, policies: &[Policy]) {
        self.last = self.last.max(time);
        let ticked = policies.iter().filter(|&&policy| snapshot.ticked(policy).is_some());
        for (position, &policy) in ticked.enumerate() {
            let (kind, name) = (policy.kind, &policy.common.name);
            // Policies and instances mostly keep their position from one tick to the next, which saves looking them up.
            let extremes = match self.policies.get_index_mut(position) {
                Some((there, extremes)) if there.0 == kind && there.1 == *name => extremes,
                _ => self.policies.entry((kind, name.clone())).or_insert_with(|| Extremes::new(time)),
            };
            extremes.extend(time, time, every);
            with_view!(kind, V => extremes.note(&V::of(snapshot, policy)));
        }
    }

    pub fn add(&mut self, later: Rollup, every: Duration) {
        self.last = self.last.max(later.last);
        for (policy, later) in later.policies {
            match self.policies.entry(policy) {
                Entry::Occupied(mut own) => own.get_mut().add(&later, every),
                Entry::Vacant(place) => drop(place.insert(later)),
            }
        }
    }
}

impl Extremes {
    /// Places for instances, beyond twice as many as one tick had.
    const SPARE_PLACES: usize = 100;

    fn new(time: Time) -> Extremes {
        let instances = OrderedMap::default();
        Extremes { first: time, last: time, has_gap: false, most_at_once: 0, instances, unnamed: None }
    }

    /// Goes on to later ticks. As in a plot of single ticks, each may stand for two intervals.
    fn extend(&mut self, first: Time, last: Time, every: Duration) {
        self.has_gap |= first - self.last > every + every;
        self.last = self.last.max(last);
    }

    fn note<'a>(&mut self, view: &impl PolicyView<'a>) {
        let count = view.instances().count();
        if self.instances.is_empty() {
            self.instances.reserve_exact(count);
        }
        self.has_gap |= count == 0;
        self.most_at_once = self.most_at_once.max(count);
        for (position, (labels, instance)) in view.instances().enumerate() {
            self.add_instance(position, labels, &view.point(labels, instance).into());
        }
    }

    fn add(&mut self, later: &Extremes, every: Duration) {
        self.extend(later.first, later.last, every);
        self.has_gap |= later.has_gap;
        self.most_at_once = self.most_at_once.max(later.most_at_once);
        for (position, (labels, column)) in later.instances.iter().enumerate() {
            self.add_instance(position, labels, column);
        }
        if let Some(unnamed) = &later.unnamed {
            self.unnamed.get_or_insert_default().add(unnamed);
            // These may be among the unnamed, with values that they no longer show.
            for (_, column) in self.instances.iter_mut().filter(|(labels, _)| !later.instances.contains_key(*labels)) {
                column.grade = Grade::Unknown;
            }
        }
    }

    fn add_instance(&mut self, position: usize, labels: &Labels, column: &Column) {
        // Once some are unnamed, a newcomer may have been one of them.
        let has_place = self.unnamed.is_none()
            && self.instances.len() < self.most_at_once.saturating_mul(2).saturating_add(Extremes::SPARE_PLACES);
        let own = match self.instances.get_index_mut(position) {
            Some((there, own)) if there == labels => own,
            _ => match self.instances.entry(labels.clone()) {
                Entry::Occupied(own) => own.into_mut(),
                Entry::Vacant(place) if has_place => place.insert(Column::default()),
                Entry::Vacant(_) => self.unnamed.get_or_insert_default(),
            },
        };
        own.add(column);
    }
}
