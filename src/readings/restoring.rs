//! Takes up the windows of before a restart, so that old samples fill windows and never pass for news.

use super::pieces::{SavedSeries, SavedSlot};
use super::slot::{Resumption, Slot};
use super::stored_windows::{StoredChain, StoredWindows};
use super::{FUTURE_TOLERANCE, SampleStore, Series};
use crate::evidence::{Gap, GapCause, Rounds, TOLERATED, Unknown};
use crate::metrics::{Interner, Labels, Marker, Name, Point};
use crate::policy::{POOL_METRICS, PolicySet};
use crate::time::{Duration, Time};

/// Stands in for the `max_age` of events, which have none.
const AGE_OF_EVENTS: Duration = Duration::minutes(5);

/// Where the next entry of a series would come from.
#[derive(Clone, Copy)]
enum Supplier {
    Sender,
    Feed,
    Computation,
    /// Its page is no longer scraped, or it is of a pool, which says anew which partitions it has.
    None,
}

/// How the host came back, as one slot has to see it.
#[derive(Clone, Copy)]
struct Restart {
    now: Time,
    saved: Time,
    /// Whether the host stopped cleanly and for so short a time that the newest samples still stand.
    is_seamless: bool,
    max_age: Duration,
}

impl Restart {
    /// A first sample or answer can be stamped a moment before the stream began.
    fn awaited_from(self) -> Time {
        (self.now - Duration::seconds(1)).max(self.saved.min(self.now))
    }
}

impl SampleStore {
    /// Fills each slot from the chain that has most of its window, whichever stream wrote that. It follows
    /// [`SampleStore::recall`]. `ticked` is the last tick that is known to have run.
    pub fn restore_windows(
        &mut self,
        now: Time,
        policies: &PolicySet,
        stream: &Name,
        windows: &StoredWindows,
        ticked: Option<Time>,
    ) {
        for key in windows.keys_of(stream) {
            self.stored.supersede(key);
        }
        for slot in self.slots.iter_mut().filter(|slot| slot.is_fresh()) {
            let metric = &policies[slot.metric];
            let is_kin = |chain: &&StoredChain| {
                chain.slot.identity == slot.identity && chain.slot.saved <= now + FUTURE_TOLERANCE
            };
            let kin = || windows.of_metric(&slot.name).iter().filter(is_kin);
            if let Some(previous) = &mut slot.previous {
                let nearness = |chain: &&StoredChain| {
                    (chain.writer == *stream, chain.slot.reader == slot.reader, chain.slot.saved)
                };
                if let Some(nearest) = kin().max_by_key(nearness) {
                    previous.clone_from(&nearest.slot.previous);
                }
            }
            // Samples are the same in every stream, but through `previous`, results need not be.
            let merit = |chain: &&StoredChain| {
                let coverage = chain.slot.coverage(now, slot.history.retention().window);
                (chain.writer == *stream && metric.is_computed(), coverage, chain.slot.saved)
            };
            let own = kin().filter(|chain| chain.slot.reader == slot.reader).max_by_key(merit);
            // An archive has the results of its reading, whichever reader and offset they were kept for.
            let others = metric.archive().into_iter().flat_map(|_| windows.all().filter(is_kin));
            let Some(saved) = own.or_else(|| others.max_by_key(merit)) else { continue };
            let restart = slot.resume(now, &saved.slot, ticked);
            let is_of_pools = !policies.pools.is_empty() && POOL_METRICS.contains(&&*slot.name);
            for (labels, parts) in saved.series() {
                let supplier = if metric.is_computed() {
                    Supplier::Computation
                } else if self.feeds.expect(metric, labels, slot.is_pushed) {
                    Supplier::Feed
                } else if slot.is_pushed && !is_of_pools {
                    Supplier::Sender
                } else {
                    Supplier::None
                };
                slot.restore_series(restart, labels, &parts, supplier, &mut self.interner);
            }
        }
        self.count_series();
    }
}

impl Slot {
    /// Whether it has taken in nothing, unlike one that another stream has handed over.
    fn is_fresh(&self) -> bool {
        !self.is_builtin && self.arrived.is_none() && self.computed.is_none()
    }

