//! The answer to a request that is not carried out, and the status that each fault gets.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::admission::Denied;
use crate::formats::LineError;
use crate::host::store::ReadError;
use crate::node::Rejection;
use crate::views::{LookupError, SteeringError};

pub struct Refusal {
    status: StatusCode,
    message: String,
    reason: Option<Counted>,
}

/// The `reason` under which a refusal is counted.
#[derive(Clone, Copy)]
pub struct Counted(pub &'static str);

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Refusal {
        Refusal { status, message: message.to_string(), reason: None }
    }

    pub fn counted(status: StatusCode, reason: &'static str, message: impl ToString) -> Refusal {
        Refusal { reason: Some(Counted(reason)), ..Refusal::new(status, message) }
    }

    pub fn bad(message: impl ToString) -> Refusal {
        Refusal::counted(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn missing(message: impl ToString) -> Refusal {
        Refusal::new(StatusCode::NOT_FOUND, message)
    }

    /// As things stand, it cannot be done.
    pub fn conflict(message: impl ToString) -> Refusal {
        Refusal::new(StatusCode::CONFLICT, message)
    }

    /// Of a control that has been given.
    pub fn of_control(rejection: Rejection) -> Refusal {
        let Rejection::Unstored(reason) = rejection else { return rejection.into() };
        let message = format!("it is in effect, but is not sent and will not survive a restart yet: {reason}");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"error": self.message}))).into_response();
        if let Some(reason) = self.reason {
            response.extensions_mut().insert(reason);
        }
        let headers = response.headers_mut();
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            // On a new connection, the next attempt may reach the other replica.
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

impl From<LineError> for Refusal {
    fn from(error: LineError) -> Refusal {
        Refusal::bad(error)
    }
}

impl From<LookupError> for Refusal {
    fn from(error: LookupError) -> Refusal {
        Refusal::missing(error)
    }
}

impl From<SteeringError> for Refusal {
    fn from(error: SteeringError) -> Refusal {
        match error {
            SteeringError::Lookup(_) | SteeringError::Missing(_) => Refusal::missing(error),
            SteeringError::Malformed(_) => Refusal::bad(error),
            SteeringError::Pointless(_) => Refusal::conflict(error),
        }
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Refusal {
        let message = rejection.to_string();
        match rejection {
            Rejection::Standby => Refusal::counted(StatusCode::SERVICE_UNAVAILABLE, "standby", message),
            Rejection::Unstored(_) => Refusal::counted(StatusCode::SERVICE_UNAVAILABLE, "store", message),
            Rejection::UnknownPolicy(..) | Rejection::Denied(Denied::UnknownPool(_)) => Refusal::missing(message),
            Rejection::Denied(Denied::MissingLabel(_)) => Refusal::bad(message),
            Rejection::Denied(Denied::Full(_)) => {
                Refusal::counted(StatusCode::TOO_MANY_REQUESTS, "queue_full", message)
            }
            Rejection::TooManySilences => Refusal::conflict(message),
            Rejection::TicketGone { .. } => Refusal::new(StatusCode::GONE, message),
            Rejection::TooMuchActivity(_) => Refusal::counted(StatusCode::TOO_MANY_REQUESTS, "jobs_tracked", message),
        }
    }
}

impl From<ReadError> for Refusal {
    fn from(error: ReadError) -> Refusal {
        match error {
            ReadError::Database(_) => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error),
            ReadError::Lookup(error) => error.into(),
            ReadError::TooEarly { .. }
            | ReadError::ThinnedOut(_)
            | ReadError::DamagedPolicies(..)
            | ReadError::DamagedFrame(..)
            | ReadError::OutdatedPolicies(_) => Refusal::missing(error),
        }
    }
}
