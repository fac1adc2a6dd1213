//! What a stream reports after a tick or an order. It shares no state with the stream, but for the end of a [`Chain`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
    /// Whether it is of an idle tick, which a crash may take with it.
    pub(super) can_wait: bool,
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
    pub chain: Chain,
    /// In that, from 0 for the key.
    pub position: u32,
    pub data: Vec<u8>,
    /// Whether it comes of a tick, and not of an order.
    pub is_tick: bool,
    /// Where a target, a watchdog or an alert of the stream decided something: its interval, and those of its rules.
    pub decisive_lanes: BTreeSet<Duration>,
    /// Whether it has nothing that the frame before does not give a restart.
    pub(super) can_wait: bool,
    /// Of the ticks before it, if it is the first after them.
    pub rollup: Option<rollup::Encoded>,
}

/// Frames that build on each other. Whoever cannot keep one of them ends it, and the lane's next frame is a key.
#[derive(Clone, Default)]
pub struct Chain(Arc<AtomicBool>);

impl Chain {
    pub fn end(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether no lane has it any more, and none of its frames is on its way.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl PartialEq for Chain {
    fn eq(&self, other: &Chain) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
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
