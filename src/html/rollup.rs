//! Many ticks as one: the lowest and highest that each instance showed. A long plot is drawn from these, so it reads
//! little and misses no spike.

use super::plot::Column;
use crate::engine::Snapshot;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{Kind, Policy};
use crate::time::{Duration, Time};
use crate::views::kinds::{PolicyView, with_view};

pub struct Rollup {
    /// The times of its first and its last tick.
    pub first: Time,
    pub last: Time,
    pub policies: OrderedMap<(Kind, Name), Extremes>,
}

/// Of one policy.
#[derive(Default)]
pub struct Extremes {
    pub instances: OrderedMap<Labels, Column>,
    /// Whether it had no instance on some tick.
    pub was_vacant: bool,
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
    pub fn note<'a>(&mut self, time: Time, snapshot: &Snapshot, policies: impl IntoIterator<Item = Policy<'a>>) {
        self.last = self.last.max(time);
        let ticked = policies.into_iter().filter(|&policy| snapshot.ticked(policy).is_some());
        for (position, policy) in ticked.enumerate() {
            let (kind, name) = (policy.kind, &policy.common.name);
            // Policies and instances mostly keep their position from one tick to the next, which saves looking them up.
            let extremes = match self.policies.get_index_mut(position) {
                Some((there, extremes)) if there.0 == kind && there.1 == *name => extremes,
                _ => self.policies.entry((kind, name.clone())).or_default(),
            };
            with_view!(kind, V => extremes.note(&V::of(snapshot, policy)));
        }
    }

    pub fn add(&mut self, later: Rollup) {
        self.last = self.last.max(later.last);
        for (policy, Extremes { instances, was_vacant }) in later.policies {
            let own = self.policies.entry(policy).or_default();
            own.was_vacant |= was_vacant;
            for (position, (labels, column)) in instances.iter().enumerate() {
                own.add(position, labels, column);
            }
        }
    }
}

impl Extremes {
    fn note<'a>(&mut self, view: &impl PolicyView<'a>) {
        if self.instances.is_empty() {
            self.instances.reserve_exact(view.instances().count());
        }
        self.was_vacant |= view.instances().next().is_none();
        for (position, (labels, instance)) in view.instances().enumerate() {
            self.add(position, labels, &view.point(labels, instance).into());
        }
    }

    fn add(&mut self, position: usize, labels: &Labels, column: &Column) {
        match self.instances.get_index_mut(position) {
            Some((there, own)) if there == labels => own.add(column),
            _ => self.instances.entry(labels.clone()).or_default().add(column),
        }
    }
}
