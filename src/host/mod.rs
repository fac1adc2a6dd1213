//! The running host: the only place with tokio, sockets and a clock.

mod api;
mod driver;
mod reload;
mod sources;
mod telemetry;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use self::driver::Driver;
use self::reload::Reloader;
use self::telemetry::Telemetry;
use crate::diagnostic::Diagnostics;
use crate::loader::Paths;
use crate::metrics::Wanted;
use crate::policy::PolicySet;
use crate::time::Time;

/// How long requests under way may take once the host is told to stop.
const LAST_REQUESTS: std::time::Duration = std::time::Duration::from_secs(3);

pub struct Settings {
    pub paths: Paths,
    pub listen: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Policies(Diagnostics),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error("the engine stopped")]
    Engine,
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Telemetry(#[from] prometheus::Error),
}

/// The policies in force.
struct Loaded {
    policies: Arc<PolicySet>,
    wanted: Wanted,
}

/// What the host's tasks share.
#[derive(Clone)]
struct Host {
    driver: Driver,
    loaded: tokio::sync::watch::Receiver<Arc<Loaded>>,
    telemetry: Arc<Telemetry>,
}

impl Host {
    fn loaded(&self) -> Arc<Loaded> {
        self.loaded.borrow().clone()
    }
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// Runs until SIGTERM or SIGINT.
pub fn run(settings: Settings) -> Result<(), Failure> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(crate::expr::STACK_SIZE).enable_all().build()?;
    let result = runtime.block_on(serve(settings));
    runtime.shutdown_background();
    result
}

async fn serve(Settings { paths, listen }: Settings) -> Result<(), Failure> {
    // First of all, since each of these would otherwise end the process.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangup = signal(SignalKind::hangup())?;

    let telemetry = Arc::new(Telemetry::new()?);
    let (reloader, loaded) = Reloader::start(paths, &telemetry).map_err(Failure::Policies)?;
    let listener = tokio::net::TcpListener::bind(listen).await.map_err(|error| Failure::Listen(listen, error))?;
    let driver = Driver::start(loaded.borrow().policies.clone(), telemetry.clone())?;
    let host = Host { driver, loaded, telemetry };
    let reload = reloader.spawn(host.clone(), hangup);
    tokio::spawn(sources::supervise(host.clone()));

    tracing::info!(address = %listener.local_addr()?, "listening; gauges are at /metrics");
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server =
        axum::serve(listener, api::router(host.clone(), reload)).with_graceful_shutdown(async { drop(stopped.await) });
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = host.driver.stopped() => return Err(Failure::Engine),
    }
    tracing::info!("stopping");
    drop(stop);
    let _ = tokio::time::timeout(LAST_REQUESTS, server).await;
    Ok(())
}
