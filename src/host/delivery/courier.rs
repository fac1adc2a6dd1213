//! Takes the messages of one address from the node, and reports on each attempt.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};

use crate::host::shared::Host;
use crate::metrics::Name;
use crate::node::{Address, DeliveryError, Loaded, Message, NextDelivery};
use crate::time::Duration;

/// How soon an attempt notices that the term has ended.
const TERM_CHECK: Duration = Duration::millis(50);

pub struct Courier<'a> {
    host: &'a Host,
    address: Address,
    /// Each gives the subject of its message.
    attempts: JoinSet<Name>,
    /// The subjects of the attempts, which are not to be handed out again.
    under_way: BTreeSet<Name>,
    news: watch::Receiver<()>,
    reloads: watch::Receiver<Arc<Loaded>>,
}

pub enum Turn {
    Deliver(Arc<Message>),
    Reloaded,
    Closed,
}

impl<'a> Courier<'a> {
    pub fn new(host: &'a Host, address: Address) -> Courier<'a> {
        Courier {
            host,
            news: host.watch_address(&address),
            address,
            attempts: JoinSet::new(),
            under_way: BTreeSet::new(),
            reloads: host.streams.loaded.subscribe(),
        }
    }

    /// The policies by which the next message is to be delivered.
    pub fn loaded(&mut self) -> Arc<Loaded> {
        self.reloads.borrow_and_update().clone()
    }

    /// It gives no message while `most_at_once` attempts are under way.
    pub async fn next(&mut self, most_at_once: usize) -> Turn {
        loop {
            self.news.mark_unchanged();
            let next = if self.attempts.len() < most_at_once {
                self.host.with_node(|node| node.next_delivery_besides(&self.address, &self.under_way))
            } else {
                NextDelivery::Wait(Duration::hours(1))
            };
            // A message must not go out by the settings of before a reload.
            let has_reloaded = self.reloads.borrow_and_update().has_changed();
            let wait = match next {
                NextDelivery::Closed => return Turn::Closed,
                NextDelivery::Send(_) | NextDelivery::Wait(_) if has_reloaded => return Turn::Reloaded,
                NextDelivery::Send(message) => return Turn::Deliver(message),
                NextDelivery::Wait(wait) => wait,
            };
            tokio::select! {
                Some(ended) = self.attempts.join_next() => {
                    self.under_way.remove(&joined(ended));
                }
                _ = self.reloads.changed() => return Turn::Reloaded,
                _ = self.news.changed() => {}
                () = tokio::time::sleep(wait.into()) => {}
            }
        }
    }

    /// Runs an attempt at a message beside the others.
    pub fn start(&mut self, message: &Message, attempt: impl Future<Output = ()> + Send + 'static) {
        let subject = message.subject.clone();
        self.under_way.insert(subject.clone());
        self.attempts.spawn(async move {
            attempt.await;
            subject
        });
    }

    pub async fn finish(self) {
        self.attempts.join_all().await;
    }
}

/// Passes on the panic of a task, which the supervisor has to hear of.
pub fn joined<T>(ended: Result<T, JoinError>) -> T {
    ended.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}

/// Breaks off when this replica's term ends.
pub async fn attempt(host: &Host, message: &Message, attempt: impl Future<Output = Result<(), DeliveryError>>) {
    let outcome = tokio::select! {
        biased;
        () = term_ended(host) => Err(no_longer_leading()),
        outcome = attempt => outcome,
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

/// `silence` is the kind of error that no answer counts as.
pub async fn within<T>(
    timeout: Duration,
    silence: fn(String) -> DeliveryError,
    attempt: impl Future<Output = Result<T, DeliveryError>>,
) -> Result<T, DeliveryError> {
    let outcome = tokio::time::timeout(timeout.into(), attempt).await;
    outcome.unwrap_or_else(|_| Err(silence(format!("no answer within {timeout}"))))
}
