//! Looking at the host, and steering it.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{Api, HEAVY, Refusal};
use crate::engine::Snapshot;
use crate::formats::gauges;
use crate::formats::timestamp::TimeReader;
use crate::host::now;
use crate::host::store::DecisionQuery;
use crate::metrics::Labels;
use crate::node::Rejection;
use crate::policy::{Kind, Mode, Policy};
use crate::time::Time;
use crate::views::{self, Explanation};

const DEFAULT_PAGE: usize = 1_000;
const LARGEST_PAGE: usize = 10_000;

pub type Parameters = Query<Vec<(String, String)>>;

fn labels<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Labels, Refusal> {
    Labels::new(pairs).map_err(|error| Refusal::bad(error.to_string()))
}

/// The parameters of a request, of which `label=NAME=VALUE` may be repeated.
pub struct Options<'a>(&'a [(String, String)]);

impl<'a> Options<'a> {
    pub fn new(parameters: &'a Parameters, known: &[&str]) -> Result<Options<'a>, Refusal> {
        match parameters.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => Err(Refusal::bad(format!("unknown parameter `{name}`; there are {}", known.join(", ")))),
            None => Ok(Options(parameters)),
        }
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        self.text(name)
            .map(|text| text.parse().map_err(|_| Refusal::bad(format!("`{text}` is no valid `{name}`"))))
            .transpose()
    }

    pub fn time(&self, name: &str) -> Result<Option<Time>, Refusal> {
        self.text(name).map(|text| TimeReader::default().read_relative(text, now())).transpose().map_err(Refusal::bad)
    }

    pub fn labels(&self) -> Result<Labels, Refusal> {
        let pairs = self.0.iter().filter(|(name, _)| name == "label").map(|(_, pair)| pair.split_once('='));
        labels(pairs.collect::<Option<Vec<_>>>().ok_or_else(|| Refusal::bad("a `label` is NAME=VALUE"))?.into_iter())
    }
}

impl Api {
    pub(super) async fn snapshot(&self) -> Result<Snapshot, Refusal> {
        let streams = self.host.streams.snapshot().await?;
        Ok(self.host.with_node(|node| streams.with_desk(node.desk(), node.now())))
    }

    /// The state of a policy's stream, and the policy's position.
    pub(super) async fn state_of(&self, kind: Kind, name: &str) -> Result<(Snapshot, usize), Refusal> {
        let snapshot = self.host.streams.snapshot_of(kind, name).await;
        let found = snapshot.and_then(|snapshot| Some((snapshot.policies.find(kind, name)?.index, snapshot)));
        found
            .map(|(index, snapshot)| (snapshot, index))
            .ok_or_else(|| Refusal::missing(format!("there is no {kind} `{name}`")))
    }
}

pub async fn metrics(State(api): State<Api>) -> Result<impl IntoResponse, Refusal> {
    let telemetry = &api.host.telemetry;
    let mut snapshot = api.snapshot().await?;
    snapshot.counters.drops.unread = telemetry.unread.load(Ordering::Relaxed);
    snapshot.counters.drops.queue_full = telemetry.queue_full.load(Ordering::Relaxed);
    let mut page = api.work(HEAVY, move || gauges::render(&snapshot)).await;
    api.host.with_node(|node| telemetry.read_node(node));
    telemetry.render(&mut page).map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page))
}

pub fn backlog(api: &Api) -> BTreeMap<String, usize> {
    let counts = api.host.with_node(|node| node.delivery_counts());
    counts.into_iter().filter_map(|(receiver, counts)| Some((receiver, counts.backlog?))).collect()
}

