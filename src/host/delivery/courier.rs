//! Takes the messages of one address from the node, and reports on each attempt.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;

use crate::host::clock::uptime;
use crate::host::shared::Host;
use crate::metrics::Name;
use crate::node::{Address, DeliveryError, Loaded, Message, NextDelivery};
use crate::time::Duration;

/// How soon an attempt notices that the term has ended.
const TERM_CHECK: Duration = Duration::millis(50);

pub struct Courier<'a> {
    host: &'a Host,
    address: Address,
    /// The subjects of the messages that it has handed out, and that are not to be handed out again.
    pub under_way: BTreeSet<Name>,
    news: watch::Receiver<()>,
    reloads: watch::Receiver<Arc<Loaded>>,
}

pub enum Turn {
    Deliver(Arc<Message>),
    /// The wait is over, or there has been a reload.
    LookAgain,
    Closed,
}

impl<'a> Courier<'a> {
    pub fn new(host: &'a Host, address: Address) -> Courier<'a> {
        Courier {
            host,
            address,
            under_way: BTreeSet::new(),
            news: host.deliveries.subscribe(),
            reloads: host.streams.loaded.subscribe(),
        }
    }

    /// The policies by which the next message is to be delivered.
    pub fn loaded(&mut self) -> Arc<Loaded> {
        self.reloads.borrow_and_update().clone()
    }

    pub async fn next(&mut self, longest_wait: Duration) -> Turn {
        let deadline = uptime() + longest_wait;
        loop {
            self.news.mark_unchanged();
            let next = self.host.with_node(|node| node.next_delivery_besides(&self.address, &self.under_way));
            // A message must not go out by the settings of before a reload.
            let has_reloaded = self.reloads.has_changed().unwrap_or(false);
            let wait = match next {
                NextDelivery::Closed => return Turn::Closed,
                NextDelivery::Send(_) | NextDelivery::Wait(_) if has_reloaded => return Turn::LookAgain,
                NextDelivery::Send(message) => return Turn::Deliver(message),
                NextDelivery::Wait(wait) => wait,
            };
            let left = deadline - uptime();
            if left <= Duration::ZERO {
                return Turn::LookAgain;
            }
            tokio::select! {
                _ = self.reloads.changed() => return Turn::LookAgain,
                _ = self.news.changed() => {}
                () = tokio::time::sleep(wait.min(left).into()) => {}
            }
        }
    }
}

/// Breaks off when its time is up, or this replica's term.
pub async fn attempt(
    host: &Host,
    message: &Message,
    timeout: Duration,
    attempt: impl Future<Output = Result<(), DeliveryError>>,
) {
    let outcome = tokio::select! {
        biased;
        () = term_ended(host) => Err(no_longer_leading()),
        outcome = within(timeout, attempt) => outcome,
    };
    host.with_node(|node| node.attempted(message, outcome));
}

async fn term_ended(host: &Host) {
    if !host.with_node(|node| node.has_peers()) {
        return std::future::pending().await;
    }
    while host.with_node(|node| node.may_act()) {
        tokio::time::sleep(TERM_CHECK.into()).await;
    }
}

pub fn no_longer_leading() -> DeliveryError {
    DeliveryError::passing("this replica no longer leads")
}

pub async fn within<T>(
    timeout: Duration,
    attempt: impl Future<Output = Result<T, DeliveryError>>,
) -> Result<T, DeliveryError> {
    let outcome = tokio::time::timeout(timeout.into(), attempt).await;
    outcome.unwrap_or_else(|_| Err(DeliveryError::passing(format!("no answer within {timeout}"))))
}
