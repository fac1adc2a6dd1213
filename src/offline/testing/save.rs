//! Turns a stretch of a replay into a test that expects the same decisions.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{claim, input};
use crate::admission::{Change, Event, LoggedJob};
use crate::decision::Decision;
use crate::diagnostic::{Report, SourceFile};
use crate::formats::notation::{self, Step};
use crate::loader::LARGEST_FILE;
use crate::metrics::{Labels, Name, OrderedMap, Sample};
use crate::offline::{Range, Recording};
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

const WORDS_A_LINE: usize = 12;

type Series = OrderedMap<(Name, Labels), Vec<Step>>;

/// The text of a test, which has been run and has passed. It holds as little from before the range as that takes.
pub fn as_test(
    policies: &Arc<PolicySet>,
    recording: &Recording,
    range: Range,
    decisions: &[Decision],
) -> Result<String, String> {
    let first = recording.extent().map_or(range.from, |(first, _)| first);
    // On a whole minute, the samples mostly come at a round interval from the start.
    let before = |span: Duration| first.max((range.from - span).floor(Duration::minutes(1)));
    let mut starts = vec![before(policies.warm_up()), before(policies.memory()), first, first.min(range.from)];
    starts.dedup();
    let mut fault = String::new();
    for start in starts {
        let text = Draft { start, range: Range { from: range.from.max(start), ..range } }
            .write(policies, recording, decisions);
        if text.len() as u64 > LARGEST_FILE {
            return Err(format!("the test would be larger than {} MiB; narrow --from and --to", LARGEST_FILE >> 20));
        }
        let file = Arc::new(SourceFile { name: "saved.test.yaml".into(), text });
        let tests = super::read(std::slice::from_ref(&file), policies, Report::default());
        match tests.map_err(|faults| faults.to_string())?.iter().flat_map(|test| test.run(policies)).next() {
            None => return Ok(file.text.clone()),
            Some(mismatch) => fault = mismatch.to_string(),
        }
    }
    Err(format!("a test of this range would not pass:\n{fault}"))
}

struct Draft {
    start: Time,
    range: Range,
}

