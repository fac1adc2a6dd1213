//! Turns a stretch of a replay into a test that expects the same decisions.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{claim, flow, input};
use crate::admission::{Change, Event, LoggedJob};
use crate::decision::Decision;
use crate::diagnostic::SourceFile;
use crate::formats::notation::{self, Step};
use crate::loader::LARGEST_FILE;
use crate::metrics::{Labels, Name, OrderedMap, Sample};
use crate::offline::{Range, Recording};
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

const WORDS_A_LINE: usize = 12;
/// YAML limits the length of a key, and escapes may double that of a name.
const LONGEST_SERIES_NAME: usize = 500;

type Series = OrderedMap<(Name, Labels), Vec<Step>>;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("the test would be larger than {} MiB; narrow --from and --to", LARGEST_FILE >> 20)]
    TooLarge,
    /// The faults that reading it back gave.
    #[error("{0}")]
    Unreadable(String),
    /// Its first mismatch.
    #[error("a test of this range would not pass:\n{0}")]
    Fails(String),
}

/// The text of a test, which has been run and has passed. It holds as little from before the range as that takes.
pub fn as_test(
    policies: &Arc<PolicySet>,
    recording: &Recording,
    range: Range,
    decisions: &[Decision],
) -> Result<String, SaveError> {
    let first = recording.extent().map_or(range.from, |(first, _)| first);
    // On a whole minute, the samples mostly come at a round interval from the start.
    let before = |span: Duration| first.max((range.from - span).floor(Duration::minutes(1)));
    // From the latest start to the earliest: the first with which the test passes is taken.
    let mut starts = vec![before(policies.warm_up()), before(policies.memory()), first, first.min(range.from)];
    starts.dedup();
    let mut fault = String::new();
    for start in starts {
        let text = TestWriter { start, range: Range { from: range.from.max(start), ..range } }
            .write(policies, recording, decisions);
        if text.len() as u64 > LARGEST_FILE {
            return Err(SaveError::TooLarge);
        }
        let file = SourceFile::new("saved.test.yaml", text);
        let outcomes = super::run(std::slice::from_ref(&file), policies);
        let outcomes = outcomes.map_err(|faults| SaveError::Unreadable(faults.to_string()))?;
        match outcomes.iter().flat_map(|outcome| &outcome.mismatches).next() {
            None => return Ok(file.text.clone()),
            Some(mismatch) => fault = mismatch.to_string(),
        }
    }
    Err(SaveError::Fails(fault))
}

struct TestWriter {
    start: Time,
    range: Range,
}

impl TestWriter {
    fn write(mut self, policies: &PolicySet, recording: &Recording, decisions: &[Decision]) -> String {
        let Range { from, to } = self.range;
        let wanted = policies.wanted();
        let is_kept = |sample: &Sample| (self.start..=to).contains(&sample.time) && wanted.contains(&sample.metric);
        let samples: Vec<Sample> = recording.samples().filter(is_kept).collect();
        // A job or a session counts for as long as it lasts, so none is left out.
        let events: Vec<&Event> = recording.events.iter().filter(|event| event.time <= to).collect();
        let jobs: Vec<&LoggedJob> = recording.jobs.iter().filter(|job| job.time <= to).collect();
        let firsts = [events.first().map(|event| event.time), jobs.first().map(|job| job.time)];
        self.start = firsts.into_iter().flatten().fold(self.start, Time::min);

        // The longest interval that has a position for every sample.
        let offset = |sample: &Sample| (sample.time - self.start).count(Duration::MICROSECOND);
        let interval = match samples.iter().map(offset).fold(0, greatest_common_divisor) {
            0 => Duration::minutes(1),
            micros => Duration::MICROSECOND.times(micros as f64),
        };
        let (series, singles) = self.split(samples, interval);
        let mut lines = vec![
            "# Saved from a replay. Change the decisions to those that you want, and then the policies.".into(),
            format!("tests:\n  {}:", flow::scalar(&format!("from {from} to {to}"))),
            format!(
                "    start: {}\n    from: {}\n    until: {}",
                self.start.timestamp(),
                from - self.start,
                to - self.start
            ),
        ];
        if !series.is_empty() {
            lines.push(format!("    interval: {interval}\n    series:"));
        }
        for ((metric, labels), steps) in series.iter().filter(|(_, steps)| !steps.is_empty()) {
            lines.push(format!("      {}: >", flow::key(&format!("{metric}{labels}"))));
            for words in notation::write(steps).chunks(WORDS_A_LINE) {
                lines.push(format!("        {}", words.join(" ")));
            }
        }
        let lists: [(&str, Vec<(Time, Value)>); 4] = [
            ("samples", singles.iter().map(|sample| (sample.time, of_sample(sample))).collect()),
            ("events", events.iter().map(|event| (event.time, of_event(event))).collect()),
            ("jobs", jobs.iter().map(|job| (job.time, of_job(job))).collect()),
            ("decisions", decisions.iter().map(|decision| (decision.time, of_decision(decision))).collect()),
        ];
        for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("    {key}:"));
            for (time, item) in items {
                lines.push(format!("      - {{at: {}, {}}}", *time - self.start, flow::pairs(item)));
            }
        }
        if decisions.is_empty() {
            lines.push("    decisions: []".into());
        }
        lines.join("\n") + "\n"
    }

    /// Series, and the samples that no series can hold: a second of one time, or one whose name would not read back.
    fn split(&self, samples: Vec<Sample>, interval: Duration) -> (Series, Vec<Sample>) {
        let mut series = Series::default();
        let mut singles = Vec::new();
        for sample in samples {
            let key = (sample.metric.clone(), sample.labels.clone());
            let position = (sample.time - self.start).count(interval);
            let fits = match series.get(&key) {
                Some(steps) => steps.last().is_some_and(|&(last, _)| last < position),
                None => reads_back(&key),
            };
            if fits {
                series.entry(key).or_default().push((position, sample.value));
            } else {
                singles.push(sample);
            }
        }
        (series, singles)
    }
}

/// Whether a series, written as a key, would be read as the same series.
fn reads_back(series: &(Name, Labels)) -> bool {
    let name = format!("{}{}", series.0, series.1);
    name.len() < LONGEST_SERIES_NAME && input::series_name(&name).is_ok_and(|read| read == *series)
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
    let all = json!(decision);
    let mut kept = json!({decision.kind.to_string(): decision.name, "labels": decision.labels});
    for key in claim::decision_keys(decision.kind).iter().filter(|key| !all[key].is_null()) {
        kept[key] = claim::spell(&all[key]).into();
    }
    kept
}
