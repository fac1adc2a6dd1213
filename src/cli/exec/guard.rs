//! The guard: the process between `exec` and the keeper, which ends the job when those two cannot.
//!
//! On a terminal both are in the shell's process group, so one signal kills or suspends them along with the program,
//! but not what that has moved to another group. The guard is in a group of its own, and knows when the lease ends.

use std::ffi::OsString;
use std::io;
use std::os::fd::RawFd;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getppid, kill_process, setsid};

use super::family::{self, Family};
use super::keeper::STOP;
use super::signals::{self, Catcher, Caught};
use super::{NO_SLOT, complain, helper, lease};

enum Event {
    Signal(Caught),
    LeaseEnds(Instant),
}

struct Guard {
    exec: Pid,
    keeper: Pid,
    /// How long before the end of the lease it steps in. An `exec` that runs has stopped the job before that.
    margin: Duration,
    lease_ends: Option<Instant>,
    is_stopping: bool,
}

/// Gives the status to exit with.
pub fn run(exec: Pid, lease_pipe: RawFd, time_to_stop: Duration, program: &[OsString]) -> io::Result<u8> {
    let mut catcher = Catcher::new(&[STOP, Signal::CHILD, Signal::CONT])?;
    family::adopt_orphans();
    family::signal_on_parents_death(Signal::CONT);
    if getppid() != Some(exec) {
        return Ok(NO_SLOT);
    }
    let (signals, events) = mpsc::channel();
    let leases = signals.clone();
    thread::Builder::new()
        .spawn(move || catcher.forever().try_for_each(|caught| signals.send(Event::Signal(caught))))?;
    thread::Builder::new().spawn(move || {
        lease::listen(exec, lease_pipe).try_for_each(|left| leases.send(Event::LeaseEnds(Instant::now() + left)))
    })?;
    let keeper = Pid::from_child(&helper::keeper(time_to_stop, program)?.spawn()?);
    // Only now, so that the keeper stays behind. From another group of the same session, it would let Ctrl-Z suspend a
    // job that has no shell to resume it. Without a terminal it has its own group already, and this fails.
    let _ = setsid();
    Ok(Guard { exec, keeper, margin: time_to_stop / 2, lease_ends: None, is_stopping: false }.watch(&events))
}

impl Guard {
    fn watch(&mut self, events: &Receiver<Event>) -> u8 {
        while getppid() == Some(self.exec) {
            match events.recv_timeout(self.patience()) {
                Ok(Event::LeaseEnds(time)) => self.lease_ends = Some(time),
                Ok(Event::Signal(Caught { signal: Signal::CHILD, .. })) => {
                    let Some(status) = family::reap(self.keeper) else { continue };
                    if status.signaled() {
                        // The keeper was killed, and could not see to the job.
                        Family::new(None).kill();
                    }
                    return signals::shell_status(status.exit_status(), status.terminating_signal());
                }
                Ok(Event::Signal(Caught { signal: STOP, .. })) => self.stop(),
                Ok(Event::Signal(Caught { signal, sender, .. })) => {
                    if sender == Some(self.exec) {
                        let _ = kill_process(self.keeper, signal);
                    }
                }
                Err(_) if self.is_stopping => break,
                Err(_) => {
                    complain("stopping the program, as its slot is lost: its lease was not renewed in time".into());
                    self.stop();
                }
            }
        }
        Family::new(None).kill();
        NO_SLOT
    }

    /// Until it has to stop the job, or else to kill it.
    fn patience(&self) -> Duration {
        let left = self.lease_ends.map_or(Duration::MAX, |time| time.saturating_duration_since(Instant::now()));
        if self.is_stopping { left } else { left.saturating_sub(self.margin) }
    }

    fn stop(&mut self) {
        self.is_stopping = true;
        let _ = kill_process(self.keeper, STOP);
        // It may have been suspended along with the job.
        let _ = kill_process(self.keeper, Signal::CONT);
    }
}
