//! What the engine counts of its own work: for each stream, and in total.

use super::page::{PageWriter, identity};
use crate::engine::{Counters, Snapshot};
use crate::metrics::Labels;

struct Count {
    /// The family that has a sample for each stream.
    by_stream: &'static str,
    /// The family that has their sum, if there is one.
    total: Option<&'static str>,
    help: &'static str,
    read: fn(&Counters) -> u64,
}

const COUNTS: &[Count] = &[
    Count {
        by_stream: "stream_ticks_total",
        total: Some("ticks_total"),
        help: "Ticks that ran.",
        read: |counters| counters.ticks,
    },
    Count {
        by_stream: "stream_ticks_missed_total",
        total: Some("ticks_missed_total"),
        help: "Ticks that were skipped because their time had passed.",
        read: |counters| counters.ticks_missed,
    },
    Count {
        by_stream: "stream_script_failures_total",
        total: Some("script_failures_total"),
        help: "Evaluations of a script that failed.",
        read: |counters| counters.script_failures,
    },
    Count {
        by_stream: "stream_series",
        total: Some("series"),
        help: "Series that take samples.",
        read: |counters| counters.series as u64,
    },
    Count {
        by_stream: "stream_script_budget_exhausted_total",
        total: None,
        help: "Ticks in which the stream's scripts used up their time.",
        read: |counters| counters.over_script_budget,
    },
    Count {
        by_stream: "stream_refused_samples_total",
        total: None,
        help: "Samples of new series that the stream had no room for.",
        read: |counters| counters.drops.series_limit,
    },
];

pub fn write(page: &mut PageWriter, snapshot: &Snapshot) {
    for &Count { by_stream, total, help, read } in COUNTS {
        if let Some(total) = total {
            page.family(total, help);
            page.sample("", Some(streams_and_desk(snapshot).map(read).sum::<u64>() as f64));
        }
        page.family(by_stream, help);
        for (stream, counters) in &snapshot.streams {
            page.sample(identity("stream", stream, &Labels::default()), Some(read(counters) as f64));
        }
    }
    page.family("dropped_total", "Samples, jobs, sessions and instances that were let go.");
    for (index, (reason, _)) in snapshot.counters.drops.by_reason().into_iter().enumerate() {
        let dropped: u64 = streams_and_desk(snapshot).map(|counters| counters.drops.by_reason()[index].1).sum();
        page.sample(format_args!("reason=\"{reason}\""), Some(dropped as f64));
    }
}

/// In a snapshot of all streams, its own counters are those of the desk.
fn streams_and_desk(snapshot: &Snapshot) -> impl Iterator<Item = &Counters> {
    snapshot.streams.values().chain([&snapshot.counters])
}
