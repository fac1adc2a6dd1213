//! `trimtab status`

use clap::Args;
use reqwest::Method;

use super::remote::Remote;
use super::{Failure, Format, print, print_json, table};
use crate::control::Forgetting;
use crate::views::Status;

const MOST_FORGOTTEN_SHOWN: usize = 3;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    remote: Remote,
    /// Only the policies and errors of this team
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

pub fn run(Arguments { remote, team, format }: Arguments) -> Result<(), Failure> {
    let mut status: Status = remote.ask(remote.request(Method::GET, &["status"])?)?;
    if let Some(name) = team {
        status.teams.retain(|team| *team.name == name);
        status.policies.retain(|row| row.team.as_deref() == Some(&name));
        status.rollbacks.retain(|rollback| rollback.team.as_deref().is_none_or(|team| team == name));
        if status.teams.is_empty() {
            return Err(format!("there is no team `{name}`").into());
        }
    }
    if format == Format::Json {
        return print_json(&status);
    }
    let mut parts = Vec::new();
    if let Some(reason) = &status.store_error {
        parts.push(format!("Not ready: {reason}\n"));
    }
    if let Some(jump) = &status.clock_jump {
        parts.push(format!("Check the clock: {jump}\n"));
    }
    parts.extend(status.rollbacks.iter().map(|rollback| format!("{rollback}\n")));
    if let Some(errors) = &status.reload_errors {
        parts.push(format!("The last reload failed, so earlier policies are running:\n{errors}\n"));
    }
    for team in &status.teams {
        parts.extend(team.reload_errors.iter().map(|errors| format!("{}:\n{errors}\n", team.fate())));
    }
    parts.extend(status.delivery_troubles().map(|trouble| trouble + "\n"));
    if !status.forgotten.is_empty() {
        parts.push(latest_forgotten(&status.forgotten));
    }
    let rows = status.policies.iter().map(|row| {
        [
            row.health.to_string(),
            row.kind.to_string(),
            row.name.to_string(),
            row.instances.to_string(),
            row.summary.clone(),
        ]
    });
    parts.push(table(["HEALTH", "KIND", "NAME", "INSTANCES", "STATE"], rows));
    if !status.history.is_empty() {
        parts.push(status.history.iter().map(|reach| format!("{reach}\n")).collect());
    }
    print(parts.join("\n"))
}

/// After a clean-up there are many, and they must not push the trouble off the screen.
fn latest_forgotten(orders: &[Forgetting]) -> String {
    let (earlier, latest) = orders.split_at(orders.len().saturating_sub(MOST_FORGOTTEN_SHOWN));
    let mut lines: Vec<String> = latest.iter().map(Forgetting::to_string).collect();
    if !earlier.is_empty() {
        lines.push(format!("and {} more before that, which `--format json` lists", earlier.len()));
    }
    lines.join("\n") + "\n"
}
