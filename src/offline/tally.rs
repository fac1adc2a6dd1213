//! What a replay's summary adds up for each rule and each target, tick by tick.

use std::collections::BTreeMap;

use crate::evidence::{Grade, Unknown};
use crate::rules::Capacity;
use crate::time::Time;
use crate::views::kinds::{PolicyView, RuleView, TargetView};

/// The counts are of ticks on which some instance was so.
#[derive(Clone, Default)]
pub struct RuleTally {
    pub ticks: u64,
    last_tick: Option<Time>,
    had_instance: bool,
    /// The lowest and the highest.
    pub values: Option<(f64, f64)>,
    /// By the first reason of each tick.
    pub unknown: BTreeMap<String, u64>,
    pub partial: u64,
    pub idle: u64,
    pub conflicts: u64,
}

#[derive(Clone, Default)]
pub struct TargetTally {
    /// Since when the total of its capacities has held, and that total.
    present: Option<(Time, f64)>,
    /// The lowest and the highest total.
    pub extremes: Option<(f64, f64)>,
    /// Up to the time in `present`.
    capacity_hours: f64,
}

fn widen(extremes: &mut Option<(f64, f64)>, value: f64) {
    let (low, high) = extremes.unwrap_or((value, value));
    *extremes = Some((low.min(value), high.max(value)));
}

impl RuleTally {
    pub fn note(&mut self, now: Time, view: &RuleView) {
        if view.state.ticked != Some(now) {
            return;
        }
        // The engine skips the ticks on which nothing can change. They count as this one does.
        let ticks = self.last_tick.map_or(1, |last| (now - last).count(view.rule.common.every));
        self.last_tick = Some(now);
        self.ticks += ticks;

        let (mut is_partial, mut is_in_conflict) = (false, false);
        let mut reasons: Vec<&Unknown> = view.vacancy().into_iter().collect();
        for (_, instance) in view.instances() {
            self.had_instance = true;
            if let Some(value) = instance.number() {
                widen(&mut self.values, value);
            }
            is_in_conflict |= instance.is_in_conflict();
            if !instance.is_plain() {
                is_partial |= instance.grade() == Grade::Partial;
                reasons.extend(instance.why_unjudged());
            }
        }
        self.partial += u64::from(is_partial);
        self.conflicts += u64::from(is_in_conflict);
        if let Some(reason) = reasons.iter().find(|why| why.grade() == Grade::Unknown) {
            *self.unknown.entry(reason.in_general()).or_default() += ticks;
        } else if reasons.iter().any(|why| why.is_idle()) {
            self.idle += ticks;
        }
    }

    pub fn was_always_vacant(&self) -> bool {
        self.ticks > 0 && !self.had_instance
    }
}

impl TargetTally {
    pub fn note(&mut self, now: Time, view: &TargetView) {
        self.capacity_hours = self.hours_until(now);
        let total = view.total(Capacity::acting);
        self.present = total.map(|total| (now, total));
        if let Some(total) = total {
            widen(&mut self.extremes, total);
        }
    }

    /// The total of its capacities at the last tick.
    pub fn latest(&self) -> f64 {
        self.present.map_or(0.0, |(_, total)| total)
    }

    pub fn hours_until(&self, end: Time) -> f64 {
        self.capacity_hours + self.present.map_or(0.0, |(since, total)| total * (end - since).as_seconds() / 3600.0)
    }
}
