//! Reads a request's body, within the limits on size, time and memory.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::Refusal;
use super::server::PATIENCE;
use crate::host::client::root_cause;

pub const LARGEST_BODY: usize = 32 << 20;

/// The bytes that the bodies of all requests under way may take together.
#[derive(Clone)]
pub struct BodyMemory(Arc<Semaphore>);

impl Default for BodyMemory {
    fn default() -> BodyMemory {
        BodyMemory(Arc::new(Semaphore::new(4 * LARGEST_BODY)))
    }
}

impl BodyMemory {
    fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        self.0.clone().try_acquire_many_owned(bytes as u32).map_err(|_| {
            Refusal::counted(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many large bodies at once; try again")
        })
    }
}

pub struct Body {
    pub bytes: Vec<u8>,
    /// Given back when the body is dropped.
    _memory: OwnedSemaphorePermit,
}

impl<S> FromRequest<S> for Body
where
    S: Send + Sync,
    BodyMemory: FromRef<S>,
{
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Body, Refusal> {
        if announced_length(request.headers()).is_some_and(|length| length > LARGEST_BODY) {
            return Err(too_large());
        }
        let slow = |_| Refusal::counted(StatusCode::REQUEST_TIMEOUT, "slow_body", "the body took too long to arrive");
        let memory = BodyMemory::from_ref(state);
        tokio::time::timeout(PATIENCE, read(request.into_body(), &memory)).await.map_err(slow)?
    }
}

fn announced_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// Memory is taken as the bytes arrive, so that merely announcing a large body takes none.
async fn read(mut incoming: axum::body::Body, memory: &BodyMemory) -> Result<Body, Refusal> {
    let mut bytes = Vec::new();
    let mut taken = memory.take(0)?;
    while let Some(frame) = incoming.frame().await {
        let frame = frame.map_err(|error| Refusal::bad(format!("cannot read the body: {}", root_cause(&error))))?;
        let Some(chunk) = frame.data_ref() else { continue };
        if bytes.len() + chunk.len() > LARGEST_BODY {
            return Err(too_large());
        }
        taken.merge(memory.take(chunk.len())?);
        bytes.extend_from_slice(chunk);
    }
    Ok(Body { bytes, _memory: taken })
}

pub fn too_large() -> Refusal {
    Refusal::counted(
        StatusCode::PAYLOAD_TOO_LARGE,
        "body_size",
        format!("the body is larger than {} MiB", LARGEST_BODY >> 20),
    )
}
