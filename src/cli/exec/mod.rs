//! `trimtab exec`

mod program;
mod renewal;
mod ticket;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use reqwest::Method;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::timeout;

use self::program::Program;
use self::ticket::{Grant, NoSlot, Ticket};
use super::Failure;
use super::remote::{AskError, Remote, label};
use crate::diagnostic::printable;

/// The status for a job that got no slot or lost it: `EX_TEMPFAIL`.
const NO_SLOT: u8 = 75;
/// The statuses that a shell gives.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
/// For giving up the place in the queue. Whoever sent the signal is waiting.
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_secs(2);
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
    command: Vec<OsString>,
}

pub fn run(Arguments { pool, label, job, patience, remote, command }: Arguments) -> Result<ExitCode, Failure> {
    // A file that cannot be read is the user's mistake, and must not be waited out like a host that is away.
    remote.request(Method::GET, &[]).map(drop)?;
    let job = job.unwrap_or_else(|| unique_job_name(&command));
    let ticket = Ticket { remote, pool, job, labels: label.into_iter().collect(), patience: patience.into() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(supervise(&Arc::new(ticket), &command));
    // A request that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(status?.into())
}

fn unique_job_name(command: &[OsString]) -> String {
    let program = command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default();
    let unique = RandomState::new().hash_one(std::process::id());
    format!("{}-{unique:016x}", program.display())
}

/// Gives the status to exit with.
async fn supervise(ticket: &Arc<Ticket>, command: &[OsString]) -> Result<u8, Failure> {
    let mut signals = catch_signals()?;
    let (status, patience) = tokio::select! {
        granted = ticket.acquire() => match granted {
            Ok(grant) => (run_in_slot(ticket, grant, command, &mut signals).await, ticket.patience),
            Err(NoSlot::Invalid(reason)) => return Err(AskError::Refused(reason).into()),
            Err(NoSlot::ForNow(reason)) => {
                complain(format!("no slot in {}: {reason}", ticket.pool));
                return Ok(NO_SLOT);
            }
        },
        Some(signal) = signals.recv() => (128 + signal.as_raw() as u8, PATIENCE_AFTER_SIGNAL),
    };
    tokio::select! {
        _ = timeout(patience, ticket.release()) => {}
        _ = signals.recv() => {}
    }
    Ok(status)
}

fn catch_signals() -> io::Result<mpsc::UnboundedReceiver<Signal>> {
    let (sender, signals) = mpsc::unbounded_channel();
    for passed in PASSED_ON {
        let mut stream = signal(SignalKind::from_raw(passed.as_raw()))?;
        let sender = sender.clone();
        tokio::spawn(async move {
            while stream.recv().await.is_some() {
                if sender.send(passed).is_err() {
                    return;
                }
            }
        });
    }
    Ok(signals)
}

async fn run_in_slot(
    ticket: &Arc<Ticket>,
    grant: Grant,
    command: &[OsString],
    signals: &mut mpsc::UnboundedReceiver<Signal>,
) -> u8 {
    let Some((name, arguments)) = command.split_first() else { return NOT_FOUND };
    let mut program = match Program::start(name, arguments) {
        Ok(program) => program,
        Err(error) => {
            complain(format!("cannot run {}: {error}", name.display()));
            return if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
        }
    };
    let time_to_stop = grant.time_to_stop();
    let mut lost = std::pin::pin!(renewal::hold(ticket, grant));
    loop {
        tokio::select! {
            status = program.wait() => return status,
            Some(signal) = signals.recv() => program.pass_on(signal),
            why = &mut lost => {
                complain(format!("stopping the program, as its slot is lost: {why}"));
                program.stop(time_to_stop).await;
                return NO_SLOT;
            }
        }
    }
}

fn complain(message: String) {
    let _ = writeln!(io::stderr(), "trimtab: {}", printable(&message));
}
