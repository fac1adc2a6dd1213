//! A rule in a frame.

use prost::Message;
use prost::bytes::Bytes;

use super::need::Need;
use super::notes::{Notes, decode_rest};
use super::reasons::{ReasonNumbers, Reasons};
use super::value::{Value, live_terms, stored_terms};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::Error;
use crate::node::format::cells::{self, NO_NUMBER};
use crate::policy::Direction;
use crate::rules::{self, Remarks, RuleState, Tracking};
use crate::time::Time;

const NO_TIME: i64 = i64::MIN;

#[derive(Message)]
pub struct Rule {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint64, tag = 2)]
    pub instances: u64,
    /// A reason.
    #[prost(uint32, optional, tag = 3)]
    pub vacancy: Option<u32>,
    #[prost(sfixed64, optional, tag = 4)]
    pub ticked: Option<i64>,
    #[prost(fixed64, tag = 5)]
    pub fingerprint: u64,
}

impl Rule {
    pub const COLUMNS: usize = 4;
    /// So many of the first columns move along with the ticks.
    pub const MOVING: usize = 1;

    pub fn row(live: &RuleState, reasons: &mut ReasonNumbers) -> [u64; Rule::COLUMNS] {
        let vacancy = live.vacancy.as_ref().map(|unknown| reasons.unknown(unknown));
        let ticked = live.ticked.map_or(NO_TIME, Time::micros);
        [ticked.cast_unsigned(), live.instances.len() as u64, of_option(vacancy), live.fingerprint.0]
    }

    pub fn of_row(name: &str, [ticked, instances, vacancy, fingerprint]: [u64; Rule::COLUMNS]) -> Rule {
        let ticked = Some(ticked.cast_signed()).filter(|&ticked| ticked != NO_TIME);
        Rule { name: name.into(), instances, vacancy: to_option(vacancy as u32), ticked, fingerprint }
    }

    pub fn into_live(
        self,
        instances: OrderedMap<Labels, rules::Instance>,
        reasons: &Reasons,
    ) -> Result<RuleState, Error> {
        let mut live = RuleState::default();
        live.instances = instances.into_iter().collect();
        live.vacancy = reasons.optional_unknown(self.vacancy)?;
        live.ticked = self.ticked.map(Time::from_micros);
        live.fingerprint = Fingerprint(self.fingerprint);
        Ok(live)
    }
}

#[derive(Message)]
pub struct Instance {
    #[prost(message, optional, tag = 1)]
    pub value: Option<Value>,
    /// The reason, if it has no value.
    #[prost(uint32, tag = 2)]
    pub unknown: u32,
    #[prost(message, required, tag = 3)]
    pub add: Side,
    #[prost(message, required, tag = 4)]
    pub reduce: Side,
    #[prost(sfixed64, tag = 5)]
    pub newest: i64,
    #[prost(bool, tag = 6)]
    pub fresh: bool,
    /// A reason, where a side lacks something and the value does not.
    #[prost(uint32, optional, tag = 7)]
    pub partial: Option<u32>,
    #[prost(message, optional, boxed, tag = 8)]
    pub need: Option<Box<Need>>,
}

impl Instance {
    pub const COLUMNS: usize = 12;
    /// So many of the first columns move along with the ticks.
    pub const MOVING: usize = 7;

    /// There may be 100,000 on each tick, so no message is made of one unless it has something rare.
    #[inline]
    pub fn row(live: &rules::Instance, notes: &mut Notes) -> [u64; Instance::COLUMNS] {
        let ([held_until, learnt_for], notes) =
            if live.is_plain() { ([0; 2], 0) } else { Instance::notes(live, notes) };
        let [add, reduce] = &live.sides;
        let step = if add.is_met() || reduce.is_met() { live.step } else { 0 };
        [
            live.sampled().map_or(0, Time::micros).cast_unsigned(),
            live.newest.micros().cast_unsigned() << 1 | u64::from(live.fresh),
            held_until.cast_unsigned(),
            learnt_for.cast_unsigned(),
            pair(add.streak, add.counted),
            pair(reduce.streak, reduce.counted),
            pair(add.requests, reduce.requests),
            live.number().map_or(NO_NUMBER, cells::of_number),
            add.threshold().map_or(NO_NUMBER, f64::to_bits),
            reduce.threshold().map_or(NO_NUMBER, f64::to_bits),
            pair(Outcome::new(add.outcome) as u32 | (Outcome::new(reduce.outcome) as u32) << 4, step),
            notes,
        ]
    }

