//! `trimtab exec`

mod family;
mod guard;
mod helper;
mod keeper;
mod lease;
mod program;
mod renewal;
mod signals;
mod ticket;

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use reqwest::Method;
use rustix::process::Signal;
use tokio::time::timeout;

pub use self::helper::run_as_helper;
use self::lease::LeasePipe;
use self::program::Program;
use self::signals::Signals;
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

#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_name = "NAME")]
    pool: String,
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// The ticket's name. A second run of that name waits until the first has ended [default: the program's, made unique]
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
    let unique = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
    let (job, holder) = match job {
        Some(job) => (job, Some(unique)),
        None => (format!("{}-{unique}", program_name(&command).display()), None),
    };
    let ticket = Ticket {
        remote,
        pool,
        job,
        holder,
        labels: label.into_iter().collect(),
        patience: patience.into(),
        is_requesting: false.into(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signals = Signals::catch()?;
    let status = runtime.block_on(supervise(&Arc::new(ticket), &command, &mut signals));
    // A request that hangs must not hold up the exit.
    runtime.shutdown_background();
    let status = status?;
    if signals.has_had_ctrl_c() && status == killed_by(Signal::INT) {
        signals::die_of_interrupt();
    }
    Ok(status.into())
}

fn program_name(command: &[OsString]) -> &OsStr {
    command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default()
}

/// Gives the status to exit with.
async fn supervise(ticket: &Arc<Ticket>, command: &[OsString], signals: &mut Signals) -> Result<u8, Failure> {
    let (status, patience) = tokio::select! {
        granted = ticket.acquire() => match granted {
            Ok(grant) => (run_in_slot(ticket, grant, command, signals).await, ticket.patience),
            Err(NoSlot::Invalid(reason)) => return Err(AskError::Refused(reason).into()),
            Err(NoSlot::ForNow(reason)) => {
                complain(format!("no slot in {}: {reason}", ticket.pool));
                return Ok(NO_SLOT);
            }
        },
        Some(caught) = signals.next() => (killed_by(caught.signal), PATIENCE_AFTER_SIGNAL),
    };
    tokio::select! {
        _ = timeout(patience, ticket.release()) => {}
        _ = signals.next() => {}
    }
    Ok(status)
}

fn killed_by(signal: Signal) -> u8 {
    signals::shell_status(None, Some(signal.as_raw()))
}

async fn run_in_slot(ticket: &Arc<Ticket>, grant: Grant, command: &[OsString], signals: &mut Signals) -> u8 {
    let start = |lease: LeasePipe| {
        lease.tell(grant.lease);
        Ok((Program::start(command, &lease, grant.time_to_stop())?, lease))
    };
    let (mut program, lease) = match LeasePipe::new().and_then(start) {
        Ok(started) => started,
        Err(error) => return cannot_start(error),
    };
    let mut lost = std::pin::pin!(renewal::hold(ticket, grant, &lease));
    loop {
        tokio::select! {
            status = program.wait() => return status,
            Some(caught) = signals.next() => {
                if !caught.is_from_keyboard {
                    program.pass_on(caught.signal);
                }
            }
            why = &mut lost => {
                complain(format!("stopping the program, as its slot is lost: {why}"));
                program.stop().await;
                return NO_SLOT;
            }
        }
    }
}

fn cannot_start(error: io::Error) -> u8 {
    complain(format!("cannot start the program: {error}"));
    CANNOT_RUN
}

fn complain(message: String) {
    let _ = writeln!(io::stderr(), "trimtab: {}", printable(&message));
}
