//! `trimtab status`

use clap::Args;
use reqwest::Method;

use super::remote::Remote;
use super::{Failure, Format, print, print_json, table};
use crate::views::Status;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    remote: Remote,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

pub fn run(Arguments { remote, format }: Arguments) -> Result<(), Failure> {
    let status: Status = remote.ask(remote.request(Method::GET, &["status"])?)?;
    if format == Format::Json {
        return print_json(&status);
    }
    let mut troubles: Vec<String> = status.store_error.iter().map(|reason| format!("Not ready: {reason}\n")).collect();
    troubles.extend(
        status
            .reload_errors
            .iter()
            .map(|errors| format!("The last reload failed, so earlier policies are running:\n{errors}\n")),
    );
    troubles.extend(
        status
            .backlog
            .iter()
            .filter(|(_, count)| **count > 0)
            .map(|(receiver, count)| format!("Waiting for {receiver}: {count}\n")),
    );
    let rows = status.policies.iter().map(|row| {
        [
            row.health.to_string(),
            row.kind.to_string(),
            row.name.to_string(),
            row.instances.to_string(),
            row.summary.clone(),
        ]
    });
    troubles.push(table(["HEALTH", "KIND", "NAME", "INSTANCES", "STATE"], rows));
    print(troubles.join("\n"))
}
