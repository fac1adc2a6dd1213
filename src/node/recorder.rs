//! Turns a stream's state into the records and frames that have changed since it last did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::command::OrderId;
use super::commit::{Change, Frame};
use super::format::records::{self, Space, encode_name};
use super::lane::Lane;
use crate::decision::Decision;
use crate::engine::{Carried, Snapshot, Stream};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::readings::{ForecastKey, Forecasts, Roster, WindowKey, WindowPiece};
use crate::time::{Duration, Time};
use crate::views;

/// A forecast changes with each tick, and a crash that costs it this much does it no harm.
const UNSAVED_LEARNING: Duration = Duration::minutes(10);
/// Idle ticks are stored together, once there are so many or the first is so old.
const MOST_UNSTORED: u32 = 64;
const LONGEST_UNSTORED: Duration = Duration::minutes(5);

/// Why a stream commits.
#[derive(Clone, Copy)]
pub(super) enum Occasion {
    /// With the time of the first tick that may have run.
    Tick {
        due: Time,
    },
    Order(OrderId),
    /// Only its windows.
    Save,
}

pub(super) struct Recorder {
    stream: Name,
    /// Of the policies.
    fingerprint: Fingerprint,
    /// Checksums of the records that were given last.
    written: BTreeMap<(Space, Vec<u8>), Fingerprint>,
    roster: Option<Arc<Roster>>,
    /// The pieces of windows that are stored.
    windows: BTreeSet<WindowKey>,
    /// The forecasts that are stored, each with the time that it had learnt up to, if that is known.
    forecasts: BTreeMap<ForecastKey, Option<Time>>,
    lanes: BTreeMap<Duration, Lane>,
    /// The time of the last commit that could not wait, and how many have waited since.
    unstored: (Time, u32),
    pub changes: Vec<Change>,
    pub frames: Vec<Frame>,
}

impl Recorder {
    pub fn new(stream: Name, policies: &PolicySet, carried: &Carried) -> Recorder {
        let windows = carried.windows.keys_of(&stream).collect();
        let forecasts = carried.stored_forecasts.get(&stream).into_iter().flatten();
        let learnt_until = |key| carried.forecasts.0.get(key)?.forecaster.learnt_until();
        let forecasts = forecasts.map(|key| (key.clone(), learnt_until(key))).collect();
        let mut recorder = Recorder {
            stream,
            fingerprint: Fingerprint::default(),
            written: BTreeMap::new(),
            roster: None,
            windows,
            forecasts,
            lanes: BTreeMap::new(),
            unstored: (Time::MIN, 0),
            changes: Vec::new(),
            frames: Vec::new(),
        };
        recorder.take_up(policies);
        recorder
    }

    fn take_up(&mut self, policies: &PolicySet) {
        self.fingerprint = policies.fingerprint();
        let mut members = BTreeMap::<Duration, Vec<_>>::new();
        for Policy { kind, index, common } in policies.in_stream(&self.stream) {
            members.entry(common.every).or_default().push((kind, index));
        }
        self.lanes.retain(|every, _| members.contains_key(every));
        for (every, members) in members {
            self.lanes.entry(every).or_insert_with(|| Lane::new(self.stream.clone(), every)).set_members(members);
        }
    }

    /// Deletes the records that a reload leaves without an owner. A target's record outlives it.
    pub fn reload(&mut self, before: &PolicySet, next: &PolicySet) {
        self.take_up(next);
        for Policy { kind, common, .. } in before.in_stream(&self.stream) {
            let Some(space) = Space::of_kind(kind) else { continue };
            let stream = next.find(kind, &common.name).map(|policy| &policy.common.stream);
            if stream != Some(&self.stream) {
                self.written.remove(&(space, encode_name(&common.name)));
            }
            if stream.is_none() && kind != Kind::Target {
                self.changes.push(Change::delete(space, encode_name(&common.name)));
            }
        }
    }

    /// For a stream that has ended.
    pub fn delete_stream(&mut self) {
        for space in [Space::Stream, Space::Roster] {
            self.delete(space, encode_name(&self.stream));
        }
        self.delete_windows();
        self.record_forecasts(&Forecasts::default(), true);
    }

    pub fn delete_windows(&mut self) {
        self.record_windows(self.windows.iter().map(|key| (*key, None)).collect());
    }

    pub fn record_windows(&mut self, pieces: Vec<(WindowKey, Option<WindowPiece>)>) {
        for (key, piece) in pieces {
            let is_new = if piece.is_some() { self.windows.insert(key) } else { !self.windows.remove(&key) };
            let (key, value) =
                (records::window::encode_key(&self.stream, &key), piece.as_ref().map(records::window::encode));
            self.changes.push(Change { space: Space::Window, key, value, is_new });
        }
    }

