//! Carries the node's messages to where they matter. Each address has a task of its own, so a dead one delays no other.

mod alertmanager;
mod answer;
mod command;
mod courier;
mod reads;
mod receiver;
mod resizes;
mod scalable;
mod scale;
mod webhook;
mod workload;

use std::collections::BTreeSet;

use tokio::task::JoinSet;

use super::shared::Host;
use crate::node::Address;
use crate::policy::Receiver;

/// Keeps a task running for each address. It returns only if one of them panics. The `former` receivers are those
/// of before the start, which may have farewells to get.
pub async fn supervise(host: Host, former: Vec<Receiver>) {
    let mut tasks = JoinSet::new();
    let mut served = BTreeSet::new();
    for receiver in former {
        for address in Address::of_receiver(&receiver) {
            served.insert(address.clone());
            tasks.spawn(serve(host.clone(), address, Some(receiver.clone())));
        }
    }
    let mut reloads = host.streams.loaded.subscribe();
    loop {
        let policies = reloads.borrow_and_update().policies.clone();
        for address in Address::all(&policies) {
            if served.insert(address.clone()) {
                tasks.spawn(serve(host.clone(), address, None));
            }
        }
        // The wait may be long, and would keep the set in memory.
        drop(policies);
        tokio::select! {
            _ = reloads.changed() => {}
            Some(ended) = tasks.join_next() => {
                let Ok(address) = ended else { return };
                served.remove(&address);
            }
        }
    }
}

/// Gives the address back once it is closed.
async fn serve(host: Host, address: Address, former: Option<Receiver>) -> Address {
    match &address {
        Address::Workload(target) => {
            tokio::select! {
                () = resizes::serve(&host, target) => {}
                () = reads::serve(&host, target) => {}
            }
            host.telemetry.forget_workloads(target);
        }
        Address::Receiver(name) | Address::Alertmanager(name, _) => {
            receiver::serve(&host, name, &address, former).await
        }
    }
    host.unwatch_address(&address);
    address
}
