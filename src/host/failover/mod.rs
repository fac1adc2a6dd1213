//! Failover on a Kubernetes Lease. The API server's compare-and-swap is all the consensus that there is.

mod handover;
mod leadership;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use tokio::task::block_in_place;

use self::handover::ANNOTATION;
pub use self::handover::Handover;
pub use self::leadership::Leadership;
use super::store::{RawRecord, decode_targets};
use super::{Host, now};
use crate::engine::States;
use crate::time::{Duration, Time};

/// For so long after a takeover, providers may still have jobs and sessions that only the old leader heard of.
const ACTIVITY_IN_DOUBT: Duration = Duration::hours(1);

#[derive(Clone, clap::Args)]
#[group(id = "failover")]
pub struct Settings {
    /// Act only while holding this Kubernetes Lease
    #[arg(long, env = "TRIMTAB_LEADER_LEASE", value_name = "[NAMESPACE/]NAME")]
    pub leader_lease: Option<String>,
    /// How long after a leader's last sign of life another takes over
    #[arg(long, env = "TRIMTAB_LEASE_DURATION", value_name = "DURATION", default_value = "15s", value_parser = whole_seconds)]
    lease_duration: Duration,
}

fn whole_seconds(text: &str) -> Result<Duration, String> {
    let duration: Duration = text.parse()?;
    let fits = (1.0..=3600.0).contains(&duration.as_seconds()) && duration.as_seconds().fract() == 0.0;
    if fits { Ok(duration) } else { Err("expected whole seconds, from 1s to 1h".into()) }
}

pub struct Candidate {
    host: Host,
    lease: String,
    duration: Duration,
    identity: String,
    /// The Lease's version, and since when we have seen it so. Nobody else's clock is trusted.
    seen: Option<(Option<String>, Instant)>,
    /// The targets' records that the streams follow; none unless they follow another replica.
    followed: Option<Vec<RawRecord>>,
    was_leading: bool,
    trouble: Option<String>,
}

/// The same for as long as the state directory is, since that is where the tickets are.
fn identity(state: &Path) -> std::io::Result<String> {
    let file = state.join("identity");
    if let Some(known) = std::fs::read_to_string(&file).ok().filter(|known| !known.is_empty()) {
        return Ok(known);
    }
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), now().micros());
    let identity = format!("{}-{random:016x}", sysinfo::System::host_name().unwrap_or_default());
    std::fs::write(file, &identity).map(|()| identity)
}

impl Candidate {
    pub(super) async fn new(host: &Host, settings: Settings, state: &Path) -> std::io::Result<Option<Candidate>> {
        let Some(lease) = settings.leader_lease else { return Ok(None) };
        host.desk.doubt(host, false, Time::MAX, Time::MAX).await;
        let (host, duration, identity) = (host.clone(), settings.lease_duration, identity(state)?);
        Ok(Some(Candidate {
            host,
            lease,
            duration,
            identity,
            seen: None,
            followed: None,
            was_leading: false,
            trouble: None,
        }))
    }

