//! How the policies stand now.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::options::{Parameters, as_labels};
use super::refusal::Refusal;
use super::state::Api;
use crate::node::DeliveryCounts;
use crate::policy::{Kind, Mode};
use crate::time::Duration;
use crate::views::{self, Loss, Status};

/// For so long `status` tells of a message that was given up, or a series that was forgotten.
const NEWS_SHOWN: Duration = Duration::hours(24);

pub async fn status(State(api): State<Api>) -> Result<Json<Status>, Refusal> {
    let snapshot = api.snapshot();
    let errors = api.trigger.errors.borrow().clone();
    let describe = || {
        let set = &snapshot.policies;
        (views::status(&snapshot), set.fingerprint().to_string(), views::teams(set, &errors))
    };
    let (policies, hash, teams) = api.heavy_work(describe).await;
    Ok(Json(Status {
        hash,
        reload_errors: errors.get(&None).cloned(),
        teams,
        policies,
        history: api.host.history.reach(),
        ..of_the_host(&api)
    }))
}

/// All that is not about the policies.
pub fn of_the_host(api: &Api) -> Status {
    api.host.with_node(|node| {
        let forgotten = node.logbook().forgettings.iter().filter(|order| node.now() - order.time < NEWS_SHOWN);
        let mut status = Status {
            rollbacks: api.trigger.rollbacks.borrow().clone(),
            forgotten: forgotten.cloned().collect(),
            time: node.now(),
            store_error: node.health().err().map(|reason| reason.to_string()),
            clock_jump: node.last_clock_jump().map(|jump| jump.to_string()),
            ..Status::default()
        };
        for (receiver, DeliveryCounts { backlog, last_failure, last_loss, .. }) in node.delivery_counts() {
            let loss = last_loss.map(|(uptime, reason)| Loss { time: node.origin() + uptime, reason });
            let loss = loss.filter(|loss| status.time - loss.time < NEWS_SHOWN);
            status.losses.extend(loss.map(|loss| (receiver.clone(), loss)));
            status.failures.extend(last_failure.filter(|_| backlog > Some(0)).map(|why| (receiver.clone(), why)));
            status.backlog.extend(backlog.map(|backlog| (receiver, backlog)));
        }
        status
    })
}

/// `desired` is there only when it is one known number, so that no client takes a 0 for it.
pub async fn target(
    State(api): State<Api>,
    Path(name): Path<String>,
    parameters: Parameters,
) -> Result<Json<Value>, Refusal> {
    let filter = as_labels(&parameters)?;
    let (snapshot, index) = api.state_of(Kind::Target, &name)?;
    let (target, state) = (&snapshot.policies.targets[index], &snapshot.targets[index]);
    let mut capacities = Vec::new();
    for (labels, capacity) in state.capacities.iter().filter(|(labels, _)| filter.is_subset_of(labels)) {
        let Some(desired) = capacity.desired() else { continue };
        let proposed = if target.mode == Mode::Shadow { capacity.acting() } else { None };
        capacities.push(json!({
            "desired": desired,
            "labels": labels,
            "proposed": proposed,
            "observed": capacity.observed,
            "min": capacity.min.value,
            "max": capacity.ceiling(),
            "set_until": state.overrides.pin_of(labels).and_then(|pin| pin.terms.until),
        }));
    }
    let mut answer = json!({});
    if let [only] = &capacities[..] {
        answer = only.clone();
    } else if filter.has_all(&target.by) {
        let message = format!("the capacity of {name}{filter} is not known");
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
    }
    answer["name"] = name.into();
    answer["paused"] = state.overrides.pause.is_some().into();
    answer["capacities"] = capacities.into();
    Ok(Json(answer))
}
