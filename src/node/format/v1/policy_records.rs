//! Format 1's records of targets, watchdogs, alerts and streams.

use prost::Message;
use serde::Deserialize;

use super::common::{Labels, Map, Time, frozen_enum};
use crate::node::format::Error;
use crate::node::format::records::{alert, roster, stream, target, watchdog};

frozen_enum!(Direction => target::Direction { Add, Reduce });

#[derive(Deserialize)]
struct Target {
    paused: bool,
    capacities: Vec<Capacity>,
}

#[derive(Deserialize)]
struct Capacity {
    labels: Labels,
    real: Option<Course>,
    shadow: Option<Course>,
    min: Option<u32>,
    max: Option<u32>,
    observed: Option<u32>,
    ordered: Option<Time>,
    switched_off: bool,
    dormant: bool,
}

#[derive(Deserialize)]
pub struct Course {
    capacity: u32,
    last_increase: Option<Time>,
    last_change: Option<(Time, Direction)>,
}

impl Course {
    pub fn upgrade(self) -> target::Course {
        target::Course {
            capacity: self.capacity,
            last_increase: self.last_increase,
            last_change: self.last_change.map(|(time, _)| time),
            direction: self.last_change.map_or(0, |(_, direction)| direction.number()),
            first_seen: None,
        }
    }
}

pub fn target(value: &[u8]) -> Result<Vec<u8>, Error> {
    let Target { paused, capacities } = postcard::from_bytes(value)?;
    let capacities = capacities.into_iter().map(|old| target::Capacity {
        // This counts only for a target without rules.
        follows_min: old.real.as_ref().is_some_and(|course| Some(course.capacity) == old.min),
        is_guess: false,
        drift: None,
        stated_slots: None,
        is_order_in_doubt: false,
        recent: Vec::new(),
        labels: old.labels.0,
        real: old.real.map(Course::upgrade),
        shadow: old.shadow.map(Course::upgrade),
        min: old.min,
        max: old.max,
        observed: old.observed,
        ordered: old.ordered,
        switched_off: old.switched_off,
        is_abandoned: old.dormant,
    });
    Ok(target::Target { paused, capacities: capacities.collect(), ..target::Target::default() }.encode_to_vec())
}

#[derive(Deserialize)]
struct Queue {
    labels: Labels,
    armed: bool,
    tripped: Option<Time>,
    grace_until: Option<Time>,
}

pub fn watchdog(value: &[u8]) -> Result<Vec<u8>, Error> {
    let queues = postcard::from_bytes::<Vec<Queue>>(value)?.into_iter().map(|old| watchdog::Queue {
        labels: old.labels.0,
        armed: old.armed,
        tripped: old.tripped,
        grace_until: old.grace_until,
        has_excused_a_restart: false,
        told: None,
        told_depth: None,
    });
    Ok(watchdog::Watchdog { queues: queues.collect(), fingerprint: 0, silences: None }.encode_to_vec())
}

pub fn alert(value: &[u8]) -> Result<Vec<u8>, Error> {
    let signals: Map<Labels, Option<Time>> = postcard::from_bytes(value)?;
    let signals =
        signals.into_iter().map(|(labels, firing)| alert::Signal { labels: labels.0, firing, fired_on: None });
    Ok(alert::Alert { signals: signals.collect(), fingerprint: 0, silences: None }.encode_to_vec())
}

/// The stream's record, and its roster. Format 1 only counted the series of each pushed metric.
pub fn stream(value: &[u8]) -> Result<[Vec<u8>; 2], Error> {
    let (ticked, census): (Option<Time>, Map<String, u64>) = postcard::from_bytes(value)?;
    let unlisted = census.into_iter().filter(|&(_, series)| series > 0);
    let roster = roster::Roster { unlisted: unlisted.collect(), ..roster::Roster::default() };
    Ok([stream::Stream { ticked }.encode_to_vec(), roster.encode_to_vec()])
}
