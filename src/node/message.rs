//! What waits to be delivered, and where to.

pub use super::notification::{Life, Notification};
use crate::decision::Decision;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, PolicySet, Receiver, ReceiverKind};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Receiver(Name),
    /// One member of a cluster, by the hash of its URL.
    Alertmanager(Name, Fingerprint),
    /// The workloads of a target.
    Workload(Name),
}

#[derive(Clone, Debug)]
pub struct Message {
    /// The stamp under which it is stored.
    pub number: u64,
    pub address: Address,
    /// Messages on one subject go in order. Those on others do not wait for them.
    pub subject: Name,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Decision(Decision),
    Notification(Notification),
    Resize(Resize),
}

#[derive(Clone, Debug)]
pub struct Resize {
    /// The target's `kubernetes` when it was decided. Format 1 has none.
    pub workload: Option<Fingerprint>,
    pub labels: Labels,
    pub to: u32,
    pub expected: Expected,
    /// Empty after a takeover.
    pub reason: String,
}

/// The sizes that a workload may have before a resize. At any other, someone else has changed it, and it is left alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expected {
    pub least: u32,
    pub most: u32,
}

impl Expected {
    pub const ANY: Expected = Expected { least: 0, most: u32::MAX };

    pub(super) fn joined(self, other: Expected) -> Expected {
        Expected { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    pub fn includes(self, size: u32) -> bool {
        (self.least..=self.most).contains(&size)
    }
}

impl Address {
    pub fn of_receiver(receiver: &Receiver) -> Vec<Address> {
        let name = || receiver.name.clone();
        match &receiver.kind {
            ReceiverKind::Alertmanager(urls) => {
                urls.iter().map(|url| Address::Alertmanager(name(), Fingerprint::of([url.as_str()]))).collect()
            }
            ReceiverKind::Webhook(_) | ReceiverKind::Command { .. } => vec![Address::Receiver(name())],
        }
    }

    pub fn all(policies: &PolicySet) -> impl Iterator<Item = Address> {
        let resized = policies.targets.iter().filter(|target| target.kubernetes().is_some());
        let workloads = resized.map(|target| Address::Workload(target.common.name.clone()));
        policies.receivers.iter().flat_map(Address::of_receiver).chain(workloads)
    }

    pub fn is_alertmanager(&self) -> bool {
        matches!(self, Address::Alertmanager(..))
    }

    /// How it is known in logs and metrics.
    pub fn label(&self) -> String {
        match self {
            Address::Receiver(name) | Address::Alertmanager(name, _) => name.to_string(),
            Address::Workload(name) => format!("target/{name}"),
        }
    }
}

impl Message {
    pub(super) fn subject_of(kind: Kind, name: &str, labels: &Labels) -> Name {
        format!("{kind}/{name}{labels}").into()
    }

    /// The name of the policy that it comes from.
    pub(super) fn policy(&self) -> &Name {
        match (&self.content, &self.address) {
            (Content::Decision(decision), _) => &decision.name,
            (Content::Notification(notification), _) => &notification.name,
            (
                Content::Resize(_),
                Address::Workload(name) | Address::Receiver(name) | Address::Alertmanager(name, _),
            ) => name,
        }
    }

    /// Empty for the administrator. It goes by the name alone, since a message may outlive its policy and its team.
    /// So a name of the administrator's with a dot in it passes for that of a further team.
    pub(super) fn team(&self) -> &str {
        self.policy().split_once('.').map_or("", |(team, _)| team)
    }

    /// The target and the labels of the capacity that it sets, if it sets one.
    pub(super) fn capacity(&self) -> Option<(&Name, &Labels)> {
        match (&self.content, &self.address) {
            (Content::Decision(decision), _) if decision.is_capacity() => Some((&decision.name, &decision.labels)),
            (Content::Resize(Resize { labels, .. }), Address::Workload(target)) => Some((target, labels)),
            (Content::Decision(_) | Content::Resize(_) | Content::Notification(_), _) => None,
        }
    }

    pub(super) fn tells_a_state(&self) -> bool {
        matches!(&self.content, Content::Decision(decision) if decision.tells_a_state())
    }

    /// Whether it goes even to a receiver that an edit has just removed, so that no incident stays open there.
    pub(super) fn is_a_farewell(&self) -> bool {
        match &self.content {
            Content::Decision(decision) => decision.event.ends_trouble(),
            Content::Notification(_) => true,
            Content::Resize(_) => false,
        }
    }

    /// Whether it stays after it has been delivered, to be sent again.
    pub(super) fn is_lasting(&self) -> bool {
        matches!(&self.content, Content::Notification(notification) if notification.is_lasting())
    }

    /// When the event that it tells of was decided. None for a capacity, or any other state that lasts.
    pub(super) fn event_time(&self) -> Option<Time> {
        match &self.content {
            Content::Decision(decision) => Some(decision.time).filter(|_| !decision.is_capacity()),
            Content::Notification(notification) => notification.decided(),
            Content::Resize(_) => None,
        }
    }
}
