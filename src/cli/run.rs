//! `trimtab run`

use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{Failure, PolicyPaths};
use crate::host::{self, Settings};
use crate::loader::Paths;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    paths: PolicyPaths,
    /// The address to serve on
    #[arg(long, env = "TRIMTAB_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7410", value_parser = address)]
    listen: SocketAddr,
    #[arg(long, env = "TRIMTAB_LOG_FORMAT", value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, env = "TRIMTAB_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|_| "expected HOST:PORT, such as 127.0.0.1:7410")?;
    found.next().ok_or_else(|| "the name has no address".into())
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let log = match arguments.log_format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => log.json().flatten_event(true).boxed(),
    };
    // Only our own: libraries log URLs and headers, which may hold secrets.
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("trimtab", arguments.log_level)).init();
    host::run(Settings { paths: Paths(arguments.paths.paths), listen: arguments.listen }).map_err(|failure| {
        match failure {
            host::Failure::Policies(errors) => Failure::Policies(errors),
            other => Failure::Message(other.to_string()),
        }
    })
}
