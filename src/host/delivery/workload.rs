//! Resizing a target's workloads and looking at them. One task does both in turn, so a look never crosses a change.

use super::outbox::{Address, Content};
use super::{Courier, Failure, post, within};
use crate::evidence::Unknown;
use crate::host::{Host, before_next, now};
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Template, Workload};
use crate::rules::ObservedSize;
use crate::time::{Duration, Time};

const TIMEOUT: Duration = Duration::seconds(10);

fn pool(name: &Template, labels: &Labels) -> Result<String, Failure> {
    name.fill(labels, |value| Some(value.into())).map_err(Failure::Hopeless)
}

fn no_pool(name: &str) -> Failure {
    Failure::Hopeless(format!("there is no pool `{name}`"))
}

impl Workload {
    async fn size(&self, host: &Host, labels: &Labels) -> Result<u32, Failure> {
        match self {
            Workload::Pool(name) => {
                let name = pool(name, labels)?;
                host.desk.look(|desk| desk.size(&name, labels)).await.ok_or_else(|| no_pool(&name))
            }
            Workload::Kubernetes { namespace, resource, name } => {
                Ok(host.cluster.find(namespace.as_ref(), *resource, name, labels).await?.size().await?)
            }
        }
    }

    /// Returns the size that someone else has given it, if that is why nothing was done.
    async fn resize(
        &self,
        host: &Host,
        labels: &Labels,
        to: u32,
        expected: (u32, u32),
    ) -> Result<Option<u32>, Failure> {
        match self {
            Workload::Pool(name) => {
                let name = pool(name, labels)?;
                let resize = |desk: &mut crate::admission::Desk| {
                    let other = Some(desk.size(&name, labels)?)
                        .filter(|&size| size != to && !(expected.0..=expected.1).contains(&size));
                    other.is_none().then(|| desk.resize(now(), &name, labels, to));
                    Some(other)
                };
                // The letter is removed after this in the store's order, so a crash cannot lose both.
                host.desk.act(host, resize).await.0.ok_or_else(|| no_pool(&name))
            }
            Workload::Kubernetes { namespace, resource, name } => Ok(host
                .cluster
                .find(namespace.as_ref(), *resource, name, labels)
                .await?
                .resize(to, expected, &host.leadership)
                .await?),
        }
    }
}

/// Runs while the target has a workload.
pub(super) async fn tend(host: Host, name: Name) {
    let mut courier = Courier::new(&host, Address::Workload(name.clone()));
    let mut next_look = Time::MIN;
    loop {
        let loaded = host.loaded();
        let target = loaded.policies.find(Kind::Target, &name).map(|policy| &loaded.policies.targets[policy.index]);
        let Some((workload, every)) = target.and_then(|target| Some((target.workload.clone()?, target.common.every)))
        else {
            return courier.close();
        };
        drop(loaded);
        if !(now() < next_look && next_look - now() <= every + every) {
            // A standby would take the leader's changes for somebody else's.
            if host.leadership.may_act() {
                look(&host, &name, &workload).await;
            }
            next_look = before_next(now(), every);
        }
        let Some(letter) = courier.next(next_look).await else { continue };
        let Content::Resize { labels, to, expected } = &letter.content else { return courier.close() };
        let outcome = courier.attempt(TIMEOUT, workload.resize(&host, labels, *to, *expected)).await;
        if let Ok(Some(size)) = outcome {
            tracing::warn!("target {name}{labels} was not set to {to}: someone else has set it to {size}");
        }
        courier.settle(&letter, outcome.map(|_| None)).await;
    }
}

async fn look(host: &Host, name: &Name, workload: &Workload) {
    let instances = |snapshot: crate::engine::Snapshot| {
        let index = snapshot.policies.find(Kind::Target, name)?.index;
        let grouped = snapshot.targets[index].capacities.iter().map(|(labels, _)| labels.clone());
        Some(if snapshot.policies.targets[index].by.is_empty() { vec![Labels::default()] } else { grouped.collect() })
    };
    let deadline = now() + TIMEOUT + TIMEOUT;
    for labels in host.streams.snapshot_of(Kind::Target, name).await.and_then(instances).unwrap_or_default() {
        let settled = host.outbox.settled(name, &post::subject(Kind::Target, name, &labels));
        let size = within(TIMEOUT.min(deadline - now()), workload.size(host, &labels)).await;
        let size =
            size.map_err(|(Failure::Passing(reason) | Failure::Hopeless(reason))| Unknown::Source(reason.into()));
        host.streams.observed(name, labels, ObservedSize { size, settled }).await;
    }
}