    /// Takes up all but the series.
    fn resume(&mut self, now: Time, saved: &SavedSlot, ticked: Option<Time>) -> Restart {
        let max_age = self.max_age.unwrap_or(AGE_OF_EVENTS);
        // A later tick has seen samples that are lost, and older ones must not undo what it decided.
        let is_latest = saved.is_final && ticked <= Some(saved.saved) && saved.saved <= now;
        let is_seamless = is_latest && now - saved.saved <= max_age.times(TOLERATED);

        let rounds = if is_seamless { saved.rounds } else { Rounds::after(saved.saved.min(now)) };
        self.history.resume(saved.kept_since.min(now), rounds);
        let down = Gap { from: saved.saved, to: now, cause: GapCause::Down };
        self.gaps = saved.gaps.iter().chain([&down]).filter_map(|gap| gap.within(Time::MIN, now)).collect();
        self.lateness = saved.lateness.clone();
        self.refused = saved.refused.map(|refused| refused.min(now));
        self.is_pushed |= saved.is_pushed;
        self.resumption = Some(Resumption { saved: saved.saved.min(now), resumed: now });
        Restart { now, saved: saved.saved, is_seamless, max_age }
    }

    fn restore_series(
        &mut self,
        restart: Restart,
        labels: &Labels,
        parts: &[&SavedSeries],
        supplier: Supplier,
        interner: &mut Interner,
    ) {
        let retention = self.history.retention();
        let series = self.history.entry(labels, parts.last().and_then(|last| last.joined), interner);
        let listed = series.newest(Time::MAX);
        let removed_by = series.removed_by().to_vec();
        series.restore(parts, restart.now + FUTURE_TOLERANCE);
        series.trim(restart.now - retention.window, retention.before, restart.now);
        match supplier {
            Supplier::Sender => await_sender(series, restart, listed),
            Supplier::Computation => await_computation(series, restart, &self.name, parts),
            Supplier::Feed | Supplier::None if series.has_ended(Time::MAX) && series.heard(Time::MAX).is_some() => {}
            Supplier::Feed => series.cut_off(restart.now, restart.awaited_from(), Marker::Awaited, None),
            Supplier::None => series.cut_off(restart.now, restart.awaited_from(), Marker::Ended, None),
        }
        series.set_removed_by(removed_by);
    }
}

/// `listed` is the marker that the roster gave it. After a crash, that knows more than the last piece.
fn await_sender(series: &mut Series, restart: Restart, listed: Option<Point>) {
    let newest = series.newest(restart.now);
    let is_news = |listed: &Point| newest.is_none_or(|newest| !restart.is_seamless && listed.time >= newest.time);
    if let Some(listed) = listed.filter(is_news) {
        series.mark(listed.time, listed.marker().unwrap_or(Marker::Awaited), None);
        return;
    }
    let Some(newest) = newest else { return };
    match newest.marker() {
        Some(Marker::Failed) => series.mark(newest.time, Marker::Failed, Some(&Unknown::Unscraped(newest.time))),
        Some(Marker::Ended | Marker::Idle | Marker::Awaited) => {}
        None if restart.is_seamless => {}
        None if restart.saved - newest.time >= restart.max_age => series.mark(newest.time, Marker::Awaited, None),
        None => series.mark(restart.awaited_from().max(newest.time), Marker::Awaited, None),
    }
}

fn await_computation(series: &mut Series, restart: Restart, metric: &Name, parts: &[&SavedSeries]) {
    let newest_input = parts.last().and_then(|last| last.newest_input).filter(|&(_, tick)| tick <= restart.now);
    series.resume_computing(restart.saved.min(restart.now - Duration::MICROSECOND), newest_input);
    let Some(newest) = series.newest(Time::MAX) else { return };
    match newest.marker() {
        Some(Marker::Ended) => {}
        None if restart.is_seamless => {}
        Some(Marker::Idle) if restart.is_seamless => {
            series.mark(newest.time, Marker::Idle, Some(&Unknown::Idle(metric.clone(), newest.time)));
        }
        None | Some(Marker::Idle | Marker::Failed | Marker::Awaited) => {
            series.cut_off(restart.now, restart.saved, Marker::Failed, Some(&Unknown::Restarted));
        }
    }
}
