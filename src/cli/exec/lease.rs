//! How `exec` tells the guard when the lease ends: in milliseconds from now, a line at each renewal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Pid;

pub struct LeasePipe {
    reader: PipeReader,
    writer: PipeWriter,
}

impl LeasePipe {
    pub fn new() -> io::Result<LeasePipe> {
        let (reader, writer) = io::pipe()?;
        // Renewals must go on even if nobody reads.
        fcntl_setfl(&writer, OFlags::NONBLOCK)?;
        Ok(LeasePipe { reader, writer })
    }

    /// For [`listen`].
    pub fn number(&self) -> RawFd {
        self.reader.as_raw_fd()
    }

    pub fn tell(&self, left: Duration) {
        let _ = (&self.writer).write_all(format!("{}\n", left.as_millis()).as_bytes());
    }
}

/// Waits for each time that is told. The pipe is opened by its path, since one that is inherited would reach the job
/// too. Only Linux can, and elsewhere there is nothing to hear.
pub fn listen(exec: Pid, number: RawFd) -> impl Iterator<Item = Duration> {
    let pipe = File::open(format!("/proc/{}/fd/{number}", exec.as_raw_nonzero()));
    let lines = pipe.into_iter().flat_map(|pipe| BufReader::new(pipe).lines());
    lines.map_while(|line| Some(Duration::from_millis(line.ok()?.parse().ok()?)))
}
