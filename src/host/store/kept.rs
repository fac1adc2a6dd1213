//! The records that must survive. They hold only what seldom changes, so that most ticks rewrite none.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Change, Fault, Restored, Space, Store, journal};

use crate::engine::{Carried, Snapshot};
use crate::fingerprint::Fingerprint;
use crate::host::delivery::Outbox;
use crate::host::telemetry::Telemetry;
use crate::metrics::{Labels, Name, Unknown};
use crate::policy::{Kind, Policy, PolicySet};
use crate::rules::{AlertState, Capacity, Course, Queue, Signal, TargetState, WatchdogState, is_brief_outage};
use crate::time::{Duration, Time};

/// The checksums of the policies' records, as they are on disk or about to be.
pub type Written = BTreeMap<(Space, Vec<u8>), Fingerprint>;

#[derive(Serialize, Deserialize)]
struct KeptTarget {
    paused: bool,
    capacities: Vec<KeptCapacity>,
}

#[derive(Serialize, Deserialize)]
struct KeptCapacity {
    labels: Labels,
    real: Option<Course>,
    shadow: Option<Course>,
    limits: [Option<u32>; 2],
    observed: Option<u32>,
    ordered: Option<Time>,
    switched_off: bool,
    dormant: bool,
}

#[derive(Serialize, Deserialize)]
struct KeptQueue {
    labels: Labels,
    armed: bool,
    tripped: Option<Time>,
    grace_until: Option<Time>,
}

/// An alert's instances, each with when it fired.
type KeptAlert = Vec<(Labels, Option<Time>)>;
/// A stream's last tick, and the number of series of each pushed metric.
pub type KeptStream = (Option<Time>, Vec<(Name, usize)>);

pub fn space_of(kind: Kind) -> Option<Space> {
    match kind {
        Kind::Rule | Kind::Pool | Kind::Share => None,
        Kind::Target => Some(Space::Target),
        Kind::Watchdog => Some(Space::Watchdog),
        Kind::Alert => Some(Space::Alert),
    }
}

pub fn checksum(key: &[u8], value: &[u8]) -> Fingerprint {
    Fingerprint::of([key, value])
}

/// A policy's record. A rule has none: its streaks are in the frames.
pub fn record(snapshot: &Snapshot, Policy { kind, index, common }: Policy) -> Option<Change> {
    let (space, name) = (space_of(kind)?, &common.name);
    Some(match kind {
        Kind::Target => {
            let state = &snapshot.targets[index];
            let capacities = state.capacities.iter().map(|(labels, capacity)| {
                let Capacity { real, shadow, observed, ordered, switched_off, dormant, .. } = *capacity;
                let limits = [capacity.min.value, capacity.max.value];
                KeptCapacity { labels: labels.clone(), real, shadow, limits, observed, ordered, switched_off, dormant }
            });
            Change::set(space, name, &KeptTarget { paused: state.paused, capacities: capacities.collect() })
        }
        Kind::Watchdog => {
            let queues = snapshot.watchdogs[index].queues.iter();
            let kept = queues.map(|(labels, &Queue { armed, tripped, grace_until, .. })| KeptQueue {
                labels: labels.clone(),
                armed,
                tripped,
                grace_until,
            });
            Change::set(space, name, &kept.collect::<Vec<_>>())
        }
        _ => {
            let signals = snapshot.alerts[index].signals.iter();
            Change::set(
                space,
                name,
                &signals.map(|(labels, signal)| (labels.clone(), signal.firing)).collect::<KeptAlert>(),
            )
        }
    })
}

