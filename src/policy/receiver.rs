//! The `receivers` section.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use strum::VariantNames;
use url::Url;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Body, Connection, EventKind, PolicySet, Program, Section, Template, common, connection};
use crate::metrics::{Labels, Name};
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a receiver",
    keys: &[
        Key::new("webhook", Shape::SecretUrl, "The URL to [post each decision to](receivers.md#webhooks)."),
        Key::new("webhook_file", Shape::Secret, "A file that holds the URL, in place of `webhook`.").names_a_file(),
        Key::new("secret_file", Shape::Secret, "A file that holds the key to sign a `webhook` with.").names_a_file(),
        Key::new(
            "body",
            Shape::Expression,
            "For a `webhook`: an expression whose result is [sent as JSON](receivers.md#a-body-of-your-own).",
        )
        .derived_default("the decision"),
        Key::new("body_files", Shape::Map(&Shape::Secret), "Fields of the `body` whose values are read from files.")
            .names_a_file(),
        Key::new(
            "alertmanager",
            Shape::List(&Shape::Url),
            "The URL of every [Alertmanager](receivers.md#alertmanager) of a cluster.",
        ),
        Key::new(
            "command",
            Shape::Command,
            "A [program](receivers.md#commands) and its arguments. The host needs `--allow-command`.",
        )
        .not_for_teams("runs a program on the host"),
        Key::new(
            "events",
            Shape::List(&Shape::Word(EventKind::VARIANTS)),
            "The events that it gets. By default, a command also goes without `recover` and `resolve`. If you list \
             `add`, it gets `resend` too.",
        )
        .derived_default("all but `arm`, `disarm` and [controls](on-call.md)"),
        Key::new("timeout", Shape::Duration, "How long one attempt may take. For a command the default is `1m`.")
            .default("10s"),
        common::DESCRIPTION,
    ],
    includes: &[&connection::KEYS],
};

const COMMAND_TIMEOUT: Duration = Duration::minutes(1);
const MOST_AT_ONCE: usize = 64;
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
    Webhook(Webhook),
    Alertmanager(Vec<Url>),
    Command { program: Program, arguments: Vec<Template> },
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: WebhookUrl,
    pub secret_file: Option<PathBuf>,
    pub body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WebhookUrl {
    Written(Template),
    /// It is read for each message, and has no labels.
    InFile(PathBuf),
}

impl Webhook {
    pub fn has_one_url(&self) -> bool {
        match &self.url {
            WebhookUrl::Written(url) => url.labels().next().is_none(),
            WebhookUrl::InFile(_) => true,
        }
    }

    fn body_files(&self) -> &[(String, PathBuf)] {
        self.body.as_ref().map_or(&[], |body| &body.files)
    }

    /// Each with the key that names it.
    pub(super) fn files(&self) -> Vec<(&'static str, &Path)> {
        let mut files: Vec<_> = self.body_files().iter().map(|(_, file)| ("body_files", file.as_path())).collect();
        files.extend(self.secret_file.as_deref().map(|file| ("secret_file", file)));
        if let WebhookUrl::InFile(file) = &self.url {
            files.push(("webhook_file", file));
        }
        files
    }
}

impl Receiver {
    /// The names of the hosts that it sends to.
    pub fn hosts(&self) -> Vec<String> {
        let urls = match &self.kind {
            ReceiverKind::Webhook(Webhook { url: WebhookUrl::Written(url), .. }) => {
                Url::parse(with_stand_ins(url, "x").trim()).into_iter().collect()
            }
            ReceiverKind::Alertmanager(urls) => urls.clone(),
            ReceiverKind::Webhook(Webhook { url: WebhookUrl::InFile(_), .. }) | ReceiverKind::Command { .. } => {
                Vec::new()
            }
        };
        self.connection.hosts(&urls)
    }

    /// Whether both are one service. Some, like PagerDuty, have one URL for all, and a key in the body or a header.
    pub fn has_same_destination(&self, other: &Receiver) -> bool {
        match (&self.kind, &other.kind) {
            (ReceiverKind::Webhook(own), ReceiverKind::Webhook(theirs)) => {
                own.url == theirs.url
                    && own.body_files() == theirs.body_files()
                    && self.connection.has_same_account(&other.connection)
            }
            (
                ReceiverKind::Command { program, arguments },
                ReceiverKind::Command { program: other, arguments: others },
            ) => (program, arguments) == (other, others),
            (ReceiverKind::Alertmanager(own), ReceiverKind::Alertmanager(other)) => own == other,
            (ReceiverKind::Webhook(_) | ReceiverKind::Command { .. } | ReceiverKind::Alertmanager(_), _) => false,
        }
    }

    /// Where instances have URLs of their own, one that is slow must not hold up the others.
    pub fn most_at_once(&self) -> usize {
        match &self.kind {
            ReceiverKind::Webhook(webhook) if !webhook.has_one_url() => MOST_AT_ONCE,
            ReceiverKind::Webhook(_) | ReceiverKind::Alertmanager(_) | ReceiverKind::Command { .. } => 1,
        }
    }

