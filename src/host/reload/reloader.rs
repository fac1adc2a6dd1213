//! The task that loads.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::Signal;
use tokio::sync::{mpsc, watch};

use super::aside::aside;
use super::edits::{Edits, Offer, Request, SETTLE};
use super::trigger::{Call, Errors, ReloadError, Reply, Trigger};
use crate::diagnostic::{Diagnostics, Report, listed};
use crate::host::clock::now;
use crate::host::settings::Assignment;
use crate::host::shared::Host;
use crate::host::stream_driver::Starter;
use crate::loader::{self, Choice, Files, Owner, Paths, Refusals};
use crate::metrics::Name;
use crate::node::{Loaded, Rejection, Revision, RevisionCause, Rollback, Undo, UndoError, Unstored};
use crate::policy::{Changes, PolicySet, Receiver, ReceiverKind, Texts};
use crate::views::RolledBack;

/// How soon a replica notices that the leader has begun or ended a rollback.
const FOLLOW_EVERY: Duration = Duration::from_millis(100);

pub struct Reloader {
    edits: Edits,
    assignment: Assignment,
    undo: Undo,
    /// What the start has changed, until there is a node to keep that.
    first: Option<Revision>,
    errors: watch::Sender<Errors>,
    rollbacks: watch::Sender<Vec<RolledBack>>,
}

/// What a host starts with.
pub struct FirstLoad {
    pub loaded: Arc<Loaded>,
    /// The set that ran last, if it was edited while the host was down.
    pub replaced: Option<Arc<PolicySet>>,
    /// The receivers of the set that ran last, which may have farewells to get, but for commands that are no longer allowed.
    pub former_receivers: Vec<Receiver>,
}

/// Why a set loads, and the reason that someone gave.
type Occasion = (RevisionCause, Option<Name>);

/// What a load is done with.
struct Parts {
    host: Host,
    starter: Starter,
}

impl Assignment {
    /// This host's part of a set, if it may run that.
    fn admit(&self, policies: PolicySet) -> Result<PolicySet, Diagnostics> {
        let policies = policies.shard(&self.stream)?;
        policies.check_commands(&self.allow_command)?;
        Ok(policies)
    }

    fn allows(&self, receiver: &Receiver) -> bool {
        match &receiver.kind {
            ReceiverKind::Command { program, .. } => self.allow_command.contains(&program.name),
            ReceiverKind::Webhook(_) | ReceiverKind::Alertmanager(_) => true,
        }
    }
}

impl Reloader {
    /// Loads the first set. For files with a fault it takes the `last_good` ones, held to the present flags.
    pub fn start(
        paths: Paths,
        assignment: Assignment,
        last_good: Option<Texts>,
        mut undo: Undo,
    ) -> Result<(Reloader, FirstLoad), Diagnostics> {
        let (mut edits, files) = Edits::start(paths);
        let last_good = last_good.map(|texts| undo.restore(&files.like(&texts)));
        let offered = last_good.as_ref().map_or(files.clone(), |last| files.with(&undo.refusing(&files), last));
        let admit = |set| assignment.admit(set);
        let (policies, refusals) = aside(|| loader::choose_at_start(&offered, last_good.as_ref(), &admit))?;
        let errors = in_words(refusals);
        edits.retries.note(errors.keys());
        for (team, errors) in &errors {
            tracing::error!(team = team.as_deref(), "the load failed, so {}\n{errors}", fate(team, &policies));
        }
        let is_edited = last_good.as_ref().is_some_and(|before| is_edited(before, &policies));
        // A shard lacks the receivers of streams that it may have run until now.
        let last = last_good.as_ref().filter(|_| is_edited || !assignment.stream.is_empty()).and_then(compile_again);
        let receivers = last.iter().flat_map(|set| &set.receivers);
        let former_receivers = receivers.filter(|receiver| assignment.allows(receiver)).cloned().collect();
        let replaced = last.filter(|_| is_edited);
        let first = match (&last_good, &replaced) {
            (Some(before), Some(replaced)) => note_edit(&mut undo, before, replaced, &policies),
            (Some(_), None) => None,
            (None, _) => Some(Revision::first(now(), &policies)),
        };
        let load = FirstLoad { loaded: prepare(policies), replaced: replaced.map(Arc::new), former_receivers };
        let (errors, rollbacks) = (watch::Sender::new(errors), watch::Sender::default());
        Ok((Reloader { edits, assignment, undo, first, errors, rollbacks }, load))
    }

    /// Before the node first hands over.
    pub fn report_start(&mut self, host: &Host) {
        let Loaded { policies, routes } = &*host.loaded();
        host.with_node(|node| node.note_load(self.first.take(), self.undo.clone()));
        host.telemetry.loads.note(policies, self.errors.borrow().keys(), &BTreeSet::new());
        tracing::info!(policies = policies.all().count(), streams = routes.streams.len(), "loaded the policies");
        self.review_rollbacks(host);
    }

