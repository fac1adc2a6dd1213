//! `trimtab run`

use std::io::IsTerminal;

use clap::Args;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{Failure, Format, PolicyPaths};
use crate::host::{self, Settings};
use crate::loader::Paths;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    paths: PolicyPaths,
    #[command(flatten)]
    settings: Settings,
    #[arg(long, env = "TRIMTAB_LOG_FORMAT", value_enum, default_value_t = Format::Text)]
    log_format: Format,
    /// error, warn, info or debug
    #[arg(long, env = "TRIMTAB_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    // A log that cannot be written, as on a full disk, must not stop the host.
    let log =
        tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(std::io::stderr).with_target(false);
    let log = match arguments.log_format {
        Format::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => log.json().flatten_event(true).boxed(),
    };
    // Only our own: libraries log URLs and headers, which may hold secrets.
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("trimtab", arguments.log_level)).init();
    // A host sleeps between ticks, and would keep what a tick freed until the next one.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    host::run(Paths(arguments.paths.paths), arguments.settings).map_err(|failure| match failure {
        host::Failure::Policies(errors) => Failure::Policies(errors),
        other => Failure::Message(other.to_string()),
    })
}
