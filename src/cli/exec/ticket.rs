//! A job's ticket at the host: asking for a slot, and giving it back.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::sleep;

use crate::cli::remote::{Remote, RequestError, Unreachable};

pub const RETRY: Duration = Duration::from_millis(250);
const LOOK_FOR_END_OF_REQUEST: Duration = Duration::from_millis(20);
const LOOK_FOR_OTHER_RUN: Duration = Duration::from_secs(1);
/// For the answer to a request or a release, beyond the time that the host was asked to wait.
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

pub struct Ticket {
    pub remote: Remote,
    pub pool: String,
    pub job: String,
    /// Tells this run from others of the same name. A name that was made unique needs none.
    pub holder: Option<String>,
    pub labels: Value,
    /// How long the host may be out of reach while the program does not run.
    pub patience: Duration,
    /// Whether a request for the slot is under way.
    pub is_requesting: AtomicBool,
}

/// What the host last said of a slot.
pub struct Grant {
    pub lease: Duration,
    pub slot: Value,
    /// Whether another host may take its place.
    pub has_failover: bool,
}

impl Grant {
    pub fn of(body: &Value) -> Grant {
        let lease = body["lease_seconds"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Grant {
            lease: lease.unwrap_or(Duration::from_secs(1)),
            slot: body["slot"].clone(),
            has_failover: body["failover"] == true,
        }
    }

    /// The last part of the lease, in which the program is stopped so that it has ended before another gets the slot.
    pub fn time_to_stop(&self) -> Duration {
        self.lease / 5
    }
}

pub enum Call {
    Request {
        wait: Duration,
    },
    /// Saying which slot it has lets a new leader give it back.
    Renew {
        slot: Value,
    },
    Release,
}

/// Why a call has to be made again.
#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Unreachable(#[from] Unreachable),
    /// In the words of a host that cannot answer now, such as a standby.
    #[error("{0}")]
    TryAgain(String),
    #[error(transparent)]
    Aborted(#[from] JoinError),
}

/// Why the wait for a slot has ended without one.
pub enum NoSlot {
    /// The same job may get one later.
    ForNow(String),
    /// The host would always refuse this request.
    Invalid(String),
}

impl Ticket {
    /// One request, which gives the status and the body.
    pub async fn call(self: &Arc<Self>, call: Call, limit: Duration) -> Result<(u16, Value), NoAnswer> {
        let ticket = self.clone();
        let is_request = matches!(call, Call::Request { .. });
        self.is_requesting.fetch_or(is_request, Ordering::SeqCst);
        let exchange = move || {
            let answer = ticket.exchange(call, limit);
            ticket.is_requesting.fetch_and(!is_request, Ordering::SeqCst);
            answer
        };
        match spawn_blocking(exchange).await?? {
            (408 | 500.., body) => Err(NoAnswer::TryAgain(error_in(&body))),
            answer => Ok(answer),
        }
    }

    fn exchange(&self, call: Call, limit: Duration) -> Result<(u16, Value), NoAnswer> {
        let Ticket { remote, pool, job, labels, .. } = self;
        let request = match call {
            Call::Request { wait } => remote
                .request(Method::POST, &["pools", pool, "tickets"])?
                .query(&[("wait", wait.as_secs())])
                .json(&json!({"job": job, "labels": labels})),
            Call::Renew { slot } => remote
                .request(Method::PUT, &["pools", pool, "tickets", job])?
                .json(&json!({"slot": slot, "labels": labels})),
            Call::Release => remote.request(Method::DELETE, &["pools", pool, "tickets", job])?,
        };
        let request = match &self.holder {
            Some(holder) => request.header("Trimtab-Holder", holder),
            None => request,
        };
        Ok(remote.exchange(request.timeout(limit))?)
    }

    /// Waits for the slot, and gives its terms.
    pub async fn acquire(self: &Arc<Self>) -> Result<Grant, NoSlot> {
        let shows_place = io::stderr().is_terminal();
        let show = |text: &str| {
            if shows_place {
                let _ = write!(io::stderr(), "\r\x1b[K{text}");
            }
        };
        let mut heard = Instant::now();
        // The first answer comes at once, so that there is a place to show.
        let mut wait = Duration::ZERO;
        let outcome = loop {
            match self.call(Call::Request { wait }, wait + ANSWER_WITHIN).await {
                Ok((200, body)) => break Ok(Grant::of(&body)),
                Ok((202, body)) => {
                    let (position, waiting) = (&body["position"], &body["waiting"]);
                    show(&format!("waiting for a slot in {}: number {position} of {waiting}", self.pool));
                    heard = Instant::now();
                    wait = Duration::from_secs(if shows_place { 1 } else { 15 });
                }
                Ok((409, _)) => {
                    show(&format!("waiting for another run of {} to end", self.job));
                    heard = Instant::now();
                    sleep(LOOK_FOR_OTHER_RUN).await;
                }
                Ok((410 | 429, body)) => break Err(NoSlot::ForNow(error_in(&body))),
                Ok((_, body)) => break Err(NoSlot::Invalid(error_in(&body))),
                Err(error) => {
                    if heard.elapsed() > self.patience + wait {
                        break Err(NoSlot::ForNow(error.to_string()));
                    }
                    show("waiting for the host");
                    sleep(RETRY).await;
                }
            }
        };
        show("");
        outcome
    }

    /// A request that is still under way may arrive later and queue the job again, so the last release follows its end.
    pub async fn release(self: &Arc<Self>) {
        loop {
            let is_last = !self.is_requesting.load(Ordering::SeqCst);
            match self.call(Call::Release, ANSWER_WITHIN).await {
                Ok(_) if is_last => return,
                Ok(_) => sleep(LOOK_FOR_END_OF_REQUEST).await,
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}

/// Only the answer that a job waits has no `error`.
pub fn error_in(body: &Value) -> String {
    body["error"].as_str().unwrap_or("the ticket is back in the queue").into()
}
