//! Delivers to one address of a receiver, in the way of its kind.

use std::sync::Arc;

use super::courier::{Courier, Turn, attempt, within};
use super::{alertmanager, command, webhook};
use crate::host::client::{Client, Redirects};
use crate::host::clock::now;
use crate::host::shared::Host;
use crate::node::{Address, Content, DeliveryError, Message};
use crate::policy::{PolicySet, Receiver, ReceiverKind};

/// Runs until the node closes the address. One that an edit removed is served until then as it last was: in this run,
/// or as the `former` receiver.
pub async fn serve(host: &Host, name: &str, address: &Address, mut former: Option<Receiver>) {
    let mut courier = Courier::new(host, address.clone());
    let mut known: Option<(Arc<Receiver>, Client)> = None;
    loop {
        let current = courier.loaded().policies.receiver(name).cloned();
        let current = current.filter(|receiver| Address::of_receiver(receiver).contains(address));
        if let Some(receiver) = current.or(former.take()) {
            let client = match known {
                Some((old, client)) if old.connection == receiver.connection => client,
                _ => Client::new(receiver.connection.clone(), Redirects::None),
            };
            known = Some((receiver.into(), client));
        }
        let Some((receiver, client)) = &known else { return };
        match courier.next(receiver.most_at_once()).await {
            Turn::Deliver(message) => {
                courier.start(&message, send(host.clone(), receiver.clone(), client.clone(), message.clone()));
            }
            Turn::Reloaded => {}
            Turn::Closed => return courier.finish().await,
        }
    }
}

async fn send(host: Host, receiver: Arc<Receiver>, client: Client, message: Arc<Message>) {
    let policies = host.loaded().policies.clone();
    let delivery = deliver(&receiver, &client, &message, &policies);
    attempt(&host, &message, within(receiver.timeout, DeliveryError::Passing, delivery)).await;
}

async fn deliver(
    receiver: &Receiver,
    client: &Client,
    message: &Message,
    policies: &PolicySet,
) -> Result<(), DeliveryError> {
    let misfit = || DeliveryError::hopeless("it was written for another kind of receiver");
    match &receiver.kind {
        ReceiverKind::Webhook(webhook) => {
            let Content::Decision(decision) = &message.content else { return Err(misfit()) };
            webhook::send(client, webhook, decision, policies, now()).await
        }
        ReceiverKind::Command { program, arguments } => {
            let Content::Decision(decision) = &message.content else { return Err(misfit()) };
            command::run(&program.name, arguments, decision).await
        }
        ReceiverKind::Alertmanager(urls) => {
            let Content::Notification(notification) = &message.content else { return Err(misfit()) };
            let mut members = urls.iter().zip(Address::of_receiver(receiver));
            let (url, _) = members.find(|(_, address)| *address == message.address).ok_or_else(misfit)?;
            alertmanager::send(client, url, notification, now()).await
        }
    }
}
