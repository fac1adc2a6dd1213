//! Tickets for pools, with long polling, and the ranking of a share.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::control::{Options, Parameters};
use super::ingest::Body;
use super::{Api, Refusal};
use crate::admission::{Denied, Desk, TicketState};
use crate::formats::{self, records};
use crate::host::desk::{self, Refused};
use crate::host::now;
use crate::metrics::Name;
use crate::policy::{Kind, Priority};
use crate::time::Duration;

const LONGEST_WAIT: Duration = Duration::minutes(10);
const LARGEST_REQUEST: usize = 1 << 20;

#[derive(Serialize)]
pub struct Answer {
    job: Name,
    state: &'static str,
    priority: Priority,
    lease_seconds: f64,
    /// Another replica may give the slot away while this one is down.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failover: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<usize>,
}

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Refusal {
        match denied {
            Denied::UnknownPool(_) => Refusal::missing(denied.to_string()),
            Denied::MissingLabel(_) => Refusal::bad(denied.to_string()),
            Denied::Full(reason) => Refusal::counted(StatusCode::TOO_MANY_REQUESTS, "queue_full", reason),
        }
    }
}

fn wait(parameters: &Parameters) -> Result<Duration, Refusal> {
    let wait = Options::new(parameters, &["wait"])?.text("wait").map(records::seconds).transpose();
    Ok(wait.map_err(|why| Refusal::bad(format!("`wait`: {why}")))?.unwrap_or_default().min(LONGEST_WAIT))
}

pub async fn request(
    State(api): State<Api>,
    Path(pool): Path<String>,
    parameters: Parameters,
    body: Body,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    if body.bytes.len() > LARGEST_REQUEST {
        return Err(Refusal::counted(
            StatusCode::PAYLOAD_TOO_LARGE,
            "body_size",
            "a request for a ticket is at most 1 MiB",
        ));
    }
    let (job, labels) = records::ticket_request(&formats::decode(&body.bytes)?).map_err(Refusal::bad)?;
    let wait = wait(&parameters)?;
    drop(body);
    api.host.store.health().map_err(Refused::Unstored)?;
    attend(&api, &pool, &job, wait, |desk| desk.request(now(), &pool, &job, &labels)).await
}

pub async fn renew(
    State(api): State<Api>,
    Path((pool, job)): Path<(String, Name)>,
    parameters: Parameters,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    attend(&api, &pool, &job, wait(&parameters)?, |_| Ok(())).await
}

/// Answers once the ticket is granted or gone, or after `wait`. While the client is there, its lease is renewed.
async fn attend(
    api: &Api,
    pool: &str,
    job: &Name,
    wait: Duration,
    first: impl FnOnce(&mut Desk) -> Result<(), Denied>,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    let (host, until, mut first) = (&api.host, now() + wait, Some(first));
    loop {
        api.leads()?;
        let act =
            |desk: &mut Desk| first.take().map_or(Ok(()), |first| first(desk)).map(|()| desk.renew(now(), pool, job));
        let look = |outcome: Result<bool, Denied>, state: &mut desk::State| {
            outcome?;
            let Some(ticket) = state.desk.ticket(pool, job) else {
                let why = state.why_gone(pool, job).map(|why| format!(": {why}")).unwrap_or_default();
                return Err(Refusal::new(StatusCode::GONE, format!("the ticket is gone{why}")));
            };
            let slot = if let TicketState::Running { slot, .. } = ticket.state { Some(slot) } else { None };
            let ((position, waiting), lease) = (state.desk.place(pool, ticket).unzip(), ticket.lease);
            let word = if slot.is_some() { "granted" } else { "waiting" };
            let answer = Answer {
                job: job.clone(),
                state: word,
                priority: ticket.standing.priority,
                lease_seconds: lease.as_seconds(),
                failover: host.leadership.has_peers(),
                slot,
                position,
                waiting,
            };
            Ok((
                answer,
                lease,
                state.stamp_of(pool, job),
                (slot.is_none() && now() < until).then(|| state.watch(pool, job)),
            ))
        };
        let (answer, lease, stamp, changed) = host.desk.act_and_look(host, act, look).await?;
        let Some(changed) = changed else {
            host.desk.durable(host, stamp).await?;
            api.leads()?;
            return Ok((if answer.slot.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(answer)));
        };
        let _ = tokio::time::timeout((until - now()).min(lease.times(0.3)).into(), changed).await;
    }
}

pub async fn release(
    State(api): State<Api>,
    Path((pool, job)): Path<(String, String)>,
    parameters: Parameters,
) -> Result<Json<Value>, Refusal> {
    let work =
        Options::new(&parameters, &["work"])?.text("work").map(records::work).transpose().map_err(Refusal::bad)?;
    api.leads()?;
    let release = |desk: &mut Desk| match desk.release(now(), &pool, &job, work) {
        false if desk.policies().find(Kind::Pool, &pool).is_none() => Err(Denied::UnknownPool(pool.clone())),
        released => Ok(released),
    };
    let (released, stamp) = api.host.desk.act(&api.host, release).await;
    api.host.desk.durable(&api.host, stamp).await?;
    Ok(Json(json!({"job": job, "released": released?})))
}

pub async fn share(State(api): State<Api>, Path(name): Path<String>) -> Result<Json<Value>, Refusal> {
    api.leads()?;
    let ranking = |desk: &Desk| {
        Some(desk.ranking(now(), &desk.policies().shares[desk.policies().find(Kind::Share, &name)?.index]))
    };
    let groups =
        api.host.desk.look(ranking).await.ok_or_else(|| Refusal::missing(format!("there is no share `{name}`")))?;
    Ok(Json(json!({"name": name, "groups": groups})))
}
