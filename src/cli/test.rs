//! `trimtab test`

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::{Failure, plural, print, write_file};
use crate::loader::Paths;
use crate::offline::testing::{self, Mismatch, Test};

#[derive(Args)]
pub struct Arguments {
    /// Tests, policies and scripts, or directories of them; tests alone run on the default policies
    /// [default: policies, and scripts if present]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also write the results here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(Arguments { paths, junit }: Arguments) -> Result<(), Failure> {
    let paths = Paths(paths);
    let (files, report) = paths.tests();
    if files.is_empty() && !report.has_errors() {
        return Err(Failure::Message("no tests found: their files end in .test.yaml".into()));
    }
    let given = paths.read();
    let policies = Arc::new(if given.is_empty() { Paths::default().load() } else { given.compile() }?);
    write!(anstream::stderr(), "{}", policies.warnings.coloured())?;
    let tests = testing::read(&files, &policies, report).map_err(Failure::Tests)?;
    let outcomes: Vec<_> = tests.iter().map(|test| test.run(&policies)).collect();
    let results: Vec<_> = tests.into_iter().zip(outcomes).collect();
    if let Some(path) = junit {
        write_file(&path, &testing::junit(&results))?;
    }
    let failed = results.iter().filter(|(_, mismatches)| !mismatches.is_empty()).count();
    let printed = print_results(&results);
    let count = plural(results.len(), "test");
    // A failed test comes before a failure to print: a reader that has gone away counts as a success.
    if failed > 0 {
        return Err(format!("{failed} of {count} failed").into());
    }
    printed?;
    print(format_args!("\nOK: {count} passed\n"))
}

fn print_results(results: &[(Test, Vec<Mismatch>)]) -> Result<(), Failure> {
    for (test, mismatches) in results {
        let verdict = if mismatches.is_empty() { "ok  " } else { "FAIL" };
        print(format_args!("{verdict} {}: {}\n", test.span.file.name, test.name))?;
        for mismatch in mismatches {
            print(mismatch)?;
        }
    }
    Ok(())
}