impl Draft {
    fn write(mut self, policies: &PolicySet, recording: &Recording, decisions: &[Decision]) -> String {
        let (Range { from, to }, wanted) = (self.range, policies.wanted());
        let is_kept = |sample: &Sample| (self.start..=to).contains(&sample.time) && wanted.contains(&sample.metric);
        let samples: Vec<Sample> = recording.samples().filter(is_kept).collect();
        // A job or a session counts for as long as it lasts, so none is left out.
        let events: Vec<&Event> = recording.events.iter().filter(|event| event.time <= to).collect();
        let jobs: Vec<&LoggedJob> = recording.jobs.iter().filter(|job| job.time <= to).collect();
        let firsts = [events.first().map(|event| event.time), jobs.first().map(|job| job.time)];
        self.start = firsts.into_iter().flatten().fold(self.start, Time::min);

        let offset = |sample: &Sample| (sample.time - self.start).count(Duration::MICROSECOND);
        let interval = match samples.iter().map(offset).fold(0, greatest_common_divisor) {
            0 => Duration::minutes(1),
            micros => Duration::MICROSECOND.times(micros as f64),
        };
        let (series, singles) = self.split(samples, interval);
        let mut lines = vec![
            "# Saved from a replay. Change the decisions to those that you want, and then the policies.".into(),
            format!("tests:\n  {}:", scalar(&format!("from {from} to {to}"))),
            format!("    start: {}\n    from: {}\n    until: {}", self.start, from - self.start, to - self.start),
        ];
        lines.extend((!series.is_empty()).then(|| format!("    interval: {interval}\n    series:")));
        for ((metric, labels), steps) in series.iter().filter(|(_, steps)| !steps.is_empty()) {
            lines.push(format!("      {}: >", key(&format!("{metric}{labels}"))));
            lines.extend(
                notation::write(steps).chunks(WORDS_A_LINE).map(|words| format!("        {}", words.join(" "))),
            );
        }
        let lists: [(&str, Vec<(Time, Value)>); 4] = [
            ("samples", singles.iter().map(|sample| (sample.time, of_sample(sample))).collect()),
            ("events", events.iter().map(|event| (event.time, of_event(event))).collect()),
            ("jobs", jobs.iter().map(|job| (job.time, of_job(job))).collect()),
            ("decisions", decisions.iter().map(|decision| (decision.time, of_decision(decision))).collect()),
        ];
        for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("    {key}:"));
            lines.extend(
                items.iter().map(|(time, item)| format!("      - {{at: {}, {}}}", *time - self.start, pairs(item))),
            );
        }
        lines.extend(decisions.is_empty().then(|| "    decisions: []".into()));
        lines.join("\n") + "\n"
    }

    /// Series, and the samples that no series can hold: a second of one time, or one whose name would not read back.
    fn split(&self, samples: Vec<Sample>, interval: Duration) -> (Series, Vec<Sample>) {
        let (mut series, mut singles) = (Series::default(), Vec::new());
        for sample in samples {
            let (key, position) =
                ((sample.metric.clone(), sample.labels.clone()), (sample.time - self.start).count(interval));
            let reads_back = || {
                let name = format!("{}{}", key.0, key.1);
                name.len() < 500 && input::series_name(&name).is_ok_and(|read| read == key)
            };
            match series.get(&key).map_or_else(reads_back, |steps| steps.last().is_some_and(|last| last.0 < position)) {
                true => series.entry(key).or_default().push((position, sample.value)),
                false => singles.push(sample),
            }
        }
        (series, singles)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

fn of_sample(Sample { metric, labels, value, .. }: &Sample) -> Value {
    json!({"metric": metric, "labels": labels, "value": notation::spell(*value)})
}

fn of_event(Event { provider, id, change, ttl, .. }: &Event) -> Value {
    let mut event = match change {
        Change::Job { state, labels, work } => {
            json!({"job": id, "state": format!("{state:?}").to_lowercase(), "labels": labels, "work": work})
        }
        Change::SessionOpened(activity) => json!({"session": id, "state": "open", "activity": activity}),
        Change::SessionClosed => json!({"session": id, "state": "closed"}),
        Change::Instance { up } => json!({"instance": id, "state": if *up { "up" } else { "down" }}),
        // The desk makes these, so no recording has them.
        Change::Present | Change::Ticket(_) => json!({}),
    };
    event["provider"] = json!(provider.get("provider"));
    event["ttl"] = json!(ttl.map(|ttl| ttl.to_string()));
    event
}

fn of_job(LoggedJob { pool, name, labels, duration, work, .. }: &LoggedJob) -> Value {
    json!({"pool": pool, "job": name, "labels": labels, "duration": duration.to_string(), "work": work})
}

fn of_decision(decision: &Decision) -> Value {
    let (all, mut kept) =
        (json!(decision), json!({decision.kind.to_string(): decision.name, "labels": decision.labels}));
    for key in claim::decision_keys(decision.kind).iter().filter(|key| !all[key].is_null()) {
        kept[key] = claim::spell(&all[key]).into();
    }
    kept
}

/// The inside of a YAML flow map, without what is absent.
fn pairs(object: &Value) -> String {
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Object(inner) if inner.is_empty() => return None,
            Value::Object(_) => format!("{{{}}}", pairs(value)),
            Value::String(text) => scalar(text),
            other => other.to_string(),
        };
        Some(format!("{}: {value}", scalar(key)))
    };
    object.as_object().into_iter().flatten().filter_map(pair).collect::<Vec<_>>().join(", ")
}

/// The name of a series, which reads better without escapes.
fn key(name: &str) -> String {
    if name.contains('"') { format!("'{}'", name.replace('\'', "''")) } else { scalar(name) }
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        && !text.eq_ignore_ascii_case("null");
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || ('\u{fffe}'..='\u{ffff}').contains(&c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    if is_plain { text.into() } else { format!("\"{}\"", text.chars().map(escape).collect::<String>()) }
}
