//! The `constraints` section.

use strum::{VariantArray, VariantNames};

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{ActivityKind, Builtin, Formula, Operator, Section};
use crate::diagnostic::Span;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Name, Synthesis};

pub const KEYS: Table = Table {
    what: "a constraint",
    keys: &[
        Key::new(
            "section",
            Shape::Choice(<Subject as VariantNames>::VARIANTS),
            "What its `check` runs on: each definition among the `rules`, `targets`, `watchdogs`, `alerts`, `pools`, \
             `shares`, `receivers`, `sources` or `metrics`. With `policies`, it runs once on the whole set.",
        )
        .default("rules"),
        Key::new(
            "metrics",
            Shape::List(&Shape::TextSuchAs(<Builtin as VariantNames>::VARIANTS)),
            "The metrics whose rules it applies to.",
        ),
        Key::new(
            "check",
            Shape::Expression,
            "A Rhai script that sees the definition as `rule`, `target` and so on, and the whole set as `policies`. \
             It refuses by throwing or by giving `false`.",
        ),
        Key::new("activity", Shape::List(&Shape::Choice(ActivityKind::VARIANTS)), "The activities that it permits."),
        Key::new(
            "functions",
            Shape::List(&Shape::TextSuchAs(<Synthesis as VariantNames>::VARIANTS)),
            "The functions that it permits.",
        ),
        Key::new("operators", Shape::List(&Shape::Word(Operator::VARIANTS)), "The operators that it permits."),
        Key::new(
            "parameters",
            Shape::List(&Shape::TextSuchAs(&Builtin::PARAMETERS)),
            "The parameters that it permits.",
        ),
        Key::new("description", Shape::Prose, "What it is for. Whoever breaks it reads this."),
    ],
    includes: &[],
};

/// The keys that list what rules may use.
const PERMITS: [&str; 4] = ["activity", "functions", "operators", "parameters"];

/// What a check runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::Display, strum::EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Subject {
    #[default]
    Rules,
    Targets,
    Watchdogs,
    Alerts,
    Pools,
    Shares,
    Receivers,
    Sources,
    Metrics,
    Policies,
}

impl Subject {
    /// None for the whole set.
    pub fn section(self) -> Option<Section> {
        self.to_string().parse().ok()
    }

    /// Those of its check, the first for the subject itself.
    pub(super) fn variables(self) -> &'static [&'static str] {
        match self {
            Subject::Rules => &["rule", "policies"],
            Subject::Targets => &["target", "policies"],
            Subject::Watchdogs => &["watchdog", "policies"],
            Subject::Alerts => &["alert", "policies"],
            Subject::Pools => &["pool", "policies"],
            Subject::Shares => &["share", "policies"],
            Subject::Receivers => &["receiver", "policies"],
            Subject::Sources => &["source", "policies"],
            Subject::Metrics => &["metric", "policies"],
            Subject::Policies => &["policies"],
        }
    }
}

/// A list that is left out permits all.
#[derive(Debug, Default)]
pub struct Constraint {
    pub name: Name,
    /// None for those that are built in.
    pub span: Option<Span>,
    pub description: Option<String>,
    pub subject: Subject,
    pub metrics: Vec<String>,
    pub activities: Option<Vec<ActivityKind>>,
    pub functions: Option<Vec<String>>,
    pub operators: Option<Vec<Operator>>,
    pub parameters: Option<Vec<String>>,
    pub check: Option<Formula>,
}

impl Constraint {
    pub fn built_in() -> Vec<Constraint> {
        let constraint = |metric: &Builtin| {
            Some(Constraint {
                name: format!("built-in {metric}").into(),
                metrics: vec![metric.to_string()],
                activities: Some(vec![metric.activity()?]),
                functions: Some(vec![<&str>::from(metric.function()).into()]),
                operators: Some(vec![Operator::Above, Operator::Below]),
                parameters: metric.parameter().map(|parameter| vec![parameter.to_string()]),
                ..Constraint::default()
            })
        };
        <Builtin as VariantArray>::VARIANTS.iter().filter_map(constraint).collect()
    }