    /// Whether, when it joins or leaves a policy, it is told with this event how things stand. An Alertmanager never is: it
    /// is kept in step with the troubles anyway, and would take a capacity for an alert.
    pub fn is_greeted_with(&self, event: EventKind) -> bool {
        self.takes(event) && !matches!(self.kind, ReceiverKind::Alertmanager(_))
    }

    pub fn takes(&self, event: EventKind) -> bool {
        match &self.events {
            // Whoever missed an add needs to hear it again.
            Some(events) if event == EventKind::Resend && events.contains(&EventKind::Add) => true,
            Some(events) => events.contains(&event),
            None if event.ends_trouble() => !matches!(self.kind, ReceiverKind::Command { .. }),
            None => !matches!(event, EventKind::Arm | EventKind::Disarm) && !event.is_control(),
        }
    }
}

impl PolicySet {
    pub fn receiver(&self, name: &str) -> Option<&Receiver> {
        let position = self.receivers.binary_search_by(|receiver| (*receiver.name).cmp(name)).ok()?;
        self.receivers.get(position)
    }
}

impl Compiler<'_> {
    pub fn receiver(&mut self, entry: &Entry) -> Option<Receiver> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        fields.optional("description", Node::text);
        let name = Name::from(&*entry.key);
        let events = fields.list("events", Node::choice);
        let connection = Connection::read(&fields);
        let form = fields.one_of(&["webhook", "webhook_file", "alertmanager", "command"])?;
        let timeout = if form == "command" && !fields.has("timeout") {
            COMMAND_TIMEOUT
        } else {
            fields.value("timeout", Node::period)
        };
        if !matches!(form, "webhook" | "webhook_file") {
            fields.refuse(&["secret_file"], "signs a `webhook`");
            fields.refuse(&["body", "body_files"], "goes with `webhook`");
        }
        let kind = match form {
            "webhook" | "webhook_file" => {
                let body = self.body(&fields);
                self.meanings.extend(body.iter().map(|body| ((Section::Receivers, name.clone()), body.meaning())));
                let secret_file = fields.optional("secret_file", Node::path);
                let url = if form == "webhook" {
                    WebhookUrl::Written(fields.required(form, webhook)?)
                } else {
                    WebhookUrl::InFile(fields.required(form, webhook_file)?)
                };
                ReceiverKind::Webhook(Webhook { url, secret_file, body })
            }
            "alertmanager" => ReceiverKind::Alertmanager(fields.list(form, Node::url)?),
            _ => {
                fields.refuse(&connection::KEYS.names(), "does not go with `command`");
                fields.required(form, command)?
            }
        };
        Some(Receiver { name, kind, events, timeout, connection })
    }
}

fn webhook(node: &Node) -> Parsed<Template> {
    let url = node.template()?;
    let has_path = url.start().split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
    let misplaced = || Err(node.error("a label may stand in the path or query of a URL, not in its host").into());
    if url.labels().next().is_some() && !has_path {
        return misplaced();
    }
    // A parser skips slashes and more, so only it can tell where the host ends.
    let [one, other] = ["x", "y"].map(|value| node.url_from(&with_stand_ins(&url, value)));
    if one?.origin() == other?.origin() { Ok(url) } else { misplaced() }
}

/// The name of a file that cannot be read is logged, and a URL may be a secret.
fn webhook_file(node: &Node) -> Parsed<PathBuf> {
    if node.text()?.contains("://") {
        return Err(node.error("`webhook_file` takes the name of a file; a URL goes under `webhook`").into());
    }
    node.path()
}

/// Labels are known only with a decision.
fn with_stand_ins(url: &Template, value: &str) -> String {
    let names: BTreeSet<&str> = url.labels().collect();
    let stand_ins = Labels::new(names.into_iter().map(|name| (name, value))).unwrap_or_default();
    url.fill(&stand_ins, |value| Some(value.into())).unwrap_or_default()
}

fn command(node: &Node) -> Parsed<ReceiverKind> {
    let (program, rest) = node.command()?;
    let mut words = vec![program.name.as_str()];
    let mut arguments = Vec::new();
    for argument in rest {
        let word = argument.text()?;
        // In the script of `sh -c`, a label's value would be code. There `${…}` is left to the shell.
        arguments.push(if precede_a_script(&words) { Template::plain(word) } else { argument.template()? });
        words.push(word);
    }
    Ok(ReceiverKind::Command { program, arguments })
}

/// Whether the words name a shell, and end in a flag such as `-c` or `-ec`.
fn precede_a_script(words: &[&str]) -> bool {
    let Some((flag, earlier)) = words.split_last() else { return false };
    let is_shell =
        |word: &&str| Path::new(word).file_name().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell));
    flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c') && earlier.iter().any(is_shell)
}
