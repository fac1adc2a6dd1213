//! The binary run again, as a process between `exec` and the program: `exec` starts the guard, the guard starts the
//! keeper, and that starts the launcher, which turns into the program. These are no commands of the parser, which
//! would offer them as completions.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use rustix::process::{Pid, Signal, getppid};

use super::lease::LeasePipe;
use super::{CANNOT_RUN, NOT_FOUND, cannot_start, complain, family, guard, keeper};

const GUARD: &str = "--exec-guard";
const KEEPER: &str = "--exec-keeper";
const LAUNCHER: &str = "--exec-launcher";

pub fn guard(lease: &LeasePipe, time_to_stop: Duration, program: &[OsString]) -> io::Result<Command> {
    let mut command = this_binary(GUARD)?;
    command.arg(lease.number().to_string()).arg(time_to_stop.as_millis().to_string()).args(program);
    Ok(command)
}

pub fn keeper(time_to_stop: Duration, program: &[OsString]) -> io::Result<Command> {
    let mut command = this_binary(KEEPER)?;
    command.arg(time_to_stop.as_millis().to_string()).args(program);
    Ok(command)
}

pub fn launcher(program: &[OsString]) -> io::Result<Command> {
    let mut command = this_binary(LAUNCHER)?;
    command.args(program);
    Ok(command)
}

/// It is told its parent, which may be gone by the time that it could ask.
fn this_binary(role: &str) -> io::Result<Command> {
    // This link still works if an upgrade has replaced the file while the job waited.
    let link = Path::new("/proc/self/exe");
    let mut command = Command::new(if link.exists() { link.into() } else { std::env::current_exe()? });
    // Under another name, so that a signal to all that are called `trimtab` does not pass for one to the job's group.
    command.arg0("job-keeper").arg(role).arg(std::process::id().to_string());
    Ok(command)
}

/// None unless this process was started as a helper.
pub fn run_as_helper() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [role, parent, rest @ ..] = &arguments[..] else { return None };
    let number = |text: &OsString| text.to_str()?.parse::<u64>().ok();
    let parent = Pid::from_raw(number(parent)?.try_into().ok()?)?;
    let status = match (role.to_str()?, rest) {
        (GUARD, [pipe, millis, program @ ..]) => {
            guard::run(parent, number(pipe)?.try_into().ok()?, Duration::from_millis(number(millis)?), program)
        }
        (KEEPER, [millis, program @ ..]) => keeper::run(parent, Duration::from_millis(number(millis)?), program),
        (LAUNCHER, [name, arguments @ ..]) => Ok(launch(parent, name, arguments)),
        _ => return None,
    };
    Some(status.unwrap_or_else(cannot_start).into())
}

/// Becomes the program, bound to die with the keeper. Returns only if it cannot.
fn launch(keeper: Pid, name: &OsString, arguments: &[OsString]) -> u8 {
    family::signal_on_parents_death(Signal::KILL);
    if getppid() != Some(keeper) {
        return CANNOT_RUN;
    }
    let error = Command::new(name).args(arguments).exec();
    complain(format!("cannot run {}: {error}", name.display()));
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
}