    /// The times of its need, and a cell with the numbers of its value's reason and of its rest.
    #[inline(never)]
    fn notes(live: &rules::Instance, notes: &mut Notes) -> ([i64; 2], u64) {
        let reasons = &mut notes.reasons;
        let reason = match live.why_no_value() {
            Some(why) => Some(reasons.unknown(why)),
            None => live.lack_of_value().map(|partial| reasons.partial(partial)),
        };
        let [add, reduce] = Direction::BOTH.map(|direction| Side::rest(live, direction, reasons));
        let partial = live.partial().filter(|_| reason.is_none()).map(|partial| reasons.partial(partial));
        let need = live.need().map(|need| Need::new(need).into());
        let mut rest = Instance { add, reduce, partial, need, ..Instance::default() };
        let times = rest.swap_times([0; 2]);
        (times, of_option(reason) | of_option(Some(notes.rest(&rest))) << 32)
    }

    /// Exchanges those of its need that move along with the ticks.
    fn swap_times(&mut self, [mut held_until, mut learnt_for]: [i64; 2]) -> [i64; 2] {
        if let Some(own) = self.need.as_mut().and_then(|need| need.held_until.as_mut()) {
            std::mem::swap(own, &mut held_until);
        }
        if let Some(plan) = self.need.as_mut().and_then(|need| need.plan.as_mut()) {
            std::mem::swap(&mut plan.learnt_for, &mut learnt_for);
        }
        [held_until, learnt_for]
    }

    pub fn of_row(row: [u64; Instance::COLUMNS], rests: &[Bytes]) -> Result<Instance, Error> {
        let [sampled, newest, held_until, learnt_for, add_streak, reduce_streak, requests, steady @ ..] = row;
        let [number, add_threshold, reduce_threshold, outcomes, notes] = steady;
        let [reason, rest] = halves(notes).map(to_option);
        let mut instance = match rest {
            Some(rest) => decode_rest(rests, rest.into())?,
            None => Instance::default(),
        };
        instance.swap_times([held_until, learnt_for].map(u64::cast_signed));
        if number == NO_NUMBER {
            instance.unknown = reason.ok_or(Error::Missing("a reason"))?;
        } else {
            let (number, newest) = (cells::to_number(number), sampled.cast_signed());
            instance.value = Some(Value { number, newest, partial: reason });
        }
        instance.newest = newest.cast_signed() >> 1;
        instance.fresh = newest & 1 == 1;
        [instance.add.requests, instance.reduce.requests] = halves(requests);
        let [outcomes, step] = halves(outcomes);
        instance.add.fill(add_streak, add_threshold, outcomes & 0xf, step);
        instance.reduce.fill(reduce_streak, reduce_threshold, outcomes >> 4, step);
        Ok(instance)
    }

    pub fn into_live(self, reasons: &Reasons) -> Result<rules::Instance, Error> {
        let mut live = rules::Instance::new(match self.value {
            Some(value) => Ok(value.into_live(reasons)?),
            None => Err(reasons.unknown(self.unknown)?),
        });
        let partial = live.lack_of_value().cloned().or(reasons.optional_partial(self.partial)?);
        let mut remarks = Remarks { partial, ..Remarks::default() };
        self.add.restore(&mut live, Direction::Add, &mut remarks, reasons)?;
        self.reduce.restore(&mut live, Direction::Reduce, &mut remarks, reasons)?;
        live.set_remarks(remarks);
        live.newest = Time::from_micros(self.newest);
        live.fresh = self.fresh;
        if let Some(need) = self.need {
            *live.tracking_mut() = Tracking::of(need.into_live()?);
        }
        Ok(live)
    }
}

