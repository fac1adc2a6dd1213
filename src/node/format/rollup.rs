//! A roll-up of ticks. It only repeats what frames hold, so one that cannot be read costs no more than a gap in a plot.

use prost::Message;

use super::compression::{compress, decompress};
use super::{Error, labels};
use crate::evidence::Grade;
use crate::html::{Column, Extremes, Rollup};
use crate::metrics::Name;
use crate::policy::Kind;
use crate::time::Time;
use crate::views::kinds::LINES;

/// By their numbers.
const GRADES: [Grade; 4] = [Grade::Whole, Grade::Idle, Grade::Partial, Grade::Unknown];
/// Of an instance: the low and the high end of each line, and then of the zone.
const ENDS: usize = 2 * (LINES + 1);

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

/// Its lists go by instance.
#[derive(Message)]
struct Policy {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(bool, tag = 3)]
    was_vacant: bool,
    #[prost(bytes, repeated, tag = 4)]
    labels: Vec<Vec<u8>>,
    /// [`ENDS`] for each. NaN stands for none.
    #[prost(double, repeated, tag = 5)]
    ends: Vec<f64>,
    #[prost(uint32, repeated, tag = 6)]
    grades: Vec<u32>,
    #[prost(bool, repeated, tag = 7)]
    troubles: Vec<bool>,
}

pub fn encode(rollup: &Rollup) -> Encoded {
    let policies = rollup.policies.iter().map(|((kind, name), extremes)| Policy::new(*kind, name, extremes));
    let stored = Stored { policies: policies.collect(), ends: ENDS as u32 };
    Encoded { first: rollup.first, last: rollup.last, data: compress(&stored.encode_to_vec()) }
}

/// With only the policies that are wanted.
pub fn decode(encoded: &Encoded, is_wanted: impl Fn(Kind, &str) -> bool) -> Result<Rollup, Error> {
    let stored = Stored::decode(&*decompress(&encoded.data)?)?;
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
    fn new(kind: Kind, name: &Name, Extremes { instances, was_vacant }: &Extremes) -> Policy {
        let extents = instances.values().flat_map(|column| column.lines.into_iter().chain([column.zone]));
        let number = |column: &Column| GRADES.iter().position(|&grade| grade == column.grade).unwrap_or_default();
        Policy {
            kind: kind.to_string(),
            name: name.to_string(),
            was_vacant: *was_vacant,
            labels: instances.keys().map(labels::encode).collect(),
            ends: extents.flat_map(|extent| extent.map_or([f64::NAN; 2], <[f64; 2]>::from)).collect(),
            grades: instances.values().map(|column| number(column) as u32).collect(),
            troubles: instances.values().map(|column| column.trouble).collect(),
        }
    }

    fn into_live(self) -> Result<Extremes, Error> {
        let mut extremes = Extremes { was_vacant: self.was_vacant, ..Extremes::default() };
        extremes.instances.reserve(self.labels.len());
        let states = self.grades.into_iter().zip(self.troubles);
        for ((labels, ends), (grade, trouble)) in self.labels.iter().zip(self.ends.chunks_exact(ENDS)).zip(states) {
            let extent = |line: usize| Some((ends[2 * line], ends[2 * line + 1])).filter(|(low, _)| !low.is_nan());
            let grade = *GRADES.get(grade as usize).ok_or(Error::Missing("a grade"))?;
            let column = Column { lines: std::array::from_fn(extent), zone: extent(LINES), grade, trouble };
            extremes.instances.insert(labels::decode(labels)?, column);
        }
        Ok(extremes)
    }
}