    pub fn spawn(mut self, host: Host, starter: Starter, mut hangup: Signal) -> Trigger {
        let (sender, mut calls) = mpsc::channel(16);
        let trigger = Trigger {
            calls: sender,
            errors: self.errors.subscribe(),
            rollbacks: self.rollbacks.subscribe(),
            paths: self.edits.paths.clone(),
        };
        let parts = Parts { host, starter };
        parts.host.supervisor.clone().task("reloading", async move {
            loop {
                let (call, reply): (_, Option<Reply>) = tokio::select! {
                    Some((call, reply)) = calls.recv() => (Some(call), Some(reply)),
                    _ = hangup.recv() => (Some(Call::Reload(Request::All)), None),
                    () = self.edits.changed() => {
                        // A script that edits often asks next, and one load serves both.
                        tokio::time::timeout(SETTLE / 4, calls.recv()).await.ok().flatten().unzip()
                    }
                    () = news_of_rollbacks(&parts.host) => (None, None),
                    () = tokio::time::sleep(self.edits.rest()) => (None, None),
                };
                self.follow_leader(&parts).await;
                let outcome = self.answer(&parts, call).await;
                self.review_rollbacks(&parts.host);
                if let Some(reply) = reply {
                    let _ = reply.send(outcome);
                }
            }
        });
        trigger
    }

    async fn answer(&mut self, parts: &Parts, call: Option<Call>) -> Result<Changes, ReloadError> {
        let (mut undo, host) = (self.undo.clone(), &parts.host);
        let occasion = match call {
            None => return self.reload(parts, None).await,
            Some(Call::Reload(request)) => return self.reload(parts, Some(&request)).await,
            Some(Call::RollBack { only, hash, reason }) => {
                host.with_node(|node| node.leads())?;
                if hash.is_some_and(|hash| hash != host.loaded().policies.fingerprint().to_string()) {
                    return Err(UndoError::Outdated.into());
                }
                undo.begin(now(), only, &self.running(host), reason.clone())?;
                (RevisionCause::Rollback, reason)
            }
            Some(Call::RollForward { only, reason }) => {
                host.with_node(|node| node.leads())?;
                undo.cancel(only.as_ref())?;
                (RevisionCause::Reload, reason)
            }
        };
        let changes = self.switch_to(parts, undo, occasion).await?;
        host.redeem(host.with_node(|node| node.all_so_far())).await?;
        let unwritten = host.unwritten_files.borrow().clone();
        match unwritten {
            Some(why) => Err(Rejection::Unstored(Unstored::Failed(why)).into()),
            None => Ok(changes),
        }
    }

    fn running(&self, host: &Host) -> Files {
        self.edits.on_disk().like(&host.loaded().policies.files)
    }

    fn keep(&mut self, host: &Host, undo: Undo) {
        self.undo = undo;
        host.with_node(|node| node.note_load(None, self.undo.clone()));
    }

