//! Commands: no shell, and the decision on standard input.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use crate::decision::Decision;
use crate::node::DeliveryError;
use crate::policy::Template;

/// Ends a command, with all that it started, unless it has finished.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

pub async fn run(program: &str, arguments: &[Template], decision: &Decision) -> Result<(), DeliveryError> {
    let argument = |template: &Template| {
        // At the start of an argument, a dash would make an option of it.
        let is_safe = |value: &str| !(value.contains('\0') || (value.starts_with('-') && template.start().is_empty()));
        template.fill(&decision.labels, |value| is_safe(value).then(|| value.into()))
    };
    let arguments = arguments.iter().map(argument).collect::<Result<Vec<_>, _>>().map_err(DeliveryError::hopeless)?;
    let mut command = tokio::process::Command::new(program);
    // Its output may hold secrets, and a daemon that it starts would keep a pipe open for ever.
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut child =
        command.spawn().map_err(|error| DeliveryError::passing(format!("cannot start {program}: {error}")))?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    if let Some(mut input) = child.stdin.take() {
        let line = serde_json::to_string(decision).unwrap_or_default() + "\n";
        // A command may end without reading its input, and only its status counts.
        let _ = input.write_all(line.as_bytes()).await;
    }
    let status = child.wait().await.map_err(DeliveryError::passing)?;
    // What a finished command has left running is meant to stay.
    group.0 = None;
    if status.success() { Ok(()) } else { Err(DeliveryError::failed(format!("{program} ended with {status}"))) }
}
