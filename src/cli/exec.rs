//! `trimtab exec`

use std::io::{IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::Failure;
use super::remote::{Remote, Unreachable, label};

/// The status for a job that got no slot or lost it: `EX_TEMPFAIL`.
const NO_SLOT: u8 = 75;
const RETRY: Duration = Duration::from_millis(250);
const PASSED_ON: [Signal; 6] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];

#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_name = "NAME")]
    pool: String,
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// The ticket's name, which no other running job may have [default: the program's, made unique]
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// How long the host may be out of reach before the program has started, or after it has ended
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    patience: crate::time::Duration,
    #[command(flatten)]
    remote: Remote,
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<std::ffi::OsString>,
}

struct Ticket {
    remote: Remote,
    pool: String,
    job: String,
    labels: Value,
    patience: Duration,
}

/// What the host last said of a slot.
struct Grant {
    lease: Duration,
    slot: Value,
    /// Whether another host may take its place.
    has_failover: bool,
}

impl Grant {
    fn of(body: &Value) -> Grant {
        let lease = body["lease_seconds"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Grant {
            lease: lease.unwrap_or(Duration::from_secs(1)),
            slot: body["slot"].clone(),
            has_failover: body["failover"] == true,
        }
    }

    /// With failover, as much of the lease as possible should be left when a takeover begins.
    fn pause(&self) -> Duration {
        self.lease / if self.has_failover { 10 } else { 4 }
    }
}

enum Call<'a> {
    Request {
        wait: Duration,
    },
    /// Saying which slot it has lets a new leader give it back.
    Renew {
        slot: &'a Value,
    },
    Release,
}

fn complain(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "trimtab: {}", crate::diagnostic::printable(&message.to_string()));
}

pub fn run(Arguments { pool, label, job, patience, remote, command }: Arguments) -> Result<ExitCode, Failure> {
    let program = command
        .first()
        .and_then(|program| std::path::Path::new(program).file_name())
        .unwrap_or_default()
        .to_string_lossy();
    let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
    let job = job.unwrap_or_else(|| format!("{program}-{unique:016x}"));
    remote.request(Method::GET, &[]).map(drop)?;
    let ticket = Arc::new(Ticket { remote, pool, job, labels: label.into_iter().collect(), patience: patience.into() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(supervise(&ticket, &command));
    runtime.shutdown_background();
    Ok(status?.into())
}

async fn supervise(ticket: &Arc<Ticket>, command: &[std::ffi::OsString]) -> Result<u8, Failure> {
    let (sender, mut signals) = mpsc::unbounded_channel();
    for passed in PASSED_ON {
        let (mut stream, sender) = (signal(SignalKind::from_raw(passed.as_raw()))?, sender.clone());
        tokio::spawn(async move { while stream.recv().await.is_some() && sender.send(passed).is_ok() {} });
    }
    let status = tokio::select! {
        granted = ticket.acquire() => match granted? {
            Some(grant) => Ok(execute(ticket, grant, command, &mut signals).await),
            None => return Ok(NO_SLOT),
        },
        Some(signal) = signals.recv() => Err(128 + signal.as_raw() as u8),
    };
    let patience = if status.is_ok() { ticket.patience } else { Duration::from_secs(2) };
    tokio::select! {
        _ = timeout(patience, ticket.release()) => {}
        _ = signals.recv() => {}
    }
    Ok(status.unwrap_or_else(|interrupted| interrupted))
}

async fn execute(
    ticket: &Arc<Ticket>,
    grant: Grant,
    command: &[std::ffi::OsString],
    signals: &mut mpsc::UnboundedReceiver<Signal>,
) -> u8 {
    let Some((program, arguments)) = command.split_first() else { return 127 };
    // On a terminal the program must stay in the foreground group, where the keyboard's signals reach it directly.
    let is_interactive = std::fs::File::open("/dev/tty").is_ok();
    let mut command = tokio::process::Command::new(program);
    if !is_interactive {
        command.process_group(0);
    }
    let mut child = match command.args(arguments).spawn() {
        Ok(child) => child,
        Err(error) => {
            complain(format!("cannot run {}: {error}", program.display()));
            return if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
        }
    };
    let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let send = |signal| {
        if let Some(id) = id {
            let _ = if is_interactive { kill_process(id, signal) } else { kill_process_group(id, signal) };
        }
    };
    let lease = grant.lease;
    let mut lost = std::pin::pin!(ticket.hold(grant));
    loop {
        tokio::select! {
            status = child.wait() => return status.ok().and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))).unwrap_or(1) as u8,
            Some(signal) = signals.recv() => if !(is_interactive && matches!(signal, Signal::INT | Signal::QUIT)) { send(signal) },
            why = &mut lost => {
                complain(format!("stopping the program, as its slot is lost: {why}"));
                send(Signal::TERM);
                let has_ended = timeout(lease.mul_f64(0.2), child.wait()).await.is_ok();
                // What it started may still be running, in its group.
                if !has_ended || !is_interactive {
                    send(Signal::KILL);
                }
                let _ = child.wait().await;
                return NO_SLOT;
            }
        }
    }
}

