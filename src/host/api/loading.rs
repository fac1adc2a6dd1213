//! Reloads, their history, and rollbacks.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::control::{NoBody, reason};
use super::options::{Options, Parameters};
use super::refusal::Refusal;
use super::state::Api;
use crate::host::reload::{Call, ReloadError, Request};
use crate::loader::Owner;
use crate::metrics::Name;
use crate::policy::Changes;

pub async fn reload(State(api): State<Api>, parameters: Parameters) -> Result<impl IntoResponse, Refusal> {
    let team = Options::new(&parameters, &["team"])?.text("team").map(Name::from);
    let outcome = api.trigger.call(Call::Reload(team.clone().map_or(Request::All, Request::Team))).await;
    if let Some(team) = team.filter(|team| outcome.is_ok() && !api.host.loaded().policies.teams.contains(team)) {
        return Err(Refusal::missing(format!("there is no team `{team}`")));
    }
    let failed = |errors| (StatusCode::INTERNAL_SERVER_ERROR, format!("{errors}\n"));
    Ok(outcome.map(|changes| with_rollbacks(&api, &changes)).map_err(failed))
}

/// Whoever has asked for a load must know if their files are not the ones that run.
fn with_rollbacks(api: &Api, changes: &Changes) -> Json<Value> {
    let (mut answer, rollbacks) = (json!(changes), api.trigger.rollbacks.borrow());
    if !rollbacks.is_empty() {
        answer["rollbacks"] = json!(*rollbacks);
    }
    Json(answer)
}

pub async fn changes(State(api): State<Api>, parameters: Parameters) -> Result<Json<Value>, Refusal> {
    let options = Options::new(&parameters, &["team", "limit"])?;
    let mut revisions = api.host.with_node(|node| node.logbook().revisions());
    if let Some(owner) = owner(&options) {
        revisions.retain(|revision| revision.owners.contains(&owner));
    }
    revisions.truncate(options.get("limit")?.unwrap_or(usize::MAX));
    Ok(Json(json!({"changes": revisions, "rollbacks": *api.trigger.rollbacks.borrow()})))
}

pub async fn roll_back(State(api): State<Api>, parameters: Parameters, _: NoBody) -> Result<Json<Value>, Refusal> {
    let options = Options::new(&parameters, &["team", "hash", "reason"])?;
    carry_out(
        &api,
        Call::RollBack { only: owner(&options), hash: options.get("hash")?, reason: reason(&options)? },
        "rolled back",
    )
    .await
}

pub async fn roll_forward(State(api): State<Api>, parameters: Parameters, _: NoBody) -> Result<Json<Value>, Refusal> {
    let options = Options::new(&parameters, &["team", "reason"])?;
    carry_out(&api, Call::RollForward { only: owner(&options), reason: reason(&options)? }, "the files run again").await
}

/// An empty `team` stands for the administrator.
fn owner(options: &Options) -> Option<Owner> {
    options.text("team").map(|team| (!team.is_empty()).then(|| team.into()))
}

async fn carry_out(api: &Api, call: Call, done: &str) -> Result<Json<Value>, Refusal> {
    match api.trigger.call(call).await {
        Ok(changes) => {
            let mut answer = with_rollbacks(api, &changes);
            answer["message"] = format!("{done}: {changes}").into();
            Ok(answer)
        }
        Err(ReloadError::Rejected(rejection)) => Err(Refusal::of_control(rejection)),
        Err(error @ (ReloadError::Undo(_) | ReloadError::Policies(_))) => Err(Refusal::conflict(error)),
        Err(error @ (ReloadError::Unsettled | ReloadError::Stopping)) => {
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
        }
    }
}
