//! The host's metrics about itself.

use std::sync::atomic::AtomicU64;

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{
    Gauge, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};
use strum::VariantArray;

use super::load_gauges::Loads;
use crate::node::Node;
use crate::time::{Duration, Time};
use crate::views::Reach;

pub struct Telemetry {
    registry: Registry,
    pub loads: Loads,
    tick_duration: HistogramVec,
    tick_lateness: HistogramVec,
    backlog: IntGaugeVec,
    pub source_up: IntGaugeVec,
    pub queued: IntGaugeVec,
    pub queue_dropped: IntCounterVec,
    pub refused: IntCounterVec,
    delivery_failures: IntCounterVec,
    abandoned: IntCounterVec,
    workload_failures: IntCounterVec,
    store_ok: IntGauge,
    leader: IntGauge,
    tracked: IntGauge,
    clock_jumps: IntCounter,
    clock_offset: Gauge,
    /// Samples dropped before they reached a stream, because it was behind.
    pub queue_full: AtomicU64,
}

/// Those of resizes count as failures of delivery.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum WorkloadFailure {
    Read,
    /// A read was due while the one before had not ended.
    Late,
    Event,
}

impl Telemetry {
    pub fn new() -> prometheus::Result<Telemetry> {
        let registry = Registry::new();
        fn add<C: Collector + Clone + 'static>(
            registry: &Registry,
            collector: prometheus::Result<C>,
        ) -> prometheus::Result<C> {
            collector.and_then(|collector| registry.register(Box::new(collector.clone())).map(|()| collector))
        }
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("trimtab");
        let seconds = |name, help| {
            add(
                &registry,
                HistogramVec::new(
                    HistogramOpts::from(opts(name, help)).buckets(vec![0.001, 0.01, 0.1, 1.0, 10.0]),
                    &["stream"],
                ),
            )
        };
        let gauge = |name, help| add(&registry, IntGauge::with_opts(opts(name, help)));
        let gauges = |name, help, labels: &[&str]| add(&registry, IntGaugeVec::new(opts(name, help), labels));
        let counters = |name, help, label| add(&registry, IntCounterVec::new(opts(name, help), &[label]));
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(Telemetry {
            loads: Loads::default(),
            tick_duration: seconds("tick_duration_seconds", "How long a tick took.")?,
            tick_lateness: seconds("tick_lateness_seconds", "How long after its time a tick began.")?,
            backlog: gauges("delivery_backlog", "Messages that wait to be delivered.", &["receiver"])?,
            source_up: gauges("source_up", "1 if the last scrape or query succeeded.", &["source", "feed"])?,
            queued: gauges("stream_queued_samples", "Samples that wait for the stream.", &["stream"])?,
            queue_dropped: counters(
                "stream_dropped_samples_total",
                "Samples that the stream's queue had no room for.",
                "stream",
            )?,
            refused: counters(
                "refused_total",
                "Requests, connections and records that a limit or guard turned away.",
                "reason",
            )?,
            delivery_failures: counters("delivery_failures_total", "Attempts to deliver that failed.", "receiver")?,
            abandoned: counters("delivery_abandoned_total", "Messages that were given up.", "receiver")?,
            workload_failures: add(
                &registry,
                IntCounterVec::new(
                    opts("workload_failures_total", "Reads of workloads that failed or were late, and lost Events."),
                    &["target", "reason"],
                ),
            )?,
            store_ok: gauge("store_writable", "1 if the last write of the state succeeded.")?,
            leader: gauge("leader", "1 unless this replica is a standby.")?,
            tracked: gauge("activity_tracked", "Providers, jobs, sessions and instances held.")?,
            clock_jumps: add(&registry, IntCounter::with_opts(opts("clock_jumps_total", "Jumps of the wall clock.")))?,
            clock_offset: add(
                &registry,
                Gauge::with_opts(opts("clock_offset_seconds", "How far the wall clock is ahead of the host's time.")),
            )?,
            queue_full: AtomicU64::new(0),
            registry,
        })
    }

    pub fn ticked(&self, stream: &str, lateness: Duration, took: std::time::Duration) {
        self.tick_lateness.with_label_values(&[stream]).observe(lateness.as_seconds());
        self.tick_duration.with_label_values(&[stream]).observe(took.as_secs_f64());
    }

    pub fn forget_stream(&self, stream: &str) {
        let labels = &[stream];
        let _ = (self.tick_lateness.remove_label_values(labels), self.tick_duration.remove_label_values(labels));
        let _ = (self.queued.remove_label_values(labels), self.queue_dropped.remove_label_values(labels));
    }

    pub fn workload_failed(&self, target: &str, failure: WorkloadFailure) {
        self.workload_failures.with_label_values(&[target, failure.into()]).inc();
    }

    pub fn forget_workloads(&self, target: &str) {
        for &failure in WorkloadFailure::VARIANTS {
            let _ = self.workload_failures.remove_label_values(&[target, failure.into()]);
        }
    }

    pub fn refuse(&self, reason: &str) {
        self.refused.with_label_values(&[reason]).inc();
    }

    /// Takes the numbers that the node keeps itself.
    pub fn read_node(&self, node: &Node) {
        fn raise(counter: &IntCounter, total: u64) {
            counter.inc_by(total.saturating_sub(counter.get()));
        }
        self.leader.set(node.may_act().into());
        self.store_ok.set(node.health().is_ok().into());
        self.tracked.set(node.desk().activity.tracked() as i64);
        let (jumps, offset) = node.clock_jumps();
        raise(&self.clock_jumps, jumps);
        self.clock_offset.set(offset);
        if node.lost_decisions() > 0 {
            raise(&self.refused.with_label_values(&["unstored_decisions"]), node.lost_decisions());
        }
        for (receiver, counts) in node.delivery_counts() {
            let receiver = &[receiver];
            if counts.failures > 0 || counts.backlog.is_some() {
                raise(&self.delivery_failures.with_label_values(receiver), counts.failures);
            }
            if counts.abandoned > 0 {
                raise(&self.abandoned.with_label_values(receiver), counts.abandoned);
            }
            if let Some(backlog) = counts.backlog {
                self.backlog.with_label_values(receiver).set(backlog as i64);
            } else {
                let _ = self.backlog.remove_label_values(receiver);
            }
        }
    }

    /// The gauges are made anew for each page, so that those of a stream go with the last of its history.
    fn of_history(reaches: &[Reach], now: Time) -> prometheus::Result<Vec<MetricFamily>> {
        let opts = Opts::new("trimtab_history_reach_seconds", "How far back the history reaches.");
        let gauges = IntGaugeVec::new(opts, &["stream", "of"])?;
        for reach in reaches {
            for (of, since) in [
                ("ticks", reach.ticks_since),
                ("every_tick", reach.thinned_until.or(reach.ticks_since)),
                ("requests", reach.requests_since),
                ("decisions", reach.decisions_since),
            ] {
                if let Some(since) = since {
                    let labels = [reach.stream.as_deref().unwrap_or_default(), of];
                    gauges.with_label_values(&labels).set((now - since).as_seconds() as i64);
                }
            }
        }
        Ok(if reaches.is_empty() { Vec::new() } else { gauges.collect() })
    }

    pub fn render(&self, history: &[Reach], now: Time, page: &mut String) -> prometheus::Result<()> {
        TextEncoder::new().encode_utf8(
            &[self.loads.families()?, self.registry.gather(), Telemetry::of_history(history, now)?].concat(),
            page,
        )
    }
}
