//! Who leads, by a Kubernetes Lease. The API server's compare-and-swap is all the consensus that there is. Every time
//! here is an uptime, since nobody's wall clock is trusted.

use crate::time::Duration;

#[derive(Clone, Debug)]
pub struct Candidacy {
    /// The same for as long as the state on disk is.
    pub identity: String,
    /// How long after a leader's last sign of life another takes over.
    pub duration: Duration,
}

impl Candidacy {
    /// Between two attempts.
    pub fn pause(&self) -> Duration {
        self.duration.times(2.0 / 15.0)
    }

    /// For each call to the API server, and for the streams and the disk between them.
    pub fn patience(&self) -> Duration {
        self.duration.times(1.0 / 3.0)
    }

    /// A leader stops acting well before another can start.
    fn term(&self) -> Duration {
        self.duration.times(2.0 / 3.0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lease {
    /// Changes with every write. None if there is no Lease.
    pub version: Option<String>,
    pub holder: Option<String>,
    pub duration: Option<Duration>,
    pub handover: Option<String>,
}

#[derive(Debug)]
pub enum LeaseCall {
    Read,
    /// It must fail if anyone has written the Lease since the last read.
    Write {
        holder: Option<String>,
        handover: String,
    },
    /// For so long, or until the streams or the disk make progress.
    Wait(Duration),
}

pub(super) struct Election {
    pub candidacy: Candidacy,
    /// The version that was last read, and since when it has been seen.
    seen: Option<(Option<String>, Duration)>,
    /// When the attempt began that is under way or was last.
    began: Option<Duration>,
    /// Whether that attempt can still begin a term.
    counts: bool,
    term_ends: Duration,
}

impl Election {
    pub fn new(candidacy: Candidacy) -> Election {
        Election { candidacy, seen: None, began: None, counts: false, term_ends: Duration::ZERO }
    }

    /// It asks the clock, so a process that was frozen knows as soon as it wakes.
    pub fn leads(&self, uptime: Duration) -> bool {
        uptime < self.term_ends
    }

    /// How long until the next attempt, if they are to begin so far apart.
    pub fn wait(&self, uptime: Duration, interval: Duration) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began + interval - uptime)
    }

    pub fn begin(&mut self, uptime: Duration) {
        self.began = Some(uptime);
        self.counts = true;
    }

    /// Takes the Lease as it was just read, and says whether it may be written. One that someone deleted may have had
    /// a leader that does not know yet, so a replica that was following waits for that as for any other.
    pub fn is_free(&mut self, uptime: Duration, lease: &Lease, is_following: bool) -> bool {
        if self.seen.as_ref().is_none_or(|(version, _)| *version != lease.version) {
            self.seen = Some((lease.version.clone(), uptime));
        }
        let has_lapsed = self.unchanged_for(uptime) > lease.duration.unwrap_or(self.candidacy.duration);
        match &lease.holder {
            Some(_) => self.is_held(lease) || has_lapsed,
            None => lease.version.is_some() || !is_following || has_lapsed,
        }
    }

    /// Whether it names this replica.
    pub fn is_held(&self, lease: &Lease) -> bool {
        lease.holder.as_ref() == Some(&self.candidacy.identity)
    }

    pub fn unchanged_for(&self, uptime: Duration) -> Duration {
        self.seen.as_ref().map_or(Duration::ZERO, |&(_, since)| uptime - since)
    }

    /// The write of this attempt has succeeded. Others count from some time after the attempt began.
    pub fn win(&mut self) {
        if let Some(began) = self.began.filter(|_| self.counts) {
            self.term_ends = began + self.candidacy.term();
        }
    }

    pub fn end_term(&mut self) {
        self.term_ends = Duration::ZERO;
    }

    /// Ends the term, and the attempt under way cannot begin one. The next is due at once.
    pub fn withdraw(&mut self) {
        self.end_term();
        self.counts = false;
        self.began = None;
    }
}
