//! Whether this replica may act, right now.

use std::time::Instant;

use tokio::sync::{Notify, watch};

use crate::host::now;
use crate::time::{Duration, Time};

#[derive(Clone, Copy)]
enum Term {
    /// There is no failover.
    Alone,
    Standby,
    /// Until the earlier of two clocks says so: one stands still while the machine sleeps, and the other can be set back.
    Leader(Instant, Time),
}

pub struct Leadership {
    term: watch::Sender<Term>,
    /// When the state that the Lease holds was read from the store.
    published: watch::Sender<Option<Instant>>,
    pub(super) hurry: Notify,
}

impl Leadership {
    pub fn new(has_peers: bool) -> Leadership {
        let term = watch::Sender::new(if has_peers { Term::Standby } else { Term::Alone });
        Leadership { term, published: watch::Sender::new(None), hurry: Notify::new() }
    }

    pub fn has_peers(&self) -> bool {
        !matches!(*self.term.borrow(), Term::Alone)
    }

    /// It asks the clock, so a process that was frozen knows as soon as it wakes.
    pub fn may_act(&self) -> bool {
        match *self.term.borrow() {
            Term::Alone => true,
            Term::Standby => false,
            Term::Leader(instant, time) => Instant::now() < instant && now() < time,
        }
    }

    pub async fn ended(&self) {
        if !self.has_peers() {
            return std::future::pending().await;
        }
        while self.may_act() {
            tokio::time::sleep(Duration::millis(50).into()).await;
        }
    }

    /// Resolves once all that is stored has reached the Lease, with false if this replica stopped leading first.
    pub async fn publish(&self) -> bool {
        let (asked, mut published) = (Instant::now(), self.published.subscribe());
        self.hurry.notify_one();
        tokio::select! {
            _ = published.wait_for(|read| !self.has_peers() || *read >= Some(asked)) => true,
            () = self.ended() => false,
        }
    }

    /// A write that began at `start` has reached the Lease.
    pub(super) fn extend(&self, start: (Instant, Time), by: Duration) {
        self.term.send_replace(Term::Leader(start.0 + by.into(), start.1 + by));
    }

    pub(super) fn mark_published(&self, read: Instant) {
        self.published.send_replace(Some(read));
    }

    pub(super) fn end(&self) {
        self.term.send_replace(Term::Standby);
    }
}
