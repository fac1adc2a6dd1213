//! `trimtab tune`

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::destinations::Destinations;
use super::history::{HistoryFlags, progress_bar};
use super::output::{aligned, warn};
use super::{Failure, Format, PolicyPaths, print, print_json, write_file};
use crate::engine::Budgets;
use crate::loader::Paths;
use crate::offline::ReplayOptions;
use crate::offline::tuning::diff::{self, NoDiff, OnDisk};
use crate::offline::tuning::{Choice, Search, TrialInput, Vary, Verdict, json, report, tables, words};
use crate::policy::parse_part;
use crate::time::Duration;

const TWO_THIRDS: f64 = 2.0 / 3.0;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    paths: PolicyPaths,
    /// A parameter or the path of a key, and its values: JobsPerWorker=5..50, targets.api.cooldown.reduce=1m,5m,15m,
    /// or with a step rules.cpu.track.average=0.5..0.9:0.05
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    vary: Vec<Vary>,
    /// The part of the demand to serve [default: the rule's `serve`, or else what the present policy served]
    #[arg(long, value_name = "PERCENT", value_parser = goal)]
    serve: Option<f64>,
    /// How long the work of a backlog may wait, and still count as served [default: as long as under the present policy]
    #[arg(long, value_name = "DURATION")]
    wait: Option<Duration>,
    /// A target to tune [default: all that the variations bear on]
    #[arg(long, value_name = "NAME")]
    target: Vec<String>,
    /// The earlier part of the history, on which the choice is made [default: two thirds]
    #[arg(long, value_name = "PERCENT", value_parser = earlier_part)]
    choose_on: Option<f64>,
    /// Tables and a diff, or every setting's figures as JSON
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Plot the trade-off here, as HTML that needs nothing else
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// How many settings to run at a time [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    budgets: Budgets,
    #[command(flatten)]
    history: HistoryFlags,
}

fn goal(text: &str) -> Result<f64, String> {
    Some(parse_part(text)?)
        .filter(|&part| part > 0.0 && part <= 1.0)
        .ok_or("it must be above 0%, and at most 100%".into())
}

fn earlier_part(text: &str) -> Result<f64, String> {
    Some(parse_part(text)?).filter(|&part| part > 0.0 && part < 1.0).ok_or("it must be above 0%, and below 100%".into())
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let mut destinations = Destinations::default();
    destinations.add("--report", arguments.report.as_deref())?;
    destinations.spare(arguments.history.paths())?;
    for paths in [arguments.paths.clone().into(), Paths::default()] {
        destinations.spare_policies(&paths)?;
    }
    let mut history = arguments.history.into_history();
    let present = Arc::new(arguments.paths.load()?);
    destinations.spare_credentials(&present)?;
    let threads = arguments.jobs.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let search = Search::new(present.clone(), arguments.vary, &arguments.target, threads)?;

    let options = ReplayOptions { from: history.from, to: history.to, budgets: arguments.budgets };
    history.from = history.from.map(|from| from - search.further_back);
    let recording = history.read(&present)?;
    let earlier = arguments.choose_on.unwrap_or(TWO_THIRDS);
    let input = TrialInput { recording: &recording, options, earlier, serve: arguments.serve, wait: arguments.wait };
    let bar = progress_bar(search.runs() as u64, "{pos} of {len} settings, {eta} left");
    let trials = search.run(&input, || bar.inc(1))?;
    drop(bar);

    let choice = Choice::new(&search, &trials);
    let diff = diff_of(&choice);
    let shown = diff.as_deref().ok().filter(|diff| !diff.is_empty());
    match arguments.format {
        Format::Json => print_json(&json(&choice, shown))?,
        Format::Text => print_text(&choice, shown)?,
    }
    if let Some(path) = &arguments.report {
        write_file(path, &report(&choice, shown))?;
    }
    let mut warnings = words::warnings(&choice);
    warnings.extend(shown.and_then(|_| out_of_reach(&choice)));
    warnings.extend(diff.err().map(|why| why.to_string()));
    warn(&warnings)?;
    match choice.verdict {
        Verdict::Change | Verdict::KeepPresent => Ok(()),
        Verdict::NoneMeetsGoal => Err(Failure::Message("no setting meets the goal".into())),
    }
}

/// `patch` takes no absolute path.
fn from_here(name: &str) -> &Path {
    Path::new(name).strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(Path::new(name))
}

/// A warning if the diff names a file that the tools will not touch.
fn out_of_reach(choice: &Choice) -> Option<String> {
    let leads_out = |part: Component| matches!(part, Component::ParentDir | Component::RootDir);
    let (file, _) = choice.edits().into_iter().find(|(old, _)| from_here(&old.name).components().any(leads_out))?;
    Some(format!(
        "`patch` and `git apply` refuse the path {}, which leads out of this folder; run `tune` in one that holds it",
        file.name
    ))
}

fn diff_of(choice: &Choice) -> Result<String, NoDiff> {
    let mut text = String::new();
    for (old, new) in choice.edits() {
        let (path, on_disk) = (from_here(&old.name), std::fs::read_to_string(&old.name).unwrap_or_default());
        text += &diff::unified(&old, &new, &OnDisk { path, text: &on_disk })?;
    }
    Ok(text)
}

/// The diff comes last, so that all of it can be piped to `patch`.
fn print_text(choice: &Choice, diff: Option<&str>) -> Result<(), Failure> {
    let lines = |lines: Vec<String>| lines.join("\n") + "\n";
    let tables = [tables::trade_off(choice), tables::later_part(choice)].map(|table| aligned(&table));
    print([lines(words::preamble(choice)), tables.join("\n"), lines(words::conclusions(choice))].join("\n"))?;
    match diff {
        Some(diff) if io::stdout().is_terminal() => print(format!("\n{}", diff.replace("\r\n", "\n"))),
        // With its tabs and carriage returns spelled out, it would not apply.
        Some(diff) => Ok(write!(io::stdout(), "\n{diff}")?),
        None => Ok(()),
    }
}
