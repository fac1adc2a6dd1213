//! What was decided, and why: now or at a time in the past.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::options::{Options, Parameters};
use super::refusal::Refusal;
use super::state::Api;
use super::{inspect, status};
use crate::control::{Because, Forgetting};
use crate::host::now;
use crate::host::store::{DecisionQuery, Moment, end_of_second};
use crate::metrics::{Labels, Name};
use crate::node::{Resize, Revision, RevisionCause};
use crate::policy::{Kind, Policy, PolicySet};
use crate::time::Time;
use crate::views::{self, Explanation, LookupError, Status, Subject};

const DEFAULT_PAGE: usize = 1_000;
const LARGEST_PAGE: usize = 10_000;
/// The decisions that explain the past of a pool or share.
const MOST_EXPLAINED: usize = 20;
const MOST_RESIZES: usize = 10;

pub async fn explain(
    State(api): State<Api>,
    Path(name): Path<String>,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    let options = Options::new(&parameters, &["at", "label", "inputs"])?;
    let (asked, filter) = (options.time("at")?, options.labels()?);
    let at = asked.filter(|&at| at < now());
    let too_late =
        asked.filter(|_| at.is_none()).map(|time| format!("This is the present, since {time} is yet to come."));
    let loaded = api.host.loaded();
    // A policy that is gone can still be explained as it was.
    let present = match views::resolve_subject(&loaded.policies, &name) {
        Ok(Subject::Metric(id)) => {
            let mut trace = inspect::metric(&api, &loaded.policies, id, asked, &filter).await?;
            trace.notes.extend(too_late);
            return Ok(Json(trace).into_response());
        }
        Err(error @ LookupError::Uncollected { .. }) => return Err(error.into()),
        Ok(Subject::Policy(policy)) if !policy.kind.ticks() => {
            let mut explanation = explain_at_desk(&api, policy, at, &filter).await?;
            explanation.notes.extend(too_late.into_iter().chain(notes(&api, &loaded.policies, policy, at)));
            return Ok(Json(explanation).into_response());
        }
        Ok(Subject::Policy(policy)) => Ok(policy),
        Err(error) => Err(error),
    };
    let Moment { snapshot, caveats } = match at {
        Some(at) => {
            api.host.store_all_ticks().await;
            api.heavy_work(|| api.host.history.moment(at, &name, &loaded.policies)).await?
        }
        None => {
            let policy = present?;
            Moment { snapshot: api.state_of(policy.kind, &policy.common.name)?.0, caveats: Vec::from_iter(too_late) }
        }
    };
    let policy = views::resolve(&snapshot.policies, &name)?;
    if !policy.kind.ticks() {
        return Err(Refusal::missing(format!(
            "{} `{name}` no longer exists; its decisions are in the history",
            policy.kind
        )));
    }
    let mut explanation = views::explain(&snapshot, policy, &filter);
    explanation.notes.splice(..0, caveats);
    explanation.notes.extend(notes(&api, &snapshot.policies, policy, at));
    if policy.kind == Kind::Target && at.is_none() {
        explanation.notes.extend(failing_resizes(&api, &policy.common.name, &filter));
    }
    if options.get("inputs")? == Some(true) {
        explanation.inputs = inspect::inputs(&api, &snapshot, policy, &filter).await?;
    }
    Ok(Json(explanation).into_response())
}

fn failing_resizes(api: &Api, target: &Name, filter: &Labels) -> Vec<String> {
    let note = |(Resize { labels, to, .. }, why): (&Resize, &str)| {
        format!("The resize of {target}{labels} to {to} fails, and is tried again: {why}")
    };
    api.host.with_node(|node| {
        let mut failing = node.failing_resizes(target).filter(|(resize, _)| filter.is_subset_of(&resize.labels));
        let mut notes: Vec<String> = failing.by_ref().take(MOST_RESIZES).map(note).collect();
        if let more @ 1.. = failing.count() {
            notes.push(format!("{more} more resizes fail; --label picks among them."));
        }
        notes
    })
}

/// What was done to the host as a whole and bears on a policy, unless it came after the time that is explained.
fn notes(api: &Api, policies: &PolicySet, policy: Policy, at: Option<Time>) -> Vec<String> {
    let Status { rollbacks, forgotten, .. } = status::of_the_host(api);
    let is_its = |team: &Option<Name>| team.is_none() || team.as_ref() == policy.common.team();
    let mut notes: Vec<String> = match at {
        None => rollbacks.iter().filter(|rollback| is_its(&rollback.team)).map(ToString::to_string).collect(),
        Some(at) => {
            let revisions = api.host.with_node(|node| node.logbook().revisions());
            let last = revisions.iter().find(|revision| revision.time <= at && revision.owners.iter().any(is_its));
            let rollback = last.filter(|revision| revision.cause == RevisionCause::Rollback);
            let note = |then: &Arc<Revision>| {
                format!("The policies were rolled back at {}{}.", then.time, Because(&then.reason))
            };
            rollback.into_iter().map(note).collect()
        }
    };
    let bears_on_it = |order: &&Forgetting| at.is_none_or(|at| order.time <= at) && order.bears_on(policies, policy);
    notes.extend(forgotten.iter().filter(bears_on_it).map(ToString::to_string));
    notes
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
        limit: MOST_EXPLAINED,
        ..DecisionQuery::default()
    };
    let (mut decisions, _) = api.heavy_work(|| api.host.history.decisions(&query)).await?;
    if let Some(end) = at.and_then(end_of_second).filter(|_| decisions.is_empty()) {
        let query = DecisionQuery { to: Some(end), ..query };
        (decisions, _) = api.heavy_work(|| api.host.history.decisions(&query)).await?;
    }
    Ok(views::explain_decisions(policy, decisions, filter))
}

pub async fn decisions(State(api): State<Api>, parameters: Parameters) -> Result<Json<Value>, Refusal> {
    let options = Options::new(
        &parameters,
        &["kind", "name", "team", "event", "label", "from", "to", "after", "limit", "order"],
    )?;
    let filter = options.decision_filter()?;
    let newest_first = match options.text("order") {
        Some("newest") => true,
        Some("oldest") | None => false,
        Some(other) => return Err(Refusal::bad(format!("`{other}` is no valid `order`; there are oldest, newest"))),
    };
    let limit = options.get("limit")?.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE);
    let query = DecisionQuery { newest_first, limit, ..filter };
    let (decisions, next) = api.heavy_work(|| api.host.history.decisions(&query)).await?;
    Ok(Json(json!({"decisions": decisions, "next": next})))
}
