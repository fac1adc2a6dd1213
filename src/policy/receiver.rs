//! The `receivers` section.

use std::path::{Path, PathBuf};

use url::Url;

use super::fields::{Fields, Parsed};
use super::yaml::{Entry, Node};
use super::{Connection, EventKind, PolicySet, Template, connection};
use crate::diagnostic::{Diagnostic, Diagnostics, Report, Span};
use crate::metrics::{Labels, Name};
use crate::time::Duration;

pub const KEYS: &[&str] = &["description", "webhook", "secret_file", "alertmanager", "command", "events", "timeout"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ash", "ksh"];

#[derive(Clone, Debug)]
pub struct Receiver {
    pub name: Name,
    pub kind: ReceiverKind,
    events: Option<Vec<EventKind>>,
    pub timeout: Duration,
    pub connection: Connection,
}

#[derive(Clone, Debug)]
pub enum ReceiverKind {
    Webhook { url: Template, secret_file: Option<PathBuf> },
    Alertmanager(Vec<Url>),
    Command { program: String, arguments: Vec<Template>, span: Span },
}

impl Receiver {
    pub fn takes(&self, event: EventKind) -> bool {
        match &self.events {
            // Whoever missed an add needs to hear it again.
            Some(events) if event == EventKind::Resend && events.contains(&EventKind::Add) => true,
            Some(events) => events.contains(&event),
            None if event.ends_trouble() => !matches!(self.kind, ReceiverKind::Command { .. }),
            None => !matches!(event, EventKind::Arm | EventKind::Disarm),
        }
    }
}

impl PolicySet {
    pub fn receiver(&self, name: &str) -> Option<&Receiver> {
        self.receivers.iter().find(|receiver| &*receiver.name == name)
    }

    /// Whoever can edit a policy must not be able to run any program as the host.
    pub fn check_commands(&self, allowed: &[String]) -> Result<(), Diagnostics> {
        let refusals = self.receivers.iter().filter_map(|receiver| match &receiver.kind {
            ReceiverKind::Command { program, span, .. } if !allowed.contains(program) => {
                let error = Diagnostic::error(span, format!("the program `{program}` is not allowed"));
                Some(error.help(format!("start the host with --allow-command {program}")))
            }
            _ => None,
        });
        let refusals = Diagnostics(refusals.collect());
        if refusals.errors() == 0 { Ok(()) } else { Err(refusals) }
    }
}

pub fn compile(entry: &Entry, report: &Report) -> Option<Receiver> {
    let fields = Fields::of(entry, "a receiver", &[KEYS, connection::KEYS], report)?;
    fields.optional("description", Node::text);
    let (events, connection) = (fields.list("events", Node::choice), Connection::read(&fields));
    let form = fields.one_of(&["webhook", "alertmanager", "command"])?;
    let timeout =
        fields.optional("timeout", Node::period).unwrap_or(Duration::seconds(if form == "command" { 60 } else { 10 }));
    if form != "webhook" {
        fields.refuse(&["secret_file"], "signs a `webhook`");
    }
    let kind = match form {
        "webhook" => ReceiverKind::Webhook {
            secret_file: fields.optional("secret_file", Node::path),
            url: fields.required(form, webhook)?,
        },
        "alertmanager" => ReceiverKind::Alertmanager(fields.list(form, Node::url)?),
        _ => {
            fields.refuse(connection::KEYS, "does not go with `command`");
            fields.required(form, command)?
        }
    };
    Some(Receiver { name: Name::from(&*entry.key), kind, events, timeout, connection })
}

fn webhook(node: &Node) -> Parsed<Template> {
    let url = node.template()?;
    let has_path = url.start().split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
    if url.labels().next().is_some() && !has_path {
        return Err(node.error("a label may stand in the path or query of a URL, not in its host").into());
    }
    let labels =
        Labels::new(url.labels().collect::<std::collections::BTreeSet<_>>().into_iter().map(|label| (label, "x")));
    node.url_from(&url.fill(&labels.unwrap_or_default(), |value| Some(value.into())).unwrap_or_default()).map(|_| url)
}

fn command(node: &Node) -> Parsed<ReceiverKind> {
    let listed = || node.error("a command is a list: [PROGRAM, ARG, …]").help("there is no shell to split it");
    let (first, rest) = node.items()?.split_first().ok_or_else(listed)?;
    if node.text().is_ok_and(|text| text.contains(' ')) {
        return Err(listed().into());
    }
    let program = first.string()?;
    let is_shell =
        |word: &str| Path::new(word).file_name().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell));
    let words = || std::iter::once(first).chain(rest).map(|word| word.text().unwrap_or_default());
    let is_script = |position: usize| {
        let flag = words().nth(position).unwrap_or_default();
        flag.starts_with('-') && flag.contains('c') && !flag.starts_with("--") && words().take(position).any(is_shell)
    };
    // In the script of `sh -c`, a label's value would be code. There `${…}` is left to the shell.
    let argument = |(position, node): (usize, &Node)| {
        if is_script(position) { Ok(Template::plain(node.text()?)) } else { node.template() }
    };
    Ok(ReceiverKind::Command {
        program,
        arguments: rest.iter().enumerate().map(argument).collect::<Parsed<_>>()?,
        span: first.span.clone(),
    })
}
