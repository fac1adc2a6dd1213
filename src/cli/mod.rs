//! The commands: arguments in, text out.

mod changes;
mod check;
mod compare;
mod constraints;
mod control;
mod destinations;
mod eval;
mod exec;
mod explain;
mod failure;
mod history;
mod import;
mod init;
mod log;
mod output;
mod past;
mod picks;
mod remote;
mod replay;
mod routes;
mod run;
mod status;
mod test;
mod tune;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use self::failure::Failure;
use self::output::{create_file, plural, print, print_json, table, write_file};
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
    /// Search history for the cheapest setting that serves enough, and print it as a diff
    Tune(Box<tune::Arguments>),
    /// Print the route table: metric, policy and stream
    Routes(routes::Arguments),
    /// Show how each policy of a running host stands, trouble first
    Status(status::Arguments),
    /// Say why a policy did what it did, or why not, or where the number of a metric comes from
    Explain(explain::Arguments),
    /// Print the result of an expression, on given values or on the data of a running host
    Eval(Box<eval::Arguments>),
    /// Stop a target from changing its capacity
    Pause(control::Pause),
    /// Hold a target at a size for a time, whatever its rules and limits say
    Set(control::Set),
    /// End a target's pause, and the sizes that were set
    Resume(control::Resume),
    /// Hold back the messages of an alert or a watchdog for a time
    Silence(control::Silence),
    /// End a silence, and send what still fires
    Unsilence(control::Named),
    /// Stop waiting for a series that will not return
    Forget(control::Named),
    /// List the reloads, with their time and diff
    Changes(changes::List),
    /// Run the policies of before the last change, until the files next change
    Rollback(changes::Rollback),
    /// Wait for a slot in a pool, run a program in it, and give it back
    Exec(exec::Arguments),
    /// Print the constraints, and what rules may use
    Constraints(PolicyPaths),
    /// Print every function that scripts can call, as a Rhai definition file
    Functions,
    /// Write starter policies, a script and a test; never overwrites
    Init(init::Arguments),
    /// Turn HorizontalPodAutoscalers, KEDA ScaledObjects and Prometheus alert rules into policies that send nothing
    Import(import::Arguments),
    /// Print the JSON Schema of policy files, for editors
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone)]
struct PolicyPaths {
    /// Policy and script files, or directories of them [default: policies, and scripts if present]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A directory with a folder for each team; PATH is then the administrator's
    #[arg(long, env = "TRIMTAB_TEAMS", value_name = "DIR")]
    teams: Option<PathBuf>,
}

impl From<PolicyPaths> for Paths {
    fn from(PolicyPaths { paths, teams }: PolicyPaths) -> Paths {
        Paths { given: paths, teams }
    }
}

impl PolicyPaths {
    /// Loads the set, and shows its warnings.
    fn load(self) -> Result<PolicySet, Failure> {
        let mut paths = Paths::from(self);
        let (policies, refusals) = picks::Picks::take_from(&mut paths)?.load(&paths.read())?;
        refusals.into_result()?;
        write!(anstream::stderr(), "{}", policies.warnings.coloured())?;
        Ok(policies)
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// The time that a flag gives. A bad one is wrong usage, and ends the process.
fn moment(flag: &str, text: Option<String>, reader: &TimeReader) -> Option<Time> {
    match reader.read_relative(&text?, crate::host::now()) {
        Ok(time) => Some(time),
        Err(why) => clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{flag}: {why}\n")).exit(),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // Written straight into a closed pipe, it would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "trimtab", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn main() -> ExitCode {
    // Before any thread is started, as the keeper of a job must have only one.
    if let Some(status) = exec::run_as_helper() {
        return status;
    }
    // The size of the main thread's stack is not ours to choose.
    let command = std::thread::Builder::new().stack_size(crate::expr::STACK_SIZE).spawn(run_command);
    command.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
}

fn run_command() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Check(paths) => check::run(paths),
        Command::Replay(arguments) => replay::run(*arguments),
        Command::Tune(arguments) => tune::run(*arguments),
        Command::Test(arguments) => test::run(arguments),
        Command::Constraints(paths) => constraints::run(paths),
        Command::Routes(arguments) => routes::run(arguments),
        Command::Status(arguments) => status::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Eval(arguments) => eval::run(*arguments),
        Command::Pause(arguments) => control::pause(arguments),
        Command::Set(arguments) => control::set(arguments),
        Command::Resume(arguments) => control::resume(arguments),
        Command::Silence(arguments) => control::silence(arguments),
        Command::Unsilence(arguments) => control::unsilence(arguments),
        Command::Forget(arguments) => control::forget(arguments),
        Command::Changes(arguments) => changes::list(arguments),
        Command::Rollback(arguments) => changes::roll_back(arguments),
        Command::Exec(arguments) => match exec::run(arguments) {
            Ok(status) => return status,
            Err(failure) => Err(failure),
        },
        Command::Functions => print(crate::expr::definitions()),
        Command::Init(arguments) => init::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Schema => print_json(&crate::policy::schema()),
        Command::Completions { shell } => completions(shell),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
