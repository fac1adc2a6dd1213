//! The host's metrics about itself.

use std::sync::atomic::AtomicU64;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

use crate::policy::PolicySet;
use crate::time::Duration;

pub struct Telemetry {
    registry: Registry,
    reload_success: IntGauge,
    reloads: IntCounter,
    policies: IntGaugeVec,
    tick_duration: Histogram,
    tick_lateness: Histogram,
    pub source_up: IntGaugeVec,
    /// Samples dropped before they reached the engine, because nothing reads them.
    pub unread: AtomicU64,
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
            Histogram::with_opts(HistogramOpts::from(opts(name, help)).buckets(vec![0.001, 0.01, 0.1, 1.0, 10.0]))
        };
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(Telemetry {
            reload_success: add(
                &registry,
                IntGauge::with_opts(opts("reload_success", "1 if the last attempt to load the policies succeeded.")),
            )?,
            reloads: add(&registry, IntCounter::with_opts(opts("reloads_total", "Attempts to reload the policies.")))?,
            policies: add(
                &registry,
                IntGaugeVec::new(opts("policies_info", "The hash of the policies in force."), &["hash"]),
            )?,
            tick_duration: add(&registry, seconds("tick_duration_seconds", "How long a tick took."))?,
            tick_lateness: add(&registry, seconds("tick_lateness_seconds", "How long after its time a tick began."))?,
            source_up: add(
                &registry,
                IntGaugeVec::new(opts("source_up", "1 if the last scrape or query succeeded."), &["source", "feed"]),
            )?,
            unread: AtomicU64::new(0),
            registry,
        })
    }

    pub fn loaded(&self, policies: &PolicySet) {
        self.reload_success.set(1);
        self.policies.reset();
        self.policies.with_label_values(&[policies.fingerprint().to_string()]).set(1);
    }

    pub fn reloaded(&self, policies: Option<&PolicySet>) {
        policies.map_or_else(|| self.reload_success.set(0), |policies| self.loaded(policies));
        self.reloads.inc();
    }

    pub fn ticked(&self, lateness: Duration, took: std::time::Duration) {
        self.tick_lateness.observe(lateness.as_seconds());
        self.tick_duration.observe(took.as_secs_f64());
    }

    pub fn render(&self, page: &mut String) -> prometheus::Result<()> {
        TextEncoder::new().encode_utf8(&self.registry.gather(), page)
    }
}
