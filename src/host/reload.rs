//! Hot reload. File events, a slow poll, SIGHUP and HTTP all lead to one function, which loads the set whole or not at all.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::Signal;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::block_in_place;

use super::telemetry::Telemetry;
use super::watch::Watch;
use super::{Host, Loaded};
use crate::diagnostic::Diagnostics;
use crate::engine::Routes;
use crate::loader::{Files, Paths};
use crate::policy::{Changes, PolicySet};

/// For file systems that give no events.
const POLL: Duration = Duration::from_secs(10);
/// Two reads this far apart must agree, so that a checkout is not caught between two files.
const SETTLE: Duration = Duration::from_millis(200);
/// How many reads may disagree before the attempt is put off.
const PATIENCE: usize = 25;

type Outcome = Result<Changes, String>;

/// Which policies this host runs, and what they may do.
#[derive(clap::Args)]
pub struct Remit {
    /// Run only this stream, as a shard [default: all]
    #[arg(long, env = "TRIMTAB_STREAM", value_name = "NAME", value_delimiter = ',')]
    stream: Vec<String>,
    /// A program that `command` receivers may run, as the policies spell it
    #[arg(long, env = "TRIMTAB_ALLOW_COMMAND", value_name = "PROGRAM", value_delimiter = ',')]
    allow_command: Vec<String>,
}

pub struct Reloader {
    paths: Paths,
    watch: Watch,
    /// What the last attempt read, whether it loaded or not.
    attempted: Files,
    remit: Remit,
    errors: watch::Sender<Option<String>>,
}

/// Asks for a reload.
#[derive(Clone)]
pub struct Trigger {
    requests: mpsc::Sender<oneshot::Sender<Outcome>>,
    /// Of the last attempt.
    pub errors: watch::Receiver<Option<String>>,
}

impl Trigger {
    pub async fn reload(&self) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        let _ = self.requests.send(reply).await;
        outcome.await.unwrap_or_else(|_| Err("the host is stopping".into()))
    }
}

fn compile(files: &Files, remit: &Remit) -> Result<Arc<Loaded>, Diagnostics> {
    let policies: PolicySet = files.compile()?.shard(&remit.stream)?;
    policies.check_commands(&remit.allow_command)?;
    if !policies.warnings.0.is_empty() {
        tracing::warn!("{}", policies.warnings);
    }
    Ok(Arc::new(Loaded { routes: Routes::new(&policies), policies: Arc::new(policies) }))
}

impl Reloader {
    /// Loads the first set.
    pub(super) fn start(
        paths: Paths,
        remit: Remit,
        telemetry: &Telemetry,
    ) -> Result<(Reloader, Arc<Loaded>), Diagnostics> {
        let mut watch = Watch::new(&paths);
        watch.renew();
        let attempted = paths.read();
        let first = compile(&attempted, &remit)?;
        telemetry.loaded(&first.policies);
        tracing::info!(
            policies = first.policies.all().count(),
            streams = first.routes.streams.len(),
            "loaded the policies"
        );
        Ok((Reloader { paths, watch, attempted, remit, errors: watch::Sender::new(None) }, first))
    }

    pub(super) fn spawn(mut self, host: Host, mut hangup: Signal) -> Trigger {
        let (trigger, mut requests) = mpsc::channel::<oneshot::Sender<Outcome>>(16);
        let errors = self.errors.subscribe();
        tokio::spawn(async move {
            loop {
                let (asked, reply) = tokio::select! {
                    Some(reply) = requests.recv() => (true, Some(reply)),
                    _ = hangup.recv() => (true, None),
                    () = self.watch.changed() => {
                        // A script that edits often asks next, and one load serves both.
                        let reply = tokio::time::timeout(SETTLE / 4, requests.recv()).await.ok().flatten();
                        (reply.is_some(), reply)
                    }
                    () = tokio::time::sleep(POLL) => (false, None),
                };
                let outcome = self.reload(&host, asked).await;
                let _ = reply.map(|reply| reply.send(outcome));
            }
        });
        Trigger { requests: trigger, errors }
    }

    async fn reload(&mut self, host: &Host, asked: bool) -> Outcome {
        block_in_place(|| self.watch.renew());
        let files = block_in_place(|| self.paths.read());
        if !asked && files == self.attempted {
            return Ok(Changes::default());
        }
        let files = self.settled(files, asked).await.ok_or("the policy files are still being written")?;
        if !asked && files == self.attempted {
            return Ok(Changes::default());
        }
        self.attempted = files;
        let outcome = self.swap(host).await;
        self.errors.send_replace(outcome.as_ref().err().cloned());
        host.telemetry.reloaded(outcome.is_ok().then(|| host.loaded()).as_ref().map(|loaded| &*loaded.policies));
        let changes = outcome.inspect_err(|errors| {
            tracing::error!("the reload failed, so the last good policies keep running\n{errors}")
        })?;
        let Changes { added, changed, removed } = &changes;
        tracing::info!(
            added = listed(added),
            changed = listed(changed),
            removed = listed(removed),
            "reloaded the policies"
        );
        Ok(changes)
    }

    async fn swap(&self, host: &Host) -> Outcome {
        let loaded = block_in_place(|| compile(&self.attempted, &self.remit)).map_err(|errors| errors.to_string())?;
        let changes = loaded.policies.changes_since(&host.loaded().policies);
        host.desk.reload(host, loaded).await.map_err(|error| format!("cannot start a stream: {error}"))?;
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

fn listed(names: &[String]) -> String {
    match names.split_at_checked(50) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
