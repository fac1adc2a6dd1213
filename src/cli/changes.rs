//! `trimtab changes` and `trimtab rollback`

use clap::Args;
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::control::Sender;
use super::remote::Remote;
use super::{Failure, Format, print, print_json};
use crate::node::Revision;
use crate::views::RolledBack;

#[derive(Args)]
pub struct List {
    /// How many, newest first
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    limit: usize,
    #[command(flatten)]
    owner: Owner,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Args)]
pub struct Rollback {
    /// End the rollback, and run the files again as they are
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
struct Owner {
    /// Only the files of this team
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only the files that belong to no team
    #[arg(long, conflicts_with = "team")]
    administrator: bool,
}

impl Owner {
    fn query(self) -> Vec<(&'static str, String)> {
        self.team.or(self.administrator.then(String::new)).map(|team| ("team", team)).into_iter().collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Listing {
    changes: Vec<Revision>,
    rollbacks: Vec<RolledBack>,
}

#[derive(Deserialize)]
struct Outcome {
    message: String,
    #[serde(default)]
    rollbacks: Vec<RolledBack>,
}

pub fn list(List { limit, owner, format, remote }: List) -> Result<(), Failure> {
    let request = remote.request(Method::GET, &["changes"])?.query(&owner.query()).query(&[("limit", limit)]);
    let listing: Listing = remote.ask(request)?;
    if format == Format::Json {
        return print_json(&listing);
    }
    let mut parts: Vec<String> = listing.rollbacks.iter().map(|rollback| format!("{rollback}\n")).collect();
    for revision in &listing.changes {
        parts.push(format!("{} {}\n{}", revision.time, revision.summary(), revision.diff));
    }
    print(if parts.is_empty() { "There has been no such change.\n".into() } else { parts.join("\n") })
}

pub fn roll_back(Rollback { undo, owner, sender }: Rollback) -> Result<(), Failure> {
    let method = if undo { Method::DELETE } else { Method::POST };
    let Outcome { message, rollbacks } = sender.ask(method, &["rollback"], owner.query())?;
    let lines = std::iter::once(message).chain(rollbacks.iter().map(ToString::to_string));
    print(lines.map(|line| line + "\n").collect::<String>())
}
