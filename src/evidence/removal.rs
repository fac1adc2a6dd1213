//! Series that a target's own reduce accounts for: a pod that is removed just stops sending.

use std::sync::Arc;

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

/// How a target reads a metric.
#[derive(Clone, Debug, Default)]
pub struct Readership {
    pub by: Vec<String>,
    /// A series is the target's if all the selectors of one of these paths admit it.
    pub paths: Vec<Vec<Selector>>,
    /// The shortest of its own readings.
    pub max_age: Option<Duration>,
}

/// A series that has not ended.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub labels: &'a Labels,
    pub last: Time,
    /// By its own usual interval.
    pub is_overdue: bool,
}

#[derive(Clone, Debug, Default)]
struct OfTarget {
    readership: Arc<Readership>,
    capacities: OrderedMap<Labels, Vec<Removal>>,
}

impl Readership {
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

    pub fn add(&mut self, target: &Name, readership: Arc<Readership>, capacity: &Labels, new: Removal) {
        let known = self.0.entry(target.clone()).or_default();
        known.readership = readership;
        known.capacities.entry(capacity.clone()).or_default().push(new);
    }

    /// Gives the silent series that reduces account for, each with its target.
    pub fn claim(
        &mut self,
        now: Time,
        senders: &[Sender],
        is_claimed: impl Fn(&Labels, &Name) -> bool,
    ) -> Vec<(Labels, Name)> {
        let mut claimed = Vec::new();
        for (target, known) in &mut self.0 {
            let (max_age, mut heard) = (known.readership.max_age, None);
            let is_silent = |sender: &&Sender| sender.is_overdue || max_age.is_some_and(|age| now - sender.last >= age);
            for &Sender { labels: series, last, .. } in senders.iter().filter(is_silent) {
                let capacity = known.readership.capacity_of(series).filter(|_| !is_claimed(series, target));
                let Some(capacity) = capacity else { continue };
                let fits = |removal: &Removal| removal.left > 0 && (removal.from..=removal.until).contains(&last);
                if !known.capacities.get(&capacity).is_some_and(|removals| removals.iter().any(fits)) {
                    continue;
                }
                // Where all fall silent together, it is the sender that has failed.
                let heard = heard.get_or_insert_with(|| last_heard(&known.readership, senders));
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

    /// Drops the reduces whose series would have been missed by now.
    pub fn expire(&mut self, now: Time) {
        self.0.retain(|_, known| {
            let noticed_within = known.readership.max_age.unwrap_or_default();
            known.capacities.retain(|_, removals| {
                removals.retain(|removal| removal.left > 0 && now <= removal.until + noticed_within);
                !removals.is_empty()
            });
            !known.capacities.is_empty()
        });
    }
}

fn last_heard(readership: &Readership, senders: &[Sender]) -> OrderedMap<Labels, Time> {
    let mut heard = OrderedMap::default();
    for &Sender { labels, last, .. } in senders {
        if let Some(capacity) = readership.capacity_of(labels) {
            let newest = heard.entry(capacity).or_insert(last);
            *newest = last.max(*newest);
        }
    }
    heard
}
