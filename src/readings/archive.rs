//! Keeps the tables of a reading, and gives back that of an offset ago.
//!
//! An archive is a history like that of any defined metric, so it is trimmed, saved and filled from the past of queries
//! like one. But a history knows only the latest of its faults and partial values. So all that a table says besides its
//! whole values goes into series of their own, which a label tells apart: the *lanes*.

use super::slot::Slot;
use super::{Series, TickView};
use crate::evidence::{Absence, Lack, Leeway, NotSeenThen, Partial, Row, Table, Unknown, Unseen, Value};
use crate::metrics::{Labels, Marker, Name, OrderedMap};
use crate::policy::{Archive, Offset, Reading};
use crate::time::{Duration, Time};

const LANE_LABEL: &str = "__lane__";

/// These names are stored.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
enum Lane {
    /// One series with a sample for each table: the microseconds until the next.
    Tick,
    /// Whole values, and a marker where an instance had none.
    Whole,
    /// Partial values, by the way in which they may be wrong.
    TooLow,
    TooHigh,
    AsSeen,
    Anywhere,
    /// Where a value had no new sample in it: the microseconds since its newest.
    Age,
    Default,
    /// What was known of instances without a row.
    Unseen,
    Silent,
    Idle,
    Unanswered,
}

const LEEWAYS: [(Lane, Leeway); 4] = [
    (Lane::TooLow, Leeway::TOO_LOW),
    (Lane::TooHigh, Leeway::TOO_HIGH),
    (Lane::AsSeen, Leeway::AS_SEEN),
    (Lane::Anywhere, Leeway::ANYWHERE),
];

impl Lane {
    fn of_value(value: &Value) -> Lane {
        let Some(partial) = &value.from.partial else { return Lane::Whole };
        let known = LEEWAYS.into_iter().find(|&(_, leeway)| leeway == partial.leeway.unbounded());
        known.map_or(Lane::Anywhere, |(lane, _)| lane)
    }

    fn of_absence(absence: &Absence) -> Lane {
        match absence {
            Absence::Silent(_) | Absence::Unanswered { has_default: true, .. } => Lane::Silent,
            Absence::Idle(_) => Lane::Idle,
            Absence::Unanswered { has_default: false, .. } => Lane::Unanswered,
        }
    }

    fn leeway(self) -> Option<Leeway> {
        LEEWAYS.into_iter().find(|&(lane, _)| lane == self).map(|(_, leeway)| leeway)
    }

    /// The labels of an instance's series in this lane.
    fn join(self, instance: &Labels) -> Labels {
        if self == Lane::Whole { instance.clone() } else { instance.union(&Labels::pack([(LANE_LABEL, self.into())])) }
    }

    fn split(labels: &Labels) -> (Lane, Labels) {
        match labels.get(LANE_LABEL).and_then(|lane| lane.parse().ok()) {
            Some(lane) => (lane, labels.without(LANE_LABEL)),
            None => (Lane::Whole, labels.clone()),
        }
    }
}

impl TickView<'_> {
    /// The present table of a reading, as the rows of its lanes.
    pub(super) fn lanes(&self, archive: &Archive) -> Vec<Row> {
        let (table, step) = (self.read_for(archive.present, archive.vote.as_deref()), archive.step(self.reader.every));
        let sample = |lane: Lane, labels: &Labels, number| (lane.join(labels), Ok(Value::new_at(self.now, number)));
        let mut rows = vec![sample(Lane::Tick, &Labels::default(), step.micros() as f64)];
        for (labels, result) in &table.rows {
            let Ok(value) = result else {
                rows.push((labels.clone(), result.clone()));
                continue;
            };
            rows.push(sample(Lane::of_value(value), labels, value.number));
            let age = self.now - value.from.newest;
            if age >= step {
                rows.push(sample(Lane::Age, labels, age.micros() as f64));
            }
        }
        let default = table.default().filter(|default| default.from.partial.is_none());
        rows.extend(default.map(|default| sample(Lane::Default, &Labels::default(), default.number)));
        // These can last for long, and a marker takes no more room for that.
        let mark = |lane: Lane, labels| (lane.join(labels), Err(Unknown::UnknownThen(table.metric.clone(), self.now)));
        rows.extend(table.unseen.iter().map(|unseen| mark(Lane::Unseen, &unseen.labels)));
        rows.extend(table.absent.iter().map(|(labels, absence)| mark(Lane::of_absence(absence), labels)));
        rows
    }

    /// The table that a reading had an offset ago.
    pub(super) fn recall(&self, reading: &Reading, Offset { length, archive }: Offset) -> Table {
        let (metric, then) = (&reading.selector.metric, self.now - length);
        let slot = self.slot(archive);
        let ticks = slot.and_then(|slot| slot.history.get(&Lane::Tick.join(&Labels::default())));
        if let Some((slot, at)) = slot.zip(ticks.and_then(|ticks| tick_for(ticks, then))) {
            return Recollection { metric, at, offset: length }.of(slot);
        }
        let next = ticks.and_then(|ticks| ticks.window(then, self.now).next()).map_or(self.now, |tick| tick.time);
        let why =
            Unknown::NotSeenThen(NotSeenThen { metric: metric.clone(), offset: length, until: next + length }.into());
        let everything = Unseen { labels: Labels::default(), lack: Lack::Outage(why) };
        Table::new(metric.clone(), Vec::new(), vec![everything], Vec::new())
    }
}

