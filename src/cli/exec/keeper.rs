//! The keeper: the parent of the program, which stops all of the job when `exec` says so or is killed.
//!
//! It finds the job by descent, not by process group. So on a terminal the job can stay in the group that the shell
//! made, where the keyboard, job control and the other commands of a pipeline work as they would without `exec`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getppid, kill_process, kill_process_group, wait};

use super::family::{self, Family};
use super::signals::{self, Catcher, Caught, ENDING};
use super::{CANNOT_RUN, NO_SLOT, complain, helper};

/// How `exec` says that the slot is lost.
pub const STOP: Signal = Signal::ALARM;
/// How often it looks whether a job that was told to end has done so.
const LOOK_EVERY: Duration = Duration::from_millis(50);

struct Keeper {
    exec: Pid,
    program: Pid,
    /// The program's own process group, which it has unless there is a terminal.
    group: Option<Pid>,
    family: Family,
    time_to_stop: Duration,
    has_passed_on_term: bool,
}

/// Gives the status to exit with.
pub fn run(exec: Pid, time_to_stop: Duration, program: &[OsString]) -> u8 {
    keep(exec, time_to_stop, program).unwrap_or_else(|error| {
        complain(format!("cannot start the program: {error}"));
        CANNOT_RUN
    })
}

fn keep(exec: Pid, time_to_stop: Duration, program: &[OsString]) -> io::Result<u8> {
    let mut catcher = Catcher::new(&[STOP, Signal::CHILD, Signal::CONT])?;
    family::adopt_orphans();
    // Only this one wakes a keeper that Ctrl-Z has suspended.
    family::signal_on_parents_death(Signal::CONT);
    if getppid() != Some(exec) {
        return Ok(NO_SLOT);
    }
    let mut launcher = helper::launcher(program)?;
    let has_own_group = !signals::has_terminal();
    if has_own_group {
        launcher.process_group(0);
    }
    let program = Pid::from_child(&launcher.spawn()?);
    let group = has_own_group.then_some(program);
    let family = Family::new(group);
    Ok(Keeper { exec, program, group, family, time_to_stop, has_passed_on_term: false }.watch(&mut catcher))
}

impl Keeper {
    fn watch(&mut self, catcher: &mut Catcher) -> u8 {
        let mut was_told_to_end = false;
        for Caught { signal, sender } in catcher.forever() {
            if self.is_orphaned() {
                break;
            }
            was_told_to_end |= ENDING.contains(&signal);
            match signal {
                Signal::CHILD => {
                    let Some(status) = self.reap() else { continue };
                    // What a program leaves behind when it ends of its own accord, such as an agent, is meant to stay.
                    if was_told_to_end || status.signaled() {
                        self.stop();
                    }
                    return signals::shell_status(status.exit_status(), status.terminating_signal());
                }
                STOP => {
                    self.stop();
                    return NO_SLOT;
                }
                Signal::CONT => {}
                // Any other sender has signalled the process group, and so the job.
                _ if sender == Some(self.exec) => self.pass_on(signal),
                _ => {}
            }
        }
        self.family.kill();
        NO_SLOT
    }

    fn is_orphaned(&self) -> bool {
        getppid() != Some(self.exec)
    }

    /// Collects the children that have ended, adopted ones too. Gives the status of the program if it is among them.
    fn reap(&self) -> Option<WaitStatus> {
        let mut of_program = None;
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            if child == self.program {
                of_program = Some(status);
            }
        }
        of_program
    }

    fn pass_on(&mut self, signal: Signal) {
        self.has_passed_on_term |= signal == Signal::TERM;
        if ENDING.contains(&signal) {
            self.family.send(signal);
        } else if let Some(group) = self.group {
            let _ = kill_process_group(group, signal);
        } else {
            let _ = kill_process(self.program, signal);
        }
    }

    fn stop(&mut self) {
        let began = Instant::now();
        // Some programs take a second one as the order to drop their work.
        if !self.has_passed_on_term {
            self.family.send(Signal::TERM);
        }
        // A suspended process would not act on that.
        self.family.send(Signal::CONT);
        while self.family.is_alive() && began.elapsed() < self.time_to_stop && !self.is_orphaned() {
            sleep(LOOK_EVERY);
        }
        self.family.kill();
        self.reap();
    }
}
