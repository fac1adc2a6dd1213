//! The running host: the only place with tokio, sockets and a clock.

mod api;
pub mod client;
pub(crate) mod delivery;
mod desk;
pub(crate) mod failover;
mod pulse;
mod reload;
mod sources;
mod store;
mod streams;
mod telemetry;
mod watch;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

pub use self::sources::{Error as SourceError, range};

use self::api::{Guard, Server, Tls, Tokens};
use self::delivery::{Cluster, Outbox};
use self::desk::Desk;
use self::failover::{Candidate, Leadership};
use self::reload::{Reloader, Remit};
use self::store::{Restored, Retention, Store};
use self::streams::Streams;
use self::telemetry::Telemetry;
use crate::diagnostic::Diagnostics;
use crate::engine::{Budgets, Routes};
use crate::formats::remote_write::ScrapeTargets;
use crate::loader::Paths;
use crate::policy::PolicySet;
use crate::readings::Roster;
use crate::time::{Duration, Time};

/// Open files kept free of clients: for the store, sources and receivers.
const SPARE_FILES: u64 = 256;
const LONGEST_LEAD: Duration = Duration::seconds(5);

/// All that cannot reload.
#[derive(clap::Args)]
pub struct Settings {
    /// The address to serve on; any but loopback needs --token-file
    #[arg(long, env = "TRIMTAB_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7410", value_parser = address)]
    pub listen: SocketAddr,
    /// The directory for durable state
    #[arg(long, env = "TRIMTAB_STATE", value_name = "DIR", default_value = ".trimtab")]
    pub state: PathBuf,
    /// A file of bearer tokens, one a line, that may do everything
    #[arg(long, env = "TRIMTAB_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// A file of bearer tokens that may send data, take tickets and read, but not pause or reload
    #[arg(long, env = "TRIMTAB_PUSH_TOKEN_FILE", value_name = "FILE", requires = "token_file")]
    pub push_token_file: Option<PathBuf>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "TRIMTAB_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM key of --tls-cert
    #[arg(long, env = "TRIMTAB_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    #[command(flatten)]
    remit: Remit,
    #[command(flatten)]
    failover: failover::Settings,
    /// The most connections at once
    #[arg(long, env = "TRIMTAB_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = 16_384)]
    pub max_connections: u32,
    #[command(flatten)]
    pub retention: Retention,
    #[command(flatten)]
    pub budgets: Budgets,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|_| "expected HOST:PORT, such as 127.0.0.1:7410")?;
    found.next().ok_or_else(|| "the name has no address".into())
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Policies(Diagnostics),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Telemetry(#[from] prometheus::Error),
}

impl From<String> for Failure {
    fn from(reason: String) -> Failure {
        Failure::Refused(reason)
    }
}

/// The policies in force.
struct Loaded {
    policies: Arc<PolicySet>,
    routes: Routes,
}

/// What the host's tasks share.
#[derive(Clone)]
struct Host {
    streams: Arc<Streams>,
    desk: Arc<Desk>,
    store: Store,
    outbox: Arc<Outbox>,
    cluster: Arc<Cluster>,
    leadership: Arc<Leadership>,
    telemetry: Arc<Telemetry>,
}

impl Host {
    fn loaded(&self) -> Arc<Loaded> {
        self.streams.loaded.borrow().clone()
    }

    /// Returns only if a thread that the host needs has ended.
    async fn has_failed(&self) {
        while !self.streams.has_failed().await && !self.store.has_failed() {
            tokio::time::sleep(Duration::seconds(1).into()).await;
        }
    }
}

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// When to ask for something so that the next tick of this interval finds a new answer waiting.
fn before_next(now: Time, every: Duration) -> Time {
    let lead = every.times(0.25).min(LONGEST_LEAD);
    (now + lead).next(every) - lead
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
    let (hangup, _file_size) =
        (signal(SignalKind::hangup())?, signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);

    let Settings { listen, token_file, push_token_file, tls_cert, tls_key, .. } = settings;
    if token_file.is_none() && !listen.ip().is_loopback() {
        return Err(format!("{listen} is not a loopback address, so it needs --token-file").into());
    }
    let guard = Guard {
        admin: token_file.map(Tokens::load).transpose()?,
        push: push_token_file.map(Tokens::load).transpose()?,
    };
    let tls = tls_cert.zip(tls_key).map(|files| Tls::load(files.into())).transpose()?;
    let telemetry = Arc::new(Telemetry::new()?);
    let (reloader, loaded) = Reloader::start(paths, settings.remit, &telemetry).map_err(Failure::Policies)?;
    let (store, Restored { carried, desk, outbox }) =
        Store::open(&settings.state, now(), &loaded.policies, settings.retention, telemetry.clone())?;
    let listener =
        tokio::net::TcpListener::bind(listen).await.map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let files = rlimit::increase_nofile_limit(u64::from(settings.max_connections) + SPARE_FILES)?;
    let most_connections =
        u64::from(settings.max_connections).min(files.saturating_sub(SPARE_FILES).max(files / 2)) as usize;

    let leadership = Arc::new(Leadership::new(settings.failover.leader_lease.is_some()));
    outbox.publish(if leadership.has_peers() { 0 } else { u64::MAX });
    let desk = crate::admission::Desk::new(now(), loaded.policies.clone(), true, desk);
    let streams = Arc::new(Streams::start(
        loaded,
        &carried,
        || desk.all_activity(now()),
        settings.budgets,
        store.clone(),
        leadership.clone(),
        telemetry.clone(),
    )?);
    let scrape_targets = ScrapeTargets::resumed(now(), carried.rosters.iter().flat_map(Roster::unscraped));
    drop(carried);
    let host = Host {
        streams,
        desk: Arc::new(Desk::new(desk)),
        store,
        outbox,
        cluster: Arc::default(),
        leadership,
        telemetry,
    };
    // Grants that the start has made possible are stored before anyone can ask about them.
    host.desk.act(&host, |_| ()).await;
    let (resign, stopping) = tokio::sync::oneshot::channel::<()>();
    let campaign = Candidate::new(&host, settings.failover, &settings.state)
        .await?
        .map(|candidate| tokio::spawn(candidate.run(async { drop(stopping.await) })));
    let router = api::router(host.clone(), reloader.spawn(host.clone(), hangup), guard, scrape_targets);
    tokio::spawn(sources::supervise(host.clone()));
    tokio::spawn(delivery::supervise(host.clone()));
    tokio::spawn(Desk::keep_time(host.clone()));

    tracing::info!(address = %listener.local_addr()?, "listening; gauges are at /metrics");
    let mut outcome = Ok(());
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = host.has_failed() => outcome = Err(Failure::Refused("a stream or the store stopped".into())),
        }
        tracing::info!("stopping");
        drop(resign);
    };
    Server { listener, tls, most_connections }.serve(router, host.telemetry.clone(), stop).await;
    if let Some(campaign) = campaign {
        let _ = campaign.await;
    }
    let _ = host.store.put(Vec::new()).await;
    outcome
}