impl Ticket {
    /// One request. An answer that says to try again counts as no answer.
    async fn call(self: &Arc<Self>, call: Call<'_>, limit: Duration) -> Result<(u16, Value), Unreachable> {
        let Ticket { pool, job, labels, .. } = &**self;
        let (method, wait, body) = match call {
            Call::Request { wait } => (Method::POST, Some(wait), json!({"job": job, "labels": labels})),
            Call::Renew { slot } => (Method::PUT, None, json!({"slot": slot, "labels": labels})),
            Call::Release => (Method::DELETE, None, Value::Null),
        };
        let (ticket, pool, job) = (self.clone(), pool.clone(), job.clone());
        let exchange = tokio::task::spawn_blocking(move || {
            let mut request = match wait {
                Some(wait) => {
                    ticket.remote.request(method, &["pools", &pool, "tickets"])?.query(&[("wait", wait.as_secs())])
                }
                None => ticket.remote.request(method, &["pools", &pool, "tickets", &job])?,
            };
            if !body.is_null() {
                request = request.json(&body);
            }
            ticket.remote.exchange(request.timeout(limit))
        });
        match exchange.await.map_err(|error| error.to_string())?? {
            (408 | 500.., body) => Err(error_in(&body).into()),
            answer => Ok(answer),
        }
    }

    /// Waits for the slot, and gives its terms. None if the pool has no slot for the job.
    async fn acquire(self: &Arc<Self>) -> Result<Option<Grant>, String> {
        let shows_place = std::io::stderr().is_terminal();
        let show = |text: &str| {
            if shows_place {
                let _ = write!(std::io::stderr(), "\r\x1b[K{text}");
            }
        };
        let (mut heard, mut wait) = (Instant::now(), Duration::ZERO);
        let outcome = loop {
            match self.call(Call::Request { wait }, wait + Duration::from_secs(10)).await {
                Ok((202, body)) => {
                    show(&format!(
                        "waiting for a slot in {}: number {} of {}",
                        self.pool, body["position"], body["waiting"]
                    ));
                    (heard, wait) = (Instant::now(), Duration::from_secs(if shows_place { 1 } else { 15 }));
                }
                Ok((200, body)) => break Ok(Grant::of(&body)),
                Ok((410 | 429, body)) => break Err((error_in(&body), true)),
                Ok((_, body)) => break Err((error_in(&body), false)),
                Err(Unreachable { reason, .. }) if heard.elapsed() > self.patience + wait => break Err((reason, true)),
                Err(_) => {
                    show("waiting for the host");
                    sleep(RETRY).await;
                }
            }
        };
        show("");
        match outcome {
            Ok(grant) => Ok(Some(grant)),
            Err((reason, is_passing)) if is_passing => {
                complain(format!("no slot in {}: {reason}", self.pool));
                Ok(None)
            }
            Err((reason, _)) => Err(reason),
        }
    }

    /// Renews the lease for as long as it can, and then says why it could not.
    async fn hold(self: &Arc<Self>, mut grant: Grant) -> String {
        let (mut safe_since, mut pause) = (Instant::now(), grant.pause());
        loop {
            sleep(pause).await;
            let (asked, lease) = (Instant::now(), grant.lease);
            // The last fifth of the lease is for stopping the program.
            let left = lease.mul_f64(0.8).saturating_sub(safe_since.elapsed());
            // Once the lease is over, the slot may be another job's.
            let slot = if safe_since.elapsed() < lease { &grant.slot } else { &Value::Null };
            match self.call(Call::Renew { slot }, left.min(lease / 4).max(RETRY)).await {
                Ok((200, body)) => {
                    grant = Grant::of(&body);
                    safe_since = asked;
                    pause = grant.pause();
                }
                Ok((202 | 410, body)) => return error_in(&body),
                // A host that is down gives no slot away, and gives a fresh lease when it is back.
                Err(Unreachable { is_refused: true, .. }) if !grant.has_failover => {
                    safe_since = asked;
                    pause = RETRY.min(lease / 4);
                }
                Ok((_, body)) if left.is_zero() => return error_in(&body),
                Err(Unreachable { reason, .. }) if safe_since.elapsed() >= lease.mul_f64(0.8) => return reason,
                Ok(_) | Err(_) => pause = RETRY.min(lease / 10),
            }
        }
    }

    async fn release(self: &Arc<Self>) {
        while self.call(Call::Release, Duration::from_secs(10)).await.is_err() {
            sleep(RETRY).await;
        }
    }
}

fn error_in(body: &Value) -> String {
    body["error"].as_str().unwrap_or("the ticket is back in the queue").into()
}