    /// Leads or stands by until `stop`, and then lets the Lease go.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        let (host, retry) = (self.host.clone(), self.duration.times(2.0 / 15.0));
        let campaign = async {
            let mut news = host.outbox.news.subscribe();
            loop {
                news.mark_unchanged();
                let outcome = tokio::time::timeout(self.duration.times(0.5).into(), self.step()).await;
                self.account(outcome.unwrap_or_else(|_| Err("the API server does not answer".into())));
                tokio::select! {
                    _ = news.changed(), if self.was_leading && self.trouble.is_none() => {}
                    () = host.leadership.hurry.notified() => {}
                    () = tokio::time::sleep(retry.into()) => {}
                }
            }
        };
        tokio::select! {
            () = campaign => {}
            () = stop => {}
        }
        if host.leadership.may_act() {
            host.leadership.end();
            let _ = tokio::time::timeout(retry.max(Duration::seconds(1)).into(), self.resign()).await;
        }
    }

    fn account(&mut self, outcome: Result<(), String>) {
        if let Err(reason) = &outcome
            && self.trouble.as_ref() != Some(reason)
        {
            tracing::warn!(lease = self.lease, "cannot use the Lease: {reason}");
        }
        self.trouble = outcome.err();
        match (std::mem::replace(&mut self.was_leading, self.host.leadership.may_act()), self.was_leading) {
            (false, true) => tracing::info!(identity = self.identity, "leading"),
            (true, false) => tracing::warn!("no longer leading"),
            _ => {}
        }
    }

    async fn api(&self) -> Result<(Api<Lease>, &str), String> {
        let client = self.host.cluster.client().await?;
        Ok(match self.lease.split_once('/') {
            Some((namespace, name)) => (Api::namespaced(client, namespace), name),
            None => (Api::default_namespaced(client), &self.lease),
        })
    }

    async fn read(&self) -> Result<(Lease, Option<Handover>), String> {
        let (api, name) = self.api().await?;
        let mut lease = self.host.cluster.outcome(api.get_opt(name).await).await?.unwrap_or_default();
        lease.metadata.name = Some(name.into());
        let handover = lease.annotations().get(ANNOTATION).map(|text| Handover::decode(text)).transpose()?;
        Ok((lease, handover))
    }

    /// Fails if anyone has written the Lease since it was read.
    async fn write(&self, mut lease: Lease, holder: Option<&str>, handover: Option<String>) -> Result<(), String> {
        let ((api, name), time) =
            (self.api().await?, k8s_openapi::jiff::Timestamp::from_microsecond(now().micros()).ok().map(MicroTime));
        lease.annotations_mut().extend(handover.map(|text| (ANNOTATION.into(), text)));
        let old = lease.spec.take().unwrap_or_default();
        let is_new = old.holder_identity.as_deref() != holder;
        lease.spec = Some(LeaseSpec {
            holder_identity: holder.map(String::from),
            lease_duration_seconds: Some(self.duration.as_seconds() as i32),
            acquire_time: if is_new { time.clone() } else { old.acquire_time.clone() },
            renew_time: time,
            lease_transitions: Some(
                old.lease_transitions.map_or(0, |count| count.saturating_add((is_new && holder.is_some()).into())),
            ),
            ..old
        });
        let written = match lease.metadata.resource_version {
            Some(_) => api.replace(name, &PostParams::default(), &lease).await,
            None => api.create(&PostParams::default(), &lease).await,
        };
        self.host.cluster.outcome(written).await.map(drop)
    }

    async fn step(&mut self) -> Result<(), String> {
        let (host, start) = (self.host.clone(), (Instant::now(), now()));
        let (lease, handover) = self.read().await?;
        // A Lease that someone deleted may have had a leader that does not know yet.
        let was_deleted = lease.spec.is_none()
            && self.seen.as_ref().is_some_and(|(version, _)| version.is_some() || self.followed.is_some());
        if self.seen.as_ref().is_none_or(|(version, _)| *version != lease.metadata.resource_version) {
            self.seen = Some((lease.metadata.resource_version.clone(), Instant::now()));
        }
        let spec = lease.spec.clone().unwrap_or_default();
        let holder = spec.holder_identity.filter(|holder| !holder.is_empty());
        let is_ours = holder.as_ref() == Some(&self.identity);
        let lasts = spec.lease_duration_seconds.map_or(self.duration, |seconds| Duration::seconds(seconds.into()));
        let has_lapsed = self.seen.as_ref().is_some_and(|(_, since)| since.elapsed() > lasts.into());
        let is_free = is_ours || has_lapsed || (holder.is_none() && !(was_deleted && self.followed.is_some()));

        let theirs = handover.as_ref().filter(|handover| handover.owner != self.identity);
        if theirs.is_some() || !is_free {
            self.follow(theirs).await?;
        }
        if !is_free {
            return Ok(());
        }
        // Another's state is made ours first. If we then lose the race, we only go on following.
        let mut next = handover.clone().unwrap_or_default();
        if self.followed.is_some() && next.owner != self.identity {
            host.store.put(host.outbox.adopt(next.letters.clone())).await?;
            next.took_over =
                Some((now(), next.longest_lease.max(host.loaded().policies.longest_lease()) + lasts.times(0.5)));
        }
        let (read, published) = (Instant::now(), self.fill(&mut next)?);
        let text = next.encode();
        // A leader with too much to hand over stays, and acts on nothing new. Nobody else could do better.
        let fallback = || {
            Handover { owner: next.owner.clone(), took_over: next.took_over, ..handover.clone().unwrap_or_default() }
                .encode()
        };
        let annotation = text.as_ref().cloned().or_else(|_| fallback())?;
        self.write(lease, Some(&self.identity), Some(annotation)).await?;
        if !host.leadership.may_act() {
            self.assume(&next).await?;
        }
        host.leadership.extend(start, self.duration.times(2.0 / 3.0));
        text?;
        host.outbox.publish(published);
        host.leadership.mark_published(read);
        Ok(())
    }

    /// Puts the stored state into a handover. Returns the number of the last letter that it covers.
    fn fill(&self, handover: &mut Handover) -> Result<u64, String> {
        let Host { store, outbox, .. } = &self.host;
        store.health()?;
        let mut attempts = 0..5;
        let (undelivered, targets) = loop {
            let (undelivered, targets) = (outbox.undelivered(), block_in_place(|| store.targets())?);
            // A commit between the two reads would leave a capacity without its letter.
            if outbox.undelivered().covered == undelivered.covered || attempts.next().is_none() {
                break (undelivered, targets);
            }
        };
        handover.letters = undelivered.capacities.into_iter().map(Arc::unwrap_or_clone).collect();
        handover.owner.clone_from(&self.identity);
        handover.targets = targets;
        // Tickets granted before an edit keep their longer lease until they are renewed.
        handover.longest_lease = self.host.loaded().policies.longest_lease().max(handover.longest_lease.times(0.99));
        handover.delivered = undelivered.oldest_other.min(now() - self.duration.times(0.2));
        Ok(undelivered.covered)
    }

    /// Keeps in step with another replica.
    async fn follow(&mut self, handover: Option<&Handover>) -> Result<(), String> {
        let host = &self.host;
        host.leadership.end();
        if self.followed.is_none() {
            host.desk.doubt(host, true, Time::MAX, Time::MAX).await;
        }
        drop(host.store.put(host.outbox.defer(handover.map_or(Time::MIN, |handover| handover.delivered))));
        let records = handover.map(|handover| handover.targets.clone()).unwrap_or_default();
        if self.followed.as_ref() != Some(&records) {
            let targets =
                decode_targets(&records, now()).map_err(|error| format!("cannot read the leader's state: {error}"))?;
            host.streams.follow(States { targets, ..States::default() }).await?;
            self.followed = Some(records);
        }
        Ok(())
    }

    /// Opens the desk, as far as what the last leader may have granted allows.
    async fn assume(&mut self, handover: &Handover) -> Result<(), String> {
        let host = &self.host;
        if self.followed.is_some() {
            let snapshot = host.streams.snapshot().await.map_err(|_| "the host is stopping")?;
            let restore_pools = |desk: &mut crate::admission::Desk| {
                for (target, state) in snapshot.policies.targets.iter().zip(&snapshot.targets) {
                    for (labels, capacity) in state.capacities.iter() {
                        if let Some((pool, size)) = target.pool(&snapshot.policies, labels).zip(capacity.desired()) {
                            desk.resize(now(), &pool.common.name, labels, size);
                        }
                    }
                }
            };
            host.desk.act(host, restore_pools).await;
        }
        let (grants, activity) =
            handover.took_over.map_or((Time::MIN, Time::MIN), |(time, lease)| (time + lease, time + ACTIVITY_IN_DOUBT));
        host.desk.doubt(host, false, grants, activity).await;
        self.followed = None;
        Ok(())
    }

    async fn resign(&self) -> Result<(), String> {
        self.host.store.put(Vec::new()).await?;
        let (lease, handover) = self.read().await?;
        let mut handover =
            handover.filter(|handover| handover.owner == self.identity).ok_or("another replica leads")?;
        self.fill(&mut handover)?;
        self.write(lease, None, Some(handover.encode()?)).await
    }
}
