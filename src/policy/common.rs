//! The keys of everything that is evaluated on a tick.

use std::collections::BTreeMap;

use super::Section;
use super::compiler::Compiler;
use super::fields::Fields;
use super::yaml::{Entry, Node};
use crate::diagnostic::Span;
use crate::metrics::Name;
use crate::time::Duration;

pub const KEYS: &[&str] =
    &["description", "every", "stream", "notify", "labels", "annotations", "forget_after", "gauges"];
pub const KEYS_WITHOUT_TICKS: &[&str] = &["description", "stream", "notify", "labels", "annotations"];
pub const DEFAULT_EVERY: Duration = Duration::minutes(1);
pub const DEFAULT_STREAM: &str = "default";

#[derive(Debug)]
pub struct Common {
    pub name: Name,
    pub span: Span,
    pub description: Option<String>,
    pub every: Duration,
    pub stream: Name,
    /// Names of receivers.
    pub notify: Vec<Name>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub forget_after: Option<Duration>,
    pub gauges: Gauges,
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
    pub fn common(&self, entry: &Entry, fields: &Fields, default_every: Duration) -> Common {
        let receiver = |node| Ok(Name::from(&*self.sections.referred_to(Section::Receivers, node)?.key));
        let mut notify = fields.list("notify", receiver).unwrap_or_default();
        notify.sort();
        notify.dedup();
        Common {
            name: Name::from(&*entry.key),
            span: entry.key_span.clone(),
            description: fields.optional("description", Node::string),
            every: fields.optional("every", Node::interval).unwrap_or(default_every),
            stream: fields.optional("stream", Node::text).unwrap_or(DEFAULT_STREAM).into(),
            notify,
            labels: fields.optional("labels", Node::alert_labels).unwrap_or_default(),
            annotations: fields.optional("annotations", Node::alert_labels).unwrap_or_default(),
            forget_after: fields.optional("forget_after", Node::period),
            gauges: fields.optional("gauges", Node::choice).unwrap_or_default(),
        }
    }
}
