//! A watchdog: is a queue full, and no longer draining?

mod pace;
mod progress;
mod queue;
mod words;

use self::pace::Pace;
use self::progress::Progress;
pub use self::queue::{Check, Finding, Queue};
use super::trouble::{Awaited, Situation, closing_decision};
use super::{Farewell, Silences, Trouble};
use crate::decision::{Decision, Departure, Effects, Subject};
use crate::evidence::{Table, Unknown};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Watchdog};
use crate::readings::{Bindings, TickView};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default)]
pub struct WatchdogState {
    pub queues: OrderedMap<Labels, Queue>,
    /// Why there is no instance.
    pub vacancy: Option<Unknown>,
    pub ticked: Option<Time>,
    pub fingerprint: Fingerprint,
    pub silences: Silences,
}

impl WatchdogState {
    /// An instance is a series of `depth`.
    pub fn tick(&mut self, view: &TickView, watchdog: &Watchdog, effects: &mut Effects) {
        let depths = view.read(watchdog.depth);
        let names = depths.rows.iter().take(1).flat_map(|(labels, _)| labels.iter().map(|(name, _)| name.into()));
        let counters = view.counters(watchdog.processed, &names.collect::<Vec<String>>());
        for (labels, depth) in &depths.rows {
            let subject = Subject { time: view.now, kind: Kind::Watchdog, name: &watchdog.common.name, labels };
            let queue = self.queues.entry(labels.clone()).or_default();
            let mut check = || {
                let depth = depth.clone()?;
                // Only a recovery depends on the pace.
                let usual_span = if queue.tripped.is_some() { queue.pace.usual() } else { None };
                let progress = Progress::since(&queue.baselines, &counters, labels, usual_span)?;
                let capacity = view.estimate(&watchdog.capacity, Bindings::of(labels))?;
                queue.observe(subject, watchdog, [depth, capacity], progress, effects)
            };
            queue.unknown = check().err();
            queue.awaited = None;
        }
        if self.queues.len() > depths.rows.len() {
            self.drop_departed(view, watchdog, &depths, effects);
        }
        self.vacancy = self.queues.is_empty().then(|| depths.why_none(&Labels::default()));
        self.ticked = Some(view.now);
    }

    /// Drops the queues that have no series and are over.
    fn drop_departed(&mut self, view: &TickView, watchdog: &Watchdog, depths: &Table, effects: &mut Effects) {
        let situation = Situation {
            now: view.now,
            forget_after: watchdog.common.forget_after,
            is_listed: &|| view.is_listed([watchdog.depth]),
            has_result: &|labels| depths.partners(labels, usize::MAX).into_iter().any(|row| depths.rows[row].1.is_ok()),
        };
        let present: foldhash::HashSet<&Labels> = depths.rows.iter().map(|(labels, _)| labels).collect();
        self.queues.retain(|labels, queue| {
            if present.contains(labels) {
                return true;
            }
            let subject = Subject { time: view.now, kind: Kind::Watchdog, name: &watchdog.common.name, labels };
            let departure =
                situation.departure(labels, depths.whereabouts(labels), queue.awaited, queue.tripped.is_some());
            if queue.tripped.is_some()
                && let Ok(cause) = &departure
            {
                effects.decisions.push(closing_decision(subject, EventKind::Recover, *cause));
            }
            queue.unknown = departure.err();
            queue.unknown.is_some()
        });
    }

    pub fn end_deleted(&self, time: Time, name: &Name, effects: &mut Effects) {
        for (labels, _) in self.queues.iter().filter(|(_, queue)| queue.tripped.is_some()) {
            let subject = Subject { time, kind: Kind::Watchdog, name, labels };
            let decision = closing_decision(subject, EventKind::Recover, Departure::Deleted);
            effects.decisions.push(Decision { silenced: self.silences.untold.contains(labels), ..decision });
        }
    }

    /// Drops the queues that wait for series which will not return.
    pub fn forget(&mut self, name: &Name, farewell: &Farewell, effects: &mut Effects) {
        let is_over = |labels: &Labels, queue: &mut Queue| {
            let is_silent = queue.unknown.as_ref().is_some_and(Unknown::is_silence);
            farewell.takes_all(labels) || (is_silent && farewell.ends(labels, queue.awaited))
        };
        for (labels, _) in self.queues.extract_if(.., is_over).filter(|(_, queue)| queue.tripped.is_some()) {
            let subject = Subject { time: farewell.now, kind: Kind::Watchdog, name, labels: &labels };
            effects.decisions.push(closing_decision(subject, EventKind::Recover, Departure::Retired));
        }
    }

    /// Takes trips that were given again from outside, so that no `repeat` follows on their heels.
    pub fn note_told(&mut self, decisions: &[Decision]) {
        for decision in decisions.iter().filter(|decision| decision.event == EventKind::Trip) {
            if let Some((told, _)) = self.queues.get_mut(&decision.labels).and_then(|queue| queue.told.as_mut()) {
                *told = decision.time;
            }
        }
    }

    pub fn troubles(&self, watchdog: &Watchdog) -> Vec<Trouble> {
        let trouble = |(labels, queue): (&Labels, &Queue)| {
            let (since, value) = (queue.tripped?, queue.told.map(|(_, depth)| depth));
            Some(Trouble { labels: labels.clone(), since, value, reason: queue.explain(watchdog).join(" ") })
        };
        self.queues.iter().filter_map(trouble).collect()
    }

    /// A trip keeps its time unless that is now in the future, since Alertmanager knows it by that.
    pub fn jump(&mut self, jump: Jump) {
        for queue in self.queues.values_mut() {
            queue.tripped = queue.tripped.map(|time| time.min(jump.to));
            queue.told = queue.told.map(|(time, depth)| (jump.past(time), depth));
            queue.grace_until = queue.grace_until.map(|time| jump.deadline(time));
        }
        self.silences.jump(jump);
    }

    /// Carries the state over to a definition. If that computes something else, counting starts again.
    pub fn adapt(&mut self, now: Time, watchdog: &Watchdog) {
        let before = std::mem::replace(&mut self.fingerprint, watchdog.fingerprint);
        if before != watchdog.fingerprint && before != Fingerprint::default() {
            for queue in self.queues.values_mut() {
                queue.failures = 0;
                queue.last = None;
                queue.awaited = Some(Awaited::Edit(now));
                queue.baselines.clear();
                queue.pace = Pace::default();
            }
        }
    }
}
