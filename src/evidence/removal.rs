//! Series that a target's own reduce accounts for: a pod that is removed just stops sending.

use crate::metrics::{Labels, Name, OrderedMap, Selector};
use crate::time::{Duration, Time};

/// One reduce of one capacity.
#[derive(Clone, Debug)]
pub struct Removal {
    /// When the last sample of a series that it removed can be from.
    pub from: Time,
    pub until: Time,
    /// How many more series it can account for.
    pub left: u32,
    /// Whether it left nothing running that could go on reporting.
    pub leaves_none: bool,
}

/// The recent reduces of the targets that read one metric.
#[derive(Clone, Debug, Default)]
pub struct Removals(OrderedMap<Name, OfTarget>);

#[derive(Clone, Debug, Default)]
struct OfTarget {
    by: Vec<String>,
    /// A series is the target's if all the selectors of one of these paths admit it.
    paths: Vec<Vec<Selector>>,
    capacities: OrderedMap<Labels, Vec<Removal>>,
}

impl OfTarget {
    /// The capacity that a series is one of several parts of.
    fn capacity_of(&self, series: &Labels) -> Option<Labels> {
        let is_read = self.paths.iter().any(|path| path.iter().all(|selector| selector.admits(series)));
        is_read.then(|| series.keep(&self.by)).filter(|capacity| capacity != series)
    }
}

impl Removals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, target: &Name, by: &[String], paths: Vec<Vec<Selector>>, capacity: &Labels, new: Removal) {
        let known = self.0.entry(target.clone()).or_default();
        (known.by, known.paths) = (by.into(), paths);
        known.capacities.entry(capacity.clone()).or_default().push(new);
    }

    /// Gives the targets whose reduces account for `overdue` series. Like `all` the series, each comes with the time
    /// of its last sample.
    pub fn claim<'a>(
        &mut self,
        overdue: &[(&'a Labels, Time)],
        all: impl Iterator<Item = (&'a Labels, Time)> + Clone,
        is_claimed: impl Fn(&Labels, &Name) -> bool,
    ) -> Vec<(Labels, Name)> {
        let mut claimed = Vec::new();
        for (target, known) in &mut self.0 {
            let mut heard = None;
            for &(series, last) in overdue.iter().filter(|(series, _)| !is_claimed(series, target)) {
                let Some(capacity) = known.capacity_of(series) else { continue };
                let fits = |removal: &Removal| removal.left > 0 && (removal.from..=removal.until).contains(&last);
                if !known.capacities.get(&capacity).is_some_and(|removals| removals.iter().any(fits)) {
                    continue;
                }
                // Where all fall silent together, it is the sender that has failed.
                let heard = heard.get_or_insert_with(|| last_heard(known, all.clone()));
                let others_go_on = heard.get(&capacity).is_some_and(|&newest| newest > last);
                let mut removals = known.capacities.get_mut(&capacity).into_iter().flatten();
                if let Some(removal) = removals.find(|removal| fits(removal) && (others_go_on || removal.leaves_none)) {
                    removal.left -= 1;
                    claimed.push((series.clone(), target.clone()));
                }
            }
        }
        claimed
    }

    /// Drops the reduces whose series would have been missed by now, given how long that can take.
    pub fn expire(&mut self, now: Time, noticed_within: Duration) {
        self.0.retain(|_, known| {
            known.capacities.retain(|_, removals| {
                removals.retain(|removal| removal.left > 0 && now <= removal.until + noticed_within);
                !removals.is_empty()
            });
            !known.capacities.is_empty()
        });
    }
}

fn last_heard<'a>(target: &OfTarget, all: impl Iterator<Item = (&'a Labels, Time)>) -> OrderedMap<Labels, Time> {
    let mut heard = OrderedMap::default();
    for (series, last) in all {
        if let Some(capacity) = target.capacity_of(series) {
            let newest = heard.entry(capacity).or_insert(last);
            *newest = last.max(*newest);
        }
    }
    heard
}
