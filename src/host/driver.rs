//! Runs the engine on a thread of its own, against the clock.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{mpsc, oneshot};

use super::now;
use super::telemetry::Telemetry;
use crate::admission::Event;
use crate::engine::{Engine, Input, Setting, Snapshot};
use crate::metrics::Sample;
use crate::policy::PolicySet;
use crate::readings::Fetched;
use crate::rules::{Effects, Notice};
use crate::time::Duration;

/// Batches that may wait for the engine. Senders wait when there are more.
const QUEUE: usize = 16;
/// The clock may jump, so no sleep is trusted for longer.
const LONGEST_SLEEP: Duration = Duration::seconds(1);

pub enum Command {
    Samples(Vec<Sample>),
    Events(Vec<Event>),
    Fetched(Fetched),
    Reload(Arc<PolicySet>),
    Snapshot(oneshot::Sender<Snapshot>),
}

#[derive(Clone)]
pub struct Driver(mpsc::Sender<Command>);

/// The engine's thread has ended.
#[derive(Debug)]
pub struct Stopped;

impl Driver {
    pub fn start(policies: Arc<PolicySet>, telemetry: Arc<Telemetry>) -> std::io::Result<Driver> {
        let (sender, commands) = mpsc::channel(QUEUE);
        let engine = Engine::new(now(), policies, Setting::Live);
        let runtime = tokio::runtime::Handle::current();
        let thread = std::thread::Builder::new().name("engine".into()).stack_size(crate::expr::STACK_SIZE);
        thread.spawn(move || runtime.block_on(drive(engine, commands, &telemetry)))?;
        Ok(Driver(sender))
    }

    pub async fn send(&self, command: Command) -> Result<(), Stopped> {
        self.0.send(command).await.map_err(|_| Stopped)
    }

    pub async fn snapshot(&self) -> Result<Snapshot, Stopped> {
        let (reply, snapshot) = oneshot::channel();
        self.send(Command::Snapshot(reply)).await?;
        snapshot.await.map_err(|_| Stopped)
    }

    pub async fn stopped(&self) {
        self.0.closed().await;
    }
}

async fn drive(mut engine: Engine, mut commands: mpsc::Receiver<Command>, telemetry: &Telemetry) {
    loop {
        let sleep = (engine.next_tick() - now()).min(LONGEST_SLEEP);
        let command = match tokio::time::timeout(sleep.into(), commands.recv()).await {
            Ok(None) => return,
            Ok(command) => command,
            Err(_) => None,
        };
        let (now, due, started) = (now(), engine.next_tick(), Instant::now());
        if due <= now {
            log(engine.handle(now, Input::Tick));
            telemetry.ticked(now - due, started.elapsed());
        }
        let input = match &command {
            None => continue,
            Some(Command::Samples(samples)) => Input::Samples(samples),
            Some(Command::Events(events)) => Input::Events(events),
            Some(Command::Fetched(fetched)) => Input::Fetched(fetched),
            Some(Command::Reload(policies)) => Input::Reload(policies.clone()),
            Some(Command::Snapshot(_)) => Input::Tick,
        };
        log(engine.handle(now, input));
        if let Some(Command::Snapshot(reply)) = command {
            let _ = reply.send(engine.snapshot().clone());
        }
    }
}

fn log(Effects { decisions, notices }: Effects) {
    for decision in decisions {
        tracing::info!(kind = %decision.kind, name = %decision.name, event = %decision.event, "{decision}, as {}", decision.reason);
    }
    for Notice { kind, name, labels, text } in notices {
        tracing::warn!(%kind, %name, "{kind} {name}{labels}: {text}");
    }
}
