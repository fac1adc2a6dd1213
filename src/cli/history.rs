//! Where the data of `replay` and `tune` comes from: files, or else the `prometheus` sources.

use std::path::Path;
use std::sync::Arc;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;

use super::output::warn;
use super::{Failure, moment, past};
use crate::diagnostic::printable;
use crate::formats::records::Record;
use crate::formats::timestamp::{DateOrder, TimeReader};
use crate::host;
use crate::offline::{DataError, DataFile, DataOptions, Decimal, Recording, read_files};
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

/// A longer range is a time that was mistyped, and would ask a server for pages without end.
const LONGEST: Duration = Duration::hours(24 * 3660);
const BAR_STEPS: f64 = 1000.0;

#[derive(Args)]
#[command(next_help_heading = "History")]
pub struct HistoryFlags {
    /// CSV, JSON Lines or another tool's export; NAME= names its metric, perhaps with labels, or the pool of its jobs
    /// [default: the history in the `prometheus` sources]
    #[arg(long, value_name = "[NAME=]FILE", num_args = 1..)]
    data: Vec<DataFile>,
    /// When ticks begin: a time, or how long ago, such as 14d [default: the first record]
    #[arg(long, value_name = "TIME", required_unless_present = "data")]
    from: Option<String>,
    /// When ticks end [default: the last record, or without --data now]
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// The IANA zone of times that name none
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = TimeZone::get)]
    timezone: TimeZone,
    /// How to read a date such as 03/04/2026, where the file does not show it
    #[arg(long, value_enum)]
    date_order: Option<DateOrder>,
    /// How to read a number such as 1,234, where the file does not show it
    #[arg(long, value_enum)]
    decimal: Option<Decimal>,
    /// A column that tells series apart, where the file leaves a doubt
    #[arg(long, value_name = "COLUMN")]
    label: Vec<String>,
    /// A column or a metric of the files to leave out
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// The unit that the policies mean, such as ms or B, for values that a file shows in others
    #[arg(long)]
    unit: Vec<String>,
    /// A further label that tells the servers of a Prometheus pair apart, as for `run`
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    replica_label: Vec<String>,
}

pub struct History {
    files: Vec<DataFile>,
    options: DataOptions,
    replica_labels: Vec<String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
}

impl HistoryFlags {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.data.iter().map(|file| file.path.as_path())
    }

    pub fn into_history(self) -> History {
        let times = TimeReader { zone: self.timezone, order: self.date_order };
        let (from, to) = (moment("--from", self.from, &times), moment("--to", self.to, &times));
        // Files end with their last record, and the sources with the present.
        let to = if self.data.is_empty() { Some(to.unwrap_or_else(host::now)) } else { to };
        let options =
            DataOptions { times, decimal: self.decimal, labels: self.label, ignored: self.ignore, units: self.unit };
        History { files: self.data, options, replica_labels: self.replica_label, from, to }
    }
}

impl History {
    /// Each set reads it in its own way, since two may differ in their metrics and queries.
    pub fn read(&self, policies: &Arc<PolicySet>) -> Result<Recording, Failure> {
        let mut recording = match (self.from, self.to) {
            (Some(from), Some(to)) if self.files.is_empty() => History::fetch(policies, from, to)?,
            _ => read_files(&self.files, &self.options, policies)?,
        };
        recording.replica_labels.clone_from(&self.replica_labels);
        Ok(recording)
    }

    fn fetch(policies: &Arc<PolicySet>, from: Time, to: Time) -> Result<Recording, Failure> {
        if from > to || to - from > LONGEST {
            return Err(format!("from {from} to {to} is not a range of up to ten years; check --from and --to").into());
        }
        let bar = progress_bar(BAR_STEPS as u64, "{percent:>3}% {wide_msg}");
        let fetched = past::fetch(policies, from, to, |metric, done| {
            bar.set_position(bar.position().max((done * BAR_STEPS) as u64));
            bar.set_message(printable(metric));
        });
        bar.finish_and_clear();
        let past::Fetched { samples, unrecorded } = fetched.map_err(|why| why.to_string())?;
        for name in unrecorded {
            warn(&[format!(
                "`{name}` comes from a source that has no history, so it is unknown; only --data can give it"
            )])?;
        }
        if samples.is_empty() {
            let wanted: Vec<String> = policies.wanted().iter().take(20).map(ToString::to_string).collect();
            return Err(format!("from {from} to {to}, the sources hold none of: {}", wanted.join(", ")).into());
        }
        Ok(Recording::of(samples.into_iter().map(Record::Sample), None, policies).map_err(DataError::from)?)
    }
}

/// It draws only on a terminal, with `words` as the template of what follows the bar, and leaves nothing behind.
pub fn progress_bar(steps: u64, words: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{bar:30}} {words}"));
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(steps).with_style(style).with_finish(ProgressFinish::AndClear)
}
