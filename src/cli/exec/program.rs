//! The program that runs in the slot, as `exec` sees it: through its guard.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use super::family::{self, Family};
use super::lease::LeasePipe;
use super::{helper, keeper, signals};

pub struct Program {
    guard: Child,
    /// Whether all that descends from this process is the job's. A shell that it replaced may have left it children.
    owns_descendants: bool,
}

impl Program {
    /// Once it is told to stop, it has `time_to_stop` before it is killed.
    pub fn start(command: &[OsString], lease: &LeasePipe, time_to_stop: Duration) -> io::Result<Program> {
        let owns_descendants = !family::has_children();
        if owns_descendants {
            family::adopt_orphans();
        }
        let mut guard = Command::from(helper::guard(lease, time_to_stop, command)?);
        if !signals::has_terminal() {
            // So it outlives a SIGKILL to the group of `exec`.
            guard.process_group(0);
        }
        Ok(Program { guard: guard.spawn()?, owns_descendants })
    }

    /// Gives its exit status as a shell would.
    pub async fn wait(&mut self) -> u8 {
        let Ok(status) = self.guard.wait().await else { return 1 };
        if status.signal().is_some() && self.owns_descendants {
            // The guard was killed, and could not see to the job.
            Family::new(None).kill();
        }
        signals::shell_status(status.code(), status.signal())
    }

    pub fn pass_on(&self, signal: Signal) {
        if let Some(guard) = self.guard.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process(guard, signal);
        }
    }

    /// Returns when all of the job has ended.
    pub async fn stop(mut self) {
        self.pass_on(keeper::STOP);
        // Someone may have suspended it along with the job.
        self.pass_on(Signal::CONT);
        self.wait().await;
    }
}
