//! What scrapers, probes and load balancers ask.

use std::sync::atomic::Ordering;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::options::{Parameters, as_labels};
use super::refusal::Refusal;
use super::state::Api;
use crate::formats::gauges;
use crate::host::now;
use crate::policy::Kind;

pub async fn metrics(State(api): State<Api>) -> Result<impl IntoResponse, Refusal> {
    let telemetry = &api.host.telemetry;
    api.host.streams.measure_queues();
    let mut snapshot = api.snapshot();
    api.host.left_out.count_into(&mut snapshot.counters.drops);
    snapshot.counters.drops.queue_full = telemetry.queue_full.load(Ordering::Relaxed);
    let mut page = api.heavy_work(move || gauges::render(&snapshot)).await;
    api.host.with_node(|node| telemetry.read_node(node));
    telemetry
        .render(&api.host.history.reach(), now(), &mut page)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page))
}

pub async fn ready(State(api): State<Api>) -> impl IntoResponse {
    match api.host.with_node(|node| node.health()) {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    }
}

pub async fn leader(State(api): State<Api>) -> Result<&'static str, Refusal> {
    api.leads()?;
    Ok("leader\n")
}

pub async fn watchdog(
    State(api): State<Api>,
    Path(name): Path<String>,
    parameters: Parameters,
) -> Result<impl IntoResponse, Refusal> {
    let filter = as_labels(&parameters)?;
    let (snapshot, index) = api.state_of(Kind::Watchdog, &name)?;
    let queues = &snapshot.watchdogs[index].queues;
    // A misspelt probe would pass for ever. It must not fail, since an edit of the labels would then restart every pod.
    let is_stray = |label: &str| !queues.is_empty() && queues.keys().all(|labels| labels.get(label).is_none());
    if filter.iter().any(|(label, _)| is_stray(label)) {
        api.host
            .left_out
            .warn(format!("a probe of watchdog `{name}` cannot fail: it names a label that no instance has"));
    }
    let is_failing = queues.iter().any(|(labels, queue)| queue.is_failing() && filter.is_subset_of(labels));
    Ok(if is_failing { (StatusCode::SERVICE_UNAVAILABLE, "tripped\n") } else { (StatusCode::OK, "healthy\n") })
}
