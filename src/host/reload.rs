//! Hot reload. File events, a slow poll, SIGHUP and HTTP all lead to one function, which loads the set whole or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::signal::unix::Signal;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::block_in_place;

use super::pulse::Pulse;
use super::settings::Assignment;
use super::shared::Host;
use super::stream_thread;
use super::watch::Watch;
use crate::diagnostic::{Diagnostics, Report};
use crate::loader::{Files, Paths};
use crate::node::Loaded;
use crate::node::format::policy_texts;
use crate::policy::{Changes, PolicySet};

/// For file systems that give no events.
const POLL: Duration = Duration::from_secs(10);
/// Two reads this far apart must agree, so that a checkout is not caught between two files.
const SETTLE: Duration = Duration::from_millis(200);
/// For so long a set that has lost lines or files must stay as it is. It may be half written, or half copied.
const SHORTER_SETTLES: Duration = Duration::from_secs(3);
/// How many reads may disagree before the attempt is put off.
const PATIENCE: usize = 25;

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error("{0}")]
    Policies(Diagnostics),
    #[error("cannot start a stream: {0}")]
    Thread(std::io::Error),
    #[error("the policy files are still being written")]
    Unsettled,
    #[error("the host is stopping")]
    Stopping,
}

type Compiled = Result<Arc<Loaded>, Diagnostics>;
type Reply = oneshot::Sender<Result<Changes, ReloadError>>;

pub struct Reloader {
    paths: Paths,
    watch: Watch,
    /// What the last attempt read, whether it loaded or not.
    attempted: Files,
    /// What that gave, while it waits for being shorter, and until when.
    held: Option<(Arc<Loaded>, Instant)>,
    assignment: Assignment,
    errors: watch::Sender<Option<String>>,
}

/// Asks for a reload.
#[derive(Clone)]
pub struct Trigger {
    requests: mpsc::Sender<Reply>,
    /// Of the last attempt.
    pub errors: watch::Receiver<Option<String>>,
}

impl Trigger {
    pub async fn reload(&self) -> Result<Changes, ReloadError> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.requests.send(reply).await;
        outcome.await.unwrap_or(Err(ReloadError::Stopping))
    }
}

impl Assignment {
    /// This host's part of a set, if it may run that.
    fn admit(&self, compiled: Result<PolicySet, Diagnostics>) -> Compiled {
        let policies = compiled?.shard(&self.stream)?;
        policies.check_commands(&self.allow_command)?;
        if !policies.warnings.0.is_empty() {
            tracing::warn!("{}", policies.warnings);
        }
        Ok(Loaded::new(Arc::new(policies)))
    }
}

impl Reloader {
    /// Loads the first set. If the files have a fault, that is the `last_good` one, held to the present flags.
    pub fn start(
        paths: Paths,
        assignment: Assignment,
        last_good: impl FnOnce() -> Option<policy_texts::Files>,
    ) -> Result<(Reloader, Arc<Loaded>), Diagnostics> {
        let mut watch = Watch::new(&paths);
        watch.renew();
        let (attempted, errors) = (paths.read(), watch::Sender::new(None));
        let first = assignment.admit(attempted.compile()).or_else(|faults| {
            let compile =
                |[policies, scripts]: policy_texts::Files| PolicySet::compile(&policies, &scripts, Report::default());
            let Some(Ok(earlier)) = last_good().map(|files| assignment.admit(compile(files))) else {
                return Err(faults);
            };
            tracing::error!("the load failed, so the last good policies run\n{faults}");
            errors.send_replace(Some(faults.to_string()));
            Ok(earlier)
        })?;
        Ok((Reloader { paths, watch, attempted, held: None, assignment, errors }, first))
    }

    pub fn spawn(mut self, host: Host, pulse: Arc<Pulse>, mut hangup: Signal) -> Trigger {
        let (Loaded { policies, routes }, errors) = (&*host.loaded(), self.errors.subscribe());
        host.telemetry.loaded(policies, errors.borrow().is_none());
        tracing::info!(policies = policies.all().count(), streams = routes.streams.len(), "loaded the policies");
        let (trigger, mut requests) = mpsc::channel::<Reply>(16);
        host.supervisor.clone().task("reloading", async move {
            loop {
                let (asked, reply) = tokio::select! {
                    Some(reply) = requests.recv() => (true, Some(reply)),
                    _ = hangup.recv() => (true, None),
                    () = self.watch.changed() => {
                        // A script that edits often asks next, and one load serves both.
                        let reply = tokio::time::timeout(SETTLE / 4, requests.recv()).await.ok().flatten();
                        (reply.is_some(), reply)
                    }
                    () = tokio::time::sleep(self.rest()) => (false, None),
                };
                let outcome = self.reload(&host, &pulse, asked).await;
                if let Some(reply) = reply {
                    let _ = reply.send(outcome);
                }
            }
        });
        Trigger { requests: trigger, errors }
    }

