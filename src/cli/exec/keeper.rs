//! The keeper: the parent of the program, which stops all of the job when `exec` says so, through the guard.
//!
//! It finds the job by descent, not by process group. So on a terminal the job can stay in the group that the shell
//! made, where the keyboard, job control and the other commands of a pipeline work as they would without `exec`.
//!
//! It has a single thread, and so sees the signals of one kind in their order. With two, each could catch one at the
//! same time, and the copy that `exec` passes on could overtake the signal to the group that it repeats.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getppid, kill_process, kill_process_group};

use super::family::{self, Family};
use super::signals::{self, Catcher, Caught, ENDING};
use super::{NO_SLOT, helper};

/// How `exec` says that the slot is lost.
pub const STOP: Signal = Signal::ALARM;
/// How often it looks whether a job that was told to end has done so.
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// How soon after a signal to the whole process group `exec` has passed on its own copy. That may also never come,
/// since a signal merges with one of its kind that is still pending.
const ECHO_WITHIN: Duration = Duration::from_secs(1);

struct Keeper {
    guard: Pid,
    program: Pid,
    /// The program's own process group, which it has unless there is a terminal.
    group: Option<Pid>,
    family: Family,
    time_to_stop: Duration,
    /// When the job last had a SIGTERM.
    last_term: Option<Instant>,
    /// What came to the process group that `exec`, the keeper and the job share on a terminal, and when, until `exec`
    /// has passed on its own copy.
    sent_to_group: Vec<(Signal, Instant)>,
}

/// Gives the status to exit with.
pub fn run(guard: Pid, time_to_stop: Duration, program: &[OsString]) -> io::Result<u8> {
    let mut catcher = Catcher::new(&[STOP, Signal::CHILD, Signal::CONT])?;
    family::adopt_orphans();
    // Only this one wakes a keeper that Ctrl-Z has suspended.
    family::signal_on_parents_death(Signal::CONT);
    if getppid() != Some(guard) {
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
    Ok(Keeper { guard, program, group, family, time_to_stop, last_term: None, sent_to_group: Vec::new() }
        .watch(&mut catcher))
}

impl Keeper {
    fn watch(&mut self, catcher: &mut Catcher) -> u8 {
        let mut was_told_to_end = false;
        for Caught { signal, sender, is_from_keyboard } in catcher.forever() {
            if self.is_orphaned() {
                break;
            }
            self.sent_to_group.retain(|(_, time)| time.elapsed() < ECHO_WITHIN);
            was_told_to_end |= ENDING.contains(&signal);
            match signal {
                Signal::CHILD => {
                    let Some(status) = family::reap(self.program) else { continue };
                    // What a program leaves behind when it ends of its own accord, such as an agent, is meant to stay.
                    if was_told_to_end || status.signaled() {
                        self.stop_the_rest();
                    }
                    return signals::shell_status(status.exit_status(), status.terminating_signal());
                }
                STOP => {
                    self.family.send(Signal::TERM);
                    self.stop();
                    return NO_SLOT;
                }
                Signal::CONT => {}
                _ if sender == Some(self.guard) => self.pass_on(signal),
                // Any other sender has signalled the process group, and so the job.
                _ if self.group.is_none() && !is_from_keyboard => self.pass_on_outside_the_group(signal),
                _ => {}
            }
        }
        self.family.kill();
        NO_SLOT
    }

    fn is_orphaned(&self) -> bool {
        getppid() != Some(self.guard)
    }

    fn note(&mut self, signal: Signal) {
        if signal == Signal::TERM {
            self.last_term = Some(Instant::now());
        }
    }

    fn pass_on(&mut self, signal: Signal) {
        if let Some(echoed) = self.sent_to_group.iter().position(|(sent, _)| *sent == signal) {
            self.sent_to_group.remove(echoed);
            return;
        }
        self.note(signal);
        if ENDING.contains(&signal) {
            self.family.send(signal);
        } else if let Some(group) = self.group {
            let _ = kill_process_group(group, signal);
        } else {
            let _ = kill_process(self.program, signal);
        }
    }

    /// The shared group has had the signal, but a part of the job may have left that.
    fn pass_on_outside_the_group(&mut self, signal: Signal) {
        self.note(signal);
        if ENDING.contains(&signal) {
            self.family.send_outside_our_group(signal);
        } else if !family::shares_our_group(self.program) {
            let _ = kill_process(self.program, signal);
        }
        self.sent_to_group.push((signal, Instant::now()));
    }

    /// Of what the program has left behind.
    fn stop_the_rest(&mut self) {
        // Some programs take a second one, while they act on the first, as the order to drop their work.
        if self.last_term.is_none_or(|sent| sent.elapsed() >= self.time_to_stop) {
            self.family.send(Signal::TERM);
        }
        self.stop();
    }

    /// Gives the job its time to act on a SIGTERM, and kills what is left.
    fn stop(&mut self) {
        let began = Instant::now();
        // A suspended process would not act.
        self.family.send(Signal::CONT);
        while self.family.is_alive() && began.elapsed() < self.time_to_stop && !self.is_orphaned() {
            sleep(LOOK_EVERY);
        }
        self.family.kill();
        family::reap(self.program);
    }
}
