//! `trimtab pause`, `set`, `resume`, `silence`, `unsilence` and `forget`

use clap::Args;
use reqwest::Method;
use serde::Deserialize;

use super::remote::{Remote, label, picking};
use super::{Failure, print};
use crate::decision::Decision;
use crate::policy::EventKind;
use crate::time::Duration;

/// Of the decisions that come of one command.
const MOST_SHOWN: usize = 20;

#[derive(Args)]
pub struct Pause {
    /// A target
    name: String,
    /// For how long, such as 2h [default: until `resume`]
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Duration>,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Set {
    /// A target
    name: String,
    /// Its size. Each capacity of a target with `by` gets it, unless --label picks some
    size: u32,
    #[command(flatten)]
    span: Span,
}

#[derive(Args)]
pub struct Silence {
    /// An alert or a watchdog, as NAME or KIND/NAME
    name: String,
    #[command(flatten)]
    span: Span,
}

#[derive(Args)]
pub struct Resume {
    /// A target
    name: String,
    /// End only its pause, or only the sizes that were set
    #[arg(long, value_parser = ["pause", "set"])]
    only: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

/// For the commands that take no more than that.
#[derive(Args)]
pub struct Named {
    /// The policy, as NAME or KIND/NAME; for `forget` also a metric
    name: String,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
struct Span {
    /// For how long, such as 2h
    #[arg(long = "for", value_name = "DURATION")]
    duration: Duration,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
struct Scope {
    /// Only what has this label
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Sender {
    /// Why, for whoever looks next
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

type Query = Vec<(&'static str, String)>;

#[derive(Deserialize)]
struct Answer {
    message: String,
    notes: Vec<String>,
    decisions: Vec<Decision>,
}

impl Sender {
    pub fn ask<T: serde::de::DeserializeOwned>(
        self,
        method: Method,
        path: &[&str],
        mut query: Query,
    ) -> Result<T, Failure> {
        query.extend(self.reason.map(|reason| ("reason", reason)));
        Ok(self.remote.ask(self.remote.request(method, path)?.query(&query))?)
    }

    fn order(self, path: &[&str], query: Query) -> Result<(), Failure> {
        let Answer { message, notes, mut decisions } = self.ask(Method::POST, path, query)?;
        // The message stands for the control itself.
        decisions.retain(|decision| !decision.event.is_control() || decision.event == EventKind::Forget);
        let mut lines = vec![message];
        lines.extend(decisions.iter().take(MOST_SHOWN).map(|decision| match decision.event {
            EventKind::Forget => format!("  {} {}: {}", decision.kind, decision.name, decision.reason),
            _ => format!("  {decision}"),
        }));
        if decisions.len() > MOST_SHOWN {
            lines.push(format!("  … and {} more", decisions.len() - MOST_SHOWN));
        }
        lines.extend(notes);
        print(lines.join("\n") + "\n")
    }
}

impl Scope {
    fn order(self, path: &[&str], query: Query) -> Result<(), Failure> {
        self.sender.order(path, [query, picking(&self.label, None)].concat())
    }
}

fn lasting(duration: Duration) -> (&'static str, String) {
    ("for", duration.to_string())
}

pub fn pause(Pause { name, duration, sender }: Pause) -> Result<(), Failure> {
    sender.order(&["targets", &name, "pause"], duration.into_iter().map(lasting).collect())
}

pub fn set(Set { name, size, span: Span { duration, scope } }: Set) -> Result<(), Failure> {
    scope.order(&["targets", &name, "set"], vec![("size", size.to_string()), lasting(duration)])
}

pub fn resume(Resume { name, only, scope }: Resume) -> Result<(), Failure> {
    scope.order(&["targets", &name, "resume"], only.into_iter().map(|only| ("only", only)).collect())
}

pub fn silence(Silence { name, span: Span { duration, scope } }: Silence) -> Result<(), Failure> {
    scope.order(&["silence", &name], vec![lasting(duration)])
}

pub fn unsilence(Named { name, scope }: Named) -> Result<(), Failure> {
    scope.order(&["unsilence", &name], Vec::new())
}

pub fn forget(Named { name, scope }: Named) -> Result<(), Failure> {
    scope.order(&["forget", &name], Vec::new())
}
