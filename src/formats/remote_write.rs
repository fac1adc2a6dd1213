//! Prometheus remote write 1.0. The few fields are read in place, so that a series nobody reads costs only its name.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::exposition::Batch;
use crate::metrics::{Labels, Observation, OrderedMap, Sample, Wanted};
use crate::time::{Duration, Time};

const STALE_MARKER: u64 = 0x7ff0_0000_0000_0002;
/// How long a stale marker waits for the `up` that says what it means.
const UP_AWAITED: Duration = Duration::seconds(30);
const TARGET_REMEMBERED: Duration = Duration::hours(24);
const MOST_TARGETS: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Request {
    pub batch: Batch,
    /// The samples of `up`, whether or not a policy reads it.
    ups: Vec<Sample>,
    /// Why some of it was left out.
    pub fault: Option<String>,
}

enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (tag, wire_type) = decode_key(rest).ok()?;
    let mut take = |length: usize| rest.split_off(..length);
    let field = match wire_type {
        WireType::SixtyFourBit => Field::Number(u64::from_le_bytes(take(8)?.try_into().ok()?)),
        WireType::ThirtyTwoBit => Field::Bytes(take(4)?),
        WireType::Varint => Field::Number(decode_varint(rest).ok()?),
        WireType::LengthDelimited => {
            let length = decode_varint(rest).ok()?;
            Field::Bytes(rest.split_off(..usize::try_from(length).ok()?)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((tag, field))
}

/// Visits the fields of a message. None if it, or what `visit` reads, is malformed.
fn each_field<'a>(mut message: &'a [u8], mut visit: impl FnMut(u32, Field<'a>) -> Option<()>) -> Option<()> {
    while !message.is_empty() {
        let (tag, field) = next_field(&mut message)?;
        visit(tag, field)?;
    }
    Some(())
}

fn label(message: &[u8]) -> Option<(&str, &str)> {
    let mut pair = ("", "");
    each_field(message, |tag, field| {
        match (tag, field) {
            (1, Field::Bytes(name)) => pair.0 = str::from_utf8(name).ok()?,
            (2, Field::Bytes(value)) => pair.1 = str::from_utf8(value).ok()?,
            _ => {}
        }
        Some(())
    })?;
    Some(pair)
}

fn point(message: &[u8]) -> Option<(Time, Observation)> {
    let (mut bits, mut millis) = (0, 0);
    each_field(message, |tag, field| {
        match (tag, field) {
            (1, Field::Number(number)) => bits = number,
            (2, Field::Number(number)) => millis = number.cast_signed(),
            _ => {}
        }
        Some(())
    })?;
    let value = if bits == STALE_MARKER { Observation::Ended } else { Observation::Number(f64::from_bits(bits)) };
    Some((Time::from_micros(millis.saturating_mul(1000)), value))
}

/// Reads an uncompressed `WriteRequest`. Samples after `latest` and series with bad labels are left out.
pub fn parse(body: &[u8], wanted: &Wanted, latest: Time) -> Result<Request, String> {
    let mut request = Request::default();
    let mut pairs = Vec::new();
    let read = each_field(body, |tag, field| match (tag, field) {
        (1, Field::Bytes(series)) => {
            request.add(series, wanted, latest, &mut pairs).filter(|()| !request.batch.is_overfull())
        }
        _ => Some(()),
    });
    match read {
        Some(()) => Ok(request),
        None if request.batch.is_overfull() => Err(Batch::overfull()),
        None => Err("the body is not a remote write 1.0 request".into()),
    }
}

impl Request {
    fn add<'a>(
        &mut self,
        series: &'a [u8],
        wanted: &Wanted,
        latest: Time,
        pairs: &mut Vec<(&'a str, &'a str)>,
    ) -> Option<()> {
        let (mut name, mut count) = (None, 0);
        each_field(series, |tag, field| {
            match (tag, field) {
                (1, Field::Bytes(pair)) if name.is_none() => {
                    name = Some(label(pair)?).filter(|pair| pair.0 == "__name__").map(|pair| pair.1)
                }
                (2, _) => count += 1,
                _ => {}
            }
            Some(())
        })?;
        let (metric, is_up) = (name.and_then(|name| wanted.get(name)), name == Some("up"));
        self.batch.unread += if metric.is_none() { count } else { 0 };
        if metric.is_none() && !is_up {
            return Some(());
        }
        pairs.clear();
        each_field(series, |tag, field| {
            if let (1, Field::Bytes(pair), ..1000) = (tag, field, pairs.len()) {
                pairs.extend(Some(label(pair)?).filter(|pair| pair.0 != "__name__"));
            }
            Some(())
        })?;
        let Ok(labels) = Labels::new(pairs.iter().copied()).map_err(|error| self.fault = Some(error.to_string()))
        else {
            return Some(());
        };
        each_field(series, |tag, field| {
            let (2, Field::Bytes(sample)) = (tag, field) else { return Some(()) };
            let (time, value) = point(sample)?;
            if time > latest {
                self.fault = Some(super::in_the_future(time));
            } else {
                let sample = |metric| Sample { metric, labels: labels.clone(), time, value };
                self.ups.extend((is_up && self.ups.len() < Batch::MOST).then(|| sample("up".into())));
                self.batch.samples.extend(metric.cloned().map(sample));
            }
            Some(()).filter(|()| !self.batch.is_overfull())
        })
    }
}

/// Prometheus sends the same stale marker for a series that ended and for a scrape that failed. The target's `up` tells
/// them apart, but may come in another request, before or after.
#[derive(Debug, Default)]
pub struct ScrapeTargets {
    by_job_and_instance: OrderedMap<Labels, ScrapeTarget>,
    swept: Time,
}

#[derive(Debug, Default)]
struct ScrapeTarget {
    latest: Time,
    last_down: Option<Time>,
    is_removed: bool,
    /// Markers that stand as failures so far, each with when it came.
    undecided: Vec<(Time, Sample)>,
}

impl ScrapeTarget {
    fn has_ended(&self, marker: &Sample) -> bool {
        self.is_removed || (self.latest >= marker.time && self.last_down < Some(marker.time))
    }
}

impl ScrapeTargets {
    /// The request's samples with each marker given its meaning, followed by earlier markers that proved to be ends.
    pub fn interpret(&mut self, now: Time, Request { mut batch, ups, .. }: Request) -> Batch {
        let key = |labels: &Labels| labels.keep(&["instance".into(), "job".into()]);
        let mut ended = Vec::new();
        for up in ups {
            if self.by_job_and_instance.len() >= MOST_TARGETS
                && !self.by_job_and_instance.contains_key(&key(&up.labels))
            {
                continue;
            }
            let target = self.by_job_and_instance.entry(key(&up.labels)).or_default();
            if up.time >= target.latest {
                (target.latest, target.is_removed) = (up.time, up.value == Observation::Ended);
                target.last_down = if up.value == Observation::Number(0.0) { Some(up.time) } else { target.last_down };
            }
            // A target that is back has sent again what still exists.
            let is_back = |target: &ScrapeTarget, marker: &Sample| {
                target.last_down >= Some(marker.time) && target.last_down < Some(target.latest)
            };
            for (since, marker) in std::mem::take(&mut target.undecided) {
                if target.has_ended(&marker) {
                    ended.push(marker);
                } else if !is_back(target, &marker) {
                    target.undecided.push((since, marker));
                }
            }
        }
        for marker in
            batch.samples.iter_mut().filter(|sample| sample.value == Observation::Ended && &*sample.metric != "up")
        {
            if let Some(target) =
                self.by_job_and_instance.get_mut(&key(&marker.labels)).filter(|target| !target.has_ended(marker))
            {
                target.undecided.extend((target.undecided.len() < Batch::MOST).then(|| (now, marker.clone())));
                marker.value = Observation::Failed;
            }
        }
        if now - self.swept >= UP_AWAITED {
            self.swept = now;
            self.by_job_and_instance.retain(|_, target| {
                let (latest, overdue) = (target.latest, |since: Time| now - since >= UP_AWAITED);
                ended.extend(
                    target
                        .undecided
                        .extract_if(.., |(since, marker)| latest < marker.time && overdue(*since))
                        .map(|(_, marker)| marker),
                );
                now - latest < if target.is_removed { UP_AWAITED } else { TARGET_REMEMBERED }
            });
        }
        batch.samples.append(&mut ended);
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Observation::{Ended, Failed, Number};

    /// Sends one sample a request, each as (metric, second, value), and gives what comes out for `m`.
    fn interpret(samples: &[(&str, f64, Observation)]) -> Vec<Observation> {
        let mut targets = ScrapeTargets::default();
        let outcomes = samples.iter().flat_map(|&(metric, second, value)| {
            let (labels, time) = (Labels::new([("job", "j"), ("instance", "i")]).unwrap(), Time::from_seconds(second));
            let (sample, mut request) = (Sample { metric: metric.into(), labels, time, value }, Request::default());
            if metric == "up" {
                request.ups.push(sample)
            } else {
                request.batch.samples.push(sample)
            }
            targets.interpret(time, request).samples
        });
        outcomes.map(|sample| sample.value).collect()
    }

    #[test]
    fn up_tells_an_end_from_a_failure_in_either_order() {
        let (before, marker) = (("up", 1.0, Number(1.0)), ("m", 2.0, Ended));
        assert_eq!(interpret(&[marker]), [Ended]);
        assert_eq!(interpret(&[before, ("up", 2.0, Number(1.0)), marker]), [Ended]);
        assert_eq!(interpret(&[before, marker, ("up", 2.0, Number(1.0))]), [Failed, Ended]);
        assert_eq!(interpret(&[before, ("up", 2.0, Number(0.0)), marker]), [Failed]);
        assert_eq!(interpret(&[before, marker, ("up", 2.0, Number(0.0)), ("up", 99.0, Number(1.0))]), [Failed]);
        assert_eq!(interpret(&[before, marker, ("up", 2.0, Number(0.0)), ("up", 99.0, Ended)]), [Failed, Ended]);
    }
}