#[derive(Message)]
pub struct Side {
    #[prost(enumeration = "Outcome", tag = 1)]
    pub outcome: i32,
    /// The step of `Met`, or the reason of `Unknown`.
    #[prost(uint32, tag = 2)]
    pub detail: u32,
    #[prost(double, optional, tag = 3)]
    pub threshold: Option<f64>,
    #[prost(double, repeated, tag = 4)]
    pub terms: Vec<f64>,
    #[prost(uint32, tag = 5)]
    pub streak: u32,
    #[prost(uint32, tag = 6)]
    pub counted: u32,
    #[prost(uint32, tag = 7)]
    pub requests: u32,
    #[prost(message, optional, tag = 8)]
    pub working: Option<Working>,
}

#[derive(Message)]
pub struct Working {
    #[prost(double, tag = 1)]
    pub unrounded: f64,
    #[prost(double, repeated, tag = 2)]
    pub terms: Vec<f64>,
}

impl Side {
    /// With only what has no column.
    fn rest(instance: &rules::Instance, direction: Direction, reasons: &mut ReasonNumbers) -> Side {
        Side {
            detail: instance.why_unknown(direction).map_or(0, |why| reasons.unknown(why)),
            terms: stored_terms(instance.terms(direction)).collect(),
            working: instance
                .working(direction)
                .map(|working| Working { unrounded: working.unrounded, terms: stored_terms(&working.terms).collect() }),
            ..Side::default()
        }
    }

    fn fill(&mut self, streak: u64, threshold: u64, outcome: u32, step: u32) {
        [self.streak, self.counted] = halves(streak);
        self.threshold = (threshold != NO_NUMBER).then(|| f64::from_bits(threshold));
        self.outcome = outcome.cast_signed();
        if outcome == Outcome::Met as u32 {
            self.detail = step;
        }
    }

    fn restore(
        self,
        instance: &mut rules::Instance,
        direction: Direction,
        remarks: &mut Remarks,
        reasons: &Reasons,
    ) -> Result<(), Error> {
        let live = &mut instance.sides[direction as usize];
        live.outcome = Outcome::try_from(self.outcome)?.into_live();
        live.set_threshold(self.threshold);
        (live.streak, live.counted, live.requests) = (self.streak, self.counted, self.requests);
        remarks.terms[direction as usize] = Some(live_terms(&self.terms)).filter(|terms| !terms.is_empty());
        if live.outcome == rules::Outcome::Unknown {
            remarks.whys[direction as usize] = Some(reasons.unknown(self.detail)?.into());
        } else if live.is_met() {
            instance.step = self.detail;
            remarks.working = self
                .working
                .map(|Working { unrounded, terms }| rules::Working { unrounded, terms: live_terms(&terms) }.into());
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Outcome {
    Absent = 0,
    Pending = 1,
    Blind = 2,
    Unknown = 3,
    Missed = 4,
    Gated = 5,
    Partial = 6,
    Conflict = 7,
    Met = 8,
}

impl Outcome {
    #[inline]
    fn new(live: rules::Outcome) -> Outcome {
        match live {
            rules::Outcome::Absent => Outcome::Absent,
            rules::Outcome::Pending => Outcome::Pending,
            rules::Outcome::Blind => Outcome::Blind,
            rules::Outcome::Unknown => Outcome::Unknown,
            rules::Outcome::Missed => Outcome::Missed,
            rules::Outcome::Gated => Outcome::Gated,
            rules::Outcome::Partial => Outcome::Partial,
            rules::Outcome::Conflict => Outcome::Conflict,
            rules::Outcome::Met => Outcome::Met,
        }
    }

    fn into_live(self) -> rules::Outcome {
        match self {
            Outcome::Absent => rules::Outcome::Absent,
            Outcome::Pending => rules::Outcome::Pending,
            Outcome::Blind => rules::Outcome::Blind,
            Outcome::Unknown => rules::Outcome::Unknown,
            Outcome::Missed => rules::Outcome::Missed,
            Outcome::Gated => rules::Outcome::Gated,
            Outcome::Partial => rules::Outcome::Partial,
            Outcome::Conflict => rules::Outcome::Conflict,
            Outcome::Met => rules::Outcome::Met,
        }
    }
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn halves(cell: u64) -> [u32; 2] {
    [cell as u32, (cell >> 32) as u32]
}

fn of_option(number: Option<u32>) -> u64 {
    number.map_or(0, |number| u64::from(number) + 1)
}

fn to_option(cell: u32) -> Option<u32> {
    cell.checked_sub(1)
}
