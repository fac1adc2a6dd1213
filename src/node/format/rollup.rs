//! A roll-up of ticks. It only repeats what frames hold, so one that cannot be read costs no more than a gap in a plot.
//!
//! Lines are stored by their position in the legend of their kind, so to reorder a legend is to change the format.

use prost::Message;

use super::compression::{compress, decompress};
use super::{Error, labels, ladder};
use crate::evidence::Grade;
use crate::metrics::{Name, OrderedMap};
use crate::policy::Kind;
use crate::time::Time;
use crate::views::kinds::LINES;
use crate::views::{Column, Extremes, Rollup};

/// By their numbers.
const GRADES: [Grade; 4] = [Grade::Whole, Grade::Idle, Grade::Partial, Grade::Unknown];
/// Of an instance: the low and the high end of each line, and then of the zone.
const ENDS: usize = 2 * (LINES + 1);

#[derive(Clone)]
pub struct Encoded {
    pub first: Time,
    pub last: Time,
    pub data: Vec<u8>,
}

#[derive(Message)]
struct Stored {
    #[prost(message, repeated, tag = 1)]
    policies: Vec<Policy>,
    /// How many an instance has.
    #[prost(uint32, tag = 2)]
    ends: u32,
}

/// Its lists go by instance. If there are unnamed instances, they come last, as one without an entry in `labels`.
#[derive(Message)]
struct Policy {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(bool, tag = 3)]
    has_gap: bool,
    #[prost(bytes, repeated, tag = 4)]
    labels: Vec<Vec<u8>>,
    /// [`ENDS`] for each. NaN stands for none.
    #[prost(double, repeated, tag = 5)]
    ends: Vec<f64>,
    #[prost(uint32, repeated, tag = 6)]
    grades: Vec<u32>,
    #[prost(bool, repeated, tag = 7)]
    troubles: Vec<bool>,
    #[prost(int64, tag = 8)]
    first: i64,
    #[prost(int64, tag = 9)]
    last: i64,
    #[prost(uint64, tag = 10)]
    most_at_once: u64,
}

pub fn encode(rollup: &Rollup) -> Encoded {
    let policies = rollup.policies.iter().map(|((kind, name), extremes)| Policy::new(*kind, name, extremes));
    let stored = Stored { policies: policies.collect(), ends: ENDS as u32 };
    Encoded { first: rollup.first, last: rollup.last, data: compress(&stored.encode_to_vec()) }
}

/// With only the policies that are wanted.
pub fn decode(format: u32, encoded: &Encoded, is_wanted: impl Fn(Kind, &str) -> bool) -> Result<Rollup, Error> {
    let stored = Stored::decode(&*ladder::rollup(format, decompress(&encoded.data)?)?)?;
    if stored.ends != ENDS as u32 {
        return Err(Error::Missing("a line of a plot"));
    }
    let mut rollup = Rollup { last: encoded.last, ..Rollup::new(encoded.first) };
    for policy in stored.policies {
        let kind = policy.kind.parse().map_err(|_| Error::Missing("the kind of a policy"))?;
        if is_wanted(kind, &policy.name) {
            rollup.policies.insert((kind, policy.name.as_str().into()), policy.into_live()?);
        }
    }
    Ok(rollup)
}

impl Policy {
    fn new(kind: Kind, name: &Name, extremes: &Extremes) -> Policy {
        let Extremes { first, last, has_gap, most_at_once, instances, unnamed } = extremes;
        let columns = || instances.values().chain(unnamed);
        let extents = columns().flat_map(|column| column.lines.into_iter().chain([column.zone]));
        let number = |column: &Column| GRADES.iter().position(|&grade| grade == column.grade).unwrap_or_default();
        Policy {
            kind: kind.to_string(),
            name: name.to_string(),
            has_gap: *has_gap,
            labels: instances.keys().map(labels::encode).collect(),
            ends: extents.flat_map(|extent| extent.map_or([f64::NAN; 2], <[f64; 2]>::from)).collect(),
            grades: columns().map(|column| number(column) as u32).collect(),
            troubles: columns().map(|column| column.trouble).collect(),
            first: first.micros(),
            last: last.micros(),
            most_at_once: *most_at_once as u64,
        }
    }

    fn into_live(self) -> Result<Extremes, Error> {
        let states = self.grades.into_iter().zip(self.troubles);
        let mut columns = self.ends.chunks_exact(ENDS).zip(states).map(|(ends, (grade, trouble))| {
            let extent = |line: usize| Some((ends[2 * line], ends[2 * line + 1])).filter(|(low, _)| !low.is_nan());
            let grade = *GRADES.get(grade as usize).ok_or(Error::Missing("a grade"))?;
            Ok::<_, Error>(Column { lines: std::array::from_fn(extent), zone: extent(LINES), grade, trouble })
        });
        let mut instances = OrderedMap::default();
        instances.reserve(self.labels.len());
        for labels in &self.labels {
            instances.insert(labels::decode(labels)?, columns.next().ok_or(Error::Missing("an instance"))??);
        }
        Ok(Extremes {
            first: Time::from_micros(self.first),
            last: Time::from_micros(self.last),
            has_gap: self.has_gap,
            most_at_once: self.most_at_once as usize,
            instances,
            unnamed: columns.next().transpose()?,
        })
    }
}