pub fn restore(
    connection: &Connection,
    now: Time,
    policies: &PolicySet,
    telemetry: &Arc<Telemetry>,
) -> Result<(Restored, Written), Fault> {
    let (mut carried, mut desk, mut letters, mut written) =
        (Carried::default(), Vec::new(), Vec::new(), Written::new());
    let frames = journal::latest(connection)?;
    let common = |kind, name: &Name| policies.find(kind, name).map(|policy| policy.common);
    let mut statement = connection.prepare("SELECT space, key, value, checksum FROM kept")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let (space, key, value) = (
            Space::from_repr(row.get(0)?).ok_or("a record is of no known kind")?,
            row.get_ref(1)?.as_blob()?,
            row.get_ref(2)?.as_blob()?,
        );
        let sum = checksum(key, value);
        if sum.to_string() != row.get_ref(3)?.as_str()? {
            return Err("a record does not match its checksum".into());
        }
        let name = || postcard::from_bytes::<Name>(key);
        match space {
            Space::Target => {
                drop(carried.states.targets.insert(name()?, Arc::new(target(now, postcard::from_bytes(value)?))))
            }
            Space::Watchdog => {
                let held = common(Kind::Watchdog, &name()?)
                    .and_then(|common| common.forget_after)
                    .unwrap_or(Duration::hours(1));
                carried.states.watchdogs.insert(name()?, Arc::new(watchdog(now + held, postcard::from_bytes(value)?)));
            }
            Space::Alert => {
                let every = common(Kind::Alert, &name()?).map(|common| common.every).unwrap_or_default();
                let recent = frames.alerts.get(&name()?).filter(|frame| is_brief_outage(frame.ticked, now, every));
                carried
                    .states
                    .alerts
                    .insert(name()?, Arc::new(alert(now, postcard::from_bytes(value)?, recent.map(|frame| &**frame))));
            }
            Space::Stream => {
                let (ticked, census): KeptStream = postcard::from_bytes(value)?;
                carried.ticked = carried.ticked.max(ticked);
                carried.census.extend(census);
            }
            Space::Desk => desk.push((postcard::from_bytes(key)?, postcard::from_bytes(value)?)),
            Space::Letter => letters.push(serde_json::from_str(postcard::from_bytes(value)?)?),
        }
        if space <= Space::Stream {
            written.insert((space, key.into()), sum);
        }
    }
    for (name, mut state) in frames.rules {
        if let Some(common) = common(Kind::Rule, &name) {
            Arc::make_mut(&mut state).resume(now, common.every);
            carried.states.rules.insert(name, state);
        }
    }

    Ok((Restored { carried, desk, outbox: Arc::new(Outbox::new(letters, telemetry.clone())) }, written))
}

/// A key and a value, as they are stored.
pub type RawRecord = (Vec<u8>, Vec<u8>);

/// The targets from their records, as [`Store::targets`] gives them.
pub fn decode_targets(records: &[RawRecord], now: Time) -> postcard::Result<BTreeMap<Name, Arc<TargetState>>> {
    records
        .iter()
        .map(|(key, value)| Ok((postcard::from_bytes(key)?, Arc::new(target(now, postcard::from_bytes(value)?)))))
        .collect()
}

impl Store {
    /// Through a connection of its own, since a Lease cannot wait for a search of the history.
    pub fn targets(&self) -> Result<Vec<RawRecord>, String> {
        let read = || -> rusqlite::Result<Vec<_>> {
            let connection = Connection::open_with_flags(&*self.path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            connection
                .prepare("SELECT key, value FROM kept WHERE space = ?")?
                .query_map([Space::Target as u8], |row| row.try_into())?
                .collect()
        };
        read().map_err(|error: rusqlite::Error| error.to_string())
    }
}

fn target(now: Time, KeptTarget { paused, capacities }: KeptTarget) -> TargetState {
    let capacities = capacities.into_iter().map(
        |KeptCapacity { labels, real, shadow, limits, observed, ordered, switched_off, dormant }| {
            let mut capacity =
                Capacity { real, shadow, observed, ordered, switched_off, dormant, heard: now, ..Capacity::default() };
            [capacity.min.value, capacity.max.value] = limits;
            capacity.unobserved = observed.map(|_| Unknown::Restarted);
            (labels, capacity)
        },
    );
    TargetState { capacities: capacities.collect(), paused, ticked: None }
}

fn watchdog(held_until: Time, queues: Vec<KeptQueue>) -> WatchdogState {
    let queue = |KeptQueue { labels, armed, tripped, grace_until }| {
        (labels, Queue::resumed(armed, tripped, grace_until, held_until))
    };
    WatchdogState { queues: queues.into_iter().map(queue).collect(), ..WatchdogState::default() }
}

/// With the streaks of its last frame, if that is `recent`.
fn alert(now: Time, signals: KeptAlert, recent: Option<&AlertState>) -> AlertState {
    let signal = |(labels, firing): (Labels, _)| {
        let (streak, newest) = recent
            .and_then(|frame| frame.signals.get(&labels))
            .map_or((0, Time::MIN), |signal| (signal.streak, signal.newest));
        (labels, Signal::resumed(now, firing, streak, newest))
    };
    let fingerprint = recent.map(|frame| frame.fingerprint).unwrap_or_default();
    AlertState { signals: signals.into_iter().map(signal).collect(), fingerprint, ..AlertState::default() }
}
