//! `trimtab test`

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::destinations::Destinations;
use super::picks::Picks;
use super::{Failure, plural, print, write_file};
use crate::diagnostic::{Diagnostics, SourceFile};
use crate::loader::{Files, Owner, Paths};
use crate::offline::testing::{self, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// Tests, policies and scripts, or directories of them; tests alone run on the default policies
    /// [default: policies, and scripts if present]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A directory with a folder for each team; a PATH in it picks among the tests
    #[arg(long, env = "TRIMTAB_TEAMS", value_name = "DIR")]
    teams: Option<PathBuf>,
    /// Also write the results here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(Arguments { paths, teams, junit }: Arguments) -> Result<(), Failure> {
    let mut paths = Paths { given: paths, teams };
    let mut destinations = Destinations::default();
    destinations.add("--junit", junit.as_deref())?;
    destinations.spare_policies(&paths)?;
    destinations.spare_policies(&Paths::default())?;
    let picks = Picks::take_from(&mut paths)?;
    let suites = suites(&paths.read_tests(), &picks);
    if suites.is_empty() {
        return Err(Failure::Message("no tests found: their files end in .test.yaml".into()));
    }
    let mut given = paths.read();
    if !given.owners().any(Option::is_none) {
        given = Paths { given: Vec::new(), ..paths }.read();
    }
    let (policies, refusals) = picks.load(&given)?;
    destinations.spare_credentials(&policies)?;
    write!(anstream::stderr(), "{}", policies.warnings.coloured())?;

    // A fault in one owner's policies or tests keeps no other's tests from running.
    let (whole, mut results, mut faults) = (Arc::new(policies), Vec::new(), Diagnostics::default());
    for (owner, files) in suites.into_iter().filter(|(owner, _)| !refusals.0.contains_key(owner)) {
        // A team is tested without the others, unless the constraints need them.
        let alone = owner.is_some().then(|| given.only(&owner).compile().ok()).flatten();
        let policies = alone.map_or_else(|| whole.clone(), Arc::new);
        match files.and_then(|files| testing::run(&files, &policies)) {
            Ok(outcomes) => results.extend(outcomes),
            Err(more) => faults.0.extend(more.0),
        }
    }
    let outcome = if results.is_empty() { Ok(()) } else { report(&results, junit) };
    refusals.into_result()?;
    if !faults.0.is_empty() {
        return Err(Failure::Tests(faults));
    }
    outcome?;
    print(format_args!("\nOK: {} passed\n", plural(results.len(), "test")))
}

fn report(results: &[Outcome], junit: Option<PathBuf>) -> Result<(), Failure> {
    if let Some(path) = junit {
        write_file(&path, &testing::junit(results))?;
    }
    let failed = results.iter().filter(|test| !test.mismatches.is_empty()).count();
    let printed = print_results(results);
    let count = plural(results.len(), "test");
    // A failed test comes before a failure to print: a reader that has gone away counts as a success.
    if failed > 0 {
        return Err(format!("{failed} of {count} failed").into());
    }
    printed
}

/// An owner's test files, or what could not be read of them.
type Suite = (Owner, Result<Vec<Arc<SourceFile>>, Diagnostics>);

fn suites(files: &Files, picks: &Picks) -> Vec<Suite> {
    let picked =
        |tests: &[Arc<SourceFile>]| tests.iter().filter(|file| picks.has_file(file.name.as_ref())).cloned().collect();
    let suites =
        files.owners().filter(|owner| picks.has(owner)).map(|owner| (owner.clone(), files.tests(owner).map(picked)));
    suites.filter(|(_, files)| !files.as_ref().is_ok_and(Vec::is_empty)).collect()
}

fn print_results(results: &[Outcome]) -> Result<(), Failure> {
    for test @ Outcome { mismatches, .. } in results {
        let verdict = if mismatches.is_empty() { "ok  " } else { "FAIL" };
        print(format_args!("{verdict} {}: {}\n", test.span.file.name, test.name))?;
        for mismatch in mismatches {
            print(mismatch)?;
        }
    }
    Ok(())
}
