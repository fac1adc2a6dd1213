//! The signals that `exec` passes on, and what a terminal changes about them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Pid, Signal, getpid, getsid};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;
use tokio::sync::mpsc;

/// These ask the whole job to end.
pub const ENDING: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];
/// These mean what the program makes of them.
const USER_DEFINED: [Signal; 2] = [Signal::USR1, Signal::USR2];

#[derive(Clone, Copy)]
pub struct Caught {
    pub signal: Signal,
    /// None if it is from the kernel, or from outside this container.
    pub sender: Option<Pid>,
    /// The terminal sends those to its whole foreground group, so the job has had it too.
    pub is_from_keyboard: bool,
}

pub struct Catcher(SignalsInfo<WithOrigin>);

impl Catcher {
    /// Catches those that are passed on, and `more`.
    pub fn new(more: &[Signal]) -> io::Result<Catcher> {
        let signals = ENDING.iter().chain(&USER_DEFINED).chain(more);
        Ok(Catcher(SignalsInfo::new(signals.map(|signal| signal.as_raw()))?))
    }

    /// Waits for each.
    pub fn forever(&mut self) -> impl Iterator<Item = Caught> {
        self.0.forever().filter_map(|origin| {
            let signal = Signal::from_named_raw(origin.signal)?;
            // A sender outside this container is a process too, though its id is given as 0.
            let is_from_keyboard = origin.process.is_none() && matches!(signal, Signal::INT | Signal::QUIT);
            let sender = origin.process.and_then(|process| Pid::from_raw(process.pid));
            Some(Caught { signal, sender, is_from_keyboard })
        })
    }
}

/// A [`Catcher`] for asynchronous code.
pub struct Signals {
    caught: mpsc::UnboundedReceiver<Caught>,
    has_had_ctrl_c: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch() -> io::Result<Signals> {
        let mut catcher = Catcher::new(&[])?;
        let (sender, caught) = mpsc::unbounded_channel();
        let signals = Signals { caught, has_had_ctrl_c: Arc::default() };
        let has_had_ctrl_c = signals.has_had_ctrl_c.clone();
        std::thread::Builder::new().spawn(move || {
            for caught in catcher.forever() {
                has_had_ctrl_c.fetch_or(caught.signal == Signal::INT && caught.is_from_keyboard, Ordering::Relaxed);
                let _ = sender.send(caught);
            }
        })?;
        Ok(signals)
    }

    pub async fn next(&mut self) -> Option<Caught> {
        self.caught.recv().await
    }

    pub fn has_had_ctrl_c(&self) -> bool {
        self.has_had_ctrl_c.load(Ordering::Relaxed)
    }
}

pub fn has_terminal() -> bool {
    std::fs::File::open("/dev/tty").is_ok()
}

pub fn shell_status(code: Option<i32>, signal: Option<i32>) -> u8 {
    code.or(signal.map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// A shell leaves its script or loop only if Ctrl-C has killed the command, not if that exits with the same status.
pub fn die_of_interrupt() {
    // The leader of a session has no shell above it, and may be a container's first process, which cannot kill itself.
    if getsid(None) != Ok(getpid()) {
        let _ = emulate_default_handler(Signal::INT.as_raw());
    }
}
