//! Hot reload. File events, a slow poll, SIGHUP and HTTP all lead to one function, which loads each owner's files whole
//! or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::signal::unix::Signal;
use tokio::sync::{mpsc, oneshot, watch};

use super::edits::{Edits, Offer, Request, SETTLE};
use super::pulse::Pulse;
use super::settings::Assignment;
use super::shared::Host;
use super::stream_thread;
use crate::diagnostic::Diagnostics;
use crate::loader::{self, Choice, Owner, Paths, Refusals};
use crate::node::Loaded;
use crate::node::format::policy_texts;
use crate::policy::{Changes, PolicySet};

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error("{0}")]
    Policies(String),
    #[error("the policy files are still being written")]
    Unsettled,
    #[error("the host is stopping")]
    Stopping,
}

/// Why the files of these owners are not the ones that run.
pub type Errors = BTreeMap<Owner, String>;
type Reply = oneshot::Sender<Result<Changes, ReloadError>>;

pub struct Reloader {
    edits: Edits,
    assignment: Assignment,
    errors: watch::Sender<Errors>,
}

/// Asks for a reload.
#[derive(Clone)]
pub struct Trigger {
    requests: mpsc::Sender<(Request, Reply)>,
    pub errors: watch::Receiver<Errors>,
    /// What a reload reads.
    pub paths: Paths,
}

impl Trigger {
    pub async fn reload(&self, request: Request) -> Result<Changes, ReloadError> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.requests.send((request, reply)).await;
        outcome.await.unwrap_or(Err(ReloadError::Stopping))
    }
}

impl Assignment {
    /// This host's part of a set, if it may run that.
    fn admit(&self, policies: PolicySet) -> Result<PolicySet, Diagnostics> {
        let policies = policies.shard(&self.stream)?;
        policies.check_commands(&self.allow_command)?;
        Ok(policies)
    }
}

impl Reloader {
    /// Loads the first set. For files with a fault it takes the `last_good` ones, held to the present flags.
    pub fn start(
        paths: Paths,
        assignment: Assignment,
        last_good: Option<policy_texts::Files>,
    ) -> Result<(Reloader, Arc<Loaded>), Diagnostics> {
        let (mut edits, files) = Edits::start(paths);
        let (policies, refusals) = loader::choose_at_start(&files, last_good, &|set| assignment.admit(set))?;
        let errors = in_words(refusals);
        edits.retries.note(errors.keys());
        for (team, errors) in &errors {
            tracing::error!(team = team.as_deref(), "the load failed, so {}\n{errors}", fate(team, &policies));
        }
        Ok((Reloader { edits, assignment, errors: watch::Sender::new(errors) }, prepare(policies)))
    }

    pub fn spawn(mut self, host: Host, pulse: Arc<Pulse>, mut hangup: Signal) -> Trigger {
        let (Loaded { policies, routes }, errors) = (&*host.loaded(), self.errors.subscribe());
        host.telemetry.loads.note(policies, errors.borrow().keys(), &Default::default());
        tracing::info!(policies = policies.all().count(), streams = routes.streams.len(), "loaded the policies");
        let (trigger, mut requests) = mpsc::channel(16);
        let paths = self.edits.paths.clone();
        host.supervisor.clone().task("reloading", async move {
            loop {
                let (request, reply): (_, Option<Reply>) = tokio::select! {
                    Some((request, reply)) = requests.recv() => (Some(request), Some(reply)),
                    _ = hangup.recv() => (Some(Request::All), None),
                    () = self.edits.changed() => {
                        // A script that edits often asks next, and one load serves both.
                        tokio::time::timeout(SETTLE / 4, requests.recv()).await.ok().flatten().unzip()
                    }
                    () = tokio::time::sleep(self.edits.rest()) => (None, None),
                };
                let outcome = self.reload(&host, &pulse, request.as_ref()).await;
                if let Some(reply) = reply {
                    let _ = reply.send(outcome);
                }
            }
        });
        Trigger { requests: trigger, errors, paths }
    }

    async fn reload(
        &mut self,
        host: &Host,
        pulse: &Arc<Pulse>,
        request: Option<&Request>,
    ) -> Result<Changes, ReloadError> {
        let admit = |set| self.assignment.admit(set);
        let offer = self.edits.next(&host.loaded().policies, request, &admit).await;
        let Some(Offer { owners, choice: Choice { set, refusals }, put_off, unsettled }) = offer else {
            return Ok(Changes::default());
        };
        let (mut errors, mut changes) = (in_words(refusals), Changes::default());
        errors.extend(self.errors.borrow().clone().into_iter().filter(|(owner, _)| put_off.contains(owner)));
        if let Some(set) = set {
            match swap(host, pulse, prepare(set)).await {
                Ok(made) => changes = made,
                Err(error) => {
                    // The files are not at fault, so the next look tries them again.
                    let mut tried = owners.clone();
                    tried.extend(self.errors.borrow().keys().filter(|owner| !put_off.contains(owner)).cloned());
                    self.edits.retries.add(&tried);
                    for owner in tried {
                        errors.entry(owner).or_insert_with(|| format!("cannot start a stream: {error}"));
                    }
                }
            }
        }
        self.edits.retries.note(errors.keys());
        let policies = &host.loaded().policies;
        let before = self.errors.send_replace(errors.clone());
        host.telemetry.loads.note(policies, errors.keys(), &owners);
        for (team, errors) in
            errors.iter().filter(|&(team, now)| owners.contains(team) || before.get(team) != Some(now))
        {
            tracing::error!(team = team.as_deref(), "the reload failed, so {}\n{errors}", fate(team, policies));
        }

        let is_asked_for = |owner: &Owner| request.is_some_and(|request| request.covers(owner));
        let failures: Vec<&str> =
            errors.iter().filter(|(owner, _)| is_asked_for(owner)).map(|(_, text)| &**text).collect();
        if unsettled.iter().any(is_asked_for) {
            Err(ReloadError::Unsettled)
        } else if failures.is_empty() {
            Ok(changes)
        } else {
            Err(ReloadError::Policies(failures.join("\n\n")))
        }
    }
}

fn prepare(policies: PolicySet) -> Arc<Loaded> {
    if !policies.warnings.0.is_empty() {
        tracing::warn!("{}", policies.warnings);
    }
    Loaded::new(Arc::new(policies))
}

/// All that can fail comes before the first change.
async fn swap(host: &Host, pulse: &Arc<Pulse>, next: Arc<Loaded>) -> std::io::Result<Changes> {
    let changes = next.policies.changes_since(&host.loaded().policies);
    host.streams.reserve(&next, |name| stream_thread::spawn(host, pulse, name))?;
    let receipt = host.with_node(|node| node.reload(next));
    // The set runs even if the disk is full, which is reported by itself.
    let _ = host.redeem(receipt).await;
    let [added, changed, removed] = [&changes.added, &changes.changed, &changes.removed].map(|names| listed(names));
    tracing::info!(added, changed, removed, "reloaded the policies");
    Ok(changes)
}

fn in_words(refusals: Refusals) -> Errors {
    refusals.0.into_iter().map(|(owner, faults)| (owner, faults.to_string())).collect()
}

/// What has come of an owner's fault.
fn fate(owner: &Owner, running: &PolicySet) -> String {
    match owner {
        None => "the last good policies keep running".into(),
        Some(team) if running.teams.contains(team) => format!("the last good policies of team `{team}` keep running"),
        Some(team) => format!("team `{team}` has no policies yet"),
    }
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(50) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