/// The tick whose table stands for a time. None if the one that was due did not run.
fn tick_for(ticks: &Series, time: Time) -> Option<Time> {
    let tick = ticks.heard(time)?;
    (time - tick < Duration::from_micros(sample_at(ticks, tick)? as i64)).then_some(tick)
}

fn sample_at(series: &Series, time: Time) -> Option<f64> {
    series.window(time - Duration::MICROSECOND, time).next().map(|sample| sample.value)
}

/// Puts the table of one tick together again.
struct Recollection<'a> {
    metric: &'a Name,
    at: Time,
    offset: Duration,
}

impl Recollection<'_> {
    fn of(&self, slot: &Slot) -> Table {
        let mut rows = OrderedMap::<Labels, Result<Value, Unknown>>::default();
        let (mut unseen, mut absent, mut ages, mut default) = (Vec::new(), Vec::new(), Vec::new(), None);
        for (labels, series) in slot.history.all() {
            let (sample, marker) = (sample_at(series, self.at), series.newest(self.at).and_then(|last| last.marker()));
            if sample.is_none() && !matches!(marker, Some(Marker::Failed | Marker::Idle)) {
                continue;
            }
            let (lane, labels) = Lane::split(labels);
            match (lane, sample) {
                (Lane::Whole | Lane::TooLow | Lane::TooHigh | Lane::AsSeen | Lane::Anywhere, Some(number)) => {
                    rows.insert(labels, Ok(self.value(number, lane.leeway())));
                }
                (Lane::Whole, None) => {
                    let why = if marker == Some(Marker::Idle) { self.idle() } else { self.unknown() };
                    rows.entry(labels).or_insert(Err(why));
                }
                (Lane::Age, Some(age)) => ages.push((labels, Duration::from_micros(age as i64))),
                (Lane::Default, Some(number)) => default = Some(self.value(number, None)),
                (Lane::Unseen, _) => unseen.push(Unseen { labels, lack: Lack::Outage(self.unknown()) }),
                (Lane::Silent, _) => absent.push((labels, Absence::Silent(self.unknown()))),
                (Lane::Idle, _) => absent.push((labels, Absence::Idle(self.idle()))),
                (Lane::Unanswered, _) => {
                    let is_of_all = labels.is_empty();
                    absent.push((labels, Absence::Unanswered { lack: self.lack(), is_of_all, has_default: false }));
                }
                // A restart marks every series, also in lanes where that says nothing.
                (Lane::Tick, _) | (_, None) => {}
            }
        }
        for (labels, age) in ages {
            if let Some(Ok(value)) = rows.get_mut(&labels) {
                value.from.newest = value.from.newest - age;
            }
        }
        Table::new(self.metric.clone(), rows.into_iter().collect(), unseen, absent).with_default(default)
    }

    /// Its time is moved up by the offset, so that streaks and cooldowns can compare it with the present.
    fn value(&self, number: f64, leeway: Option<Leeway>) -> Value {
        let partial = leeway.map(|leeway| Partial::new(self.lack(), leeway));
        Value::new_at(self.at + self.offset, number).lacking(partial.as_ref())
    }

    fn lack(&self) -> Lack {
        Lack::Then { metric: self.metric.clone(), at: self.at }
    }

    fn unknown(&self) -> Unknown {
        Unknown::UnknownThen(self.metric.clone(), self.at)
    }

    fn idle(&self) -> Unknown {
        Unknown::Idle(self.metric.clone(), self.at)
    }
}
