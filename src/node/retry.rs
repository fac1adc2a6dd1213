//! How an attempt to deliver can fail, and when the next is due. Every time here is an uptime.

use crate::time::Duration;

const FIRST_RETRY: Duration = Duration::millis(500);
pub(super) const LONGEST_RETRY: Duration = Duration::minutes(1);
/// A receiver cannot put its messages off for longer at a time.
const LONGEST_WAIT: Duration = Duration::hours(1);
/// After a failure, so that a long backlog is not tried at full speed.
const REST: Duration = Duration::millis(250);
/// How long a message is tried again while it is refused.
const FOR_A_FLUKE: Duration = Duration::seconds(5);
/// Long enough for a deploy of the receiver, a new token, or an edit.
const FOR_A_REPAIR: Duration = Duration::minutes(10);
/// What says how things stand is still true when the repair comes late, and no later message would make up for it.
const FOR_A_LATE_REPAIR: Duration = Duration::hours(7 * 24);

#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    /// The address gave no answer, so its other messages would fare no better.
    #[error("{0}")]
    Passing(String),
    /// It answered that this message failed.
    #[error("{0}")]
    Failed(String),
    /// It does not take this message, and may once someone has mended a token, a route or a body.
    #[error("{0}")]
    Refused(String),
    /// It objects to the content, which a later attempt would only send again.
    #[error("{0}")]
    Invalid(String),
    /// It asked for a pause: before any message, or only before this one.
    #[error("{reason}, and it asked for a pause of {}", wait.min(&LONGEST_WAIT))]
    Busy { reason: String, wait: Duration, is_for_all: bool },
    /// The message can never be delivered.
    #[error("{0}")]
    Hopeless(String),
}

impl DeliveryError {
    pub fn passing(reason: impl ToString) -> DeliveryError {
        DeliveryError::Passing(reason.to_string())
    }

    pub fn failed(reason: impl ToString) -> DeliveryError {
        DeliveryError::Failed(reason.to_string())
    }

    pub fn hopeless(reason: impl ToString) -> DeliveryError {
        DeliveryError::Hopeless(reason.to_string())
    }
}

/// The failures in a row of one message.
#[derive(Clone, Copy, Default)]
pub(super) struct Failures {
    pub count: u32,
    refused_since: Option<Duration>,
}

impl Failures {
    /// Counts one more, and gives when the next attempt is due. None if there is to be none. A message `is_current`
    /// while it is the last word on a capacity or a trouble.
    pub fn add(&mut self, uptime: Duration, error: &DeliveryError, is_current: bool) -> Option<Duration> {
        let back_off = FIRST_RETRY.times(2_f64.powi(self.count.min(20) as i32)).min(LONGEST_RETRY);
        self.count = self.count.saturating_add(1);
        let refused_since = self.refused_since.take().unwrap_or(uptime);
        let patience = match *error {
            DeliveryError::Passing(_) | DeliveryError::Failed(_) => return Some(uptime + back_off),
            DeliveryError::Busy { wait, .. } => return Some(uptime + wait.min(LONGEST_WAIT).max(back_off)),
            DeliveryError::Hopeless(_) => return None,
            DeliveryError::Invalid(_) => FOR_A_FLUKE,
            DeliveryError::Refused(_) if is_current => FOR_A_LATE_REPAIR,
            DeliveryError::Refused(_) => FOR_A_REPAIR,
        };
        self.refused_since = Some(refused_since);
        (uptime - refused_since < patience).then_some(uptime + back_off)
    }
}

/// Until when an address is left alone.
#[derive(Clone, Copy, Default)]
pub(super) struct Rest {
    pub for_all: Duration,
    /// A message that has not been tried does not wait for the faults of others.
    pub for_retries: Duration,
}

impl Rest {
    pub fn after(&mut self, uptime: Duration, error: &DeliveryError) {
        match *error {
            DeliveryError::Passing(_) => self.for_all = self.for_all.max(uptime + REST),
            DeliveryError::Busy { wait, is_for_all: true, .. } => {
                self.for_all = self.for_all.max(uptime + wait.clamp(REST, LONGEST_WAIT))
            }
            DeliveryError::Failed(_)
            | DeliveryError::Refused(_)
            | DeliveryError::Invalid(_)
            | DeliveryError::Busy { is_for_all: false, .. } => {
                self.for_retries = uptime + REST;
            }
            DeliveryError::Hopeless(_) => {}
        }
    }
}
