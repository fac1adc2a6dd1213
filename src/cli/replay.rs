//! `trimtab replay`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::destinations::{BadDestination, Destinations};
use super::history::HistoryFlags;
use super::output::warn;
use super::{Failure, Format, PolicyPaths, compare, create_file, print, write_file};
use crate::engine::Budgets;
use crate::formats::gauges;
use crate::loader::{FileKind, Paths};
use crate::offline::{HtmlReport, Replay, ReplayOptions, Run, Summary, testing};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    paths: PolicyPaths,
    /// Compare with the policies in these files or directories, over the same history
    #[arg(long, value_name = "OLD_PATH", num_args = 1..)]
    against: Vec<PathBuf>,
    /// Compare with the teams in this directory [default: those of --teams]
    #[arg(long, value_name = "OLD_DIR")]
    against_teams: Option<PathBuf>,
    /// Write the range as a policy test, to a new file that ends in .test.yaml
    #[arg(long, value_name = "FILE", value_parser = test_file, conflicts_with = "replica_label")]
    save_test: Option<PathBuf>,
    /// A summary, or every decision as a line of JSON
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write the final /metrics page here
    #[arg(long, value_name = "FILE")]
    gauges: Option<PathBuf>,
    /// Write a page of plots here, as HTML that needs nothing else
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    budgets: Budgets,
    #[command(flatten)]
    history: HistoryFlags,
}

fn test_file(text: &str) -> Result<PathBuf, &'static str> {
    let is_test = FileKind::of(text.as_ref()) == Some(FileKind::Test);
    if is_test { Ok(text.into()) } else { Err("it must end in .test.yaml, or it would be loaded as a policy") }
}

impl Arguments {
    /// Where the policies to compare with are, if any are named. What is not named is as for the new ones.
    fn old_paths(&self) -> Option<Paths> {
        if self.against.is_empty() && self.against_teams.is_none() {
            return None;
        }
        let given = if self.against.is_empty() { &self.paths.paths } else { &self.against };
        Some(Paths { given: given.clone(), teams: self.against_teams.clone().or_else(|| self.paths.teams.clone()) })
    }

    /// Fails if one of them is a file that the command line names as an input.
    fn destinations(&self) -> Result<Destinations, BadDestination> {
        let mut destinations = Destinations::default();
        destinations.add_test("--save-test", self.save_test.as_deref())?;
        destinations.add("--gauges", self.gauges.as_deref())?;
        destinations.add("--report", self.report.as_deref())?;
        destinations.spare(self.history.paths())?;
        for paths in [self.paths.clone().into(), Paths::default()].into_iter().chain(self.old_paths()) {
            destinations.spare_policies(&paths)?;
        }
        Ok(destinations)
    }
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let destinations = arguments.destinations()?;
    let old_paths = arguments.old_paths();
    let history = arguments.history.into_history();
    let policies = Arc::new(arguments.paths.load()?);
    let old = old_paths.map(|paths| paths.read().or_scripts_of(&policies).compile()).transpose()?.map(Arc::new);
    for set in old.iter().chain([&policies]) {
        destinations.spare_credentials(set)?;
    }
    let recording = history.read(&policies)?;
    let old_recording = old.as_ref().map(|old| history.read(old)).transpose()?;
    let options = ReplayOptions { from: history.from, to: history.to, budgets: arguments.budgets };
    let mut replay = Replay::beside(&recording, old_recording.as_ref(), options)?;
    let (mut summary, mut decisions) = (Summary::new(&replay), Vec::new());
    let mut report = arguments.report.map(|path| (path, HtmlReport::new(&replay)));
    let keeps_decisions = old.is_some() || arguments.save_test.is_some();
    let lists_decisions = arguments.format == Format::Json && old.is_none();
    let mut out = BufWriter::new(io::stdout().lock());
    let end = replay.run(|tick| {
        if lists_decisions {
            for decision in &tick.effects.decisions {
                serde_json::to_writer(&mut out, decision)?;
                writeln!(out)?;
            }
        }
        if keeps_decisions {
            decisions.extend_from_slice(&tick.effects.decisions);
        }
        if let Some((_, report)) = &mut report {
            report.note(&tick);
        }
        summary.note(tick);
        Ok(())
    })?;
    out.flush()?;
    summary.finish(replay.range, &end);
    let mut warnings = [recording.warnings(), summary.warnings()].concat();
    if let Err(why) = summary.check_read() {
        warn(&warnings)?;
        return Err(why.to_string().into());
    }
    if let Some(path) = &arguments.gauges {
        write_file(path, &gauges::render(&end))?;
    }
    if let Some(path) = &arguments.save_test {
        create_file(path, &testing::as_test(&policies, &recording, replay.range, &decisions)?)?;
    }
    if let Some((path, report)) = report {
        write_file(&path, &report.render(replay.range, &summary, &warnings))?;
    }
    if let Some(old_recording) = &old_recording {
        let options = ReplayOptions { from: Some(replay.range.from), ..options };
        let old = Replay::beside(old_recording, Some(&recording), options)?;
        let new = Run { summary: &summary, decisions: &decisions };
        warnings.extend(compare::run(old, new, replay.range, arguments.format)?);
    } else if arguments.format == Format::Text {
        print(&summary)?;
    }
    Ok(warn(&warnings)?)
}
