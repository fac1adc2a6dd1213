//! The commands: arguments in, text out.

mod check;
mod constraints;
mod replay;
mod run;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::diagnostic::{Diagnostics, printable};
use crate::loader::Paths;
use crate::policy::PolicySet;

/// A rule host for queues, workers and shared back ends
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the host: evaluate the policies, reload them on change, and export gauges
    Run(run::Arguments),
    /// Report every error in the policies, or print each rule's equilibrium zone
    Check(PolicyPaths),
    /// Run the policies over recorded data, and send nothing
    Replay(replay::Arguments),
    /// Print what rules may use
    Constraints(PolicyPaths),
    /// Print every function that scripts can call, as a Rhai definition file
    Functions,
}

#[derive(Args)]
struct PolicyPaths {
    /// Policy and script files, or directories of them [default: policies, and scripts if present]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl PolicyPaths {
    /// Loads the set, and shows its warnings.
    fn load(self) -> Result<PolicySet, Failure> {
        let policies = Paths(self.paths).load()?;
        write!(anstream::stderr(), "{}", policies.warnings.coloured())?;
        Ok(policies)
    }
}

enum Failure {
    Policies(Diagnostics),
    Message(String),
    Output(io::Error),
}

impl From<Diagnostics> for Failure {
    fn from(diagnostics: Diagnostics) -> Failure {
        Failure::Policies(diagnostics)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure::Message(message)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

/// Writes a result. Whatever users' text is in it cannot steer the terminal.
fn print(text: impl std::fmt::Display) -> Result<(), Failure> {
    Ok(io::stdout().write_all(printable(&text.to_string()).as_bytes())?)
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(arguments) => run::run(arguments),
        Command::Check(paths) => check::run(paths),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Constraints(paths) => constraints::run(paths),
        Command::Functions => print(crate::expr::definitions()),
    };
    let message = match result {
        Ok(()) => return ExitCode::SUCCESS,
        // The reader, such as `head`, has seen enough.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) => format!("error: cannot write the output: {error}"),
        Err(Failure::Message(message)) => format!("error: {}", printable(&message)),
        Err(Failure::Policies(errors)) => {
            format!("{}The policies have {}.", errors.coloured(), plural(errors.errors(), "error"))
        }
    };
    let _ = writeln!(anstream::stderr(), "{message}");
    ExitCode::FAILURE
}