    /// A stop makes all of them due that have learnt anything.
    pub fn record_forecasts(&mut self, forecasts: &Forecasts, is_stopping: bool) {
        let encode_key = |key: &ForecastKey| records::forecast::encode_key(&self.stream, key);
        for (key, _) in self.forecasts.extract_if(.., |key, _| !forecasts.0.contains_key(key)) {
            self.changes.push(Change::delete(Space::Forecast, encode_key(&key)));
        }
        for (position, (key, forecast)) in forecasts.0.iter().enumerate() {
            let (stored, learnt) = (self.forecasts.get(key).copied().flatten(), forecast.forecaster.learnt_until());
            // They take turns, so that no one commit has them all.
            let turn = UNSAVED_LEARNING.times(position as f64 / forecasts.0.len() as f64);
            let round = |time: Time| (time + turn).floor(UNSAVED_LEARNING);
            let is_slight = |(stored, learnt)| stored < learnt && round(stored) == round(learnt);
            if stored != learnt && (is_stopping || !stored.zip(learnt).is_some_and(is_slight)) {
                self.forecasts.insert(key.clone(), learnt);
                self.changes.push(Change::set(Space::Forecast, encode_key(key), records::forecast::encode(forecast)));
            }
        }
    }

    /// Records the lanes that may have changed. Returns whether a watchdog or an alert has.
    pub fn record(&mut self, now: Time, stream: &Stream, occasion: Occasion, decisions: &[Decision]) -> bool {
        let (snapshot, mut lanes) = (stream.snapshot(), std::mem::take(&mut self.lanes));
        let decisive_lanes = lanes_behind(&snapshot.policies, decisions);
        let mut troubles_changed = false;
        for lane in lanes.values_mut() {
            let time = match occasion {
                Occasion::Order(_) => Some(now),
                Occasion::Tick { due } => lane.ticked(snapshot).filter(|&ticked| ticked >= due),
                Occasion::Save => None,
            };
            let Some(time) = time else { continue };
            for policy in lane.members(&snapshot.policies) {
                troubles_changed |= self.record_policy(snapshot, policy) && policy.kind != Kind::Target;
            }
            let frame = lane.record(time, snapshot, self.fingerprint, matches!(occasion, Occasion::Tick { .. }));
            self.frames.push(Frame { decisive_lanes: decisive_lanes.clone(), ..frame });
        }
        self.lanes = lanes;
        self.record_forecasts(stream.forecasts(), false);
        if let Some(ticked) = snapshot.counters.ticked {
            self.set(Space::Stream, encode_name(&self.stream), records::stream::encode(ticked));
        } else if let Occasion::Order(_) = occasion {
            // A tick from before the clock was set back would have a restart move the state's times once more.
            self.delete(Space::Stream, encode_name(&self.stream));
        }
        troubles_changed
    }

    /// Whether what has been recorded may be stored with a later commit, since it only says that time has passed.
    pub fn can_wait(&mut self, now: Time, occasion: Occasion, decisions: &[Decision]) -> bool {
        let (since, count) = self.unstored;
        let can_wait = matches!(occasion, Occasion::Tick { .. })
            && decisions.is_empty()
            && self.frames.iter().all(|frame| frame.can_wait)
            && self.changes.iter().all(|change| change.space == Space::Stream)
            && count < MOST_UNSTORED
            && now - since < LONGEST_UNSTORED;
        self.unstored = if can_wait { (since, count + 1) } else { (now, 0) };
        can_wait
    }

    /// A rule has no record: its streaks are in the frames.
    fn record_policy(&mut self, snapshot: &Snapshot, Policy { kind, index, common }: Policy) -> bool {
        let (space, value) = match kind {
            Kind::Target => (Space::Target, records::target::encode(&snapshot.targets[index])),
            Kind::Watchdog => (Space::Watchdog, records::watchdog::encode(&snapshot.watchdogs[index])),
            Kind::Alert => (Space::Alert, records::alert::encode(&snapshot.alerts[index])),
            Kind::Rule | Kind::Pool | Kind::Share => return false,
        };
        self.set(space, encode_name(&common.name), value)
    }

    /// A roster can be large, so it is encoded only when the stream has drawn up a new one.
    pub fn record_roster(&mut self, roster: &Arc<Roster>) {
        if self.roster.replace(roster.clone()).is_none_or(|last| !Arc::ptr_eq(&last, roster)) {
            self.set(Space::Roster, encode_name(&self.stream), records::roster::encode(roster));
        }
    }

    fn delete(&mut self, space: Space, key: Vec<u8>) {
        self.written.remove(&(space, key.clone()));
        self.changes.push(Change::delete(space, key));
    }

    /// Returns whether the record has changed.
    fn set(&mut self, space: Space, key: Vec<u8>, value: Vec<u8>) -> bool {
        let checksum = Fingerprint::of([&value]);
        let has_changed = self.written.insert((space, key.clone()), checksum) != Some(checksum);
        if has_changed {
            self.changes.push(Change::set(space, key, value));
        }
        has_changed
    }
}

/// The intervals of the policies that explain these decisions, apart from the requests of rules.
fn lanes_behind(policies: &PolicySet, decisions: &[Decision]) -> BTreeSet<Duration> {
    let deciders: BTreeSet<_> =
        decisions.iter().filter(|own| own.kind != Kind::Rule).map(|own| (own.kind, &own.name)).collect();
    let deciders = deciders.into_iter().filter_map(|(kind, name)| policies.find(kind, name));
    let with_rules = deciders.flat_map(|decider| views::rules_of(policies, decider).chain([decider]));
    with_rules.map(|policy| policy.common.every).collect()
}