    async fn reload(&mut self, parts: &Parts, request: Option<&Request>) -> Result<Changes, ReloadError> {
        let host = &parts.host;
        let admit = |set| self.assignment.admit(set);
        let offer = self.edits.next(&host.loaded().policies, request, &self.undo, &admit).await;
        let Some(Offer { owners, choice: Choice { set, refusals }, put_off, unsettled }) = offer else {
            return Ok(Changes::default());
        };
        let (mut errors, mut changes) = (in_words(refusals), Changes::default());
        errors.extend(self.errors.borrow().clone().into_iter().filter(|(owner, _)| put_off.contains(owner)));
        if let Some(set) = set {
            changes = self.swap(parts, set, self.undo.clone(), (RevisionCause::Reload, None)).await;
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

    /// Begins and ends rollbacks, so that they are those of `undo`. With any fault nothing changes.
    async fn switch_to(&mut self, parts: &Parts, undo: Undo, occasion: Occasion) -> Result<Changes, ReloadError> {
        let (host, running) = (&parts.host, self.running(&parts.host));
        let files = undo.files_after(&self.undo, &running, self.edits.on_disk());
        if files.edited_since(&running).is_empty() {
            self.keep(host, undo);
            return Ok(Changes::default());
        }
        let admit = |set| self.assignment.admit(set);
        let Choice { set, refusals } = aside(|| loader::choose(&host.loaded().policies, &files, &admit));
        let errors: Vec<String> = in_words(refusals).into_values().collect();
        let Some(set) = set.filter(|_| errors.is_empty()) else {
            let which =
                if occasion.0 == RevisionCause::Rollback { "earlier policies no longer" } else { "files do not" };
            return Err(ReloadError::Policies(format!(
                "nothing has changed, since the {which} load:\n{}",
                errors.join("\n\n")
            )));
        };
        let changes = self.swap(parts, set, undo, occasion).await;
        host.telemetry.loads.note(&host.loaded().policies, self.errors.borrow().keys(), &BTreeSet::new());
        Ok(changes)
    }

    async fn swap(
        &mut self,
        Parts { host, starter }: &Parts,
        next: PolicySet,
        mut undo: Undo,
        (cause, reason): Occasion,
    ) -> Changes {
        let (old, next) = (host.loaded().policies.clone(), prepare(next));
        let changes = next.policies.changes_since(&old);
        let revision = aside(|| Revision::between(now(), cause, &old, &next.policies));
        let revision = revision.map(|revision| Revision { reason, ..revision });
        if let Some(revision) = revision.as_ref().filter(|_| cause != RevisionCause::Rollback) {
            undo.note(revision, &self.running(host), &self.edits.on_disk().like(&next.policies.files));
        }
        drop(old);
        starter.prepare_for(&next);
        self.undo = undo;
        let receipt = host.with_node(|node| {
            node.note_load(revision, self.undo.clone());
            node.reload(next)
        });
        // The set runs even if the disk is full, which is reported by itself.
        let _ = host.redeem(receipt).await;
        let [added, changed, removed] =
            [&changes.added, &changes.changed, &changes.removed].map(|names| listed(names, 50));
        tracing::info!(added, changed, removed, "reloaded the policies");
        changes
    }

    /// Takes up the rollbacks that the node has heard of from a leader.
    async fn follow_leader(&mut self, parts: &Parts) {
        let Some(theirs) = parts.host.with_node(|node| node.take_leaders_rollbacks()) else { return };
        let mut undo = self.undo.clone();
        undo.follow(theirs, self.edits.on_disk());
        let is_new = |new: &&Rollback| self.undo.rollbacks.active.iter().all(|own| own.since != new.since);
        let occasion = match undo.rollbacks.active.iter().find(is_new) {
            Some(new) => (RevisionCause::Rollback, new.reason.clone()),
            None => (RevisionCause::Reload, None),
        };
        if let Err(error) = self.switch_to(parts, undo.clone(), occasion).await {
            tracing::error!("cannot follow the leader's rollback: {error}");
            self.keep(&parts.host, undo);
        }
    }

    /// Ends those that an edit has overtaken, and shows the rest.
    fn review_rollbacks(&mut self, host: &Host) {
        if self.undo.rollbacks.active.is_empty() && self.rollbacks.borrow().is_empty() {
            return;
        }
        let (running, mut lasting) = (self.running(host), self.undo.clone());
        lasting.end_overtaken(self.edits.on_disk(), &running);
        let show = |Rollback { owner, restored, since, reason, .. }: &Rollback| RolledBack {
            team: owner.clone(),
            since: *since,
            reason: reason.clone(),
            is_in_force: running.digest(owner) == *restored,
        };
        let shown: Vec<RolledBack> = lasting.rollbacks.active.iter().map(show).collect();
        let before = self.rollbacks.send_replace(shown.clone());
        for rollback in shown.iter().filter(|rollback| !before.contains(rollback)) {
            tracing::warn!(team = rollback.team.as_deref(), "{rollback}");
        }
        for ended in before.iter().filter(|old| shown.iter().all(|rollback| rollback.team != old.team)) {
            tracing::info!(team = ended.team.as_deref(), "the rollback is over");
        }
        host.telemetry.loads.note_rollbacks(shown.into_iter().map(|rollback| rollback.team).collect());
        self.keep(host, lasting);
    }
}

/// Resolves once a leader's rollbacks have changed.
async fn news_of_rollbacks(host: &Host) {
    if !host.with_node(|node| node.has_peers()) {
        return std::future::pending().await;
    }
    while !host.with_node(|node| node.logbook().has_unread_rollbacks()) {
        tokio::time::sleep(FOLLOW_EVERY).await;
    }
}

fn is_edited(before: &Files, policies: &PolicySet) -> bool {
    let after = before.like(&policies.files);
    before.owners().chain(after.owners()).any(|owner| before.digest(owner) != after.digest(owner))
}

/// For files that have run.
fn compile_again(files: &Files) -> Option<PolicySet> {
    let ([policies, scripts], _) = files.sources();
    PolicySet::compile_definitions(&policies, &scripts, Report::of_the_past()).ok()
}

/// An edit while the host was down is a change like any other.
fn note_edit(undo: &mut Undo, before: &Files, replaced: &PolicySet, policies: &PolicySet) -> Option<Revision> {
    let revision = Revision::between(now(), RevisionCause::Start, replaced, policies)?;
    undo.note(&revision, before, &before.like(&policies.files));
    Some(revision)
}

fn prepare(policies: PolicySet) -> Arc<Loaded> {
    if !policies.warnings.0.is_empty() {
        tracing::warn!("{}", policies.warnings);
    }
    Loaded::new(Arc::new(policies))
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
