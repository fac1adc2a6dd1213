//! `trimtab replay`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use jiff::tz::TimeZone;

use super::{Failure, Format, PolicyPaths, moment, print};
use crate::diagnostic::printable;
use crate::engine::Budgets;
use crate::formats::gauges;
use crate::formats::timestamp::{DateOrder, TimeReader};
use crate::offline::{DataFile, DataOptions, Decimal, Recording, Replay, Summary};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    paths: PolicyPaths,
    /// CSV or JSON Lines; NAME= names the metric of a CSV that has only a `value` column
    #[arg(long, value_name = "[NAME=]FILE", required = true, num_args = 1..)]
    data: Vec<DataFile>,
    /// When ticks begin [default: the first record]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// When ticks end [default: the last record]
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// A summary, or every decision as a line of JSON
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write the final /metrics page here
    #[arg(long, value_name = "FILE")]
    gauges: Option<PathBuf>,
    /// The IANA zone of times that name none
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = TimeZone::get)]
    timezone: TimeZone,
    /// How to read a date such as 03/04/2026, where the file does not show it
    #[arg(long, value_enum)]
    date_order: Option<DateOrder>,
    /// How to read a number such as 1,234, where the file does not show it
    #[arg(long, value_enum)]
    decimal: Option<Decimal>,
    #[command(flatten)]
    budgets: Budgets,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let times = TimeReader { zone: arguments.timezone, order: arguments.date_order };
    let (from, to) = (moment("--from", arguments.from, &times), moment("--to", arguments.to, &times));
    let policies = Arc::new(arguments.paths.load()?);
    let recording = Recording::read(&arguments.data, &DataOptions { times, decimal: arguments.decimal }, &policies)?;
    let mut replay = Replay::new(policies.clone(), arguments.budgets, &recording, from, to)?;
    let mut summary = Summary::new(policies, &recording, replay.range);
    let mut out = BufWriter::new(io::stdout().lock());
    let end = replay.run(|now, snapshot, effects| {
        for decision in effects.decisions.iter().filter(|_| arguments.format == Format::Json) {
            serde_json::to_writer(&mut out, decision)?;
            writeln!(out)?;
        }
        summary.note(now, snapshot, effects.decisions);
        io::Result::Ok(())
    })?;
    out.flush()?;
    summary.finish(replay.range, &end);
    if let Some(path) = &arguments.gauges {
        std::fs::write(path, gauges::render(&end))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    if arguments.format == Format::Text {
        print(&summary)?;
    }
    Ok([recording.warnings(), summary.warnings()]
        .concat()
        .iter()
        .try_for_each(|warning| writeln!(io::stderr(), "warning: {}", printable(warning)))?)
}
