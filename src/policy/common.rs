//! The keys of several kinds of policy.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::Fields;
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Section, reading};
use crate::diagnostic::Span;
use crate::metrics::Name;
use crate::time::Duration;

pub const DEFAULT_EVERY: Duration = Duration::minutes(1);
pub const DEFAULT_STREAM: &str = "default";

pub const DESCRIPTION: Key = Key::new("description", Shape::Prose, "What it is for.");
pub const GAUGES: Key = Key::new(
    "gauges",
    Shape::Choice(Gauges::VARIANTS),
    "`instances` exports gauges for each set of labels. [`summary`](running.md#gauges) exports only how many \
             are in each state.",
)
.default("instances");

pub const NOTIFYING: Table = Table {
    what: "a policy",
    keys: &[
        Key::new("notify", Shape::List(&Shape::Text), "The [receivers](receivers.md) of its decisions."),
        Key::new(
            "labels",
            Shape::Map(&Shape::Text),
            "Labels for [constraints](constraints.md) to check, and for [Alertmanager](receivers.md#alertmanager).",
        ),
        Key::new(
            "annotations",
            Shape::Map(&Shape::Prose),
            "[Texts for receivers](receivers.md#annotations), in which `${label}` and `${value}` are filled in.",
        ),
        DESCRIPTION,
    ],
    includes: &[],
};

pub const STREAMED: Table = Table {
    what: "a policy in a stream",
    keys: &[Key::new("stream", Shape::Text, "The [stream](watchdogs-and-alerts.md#streams) that it belongs to.")
        .default(DEFAULT_STREAM)
        .not_for_teams("would leave the team's own stream")],
    includes: &[&NOTIFYING],
};

pub const TICKING: Table = Table {
    what: "a policy with ticks",
    keys: &[
        Key::new(
            "every",
            Shape::Duration,
            "The time between ticks. They fall on multiples of this since the Unix epoch, and see samples stamped \
             at the tick. Missed ticks are skipped.",
        )
        .default_duration(DEFAULT_EVERY)
        .resets_state(),
        Key::new(
            "forget_after",
            Shape::Duration,
            "How long to wait for a [series that has fallen silent](incomplete-data.md#a-sender-falls-silent), from \
             its last sample. If `max_age` is an hour or more, the default is `max_age` plus an hour.",
        )
        .default_duration(reading::DEFAULT_FORGET_AFTER),
        GAUGES,
    ],
    includes: &[&STREAMED],
};

#[derive(Clone, Debug)]
pub struct Common {
    pub name: Name,
    pub span: Span,
    pub every: Duration,
    pub stream: Name,
    /// Names of receivers.
    pub notify: Vec<Name>,
    pub(super) notes: Option<Box<Notes>>,
    /// As stated. Its default depends on what is read.
    pub forget_after: Option<Duration>,
    pub gauges: Gauges,
}

/// What a policy says to people. Ticks never look at it.
#[derive(Clone, Debug, PartialEq)]
pub struct Notes {
    pub description: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

static NO_NOTES: Notes = Notes { description: None, labels: BTreeMap::new(), annotations: BTreeMap::new() };
static SHARED_DEFAULT_STREAM: LazyLock<Name> = LazyLock::new(|| DEFAULT_STREAM.into());

impl Common {
    pub fn notes(&self) -> &Notes {
        self.notes.as_deref().unwrap_or(&NO_NOTES)
    }

    pub fn team(&self) -> Option<&Name> {
        self.span.team()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Gauges {
    #[default]
    Instances,
    /// Counts of instances, for a policy too wide to export each.
    Summary,
}

impl Compiler<'_> {
    /// Reads the keys of [`NOTIFYING`], and gives the rest their defaults.
    pub fn notifying(&self, entry: &Entry, fields: &Fields) -> Common {
        let receiver = |node| Ok(Name::from(&*self.sections.referred_to(Section::Receivers, node)?.key));
        let mut notify = fields.list("notify", receiver).unwrap_or_default();
        notify.sort();
        notify.dedup();
        let notes = Notes {
            description: fields.optional("description", Node::string),
            labels: fields.optional("labels", Node::alert_labels).unwrap_or_default(),
            annotations: fields.optional("annotations", Node::alert_labels).unwrap_or_default(),
        };
        Common {
            name: Name::from(&*entry.key),
            span: entry.key_span.clone(),
            notify,
            notes: (notes != NO_NOTES).then(|| notes.into()),
            stream: entry.key_span.team().unwrap_or(&SHARED_DEFAULT_STREAM).clone(),
            every: DEFAULT_EVERY,
            forget_after: None,
            gauges: Gauges::default(),
        }
    }

    /// Reads the keys of [`STREAMED`].
    pub fn streamed(&self, entry: &Entry, fields: &Fields) -> Common {
        let common = self.notifying(entry, fields);
        if common.team().is_some() {
            return common;
        }
        Common { stream: fields.optional("stream", Node::text).map_or(common.stream.clone(), Name::from), ..common }
    }

    /// Reads the keys of [`TICKING`].
    pub fn ticking(&self, entry: &Entry, fields: &Fields) -> Common {
        Common {
            every: fields.value("every", Node::interval),
            forget_after: fields.optional("forget_after", Node::period),
            gauges: fields.value("gauges", Node::choice),
            ..self.streamed(entry, fields)
        }
    }
}
