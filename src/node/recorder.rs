//! Turns a stream's state into the records and frames that have changed since it last did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::command::OrderId;
use super::commit::{Change, Frame};
use super::format::records::{self, Space, encode_name};
use super::format::{frame, rollup};
use crate::engine::{Carried, Snapshot, Stream};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::readings::{ForecastKey, Forecasts, Roster, WindowKey, WindowPiece};
use crate::time::{Duration, Time};
use crate::views::Rollup;

/// A forecast changes with each tick, and a crash that costs it this much does it no harm.
const UNSAVED_LEARNING: Duration = Duration::minutes(10);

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
    /// The roll-up that each lane is filling.
    rollups: BTreeMap<Duration, Rollup>,
    pub changes: Vec<Change>,
    pub frames: Vec<Frame>,
}

impl Recorder {
    pub fn new(stream: Name, policies: &PolicySet, carried: &Carried) -> Recorder {
        let windows = carried.windows.iter().filter(|(owner, ..)| *owner == stream).map(|(_, key, _)| *key).collect();
        let forecasts = carried.stored_forecasts.iter().filter(|(owner, _)| *owner == stream);
        let learnt_until = |key| carried.forecasts.0.get(key)?.forecaster.learnt_until();
        let forecasts = forecasts.map(|(_, key)| (key.clone(), learnt_until(key))).collect();
        let (written, rollups, changes, frames) = Default::default();
        Recorder {
            stream,
            fingerprint: policies.fingerprint(),
            written,
            roster: None,
            windows,
            forecasts,
            rollups,
            changes,
            frames,
        }
    }

    /// Deletes the records that a reload leaves without an owner. A target's record outlives it.
    pub fn reload(&mut self, before: &PolicySet, next: &PolicySet) {
        self.fingerprint = next.fingerprint();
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
    pub fn record(&mut self, now: Time, stream: &Stream, occasion: Occasion) -> bool {
        let snapshot = stream.snapshot();
        let mut lanes = BTreeMap::<Duration, Vec<Policy>>::new();
        for policy in snapshot.policies.in_stream(&stream.name) {
            lanes.entry(policy.common.every).or_default().push(policy);
        }
        self.rollups.retain(|every, _| lanes.contains_key(every));
        let mut troubles_changed = false;
        for (every, members) in lanes {
            let ticked = members.iter().filter_map(|&policy| snapshot.ticked(policy)).max();
            let time = match occasion {
                Occasion::Order(_) => Some(now),
                Occasion::Tick { due } => ticked.filter(|&ticked| ticked >= due),
                Occasion::Save => None,
            };
            let Some(time) = time else { continue };
            for &policy in &members {
                troubles_changed |= self.record_policy(snapshot, policy) && policy.kind != Kind::Target;
            }
            let rollup = self.roll_up(time, every, snapshot, &members);
            self.frames.push(Frame {
                time,
                stream: self.stream.clone(),
                every,
                policies: snapshot.policies.clone(),
                fingerprint: self.fingerprint,
                data: frame::encode(&snapshot.states(members)),
                rollup,
            });
        }
        self.record_forecasts(stream.forecasts(), false);
        if let Some(ticked) = snapshot.counters.ticked {
            self.set(Space::Stream, encode_name(&self.stream), records::stream::encode(ticked));
            self.record_roster(stream.roster());
        } else if let Occasion::Order(_) = occasion {
            // A tick from before the clock was set back would have a restart move the state's times once more.
            self.delete(Space::Stream, encode_name(&self.stream));
        }
        troubles_changed
    }

    /// Adds a tick to its lane's roll-up, and gives the one before if that is now complete.
    fn roll_up(
        &mut self,
        time: Time,
        every: Duration,
        snapshot: &Snapshot,
        members: &[Policy],
    ) -> Option<rollup::Encoded> {
        let open = self.rollups.entry(every).or_insert_with(|| Rollup::new(time));
        let closed = open.is_over(time, every).then(|| rollup::encode(&std::mem::replace(open, Rollup::new(time))));
        open.note(time, every, snapshot, members);
        closed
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
    fn record_roster(&mut self, roster: &Arc<Roster>) {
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
