//! Keeping a slot while the program runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::sleep;

use super::lease::LeasePipe;
use super::ticket::{Call, Grant, NoAnswer, RETRY, Ticket, error_in};
use crate::cli::remote::Unreachable;

/// How long an attempt may go unanswered before the next one starts.
const BRIEF_ATTEMPT: Duration = Duration::from_secs(2);

/// How an attempt went. The host counts the lease from some time after it was `asked`.
enum Renewal {
    Granted {
        asked: Instant,
        grant: Grant,
    },
    /// A host without failover gives no slot away while it is down, and gives a fresh lease when it is back.
    HostIsDown {
        asked: Instant,
    },
    Lost(String),
    /// Another attempt may succeed.
    Failed(String),
}

/// Renews the lease for as long as it can, and then says why it could not.
pub async fn hold(ticket: &Arc<Ticket>, mut grant: Grant, lease: &LeasePipe) -> String {
    let mut safe_since = Instant::now();
    let mut pause = usual_pause(&grant);
    loop {
        lease.tell(grant.lease.saturating_sub(safe_since.elapsed()));
        sleep(pause).await;
        let time_to_renew = grant.lease - grant.time_to_stop();
        let limit = time_to_renew.saturating_sub(safe_since.elapsed()).min(grant.lease / 4).max(RETRY);
        // Once the lease is over, the slot may be another job's.
        let slot = if safe_since.elapsed() < grant.lease { &grant.slot } else { &Value::Null };
        let renewer = Renewer { ticket, slot, has_failover: grant.has_failover };
        match renewer.renew(limit).await {
            Renewal::Granted { asked, grant: renewed } => {
                grant = renewed;
                safe_since = asked;
                pause = usual_pause(&grant);
            }
            Renewal::HostIsDown { asked } => {
                safe_since = asked;
                pause = RETRY.min(grant.lease / 4);
            }
            Renewal::Lost(why) => return why,
            Renewal::Failed(why) => {
                if safe_since.elapsed() >= time_to_renew {
                    return why;
                }
                pause = RETRY.min(grant.lease / 10);
            }
        }
    }
}

/// With failover, as much of the lease as possible should be left when a takeover begins.
fn usual_pause(grant: &Grant) -> Duration {
    grant.lease / if grant.has_failover { 10 } else { 4 }
}

struct Renewer<'a> {
    ticket: &'a Arc<Ticket>,
    slot: &'a Value,
    has_failover: bool,
}

impl Renewer<'_> {
    /// Silence may be a slow host, or the address of a dead one. So one attempt waits all of `limit` for the first, while
    /// brief ones beside it look for the successor of the second.
    async fn renew(&self, limit: Duration) -> Renewal {
        tokio::select! {
            renewal = self.attempt(limit) => renewal,
            renewal = self.brief_attempts() => renewal,
        }
    }

    async fn brief_attempts(&self) -> Renewal {
        sleep(BRIEF_ATTEMPT).await;
        loop {
            let renewal = self.attempt(BRIEF_ATTEMPT).await;
            if !matches!(renewal, Renewal::Failed(_)) {
                return renewal;
            }
            sleep(RETRY).await;
        }
    }

    async fn attempt(&self, limit: Duration) -> Renewal {
        let asked = Instant::now();
        match self.ticket.call(Call::Renew { slot: self.slot.clone() }, limit).await {
            Ok((200, body)) => Renewal::Granted { asked, grant: Grant::of(&body) },
            Ok((202 | 410, body)) => Renewal::Lost(error_in(&body)),
            Ok((_, body)) => Renewal::Failed(error_in(&body)),
            Err(NoAnswer::Unreachable(Unreachable { is_refused: true, .. })) if !self.has_failover => {
                Renewal::HostIsDown { asked }
            }
            Err(error) => Renewal::Failed(error.to_string()),
        }
    }
}
