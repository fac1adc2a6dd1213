//! Resizing a target's workloads and looking at them. One task does both in turn, so a look never crosses a change.

use super::courier::{Courier, Turn, attempt, no_longer_leading, within};
use super::scalable::{Scalable, Scaled};
use super::scale::ScaleApi;
use crate::evidence::Unknown;
use crate::host::clock::{before_next, now, uptime};
use crate::host::shared::Host;
use crate::metrics::{Labels, Name};
use crate::node::{Address, Content, DeliveryError, Intake, Message};
use crate::policy::{Kind, Workload};
use crate::rules::ObservedSize;
use crate::time::Duration;

const TIMEOUT: Duration = Duration::seconds(10);
/// Conflicts in a row before the attempt counts as failed.
const MOST_CONFLICTS: usize = 5;

async fn find<'a>(
    host: &'a Host,
    workload: &Workload,
    labels: &Labels,
) -> Result<impl Scalable + use<'a>, DeliveryError> {
    match workload {
        Workload::Kubernetes { namespace, resource, name } => {
            ScaleApi::find(&host.cluster, namespace.as_ref(), *resource, name, labels).await
        }
        Workload::Pool(_) => Err(DeliveryError::hopeless("a pool takes no messages")),
    }
}

/// Runs until the node closes the address.
pub async fn serve(host: &Host, name: &Name) {
    let mut courier = Courier::new(host, Address::Workload(name.clone()));
    let mut next_look = Duration::ZERO;
    loop {
        let policies = courier.loaded().policies.clone();
        let Some(target) = policies.find(Kind::Target, name).map(|policy| &policies.targets[policy.index]) else {
            return;
        };
        let (Some(workload), every) = (target.workload.clone(), target.common.every) else { return };
        drop(policies);
        let is_interval_shortened = next_look - uptime() > every + every;
        if uptime() >= next_look || is_interval_shortened {
            look(host, name, &workload).await;
            next_look = uptime() + (before_next(now(), every) - now());
        }
        match courier.next(next_look - uptime()).await {
            Turn::Deliver(message) => attempt(host, &message, TIMEOUT, resize(host, name, &workload, &message)).await,
            Turn::LookAgain => {}
            Turn::Closed => return,
        }
    }
}

async fn resize(host: &Host, name: &str, workload: &Workload, message: &Message) -> Result<(), DeliveryError> {
    let Content::Resize { ref labels, to, expected } = message.content else {
        return Err(DeliveryError::hopeless("it was not written for a workload"));
    };
    let scalable = find(host, workload, labels).await?;
    for _ in 0..MOST_CONFLICTS {
        let (size, version) = scalable.size().await?;
        if size == to {
            return Ok(());
        }
        if !expected.includes(size) {
            tracing::warn!("target {name}{labels} was not set to {to}: someone else has set it to {size}");
            return Ok(());
        }
        // If the term ends after this, any change by the next leader makes ours conflict.
        if !host.with_node(|node| node.may_act()) {
            return Err(no_longer_leading());
        }
        match scalable.scale(to, version).await? {
            Scaled::Done => return Ok(()),
            Scaled::Conflict => {}
        }
    }
    Err(DeliveryError::passing("the workload keeps changing (409)"))
}

async fn look(host: &Host, name: &Name, workload: &Workload) {
    let deadline = uptime() + TIMEOUT + TIMEOUT;
    for labels in capacities(host, name).await.unwrap_or_default() {
        let Some(settled) = host.with_node(|node| node.settled(name, &labels)) else { return };
        let read = async {
            let (size, _version) = find(host, workload, &labels).await?.size().await?;
            Ok(size)
        };
        let size = within(TIMEOUT.min(deadline - uptime()), read).await;
        let size = size.map_err(|error| Unknown::Source(error.to_string().into()));
        host.streams.send_to(
            Kind::Target,
            name,
            Intake::Observed(name.clone(), labels, ObservedSize { size, settled }),
        );
    }
}

async fn capacities(host: &Host, name: &str) -> Option<Vec<Labels>> {
    let snapshot = host.streams.snapshot_of(Kind::Target, name).await?;
    let index = snapshot.policies.find(Kind::Target, name)?.index;
    if snapshot.policies.targets[index].by.is_empty() {
        return Some(vec![Labels::default()]);
    }
    Some(snapshot.targets[index].capacities.keys().cloned().collect())
}