    /// The team that it binds. That of the administrator binds everyone.
    pub fn team(&self) -> Option<&Name> {
        self.span.as_ref()?.team()
    }

    /// Whether it says what rules may use. A constraint that only checks must not lift the limits of the others.
    pub fn is_permit(&self) -> bool {
        !self.metrics.is_empty() && (self.check.is_none() || self.lists().iter().any(|(_, list)| list.is_some()))
    }

    /// What it permits, under the name of each key.
    pub fn lists(&self) -> [(&'static str, Option<Vec<String>>); 4] {
        fn words<T: ToString>(list: &Option<Vec<T>>) -> Option<Vec<String>> {
            list.as_ref().map(|list| list.iter().map(T::to_string).collect())
        }
        let [activity, functions, operators, parameters] = PERMITS;
        [
            (activity, words(&self.activities)),
            (functions, words(&self.functions)),
            (operators, words(&self.operators)),
            (parameters, words(&self.parameters)),
        ]
    }

    pub fn permits_in_words(&self) -> String {
        let limited = self.lists().into_iter().filter_map(|(key, list)| Some(format!("{key}: [{}]", list?.join(", "))));
        let limited: Vec<String> = limited.collect();
        if limited.is_empty() { "anything".into() } else { limited.join(", ") }
    }

    pub fn lists_metric(&self, metric: &str) -> bool {
        self.metrics.iter().any(|listed| listed == metric)
    }
}

impl Compiler<'_> {
    pub fn constraint(&mut self, entry: &Entry) -> Option<Constraint> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let subject = fields.value("section", Node::choice);
        if subject != Subject::Rules {
            fields.any_of(&["check"]);
            fields.refuse(&[&["metrics"], &PERMITS[..]].concat(), "goes with `section: rules`");
        } else if fields.any_of(&["metrics", "check"]) && !fields.has("metrics") {
            fields.refuse(&PERMITS, "needs `metrics` to apply to");
        }
        let constraint = Constraint {
            name: Name::from(&*entry.key),
            span: Some(entry.key_span.clone()),
            description: fields.optional("description", Node::string),
            subject,
            metrics: fields.list("metrics", |node| self.metric_name(node)).unwrap_or_default(),
            activities: fields.list("activity", Node::choice),
            functions: fields.list("functions", |node| Ok(self.function(node)?.name().into())),
            operators: fields.list("operators", Node::choice),
            parameters: fields.list("parameters", |node| self.parameter_name(node)),
            check: fields.optional("check", |node| self.check(node, subject)),
        };
        let meaning = Fingerprint::of(constraint.check.iter().map(Formula::meaning));
        self.meanings.insert((Section::Constraints, constraint.name.clone()), meaning);
        Some(constraint)
    }

    /// As the metric is known to its readers.
    fn metric_name(&mut self, node: &Node) -> Parsed<String> {
        let name = node.text()?;
        if self.sections.visible(Section::Metrics, name, &node.span).is_none() {
            return Ok(name.into());
        }
        let id = self.metric(name, &node.span).ok_or(None)?;
        Ok(self.metrics[id.0].name.to_string())
    }

    fn parameter_name(&self, node: &Node) -> Parsed<String> {
        let name = node.text()?;
        if Builtin::PARAMETERS.contains(&name) || self.sections.visible(Section::Parameters, name, &node.span).is_some()
        {
            return Ok(name.into());
        }
        Err(self.sections.undefined(Section::Parameters, node, name, &Builtin::PARAMETERS))
    }

    fn check(&mut self, node: &Node, subject: Subject) -> Parsed<Formula> {
        let variables = subject.variables().join("`, `");
        let help = format!(
            "a check runs when policies load. With `section: {subject}` it sees `{variables}` and constant parameters"
        );
        let check = self.without_metrics(node, Place::Check(subject), &help)?;
        if check.reads_time() {
            return Err(node.error("a check cannot read the time: it runs when policies load").into());
        }
        Ok(check)
    }
}