    fn rest(&self) -> Duration {
        self.held.as_ref().map_or(POLL, |(_, until)| until.saturating_duration_since(Instant::now()))
    }

    async fn reload(&mut self, host: &Host, pulse: &Arc<Pulse>, asked: bool) -> Result<Changes, ReloadError> {
        let Some(next) = self.next_set(host, asked).await? else { return Ok(Changes::default()) };
        let outcome = match next {
            Ok(next) => self.swap(host, pulse, next).await,
            Err(faults) => Err(ReloadError::Policies(faults)),
        };
        self.errors.send_replace(outcome.as_ref().err().map(ToString::to_string));
        host.telemetry.loaded(&host.loaded().policies, outcome.is_ok());
        host.telemetry.reloads.inc();
        match &outcome {
            Ok(Changes { added, changed, removed }) => {
                let [added, changed, removed] = [added, changed, removed].map(|names| listed(names));
                tracing::info!(added, changed, removed, "reloaded the policies");
            }
            Err(errors) => tracing::error!("the reload failed, so the last good policies keep running\n{errors}"),
        }
        outcome
    }

    /// None if there is nothing to load at present.
    async fn next_set(&mut self, host: &Host, asked: bool) -> Result<Option<Compiled>, ReloadError> {
        block_in_place(|| self.watch.renew());
        let mut files = block_in_place(|| self.paths.read());
        if asked || files != self.attempted {
            files = self.settled(files, asked).await.ok_or(ReloadError::Unsettled)?;
        }
        if !asked && files == self.attempted {
            return Ok(self.held.take_if(|(_, until)| *until <= Instant::now()).map(|(next, _)| Ok(next)));
        }
        self.held = None;
        self.attempted = files;
        match block_in_place(|| self.assignment.admit(self.attempted.compile())) {
            Ok(next) if !asked && is_shorter(&host.loaded().policies, &next.policies) => {
                self.held = Some((next, Instant::now() + SHORTER_SETTLES));
                Ok(None)
            }
            compiled => Ok(Some(compiled)),
        }
    }

    /// All that can fail comes before the first change.
    async fn swap(&mut self, host: &Host, pulse: &Arc<Pulse>, next: Arc<Loaded>) -> Result<Changes, ReloadError> {
        let changes = next.policies.changes_since(&host.loaded().policies);
        if let Err(error) = host.streams.reserve(&next, |name| stream_thread::spawn(host, pulse, name)) {
            // The files are not at fault, so the next look tries them again.
            self.attempted = Files::default();
            return Err(ReloadError::Thread(error));
        }
        let receipt = host.with_node(|node| node.reload(next));
        // The set runs even if the disk is full, which is reported by itself.
        let _ = host.redeem(receipt).await;
        Ok(changes)
    }

    async fn settled(&self, mut files: Files, asked: bool) -> Option<Files> {
        for attempt in 0..PATIENCE {
            // Whoever asks for a reload has most likely finished writing.
            tokio::time::sleep(if asked && attempt == 0 { SETTLE / 20 } else { SETTLE }).await;
            let again = block_in_place(|| self.paths.read());
            if again == files && !self.watch.is_mid_write() {
                return Some(files);
            }
            files = again;
        }
        None
    }
}

/// Whether a file of the running set is gone, has fewer lines, or only ends earlier.
fn is_shorter(running: &PolicySet, next: &PolicySet) -> bool {
    let texts: BTreeMap<_, _> = next.files.iter().flatten().map(|file| (&file.name, &file.text)).collect();
    running.files.iter().flatten().any(|old| {
        texts.get(&old.name).is_none_or(|new| {
            let is_cut = new.len() < old.text.len() && old.text.starts_with(new.as_str());
            is_cut || new.lines().count() < old.text.lines().count()
        })
    })
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(50) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