pub async fn ready(State(api): State<Api>) -> impl IntoResponse {
    let health = api.host.with_node(|node| node.health());
    health.map(|()| "ready\n").map_err(|reason| (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")))
}

pub async fn reload(State(api): State<Api>) -> impl IntoResponse {
    api.trigger.reload().await.map(Json).map_err(|errors| (StatusCode::INTERNAL_SERVER_ERROR, format!("{errors}\n")))
}

pub async fn status(State(api): State<Api>) -> Result<Json<views::Status>, Refusal> {
    let snapshot = api.snapshot().await?;
    let (policies, hash) =
        api.work(HEAVY, move || (views::status(&snapshot), snapshot.policies.fingerprint().to_string())).await;
    Ok(Json(views::Status {
        time: now(),
        hash,
        reload_errors: api.trigger.errors.borrow().clone(),
        store_error: api.host.with_node(|node| node.health()).err().map(|reason| reason.to_string()),
        clock_jump: api.host.with_node(|node| node.last_clock_jump()).map(|jump| jump.to_string()),
        backlog: backlog(&api),
        policies,
    }))
}

pub async fn explain(
    State(api): State<Api>,
    Path(name): Path<String>,
    parameters: Parameters,
) -> Result<Json<Explanation>, Refusal> {
    let options = Options::new(&parameters, &["at", "label"])?;
    let (at, filter, loaded) = (options.time("at")?.filter(|&at| at < now()), options.labels()?, api.host.loaded());
    let present = views::resolve(&loaded.policies, &name).map_err(Refusal::missing);
    if let Ok(policy) = present
        && !policy.kind.ticks()
    {
        return explain_at_desk(&api, policy, at, &filter).await.map(Json);
    }
    let snapshot = match at {
        Some(at) => api.work(HEAVY, || snapshot_at(&api, at, &name)).await?,
        None => {
            let policy = present?;
            api.state_of(policy.kind, &policy.common.name).await?.0
        }
    };
    let policy = views::resolve(&snapshot.policies, &name).map_err(Refusal::missing)?;
    if !policy.kind.ticks() {
        return Err(Refusal::missing(format!(
            "{} `{name}` no longer exists; its decisions are in the history",
            policy.kind
        )));
    }
    Ok(Json(views::explain(&snapshot, policy, &filter)))
}

/// The policies as they were at a time, with the state of the stream that has the named one.
fn snapshot_at(api: &Api, time: Time, name: &str) -> Result<Snapshot, Refusal> {
    let policies = Arc::new(api.host.history.policies_at(time)?);
    let stream = &views::resolve(&policies, name).map_err(Refusal::missing)?.common.stream;
    let states = api.host.history.states_at(time, &policies, stream)?;
    Ok(Snapshot::of(policies, &states))
}

/// A pool or share has no frames, so its past is its decisions.
async fn explain_at_desk(
    api: &Api,
    policy: Policy<'_>,
    at: Option<Time>,
    filter: &Labels,
) -> Result<Explanation, Refusal> {
    let name = &policy.common.name;
    if at.is_none() {
        let explanation = api.host.with_node(|node| {
            let desk = node.desk();
            Some(views::explain_desk(desk, node.now(), desk.policies().find(policy.kind, name)?, filter))
        });
        return explanation.ok_or_else(|| Refusal::missing(format!("there is no policy `{name}`")));
    }
    let query = DecisionQuery {
        kind: Some(policy.kind),
        name: Some(name.to_string()),
        labels: filter.clone(),
        to: at,
        newest_first: true,
        limit: 20,
        ..DecisionQuery::default()
    };
    let (decisions, _) = api.work(HEAVY, || api.host.history.decisions(&query)).await?;
    Ok(views::explain_decisions(policy, decisions, filter))
}

pub async fn decisions(State(api): State<Api>, parameters: Parameters) -> Result<Json<Value>, Refusal> {
    let options =
        Options::new(&parameters, &["kind", "name", "event", "label", "from", "to", "after", "limit", "order"])?;
    let filter = decision_filter(&options)?;
    let query = DecisionQuery {
        newest_first: match options.text("order") {
            Some("newest") => true,
            Some("oldest") | None => false,
            Some(other) => {
                return Err(Refusal::bad(format!("`{other}` is no valid `order`; there are oldest, newest")));
            }
        },
        limit: options.get("limit")?.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE),
        ..filter
    };
    let (decisions, next) = api.work(HEAVY, || api.host.history.decisions(&query)).await?;
    Ok(Json(json!({"decisions": decisions, "next": next})))
}

/// The options that pick decisions, in the API and the console alike.
pub(super) fn decision_filter(options: &Options) -> Result<DecisionQuery, Refusal> {
    Ok(DecisionQuery {
        kind: options.get("kind")?,
        name: options.get("name")?,
        event: options.get("event")?,
        labels: options.labels()?,
        from: options.time("from")?,
        to: options.time("to")?,
        after: options.get("after")?,
        ..DecisionQuery::default()
    })
}

/// `desired` is there only when it is one known number, so that no client takes a 0 for it.
pub async fn target(
    State(api): State<Api>,
    Path(name): Path<String>,
    parameters: Parameters,
) -> Result<Json<Value>, Refusal> {
    let filter = labels(parameters.iter().map(|(name, value)| (&**name, &**value)))?;
    let (snapshot, index) = api.state_of(Kind::Target, &name).await?;
    let (target, state) = (&snapshot.policies.targets[index], &snapshot.targets[index]);
    let capacities = state.capacities.iter().filter(|(labels, _)| filter.is_subset_of(labels)).filter_map(|(labels, capacity)| {
        let proposed = capacity.acting().filter(|_| target.mode == Mode::Shadow);
        let (min, max, observed) = (capacity.min.value, capacity.ceiling(), capacity.observed);
        Some(json!({"desired": capacity.desired()?, "labels": labels, "proposed": proposed, "observed": observed, "min": min, "max": max}))
    });
    let capacities: Vec<Value> = capacities.collect();
    let mut answer = match &capacities[..] {
        [only] => only.clone(),
        _ if filter.has_all(&target.by) => {
            return Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the capacity of {name}{filter} is not known"),
            ));
        }
        _ => json!({}),
    };
    (answer["name"], answer["paused"], answer["capacities"]) = (name.into(), state.paused.into(), capacities.into());
    Ok(Json(answer))
}

pub async fn set_paused(api: Api, name: &str, paused: bool) -> Result<Json<Value>, Refusal> {
    let receipt = api.host.with_node(|node| node.pause(name, paused))?;
    tracing::info!(kind = "target", name, "target {name} was {}", if paused { "paused" } else { "resumed" });
    match api.host.redeem(receipt).await {
        Ok(()) => Ok(Json(json!({"name": name, "paused": paused}))),
        Err(Rejection::Unstored(reason)) => {
            let message = format!("it is in effect, but will not survive a restart yet: {reason}");
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message))
        }
        Err(rejection) => Err(rejection.into()),
    }
}

pub async fn watchdog_health(
    State(api): State<Api>,
    Path(name): Path<String>,
    parameters: Parameters,
) -> Result<impl IntoResponse, Refusal> {
    let filter = labels(parameters.iter().map(|(name, value)| (&**name, &**value)))?;
    let (snapshot, index) = api.state_of(Kind::Watchdog, &name).await?;
    let is_failing = snapshot.watchdogs[index]
        .queues
        .iter()
        .any(|(labels, queue)| queue.is_failing() && filter.is_subset_of(labels));
    Ok(if is_failing { (StatusCode::SERVICE_UNAVAILABLE, "tripped\n") } else { (StatusCode::OK, "healthy\n") })
}
