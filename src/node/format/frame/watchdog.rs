//! A watchdog in a frame.

use prost::Message;

use super::columnar::{Cells, Columnar};
use super::reasons::{ReasonNumbers, Reasons};
use super::value::Value;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::Error;
use crate::node::format::records::control::Silences;
use crate::rules::{self, WatchdogState};
use crate::time::Time;

#[derive(Message)]
pub struct Watchdog {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint64, tag = 2)]
    pub queues: u64,
    /// A reason.
    #[prost(uint32, optional, tag = 3)]
    pub vacancy: Option<u32>,
    #[prost(sfixed64, optional, tag = 4)]
    pub ticked: Option<i64>,
    #[prost(fixed64, tag = 5)]
    pub fingerprint: u64,
    #[prost(message, optional, tag = 7)]
    pub silences: Option<Silences>,
}

impl Watchdog {
    pub fn new(name: &str, live: &WatchdogState, reasons: &mut ReasonNumbers) -> Watchdog {
        Watchdog {
            name: name.into(),
            queues: live.queues.len() as u64,
            vacancy: live.vacancy.as_ref().map(|unknown| reasons.unknown(unknown)),
            ticked: live.ticked.map(Time::micros),
            fingerprint: live.fingerprint.0,
            silences: Silences::new(&live.silences),
        }
    }

    pub fn into_live(
        self,
        queues: OrderedMap<Labels, rules::Queue>,
        reasons: &Reasons,
    ) -> Result<WatchdogState, Error> {
        Ok(WatchdogState {
            queues,
            vacancy: reasons.optional_unknown(self.vacancy)?,
            ticked: self.ticked.map(Time::from_micros),
            fingerprint: Fingerprint(self.fingerprint),
            silences: Silences::live(self.silences)?,
        })
    }
}

#[derive(Message)]
pub struct Queue {
    #[prost(bool, tag = 1)]
    pub armed: bool,
    #[prost(sfixed64, optional, tag = 2)]
    pub tripped: Option<i64>,
    #[prost(sfixed64, optional, tag = 3)]
    pub grace_until: Option<i64>,
    /// A reason.
    #[prost(uint32, optional, tag = 4)]
    pub unknown: Option<u32>,
    #[prost(uint32, tag = 5)]
    pub failures: u32,
    #[prost(message, optional, tag = 6)]
    pub last: Option<Check>,
}

impl Queue {
    pub fn new(live: &rules::Queue, reasons: &mut ReasonNumbers) -> Queue {
        Queue {
            armed: live.armed,
            tripped: live.tripped.map(Time::micros),
            grace_until: live.grace_until.map(Time::micros),
            unknown: live.unknown.as_ref().map(|unknown| reasons.unknown(unknown)),
            failures: live.failures,
            last: live.last.as_ref().map(|check| Check::new(check, reasons)),
        }
    }

    pub fn into_live(self, reasons: &Reasons) -> Result<rules::Queue, Error> {
        Ok(rules::Queue {
            armed: self.armed,
            tripped: self.tripped.map(Time::from_micros),
            grace_until: self.grace_until.map(Time::from_micros),
            unknown: reasons.optional_unknown(self.unknown)?,
            failures: self.failures,
            last: self.last.map(|check| check.into_live(reasons)).transpose()?,
            ..rules::Queue::default()
        })
    }
}

#[derive(Message)]
pub struct Check {
    #[prost(message, required, tag = 1)]
    pub depth: Value,
    #[prost(sfixed64, tag = 2)]
    pub sampled: i64,
    #[prost(double, tag = 3)]
    pub capacity: f64,
    #[prost(enumeration = "Finding", tag = 4)]
    pub finding: i32,
    // Of `Passed`, `Excused` and `Failed`.
    #[prost(double, tag = 5)]
    pub drained: f64,
    #[prost(double, tag = 6)]
    pub earlier_depth: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Finding {
    First = 0,
    Unarmed = 1,
    CounterRestarted = 2,
    Passed = 3,
    Excused = 4,
    Failed = 5,
}

impl Check {
    fn new(live: &rules::Check, reasons: &mut ReasonNumbers) -> Check {
        let (finding, drained, earlier_depth) = match live.finding {
            rules::Finding::First => (Finding::First, 0.0, 0.0),
            rules::Finding::Unarmed => (Finding::Unarmed, 0.0, 0.0),
            rules::Finding::CounterRestarted => (Finding::CounterRestarted, 0.0, 0.0),
            rules::Finding::Passed(drained, depth) => (Finding::Passed, drained, depth),
            rules::Finding::Excused(drained, depth) => (Finding::Excused, drained, depth),
            rules::Finding::Failed(drained, depth) => (Finding::Failed, drained, depth),
        };
        Check {
            depth: Value::new(&live.depth, reasons),
            sampled: live.sampled.micros(),
            capacity: live.capacity,
            finding: finding.into(),
            drained,
            earlier_depth,
        }
    }

    fn into_live(self, reasons: &Reasons) -> Result<rules::Check, Error> {
        let finding = match Finding::try_from(self.finding)? {
            Finding::First => rules::Finding::First,
            Finding::Unarmed => rules::Finding::Unarmed,
            Finding::CounterRestarted => rules::Finding::CounterRestarted,
            Finding::Passed => rules::Finding::Passed(self.drained, self.earlier_depth),
            Finding::Excused => rules::Finding::Excused(self.drained, self.earlier_depth),
            Finding::Failed => rules::Finding::Failed(self.drained, self.earlier_depth),
        };
        Ok(rules::Check {
            depth: self.depth.into_live(reasons)?,
            sampled: Time::from_micros(self.sampled),
            capacity: self.capacity,
            finding,
        })
    }
}

impl Columnar for Watchdog {
    fn cells(&mut self, cells: &mut impl Cells) {
        cells.optional_time(&mut self.ticked);
    }
}

impl Columnar for Queue {
    fn cells(&mut self, cells: &mut impl Cells) {
        cells.streak(&mut self.failures);
        let Some(Check { depth, sampled, capacity, drained, earlier_depth, .. }) = &mut self.last else { return };
        cells.time(&mut depth.newest);
        cells.time(sampled);
        for number in [&mut depth.number, capacity, drained, earlier_depth] {
            cells.number(number);
        }
    }
}
