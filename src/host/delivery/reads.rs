//! Reads the size of each of a target's workloads before each tick, many at a time.
//!
//! A read may cross a resize. The stream knows that from what was settled when the read began, and adopts nothing.

use std::collections::{BTreeSet, VecDeque};

use tokio::task::JoinSet;

use super::courier::joined;
use super::scalable::Scalable;
use super::workload::{self, TIMEOUT};
use crate::engine::Stream;
use crate::evidence::Unknown;
use crate::host::clock::{before_next, now, uptime};
use crate::host::shared::Host;
use crate::host::telemetry::WorkloadFailure;
use crate::metrics::{Labels, Name};
use crate::node::Intake;
use crate::policy::Kind;
use crate::rules::ObservedSize;
use crate::time::Duration;

/// Those that wait for a turn included, so the reads of another target wait behind no more than these.
const MOST_UNDER_WAY: usize = 256;

struct Reader<'a> {
    host: &'a Host,
    target: &'a Name,
    /// A workload keeps its place from one round to the next, so that a round which is too long leaves none out.
    line: VecDeque<Labels>,
    under_way: JoinSet<(Labels, Option<Unknown>)>,
    /// All that are in line or under way.
    unread: BTreeSet<Labels>,
    /// Those whose last read failed.
    failing: BTreeSet<Labels>,
}

/// It never ends by itself.
pub async fn serve(host: &Host, target: &Name) {
    let mut reader = Reader {
        host,
        target,
        line: VecDeque::new(),
        under_way: JoinSet::new(),
        unread: BTreeSet::new(),
        failing: BTreeSet::new(),
    };
    let mut reloads = host.streams.loaded.subscribe();
    let mut next_round = Duration::ZERO;
    loop {
        let every = workload::target(&reloads.borrow_and_update().policies, target).map(|target| target.common.every);
        let every = every.unwrap_or(TIMEOUT);
        let is_interval_shortened = next_round - uptime() > every + every;
        if uptime() >= next_round || is_interval_shortened {
            reader.begin_round().await;
            next_round = uptime() + (before_next(now(), every) - now());
        }
        reader.start_reads();
        tokio::select! {
            Some(ended) = reader.under_way.join_next() => reader.note(joined(ended)),
            _ = reloads.changed() => {}
            () = tokio::time::sleep((next_round - uptime()).max(Duration::ZERO).into()) => {}
        }
    }
}

impl Reader<'_> {
    async fn begin_round(&mut self) {
        if !self.host.with_node(|node| node.may_act()) {
            return;
        }
        let Some(capacities) = capacities(self.host, self.target).await else { return };
        // Those that have failed may hang again, so they go last.
        let (failing, sound): (Vec<_>, Vec<_>) =
            capacities.into_iter().partition(|labels| self.failing.contains(labels));
        self.failing = failing.iter().cloned().collect();
        for labels in sound.into_iter().chain(failing) {
            if self.unread.insert(labels.clone()) {
                self.line.push_back(labels);
            } else {
                self.host.telemetry.workload_failed(self.target, WorkloadFailure::Late);
            }
        }
    }

    fn start_reads(&mut self) {
        while self.under_way.len() < MOST_UNDER_WAY
            && let Some(labels) = self.line.pop_front()
        {
            let (host, target) = (self.host.clone(), self.target.clone());
            self.under_way.spawn(async move {
                let failure = host.cluster.throttle.read(Box::pin(read(&host, &target, &labels))).await;
                (labels, failure)
            });
        }
    }

    fn note(&mut self, (labels, failure): (Labels, Option<Unknown>)) {
        self.unread.remove(&labels);
        let Some(why) = failure else {
            self.failing.remove(&labels);
            return;
        };
        self.host.telemetry.workload_failed(self.target, WorkloadFailure::Read);
        if self.failing.is_empty() {
            tracing::warn!("cannot read the workload of target {}{labels}: {why}", self.target);
        }
        self.failing.insert(labels);
    }
}

/// Tells the target's stream what it finds, and gives why it has failed, if it has.
async fn read(host: &Host, target: &Name, labels: &Labels) -> Option<Unknown> {
    let settled = host.with_node(|node| node.settled(target, labels))?;
    let (workload, fingerprint) = workload::of_target(host, target)?;
    let found = async {
        let scalable = workload::find(host, &workload, labels).await?;
        let (size, version) = scalable.size().await?;
        Ok((scalable, size, version))
    };
    let (size, ready) = match workload::in_time(found).await {
        Ok((scalable, size, version)) if tracks_an_average(host, target) => {
            let ready = workload::in_time(scalable.ready(&version)).await.unwrap_or_else(|error| {
                tracing::debug!("target {target} cannot see how many units are ready, and goes by `startup`: {error}");
                None
            });
            (Ok(size), ready)
        }
        Ok((_, size, _)) => (Ok(size), None),
        Err(error) => (Err(Unknown::Source(error.to_string().into())), None),
    };
    let failure = size.as_ref().err().cloned();
    let observed = ObservedSize { workload: fingerprint, size, ready, settled };
    host.streams.send_to(Kind::Target, target, Intake::Observed(target.clone(), labels.clone(), observed));
    failure
}

/// Only such a rule has a use for the number of ready units, which takes a further request.
fn tracks_an_average(host: &Host, name: &str) -> bool {
    let policies = &host.loaded().policies;
    let target = workload::target(policies, name);
    target.is_some_and(|target| target.rules.iter().any(|&rule| policies.rules[rule].tracks_an_average()))
}

async fn capacities(host: &Host, name: &Name) -> Option<Vec<Labels>> {
    let stream = match workload::target(&host.loaded().policies, name)? {
        target if target.by.is_empty() => return Some(vec![Labels::default()]),
        target => target.common.stream.clone(),
    };
    let name = name.clone();
    let of_stream = move |stream: &Stream| {
        let snapshot = stream.snapshot();
        let index = snapshot.policies.find(Kind::Target, &name)?.index;
        Some(snapshot.targets[index].capacities.keys().cloned().collect())
    };
    host.streams.look(&stream, of_stream).await?
}
