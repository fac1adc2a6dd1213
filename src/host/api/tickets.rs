//! Tickets for pools, with long polling, and the ranking of a share.

use std::task::Poll;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;
use serde_json::{Value, json};

use super::body::Body;
use super::options::{Options, Parameters};
use super::refusal::Refusal;
use super::state::Api;
use crate::admission::Claim;
use crate::formats::{self, records};
use crate::host::clock::uptime;
use crate::metrics::Name;
use crate::node::{Node, Receipt, TicketCall, TicketName, TicketView};
use crate::policy::{Kind, Priority};
use crate::time::Duration;

const LONGEST_WAIT: Duration = Duration::minutes(10);
const LARGEST_REQUEST: usize = 1 << 20;
/// In bytes.
const LONGEST_HOLDER: usize = 64;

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

fn wait(parameters: &Parameters) -> Result<Duration, Refusal> {
    let Some(text) = Options::new(parameters, &["wait"])?.text("wait") else { return Ok(Duration::ZERO) };
    let wait = records::seconds(text).map_err(|why| Refusal::bad(format!("`wait`: {why}")))?;
    Ok(wait.min(LONGEST_WAIT))
}

/// Who a client says it is, so that two with the same name for their job do not share a ticket.
fn holder(headers: &HeaderMap) -> Result<Option<Name>, Refusal> {
    let Some(value) = headers.get("Trimtab-Holder") else { return Ok(None) };
    match value.to_str() {
        Ok(text) if text.len() <= LONGEST_HOLDER => Ok(Some(text.into())),
        _ => Err(Refusal::bad(format!("`Trimtab-Holder` is at most {LONGEST_HOLDER} characters of ASCII"))),
    }
}

/// Only if both the ticket and the client name a holder, so that anyone can still end a ticket by hand.
fn is_anothers(node: &Node, name: &TicketName, holder: Option<&Name>) -> bool {
    let own = node.desk().ticket(&name.pool, &name.job).and_then(|ticket| ticket.holder.as_ref());
    own.zip(holder).is_some_and(|(own, holder)| own != holder)
}

/// The text of a request. Its room among all bodies is given back before any wait.
fn text_of(body: Body) -> Result<String, Refusal> {
    if body.bytes.len() > LARGEST_REQUEST {
        return Err(Refusal::counted(
            StatusCode::PAYLOAD_TOO_LARGE,
            "body_size",
            "a request for a ticket is at most 1 MiB",
        ));
    }
    Ok(formats::decode(&body.bytes)?.into_owned())
}

pub async fn request(
    State(api): State<Api>,
    Path(pool): Path<Name>,
    headers: HeaderMap,
    parameters: Parameters,
    body: Body,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    let (job, labels) = records::ticket_request(&text_of(body)?).map_err(Refusal::bad)?;
    attend(&api, TicketName { pool, job }, holder(&headers)?, TicketCall::Request(labels), wait(&parameters)?).await
}

pub async fn renew(
    State(api): State<Api>,
    Path((pool, job)): Path<(Name, Name)>,
    headers: HeaderMap,
    parameters: Parameters,
    body: Body,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    let wait = wait(&parameters)?;
    // The body only matters after a takeover, and is no reason to stop a job at any other time.
    let claim: Claim = text_of(body).ok().and_then(|text| records::ticket_claim(&text)).unwrap_or_default();
    // Whoever is prepared to wait has no slot yet, unless it says so.
    let claim = (claim.slot.is_some() || wait == Duration::ZERO).then_some(claim);
    attend(&api, TicketName { pool, job }, holder(&headers)?, TicketCall::Renew(claim), wait).await
}

enum Step {
    Answer(Answer),
    /// The client may be told once this is redeemed, if the ticket is then still the same.
    Secure(Receipt),
    WaitForSlot(Duration),
}

/// Answers once the ticket is granted or gone, or after `wait`. While the client is there, its lease is renewed.
async fn attend(
    api: &Api,
    name: TicketName,
    holder: Option<Name>,
    mut call: TicketCall,
    wait: Duration,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    let until = uptime() + wait;
    loop {
        match api.host.with_node(|node| next_step(node, &name, holder.as_ref(), &call, until - uptime()))? {
            Step::Answer(answer) => {
                let status = if answer.slot.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
                return Ok((status, Json(answer)));
            }
            Step::Secure(receipt) => api.host.redeem(receipt).await?,
            Step::WaitForSlot(longest) => {
                let _ = tokio::time::timeout(longest.into(), api.host.watch_ticket(&name)).await;
            }
        }
        call = TicketCall::Renew(None);
    }
}

fn next_step(
    node: &mut Node,
    name: &TicketName,
    holder: Option<&Name>,
    call: &TicketCall,
    patience: Duration,
) -> Result<Step, Refusal> {
    node.leads()?;
    if is_anothers(node, name, holder) {
        let status = if matches!(call, TicketCall::Request(_)) { StatusCode::CONFLICT } else { StatusCode::GONE };
        return Err(Refusal::new(status, "another run of this job has the ticket"));
    }
    let (TicketView { priority, lease, slot, place }, mut receipt) = node.attend(name, call)?;
    if let Some(holder) = holder {
        node.bind(name, holder);
    }
    if slot.is_none() && patience > Duration::ZERO {
        // The wait is broken up to renew the lease of the place in the queue.
        return Ok(Step::WaitForSlot(patience.min(lease.times(0.3))));
    }
    if node.redeem(&mut receipt)? == Poll::Pending {
        return Ok(Step::Secure(receipt));
    }
    let (position, waiting) = place.unzip();
    Ok(Step::Answer(Answer {
        job: name.job.clone(),
        state: if slot.is_some() { "granted" } else { "waiting" },
        priority,
        lease_seconds: lease.as_seconds(),
        failover: node.has_peers(),
        slot,
        position,
        waiting,
    }))
}

pub async fn release(
    State(api): State<Api>,
    Path((pool, job)): Path<(Name, Name)>,
    headers: HeaderMap,
    parameters: Parameters,
) -> Result<Json<Value>, Refusal> {
    let options = Options::new(&parameters, &["work"])?;
    let work = options.text("work").map(records::work).transpose().map_err(Refusal::bad)?;
    let (name, holder) = (TicketName { pool, job }, holder(&headers)?);
    let release = |node: &mut Node| {
        node.leads()?;
        if is_anothers(node, &name, holder.as_ref()) { Ok(None) } else { node.release(&name, work).map(Some) }
    };
    let Some((released, receipt)) = api.host.with_node(release)? else {
        return Ok(Json(json!({"job": name.job, "released": false})));
    };
    api.host.redeem(receipt).await?;
    Ok(Json(json!({"job": name.job, "released": released})))
}

pub async fn share(State(api): State<Api>, Path(name): Path<String>) -> Result<Json<Value>, Refusal> {
    api.leads()?;
    let found = api.host.with_node(|node| {
        let policies = node.desk().policies();
        let share = &policies.shares[policies.find(Kind::Share, &name)?.index];
        Some((node.desk().ranking(node.now(), share), node.desk().unlisted(node.now(), share)))
    });
    let (groups, unlisted) = found.ok_or_else(|| Refusal::missing(format!("there is no share `{name}`")))?;
    Ok(Json(json!({"name": name, "groups": groups, "unlisted": unlisted})))
}
