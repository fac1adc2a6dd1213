//! The commands: arguments in, text out.

mod check;
mod compare;
mod constraints;
mod exec;
mod explain;
mod history;
mod init;
mod log;
mod past;
mod pause;
mod remote;
mod replay;
mod routes;
mod run;
mod status;
mod test;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::diagnostic::{Diagnostics, printable};
use crate::formats::timestamp::TimeReader;
use crate::loader::Paths;
use crate::policy::PolicySet;
use crate::time::Time;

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
    Run(Box<run::Arguments>),
    /// Report every error in the policies, or print each rule's equilibrium zone
    Check(PolicyPaths),
    /// Run the tests in *.test.yaml
    Test(test::Arguments),
    /// Run the policies over recorded data or the history in Prometheus, and send nothing
    Replay(Box<replay::Arguments>),
    /// Print the route table: metric, policy and stream
    Routes(routes::Arguments),
    /// Show how each policy of a running host stands, trouble first
    Status(status::Arguments),
    /// Say why a policy did what it did, or why not, now or at a past moment
    Explain(explain::Arguments),
    /// Stop a target from changing its capacity
    Pause(pause::Arguments),
    /// Let a paused target go on
    Resume(pause::Arguments),
    /// Wait for a slot in a pool, run a program in it, and give it back
    Exec(exec::Arguments),
    /// Print what rules may use
    Constraints(PolicyPaths),
    /// Print every function that scripts can call, as a Rhai definition file
    Functions,
    /// Write starter policies, a script and a test; never overwrites
    Init(init::Arguments),
    /// Print the JSON Schema of policy files, for editors
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

enum Failure {
    Policies(Diagnostics),
    Tests(Diagnostics),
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

impl From<remote::AskError> for Failure {
    fn from(error: remote::AskError) -> Failure {
        Failure::Message(error.to_string())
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

fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value).map_err(io::Error::from)?)?)
}

fn write_file(path: &Path, text: &str) -> Result<(), String> {
    std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Writes a file that must not be there yet.
fn create_file(path: &Path, text: &str) -> Result<(), String> {
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Rows in aligned columns.
fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(40));
    let line =
        |row: &[String; N]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

/// The time that a flag gives. A bad one is wrong usage, and ends the process.
fn moment(flag: &str, text: Option<String>, reader: &TimeReader) -> Option<Time> {
    let usage = |why| clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{flag}: {why}\n")).exit();
    text.map(|text| reader.read_relative(&text, crate::host::now()).unwrap_or_else(usage))
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Check(paths) => check::run(paths),
        Command::Replay(arguments) => replay::run(*arguments),
        Command::Test(arguments) => test::run(arguments),
        Command::Constraints(paths) => constraints::run(paths),
        Command::Routes(arguments) => routes::run(arguments),
        Command::Status(arguments) => status::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Pause(arguments) => pause::run(arguments, "pause"),
        Command::Resume(arguments) => pause::run(arguments, "resume"),
        Command::Exec(arguments) => match exec::run(arguments) {
            Ok(status) => return status,
            Err(failure) => Err(failure),
        },
        Command::Functions => print(crate::expr::definitions()),
        Command::Init(arguments) => init::run(arguments),
        Command::Schema => print_json(&crate::policy::schema()),
        Command::Completions { shell } => {
            // Straight into a closed pipe, it would panic.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "trimtab", &mut script);
            io::stdout().write_all(&script).map_err(Failure::Output)
        }
    };
    let message = match result {
        Ok(()) => return ExitCode::SUCCESS,
        // The reader, such as `head`, has seen enough.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) => format!("error: cannot write the output: {error}"),
        Err(Failure::Message(message)) => format!("error: {}", printable(&message)),
        Err(Failure::Tests(errors)) => {
            format!("{}The tests have {}.", errors.coloured(), plural(errors.errors(), "error"))
        }
        Err(Failure::Policies(errors)) => {
            format!("{}The policies have {}.", errors.coloured(), plural(errors.errors(), "error"))
        }
    };
    let _ = writeln!(anstream::stderr(), "{message}");
    ExitCode::FAILURE
}
