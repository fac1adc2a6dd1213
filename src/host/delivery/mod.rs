//! Getting decisions to where they matter. Each address has a task of its own, so a dead one delays no other.

mod alertmanager;
mod command;
mod kubernetes;
mod outbox;
mod post;
mod webhook;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::alertmanager::{Life, Notification};
pub use self::kubernetes::Cluster;
pub use self::outbox::{Address, Content, Letter, Outbox};
use super::client::{Client, Redirects};
use super::{Host, Loaded, now};
use crate::policy::{Receiver, ReceiverKind};
use crate::time::{Duration, Time};

/// After a failure an address rests, however many letters it has.
const REST: Duration = Duration::millis(250);
/// How long a deleted Alertmanager is still told of the alerts that end with it.
const FAREWELL: Duration = Duration::seconds(10);

pub enum Failure {
    /// Worth another attempt.
    Passing(String),
    /// The letter can never be delivered.
    Hopeless(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Failure {
        Failure::Passing(reason)
    }
}

async fn within<T>(timeout: Duration, attempt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(timeout.into(), attempt)
        .await
        .unwrap_or_else(|_| Err(format!("no answer within {timeout}").into()))
}

pub(super) async fn supervise(host: Host) {
    let (mut running, mut changes) = (BTreeMap::<Address, JoinHandle<()>>::new(), host.streams.loaded.subscribe());
    loop {
        let policies = changes.borrow_and_update().policies.clone();
        let workloads = policies
            .targets
            .iter()
            .filter(|target| target.workload.is_some())
            .map(|target| Address::Workload(target.common.name.clone()));
        running.retain(|_, task| !task.is_finished());
        // A task for an address that is only in the outbox finds it gone, and clears it out.
        for address in policies
            .receivers
            .iter()
            .flat_map(post::addresses)
            .chain(workloads)
            .chain(host.outbox.backlog().into_keys())
        {
            running.entry(address).or_insert_with_key(|address| match address {
                Address::Workload(target) => tokio::spawn(workload::tend(host.clone(), target.clone())),
                _ => tokio::spawn(serve(host.clone(), address.clone())),
            });
        }
        drop(policies);
        // A task may end just as its address returns.
        let _ = tokio::time::timeout(FAREWELL.into(), changes.changed()).await;
    }
}

/// Takes the letters of one address, and accounts for each attempt.
struct Courier<'a> {
    host: &'a Host,
    address: Address,
    news: watch::Receiver<()>,
    reloads: watch::Receiver<Arc<Loaded>>,
}

impl<'a> Courier<'a> {
    fn new(host: &'a Host, address: Address) -> Courier<'a> {
        host.telemetry.delivery_failures.with_label_values(&[address.label()]);
        Courier { host, address, news: host.outbox.news.subscribe(), reloads: host.streams.loaded.subscribe() }
    }

    /// The next letter that is due. None at `deadline`, or after a reload.
    async fn next(&mut self, deadline: Time) -> Option<Arc<Letter>> {
        loop {
            self.news.mark_unchanged();
            let due = match self.host.outbox.next(&self.address) {
                _ if self.reloads.has_changed().unwrap_or(false) => Time::MIN,
                _ if !self.host.leadership.may_act() => deadline.min(now() + REST),
                // A due time far ahead was set before the clock went back.
                Some((due, letter)) if due <= now() || due - now() > Duration::minutes(2) => return Some(letter),
                waiting => waiting.map_or(deadline, |(due, _)| due.min(deadline)),
            };
            tokio::select! {
                biased;
                _ = self.reloads.changed() => return None,
                _ = self.news.changed() => {}
                () = tokio::time::sleep((due - now()).min(Duration::minutes(1)).into()) => if due == deadline { return None },
            }
        }
    }

    /// Breaks off when its time is up, or this replica's term.
    async fn attempt<T>(
        &self,
        timeout: Duration,
        attempt: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.host.leadership.ended() => Err(Failure::Passing("this replica no longer leads".into())),
            outcome = within(timeout, attempt) => outcome,
        }
    }

    /// A letter that was delivered may have to be sent again after a while.
    async fn settle(&self, letter: &Letter, outcome: Result<Option<Duration>, Failure>) {
        let (Host { outbox, store, telemetry, .. }, receiver) = (self.host, self.address.label());
        match outcome {
            Ok(Some(repeat)) => drop(outbox.keep(now(), letter, Some(repeat))),
            Ok(None) => drop(store.put(outbox.remove(letter))),
            Err(Failure::Hopeless(reason)) => {
                tracing::error!(receiver, "cannot deliver to {receiver}, and gives up: {reason}");
                telemetry.undelivered.with_label_values(&[receiver]).inc();
                drop(store.put(outbox.remove(letter)));
            }
            Err(Failure::Passing(reason)) => {
                telemetry.delivery_failures.with_label_values(&[&receiver]).inc();
                if outbox.keep(now(), letter, None).is_power_of_two() {
                    tracing::warn!(receiver, "cannot deliver to {receiver}, and will try again: {reason}");
                }
                tokio::time::sleep(REST.into()).await;
            }
        }
    }

    fn close(self) {
        let (dropped, receiver) = (self.host.outbox.close(&self.address), self.address.label());
        if !dropped.is_empty() {
            tracing::warn!(receiver, "{receiver} no longer exists; {} letters to it are dropped", dropped.len());
            self.host.telemetry.undelivered.with_label_values(&[receiver]).inc_by(dropped.len() as u64);
            drop(self.host.store.put(dropped));
        }
    }
}

/// Runs while a receiver has this address.
async fn serve(host: Host, address: Address) {
    let mut courier = Courier::new(&host, address.clone());
    let (mut known, mut leaves): (Option<(Receiver, Client)>, _) = (None, Time::MAX);
    loop {
        match host.loaded().policies.receivers.iter().find(|receiver| post::addresses(receiver).contains(&address)) {
            Some(receiver) => {
                let unchanged =
                    known.take().filter(|(old, _)| old.connection == receiver.connection).map(|(_, client)| client);
                known = Some((
                    receiver.clone(),
                    unchanged.unwrap_or_else(|| Client::new(receiver.connection.clone(), Redirects::None)),
                ));
                leaves = Time::MAX;
            }
            None if matches!(address, Address::Alertmanager(..)) => leaves = leaves.min(now() + FAREWELL),
            None => leaves = Time::MIN,
        }
        let Some((receiver, client)) = known.as_ref().filter(|_| now() < leaves) else { return courier.close() };
        if let Some(letter) = courier.next(leaves).await {
            let outcome = courier.attempt(receiver.timeout, deliver(receiver, client, &letter)).await;
            courier.settle(&letter, outcome).await;
        }
    }
}

async fn deliver(receiver: &Receiver, client: &Client, letter: &Letter) -> Result<Option<Duration>, Failure> {
    match (&receiver.kind, &letter.content) {
        (ReceiverKind::Webhook { url, secret_file }, Content::Decision(decision)) => {
            webhook::send(client, url, secret_file.as_deref(), decision, now()).await?
        }
        (ReceiverKind::Command { program, arguments, .. }, Content::Decision(decision)) => {
            command::run(program, arguments, decision).await?
        }
        (ReceiverKind::Alertmanager(urls), Content::Notification(notification)) => {
            for (url, _) in urls.iter().zip(post::addresses(receiver)).filter(|(_, address)| *address == letter.address)
            {
                notification.send(client, url, now()).await?;
            }
            return Ok(notification.is_lasting().then_some(alertmanager::RESEND));
        }
        _ => return Err(Failure::Hopeless("it was written for another kind of receiver".into())),
    }
    Ok(None)
}
