//! Starts the node and its drivers, serves until it is told to stop, and stops cleanly.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::api::{self, Guard, Server, Tls, TlsError, Tokens};
use super::credentials::CredentialError;
use super::lease::{self, LeaseDriver};
use super::reload::{FirstLoad, Reloader};
use super::settings::Settings;
use super::shared::Host;
use super::store::{self, OpenError, Writer};
use super::stream_driver::Starter;
use super::streams::Streams;
use super::telemetry::Telemetry;
use super::{clock, delivery, sources};
use crate::diagnostic::Diagnostics;
use crate::formats::senders::{Replicas, Senders};
use crate::loader::Paths;
use crate::node::{self, Candidacy, Node};
use crate::time::Duration;

/// Open files kept free of clients: for the store, sources and receivers.
const SPARE_FILES: u64 = 256;
/// How soon a write that failed is looked at again.
const STORE_RETRY: Duration = Duration::millis(500);
/// For the streams to save their samples at a stop. Kubernetes waits 30 s by default.
const LAST_WRITE: Duration = Duration::seconds(20);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Policies(Diagnostics),
    #[error("{0} is not a loopback address, so it needs --token-file")]
    Unguarded(SocketAddr),
    #[error(transparent)]
    Tokens(CredentialError),
    #[error(transparent)]
    Tls(TlsError),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error(transparent)]
    State(#[from] OpenError),
    #[error("a part of the host has failed: {0}")]
    Lost(&'static str),
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Telemetry(#[from] prometheus::Error),
}

/// Runs until SIGTERM or SIGINT.
pub fn run(paths: Paths, settings: Settings) -> Result<(), Failure> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(crate::expr::STACK_SIZE).enable_all().build()?;
    let result = runtime.block_on(serve(paths, settings));
    runtime.shutdown_background();
    result
}

async fn serve(paths: Paths, settings: Settings) -> Result<(), Failure> {
    // First of all, since each of these would otherwise end the process. The last comes when a file may not grow.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangup = signal(SignalKind::hangup())?;
    let _file_size = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;

    let (guard, tls) = credentials(&settings)?;
    let Settings { listen, state, assignment, budgets, history_age, .. } = settings;
    let (last_good, undo) = (store::last_good::read(&state), store::last_good::read_undo(&state));
    let (mut reloader, FirstLoad { loaded, replaced, former_receivers }) =
        Reloader::start(paths, assignment, last_good, undo).map_err(Failure::Policies)?;
    let (recovered, history, writer) =
        store::open(&state, clock::now(), &loaded.policies, replaced, settings.history_size.as_u64())?;
    let server = Server {
        listener: TcpListener::bind(listen).await.map_err(|error| Failure::Listen(listen, error))?,
        tls,
        most_connections: most_connections(settings.max_connections.into())?,
    };
    let candidacy = match settings.leader_lease {
        Some(_) => Some(Candidacy { identity: lease::identity(&state)?, duration: settings.lease_duration }),
        None => None,
    };
    let senders = Senders::new(clock::now(), Replicas::new(&settings.replica_label), recovered.carried.rosters.all());

    let telemetry = Arc::new(Telemetry::new()?);
    let node_settings = node::Settings { budgets, history_age, candidacy: candidacy.clone() };
    let node = Node::start(clock::read(), node_settings, loaded.clone(), recovered);
    let (host, wakeups) = Host::new(node, Streams::new(loaded, telemetry.clone()), history, telemetry);
    let starter = Starter::new(&host)?;
    starter.prepare_for(&host.loaded());
    let store_host = host.clone();
    host.supervisor.thread("store", move || write_transactions(&store_host, writer, &wakeups))?;
    host.supervisor.task("timer", host.clone().keep_time());
    reloader.report_start(&host);
    finish_first_load(&host).await?;

    let lease =
        settings.leader_lease.zip(candidacy).map(|(name, candidacy)| LeaseDriver::new(host.clone(), name, candidacy));
    if let Some(lease) = lease {
        host.supervisor.task("Lease", lease.run());
    }
    host.supervisor.task("sources", sources::supervise(host.clone()));
    host.supervisor.task("delivery", delivery::supervise(host.clone(), former_receivers));
    let router = api::router(host.clone(), reloader.spawn(host.clone(), starter, hangup), guard, senders);

    tracing::info!(address = %server.listener.local_addr()?, "listening; gauges are at /metrics");
    let mut outcome = Ok(());
    let told_to_stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            part = host.supervisor.lost() => outcome = Err(Failure::Lost(part)),
        }
        tracing::info!("stopping");
        host.with_node(Node::resign);
        host.progress.send_replace(());
    };
    server.serve(router, host.telemetry.clone(), told_to_stop).await;
    // A part that has failed may never answer.
    stop(&host, if outcome.is_ok() { LAST_WRITE } else { Duration::seconds(2) }).await;
    outcome
}

fn credentials(settings: &Settings) -> Result<(Guard, Option<Tls>), Failure> {
    if settings.token_file.is_none() && !settings.listen.ip().is_loopback() {
        return Err(Failure::Unguarded(settings.listen));
    }
    let tokens = |file: &Option<_>| file.clone().map(Tokens::load).transpose().map_err(Failure::Tokens);
    let guard = Guard { admin: tokens(&settings.token_file)?, push: tokens(&settings.push_token_file)? };
    let files = settings.tls_cert.clone().zip(settings.tls_key.clone());
    Ok((guard, files.map(|files| Tls::load(files.into())).transpose().map_err(Failure::Tls)?))
}

fn most_connections(wanted: u64) -> std::io::Result<usize> {
    let files = rlimit::increase_nofile_limit(wanted + SPARE_FILES)?;
    Ok(wanted.min(files.saturating_sub(SPARE_FILES).max(files / 2)) as usize)
}

fn write_transactions(host: &Host, mut writer: Writer, wakeups: &mpsc::Receiver<()>) {
    let mut has_failed = false;
    loop {
        if let Some(transaction) = host.with_node(Node::next_transaction) {
            let outcome = writer.write(&transaction).map_err(|fault| fault.to_string());
            has_failed = outcome.is_err();
            host.unwritten_files.send_replace(writer.unwritten_files());
            host.with_node(|node| node.written(transaction, outcome));
        } else if !writer.has_rollups() {
            let _ = wakeups.recv_timeout(if has_failed { STORE_RETRY.into() } else { std::time::Duration::MAX });
        }
        writer.roll_up();
    }
}

/// Nobody is answered before the streams have their state and the pools their sizes.
async fn finish_first_load(host: &Host) -> Result<(), Failure> {
    let receipt = host.with_node(|node| node.last_load());
    tokio::select! {
        // A host starts even if its disk is full.
        _ = host.redeem(receipt) => Ok(()),
        part = host.supervisor.lost() => Err(Failure::Lost(part)),
    }
}

/// After the last request, so that every sample which was accepted is saved.
async fn stop(host: &Host, patience: Duration) {
    let finish = async {
        if let Err(reason) = host.redeem(host.with_node(Node::stop)).await {
            tracing::warn!("the latest samples are lost: {reason}");
        }
        while !host.with_node(|node| node.has_resigned()) {
            tokio::time::sleep(Duration::millis(10).into()).await;
        }
    };
    if tokio::time::timeout(patience.into(), finish).await.is_err() {
        tracing::warn!("not all was saved within {patience}");
    }
}
