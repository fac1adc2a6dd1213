//! How a request learns that what it changed is safe, or why it was turned down.

use super::command::OrderId;
use super::journal::Unstored;
use crate::admission::Denied;
use crate::metrics::Name;
use crate::policy::Kind;

/// A request is answered once [`Node::redeem`](super::Node::redeem) is done with its receipt.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    /// What the streams have to obey first. The stamp is known only after that.
    pub(super) order: Option<OrderId>,
    pub(super) stamp: u64,
    pub(super) assurance: Assurance,
}

/// How far a change must have got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Assurance {
    Disk,
    /// The disk, of a replica that still leads.
    LeadersDisk,
    /// The next leader would know of it too.
    Lease,
}

impl Receipt {
    pub(super) fn for_stamp(stamp: u64, assurance: Assurance) -> Receipt {
        Receipt { order: None, stamp, assurance }
    }

    pub(super) fn for_order(order: OrderId, assurance: Assurance) -> Receipt {
        Receipt { order: Some(order), stamp: 0, assurance }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("this replica is a standby; try again")]
    Standby,
    #[error(transparent)]
    Unstored(#[from] Unstored),
    #[error("there is no {0} `{1}`")]
    UnknownPolicy(Kind, Name),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("the ticket is gone{}", why.as_ref().map(|why| format!(": {why}")).unwrap_or_default())]
    TicketGone { why: Option<String> },
    #[error("the Lease has no room for another silence; end some, or cover more with one")]
    TooManySilences,
    #[error("more than {0} jobs, sessions and instances would be tracked")]
    TooMuchActivity(usize),
}
