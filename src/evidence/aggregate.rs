//! Combines the series of one group, with or without some of them.

use super::window::TOLERATED;
use super::{Grade, Lack, Leeway, Partial, Provenance, Unknown, Value};
use crate::metrics::{Aggregation, Labels, Name};
use crate::time::Time;

#[derive(Clone, Debug)]
pub(super) struct Accumulator {
    aggregation: Aggregation,
    total: f64,
    count: f64,
    from: Provenance,
    missing: Option<Box<Missing>>,
    /// The series that are too new to have a value.
    newcomers: Option<Box<Missing>>,
    idle: Option<Unknown>,
}

/// The gravest or else the first of the series without a value.
#[derive(Clone, Debug)]
struct Missing {
    labels: Labels,
    why: Unknown,
    forgotten_at: Option<Time>,
    more: usize,
}

impl Accumulator {
    pub fn new(aggregation: Aggregation) -> Accumulator {
        Accumulator {
            aggregation,
            total: 0.0,
            count: 0.0,
            from: Provenance::NONE,
            missing: None,
            newcomers: None,
            idle: None,
        }
    }

    pub fn add(&mut self, labels: &Labels, result: Result<Value, Unknown>, forgotten_at: Option<Time>) {
        match result {
            Ok(Value { number, from }) => {
                self.total = match self.aggregation {
                    Aggregation::Min if self.count > 0.0 => self.total.min(number),
                    Aggregation::Max if self.count > 0.0 => self.total.max(number),
                    Aggregation::Min | Aggregation::Max => number,
                    Aggregation::Sum | Aggregation::Average | Aggregation::Count => self.total + number,
                };
                self.count += 1.0;
                self.from.add(&from);
            }
            Err(why) if why.grade() == Grade::Idle => self.idle = Some(why),
            Err(why) => match &mut self.missing {
                Some(first) if !why.is_a_mistake() => first.more += 1,
                missing => *missing = Some(Missing { labels: labels.clone(), why, forgotten_at, more: 0 }.into()),
            },
        }
    }

    /// Notes a series that has no value and takes nothing away from the others.
    pub fn pass_over(&mut self, why: Unknown) {
        self.idle.get_or_insert(why);
    }

    /// Notes a series that will have a value with its next sample. As with a window, a tenth may be lacking so.
    pub fn await_newcomer(&mut self, labels: &Labels, why: Unknown) {
        match &mut self.newcomers {
            Some(first) => first.more += 1,
            none => *none = Some(Missing { labels: labels.clone(), why, forgotten_at: None, more: 0 }.into()),
        }
    }

    /// The group's value; none if it has no series.
    pub fn finish(self, metric: &Name) -> Option<Result<Value, Unknown>> {
        let Accumulator { aggregation, total, count, mut from, missing, newcomers, idle } = self;
        let too_many = |first: &Missing| (first.more + 1) as f64 > (count + (first.more + 1) as f64) * TOLERATED;
        let missing = missing.or(newcomers.filter(|first| too_many(first)));
        let number = match aggregation {
            Aggregation::Average => total / count,
            Aggregation::Count => count,
            Aggregation::Sum | Aggregation::Min | Aggregation::Max => total,
        };
        let inherited = from.partial.take().map(|partial| {
            partial.with_leeway(if aggregation == Aggregation::Count {
                Leeway::TOO_LOW
            } else {
                partial.leeway.unbounded()
            })
        });
        match missing.map(|missing| *missing) {
            Some(Missing { why, .. }) if count == 0.0 || why.is_a_mistake() => return Some(Err(why)),
            Some(Missing { labels, why, forgotten_at, more }) => {
                let lack = Lack::Member { metric: metric.clone(), labels, why, more, forgotten_at };
                from.partial = Some(Partial::new(lack, Leeway::of_aggregation(aggregation)));
            }
            None if count == 0.0 => return idle.map(Err),
            None => {}
        }
        if !number.is_finite() {
            return Some(Err(Unknown::NotFinite(metric.clone(), from.newest)));
        }
        Some(Ok(Value { number, from }.lacking(inherited.as_ref())))
    }
}
