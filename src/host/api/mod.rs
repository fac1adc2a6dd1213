//! The HTTP interface.

mod console;
mod control;
mod guard;
mod ingest;
mod server;
mod tickets;

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router, middleware};
use serde_json::json;
use tokio::sync::Semaphore;
use tower_http::decompression::RequestDecompressionLayer;

use self::guard::Right;
pub use self::guard::{Guard, Tokens};
pub use self::server::{Server, Tls};
use super::Host;
use super::reload::Trigger;
use super::store::ReadError;
use super::streams::Stopped;
use crate::admission::Denied;
use crate::formats::LineError;
use crate::formats::remote_write::ScrapeTargets;
use crate::node::Rejection;

/// The size of input from which work takes its turn, off the threads that answer other requests.
const HEAVY: usize = 1 << 20;
const MOST_HEAVY_AT_ONCE: usize = 2;

#[derive(Clone)]
pub struct Api(Arc<Shared>);

pub struct Shared {
    host: Host,
    trigger: Trigger,
    guard: Guard,
    intake: ingest::Intake,
    turns: Semaphore,
}

impl std::ops::Deref for Api {
    type Target = Shared;
    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Api {
    fn leads(&self) -> Result<(), Refusal> {
        Ok(self.host.with_node(|node| node.leads())?)
    }

    async fn work<T>(&self, size: usize, work: impl FnOnce() -> T) -> T {
        if size < HEAVY {
            return work();
        }
        let _turn = self.turns.acquire().await;
        tokio::task::block_in_place(work)
    }
}

pub(super) fn router(host: Host, trigger: Trigger, guard: Guard, scrape_targets: ScrapeTargets) -> Router {
    let api = Api(Arc::new(Shared {
        host,
        trigger,
        guard,
        intake: ingest::Intake::new(scrape_targets),
        turns: Semaphore::new(MOST_HEAVY_AT_ONCE),
    }));
    let pause =
        |paused| post(async move |State(api), Path(name): Path<String>| control::set_paused(api, &name, paused).await);
    let open = console::shell()
        .route("/metrics", get(control::metrics))
        .route("/-/healthy", get("healthy\n"))
        .route("/-/ready", get(control::ready))
        .route("/-/leader", get(async |State(api): State<Api>| api.leads().map(|()| "leader\n")))
        .route("/api/v1/watchdogs/{name}/health", get(control::watchdog_health));
    let push = Router::new()
        .route("/api/v1/samples", post(ingest::samples))
        .route("/api/v1/events", post(ingest::events))
        .layer(RequestDecompressionLayer::new())
        .route("/api/v1/write", post(ingest::remote_write))
        .route("/api/v1/pools/{name}/tickets", post(tickets::request))
        .route("/api/v1/pools/{name}/tickets/{*job}", put(tickets::renew).delete(tickets::release))
        .route("/api/v1/shares/{name}", get(tickets::share))
        .merge(console::views())
        .route("/api/v1/status", get(control::status))
        .route("/api/v1/explain/{*name}", get(control::explain))
        .route("/api/v1/decisions", get(control::decisions))
        .route("/api/v1/targets/{name}", get(control::target));
    let admin = Router::new()
        .route("/-/reload", post(control::reload).put(control::reload))
        .route("/api/v1/targets/{name}/pause", pause(true))
        .route("/api/v1/targets/{name}/resume", pause(false));
    let guarded = [(open, Right::Anyone), (push, Right::Push), (admin, Right::Admin)]
        .map(|(routes, right)| routes.route_layer(middleware::from_fn_with_state((api.clone(), right), guard::guard)));
    guarded
        .into_iter()
        .fold(Router::new(), Router::merge)
        .fallback(async || Refusal::missing("there is no such path"))
        .with_state(api)
}

pub struct Refusal {
    status: StatusCode,
    message: String,
    reason: Option<Counted>,
}

/// The `reason` under which a refusal is counted.
#[derive(Clone, Copy)]
struct Counted(&'static str);

impl Refusal {
    fn new(status: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal { status, message: message.into(), reason: None }
    }

    fn counted(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Refusal {
        Refusal { reason: Some(Counted(reason)), ..Refusal::new(status, message) }
    }

    fn bad(message: impl Into<String>) -> Refusal {
        Refusal::counted(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    fn missing(message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::NOT_FOUND, message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"error": self.message}))).into_response();
        if let Some(reason) = self.reason {
            response.extensions_mut().insert(reason);
        }
        match self.status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE => {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        response
    }
}

impl From<LineError> for Refusal {
    fn from(error: LineError) -> Refusal {
        Refusal::bad(error.to_string())
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Refusal {
        let message = rejection.to_string();
        match rejection {
            // A 503 closes the connection, so that the next attempt may reach the other replica.
            Rejection::Standby => Refusal::counted(StatusCode::SERVICE_UNAVAILABLE, "standby", message),
            Rejection::Unstored(_) => Refusal::counted(StatusCode::SERVICE_UNAVAILABLE, "store", message),
            Rejection::UnknownTarget(_) | Rejection::Denied(Denied::UnknownPool(_)) => Refusal::missing(message),
            Rejection::Denied(Denied::MissingLabel(_)) => Refusal::bad(message),
            Rejection::Denied(Denied::Full(_)) => {
                Refusal::counted(StatusCode::TOO_MANY_REQUESTS, "queue_full", message)
            }
            Rejection::TicketGone { .. } => Refusal::new(StatusCode::GONE, message),
            Rejection::TooMuchActivity(_) => Refusal::counted(StatusCode::TOO_MANY_REQUESTS, "jobs_tracked", message),
        }
    }
}

impl From<ReadError> for Refusal {
    fn from(error: ReadError) -> Refusal {
        match error {
            ReadError::Database(_) => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            ReadError::TooEarly { .. }
            | ReadError::DamagedPolicies(..)
            | ReadError::DamagedFrame(..)
            | ReadError::OutdatedPolicies(_) => Refusal::missing(error.to_string()),
        }
    }
}

impl From<Stopped> for Refusal {
    fn from(_: Stopped) -> Refusal {
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the host is stopping")
    }
}
