//! What a stream reports after a tick or an order. It shares no state with the stream.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::command::OrderId;
use super::format::records::Space;
use super::format::rollup;
use super::message::{Address, Notification};
use crate::admission::PoolSize;
use crate::decision::Effects;
use crate::engine::RemovedTargets;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

pub struct Commit {
    pub(super) time: Time,
    pub(super) stream: Name,
    /// The order that it answers.
    pub(super) order: Option<OrderId>,
    pub(super) policies: Arc<PolicySet>,
    /// After a reload, the set until then.
    pub(super) before: Option<Arc<PolicySet>>,
    pub(super) ticks: Ticks,
    pub(super) effects: Effects,
    pub(super) changes: Vec<Change>,
    pub(super) frames: Vec<Frame>,
    /// None if they are as they were.
    pub(super) troubles: Option<Troubles>,
    pub(super) pool_sizes: Vec<(Name, Vec<PoolSize>)>,
    pub(super) removed: RemovedTargets,
}

/// How far a stream has got.
#[derive(Clone, Copy)]
pub(super) struct Ticks {
    pub last: Option<Time>,
    pub next: Time,
}

/// What fires or is tripped in a stream, for each Alertmanager and by subject.
pub(super) type Troubles = BTreeMap<(Address, Name), Notification>;

/// How a tick left a *lane*, the policies of one stream and interval. Ten thousand rules cost one frame.
pub struct Frame {
    pub time: Time,
    pub stream: Name,
    pub every: Duration,
    pub policies: Arc<PolicySet>,
    /// Of the policies.
    pub fingerprint: Fingerprint,
    pub data: Vec<u8>,
    /// Of the ticks before it, if it is the first after them.
    pub rollup: Option<rollup::Encoded>,
}

pub(super) struct Change {
    pub space: Space,
    pub key: Vec<u8>,
    /// None to delete the record.
    pub value: Option<Vec<u8>>,
    /// Whether it is known that there is no such record yet.
    pub is_new: bool,
}

impl Change {
    pub fn set(space: Space, key: Vec<u8>, value: Vec<u8>) -> Change {
        Change { space, key, value: Some(value), is_new: false }
    }

    pub fn create(space: Space, key: Vec<u8>, value: Vec<u8>) -> Change {
        Change { space, key, value: Some(value), is_new: true }
    }

    pub fn delete(space: Space, key: Vec<u8>) -> Change {
        Change { space, key, value: None, is_new: false }
    }
}
