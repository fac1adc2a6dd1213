//! The program that runs in the slot.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::timeout;

pub struct Program {
    child: Child,
    /// The child forgets this once it has ended, but its group may live on.
    id: Option<Pid>,
    /// On a terminal it must stay in the foreground group. Elsewhere it gets a group of its own.
    is_interactive: bool,
}

impl Program {
    pub fn start(name: &OsStr, arguments: &[OsString]) -> io::Result<Program> {
        let is_interactive = std::fs::File::open("/dev/tty").is_ok();
        let mut command = Command::new(name);
        if !is_interactive {
            command.process_group(0);
        }
        let child = command.args(arguments).spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Program { child, id, is_interactive })
    }

    /// Gives its exit status as a shell would.
    pub async fn wait(&mut self) -> u8 {
        let Ok(status) = self.child.wait().await else { return 1 };
        let by_signal = status.signal().map(|signal| 128 + signal);
        status.code().or(by_signal).unwrap_or(1) as u8
    }

    pub fn pass_on(&self, signal: Signal) {
        // The keyboard's signals go to the whole foreground group, so it has had them already.
        if self.is_interactive && matches!(signal, Signal::INT | Signal::QUIT) {
            return;
        }
        self.send(signal);
    }

    pub async fn stop(mut self, patience: Duration) {
        self.send(Signal::TERM);
        let has_ended = timeout(patience, self.wait()).await.is_ok();
        // What it started may still be running, in its group.
        if !has_ended || !self.is_interactive {
            self.send(Signal::KILL);
        }
        self.wait().await;
    }

    fn send(&self, signal: Signal) {
        let Some(id) = self.id else { return };
        let _ = if self.is_interactive { kill_process(id, signal) } else { kill_process_group(id, signal) };
    }
}
