//! The processes that descend from this one, whatever group or session they have moved to.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpgid, getpid, kill_process, kill_process_group,
    test_kill_process, wait, waitid,
};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// Between rounds of SIGKILL.
const PAUSE: Duration = Duration::from_millis(10);

/// Makes this the parent of each descendant that loses its own, so that none leaves the family. Only Linux can.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Only Linux can.
pub fn signal_on_parents_death(_signal: Signal) {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(_signal));
}

pub fn has_children() -> bool {
    let without_effect = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, without_effect).err() != Some(Errno::CHILD)
}

/// Collects the children that have ended, adopted ones too. Gives the status of the `wanted` one if it is among them.
pub fn reap(wanted: Pid) -> Option<WaitStatus> {
    let mut of_wanted = None;
    while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
        if child == wanted {
            of_wanted = Some(status);
        }
    }
    of_wanted
}

pub fn shares_our_group(process: Pid) -> bool {
    group_of(process) == group_of(getpid())
}

/// A group that began outside this container has the id 0, which `getpgid` cannot give as a `Pid`.
fn group_of(process: Pid) -> Option<i32> {
    if !cfg!(target_os = "linux") {
        return Some(getpgid(Some(process)).ok()?.as_raw_nonzero().get());
    }
    let stat = std::fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
    // After the name in brackets come the state, the parent and the group.
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(2)?.parse().ok()
}

pub struct Family {
    /// A process group that is all in the family. One signal reaches the whole of it, even while it forks.
    group: Option<Pid>,
    /// Those that were seen last, for a system where orphans leave. The start tells one from the next with its id.
    known: BTreeSet<(sysinfo::Pid, u64)>,
}

struct Member {
    id: Pid,
    has_ended: bool,
}

impl Family {
    pub fn new(group: Option<Pid>) -> Family {
        Family { group, known: BTreeSet::new() }
    }

    pub fn is_alive(&mut self) -> bool {
        self.members().iter().any(|member| !member.has_ended)
    }

    /// Sends a signal to each, once. Returns whether it has reached any that still ran.
    pub fn send(&mut self, signal: Signal) -> bool {
        let members = self.members();
        if let Some(group) = self.group {
            let _ = kill_process_group(group, signal);
        }
        let mut has_reached_one = false;
        for Member { id, has_ended } in members {
            let is_in_group = self.group.is_some() && getpgid(Some(id)).ok() == self.group;
            let sent = if is_in_group { test_kill_process(id) } else { kill_process(id, signal) };
            has_reached_one |= sent.is_ok() && !has_ended;
        }
        has_reached_one
    }

    /// Sends a signal to those that are not in the group of this process.
    pub fn send_outside_our_group(&mut self, signal: Signal) {
        for Member { id, .. } in self.members() {
            if !shares_our_group(id) {
                let _ = kill_process(id, signal);
            }
        }
    }

    /// Returns when none is left but those that this user may not signal. Any may have forked since it was listed.
    pub fn kill(&mut self) {
        while self.send(Signal::KILL) {
            sleep(PAUSE);
        }
    }

    /// Each before its children, so that a script is signalled before it can react to the end of a command.
    fn members(&mut self) -> Vec<Member> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
        let identity = |process: &Process| (process.pid(), process.start_time());
        let mut children: BTreeMap<Option<sysinfo::Pid>, Vec<&Process>> = BTreeMap::new();
        for process in system.processes().values() {
            children.entry(process.parent()).or_default().push(process);
        }
        let mut pending: Vec<&Process> =
            system.processes().values().filter(|process| self.known.contains(&identity(process))).collect();
        pending.extend(children.remove(&Some(sysinfo::Pid::from_u32(std::process::id()))).unwrap_or_default());

        self.known.clear();
        let mut members = Vec::new();
        while let Some(process) = pending.pop() {
            if self.known.insert(identity(process))
                && let Some(id) = Pid::from_raw(process.pid().as_u32().cast_signed())
            {
                members.push(Member { id, has_ended: process.status() == ProcessStatus::Zombie });
                pending.extend(children.remove(&Some(process.pid())).unwrap_or_default());
            }
        }
        members
    }
}
