//! The `targets` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;

use super::yaml::{Entry, Node};
use super::{Common, Direction, Formula, PolicySet, Pool, ReadingId, Rule, Section, Template, common, reading};
use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;

use crate::time::Duration;

pub const KEYS: &[&str] = &[
    "description",
    "gauges",
    "notify",
    "labels",
    "annotations",
    "by",
    "min",
    "max",
    "initial",
    "current",
    "cooldown",
    "fallback",
    "settle",
    "mode",
    "kubernetes",
    "pool",
];
const DEFAULT_SETTLE: Duration = Duration::minutes(10);

#[derive(Debug)]
pub struct Target {
    /// Its interval and stream follow from its rules, whose receivers it tells too.
    pub common: Common,
    pub by: Vec<String>,
    pub min: Formula,
    pub max: Formula,
    pub initial: Option<u32>,
    pub current: Option<ReadingId>,
    cooldowns: [Duration; 2],
    pub fallback: Option<Fallback>,
    pub settle: Duration,
    pub mode: Mode,
    pub workload: Option<Workload>,
    /// Positions in [`PolicySet::rules`](super::PolicySet::rules). The fields below follow from these.
    pub rules: Vec<usize>,
    /// The intervals on which it decides, shortest first.
    pub ticks: Vec<Duration>,

    pub forget_after: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Fallback {
    pub after: Duration,
    pub capacity: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    #[default]
    Active,
    Shadow,
}

/// Something that the host resizes itself, and whose real size it can read.
#[derive(Clone, Debug, PartialEq)]
pub enum Workload {
    /// Without a namespace, that of the credentials.
    Kubernetes { namespace: Option<Template>, resource: Resource, name: Template },
    /// Its capacity is its number of `low` slots.
    Pool(Template),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Deployment,
    StatefulSet,
}

impl Target {
    pub fn cooldown(&self, direction: Direction) -> Duration {
        self.cooldowns[direction as usize]
    }

    /// Whether nothing tells where its capacity starts, so that `min` is a guess.
    pub fn starts_on_a_guess(&self) -> bool {
        self.initial.is_none() && self.current.is_none() && self.workload.is_none()
    }

    /// The pool that a capacity is of, if it is of one.
    pub fn pool<'a>(&self, policies: &'a PolicySet, labels: &crate::metrics::Labels) -> Option<&'a Pool> {
        let Some(Workload::Pool(name)) = &self.workload else { return None };
        Some(
            &policies.pools
                [policies.find(super::Kind::Pool, &name.fill(labels, |value| Some(value.into())).ok()?)?.index],
        )
    }
}

impl Compiler<'_> {
    pub fn target(&mut self, entry: &Entry, pools: &[Pool]) -> Option<Target> {
        let fields = Fields::of(entry, "a target", &[KEYS], self.report)?;
        let [min, max] = ["min", "max"].map(|key| fields.required(key, |node| self.limit(node)));
        let current = fields.optional("current", |node| self.selected(node)).map(|reading| self.add_reading(reading));
        let cooldown = fields.nested("cooldown", "`cooldown`", &["add", "reduce"]);
        let fallback = fields.nested("fallback", "`fallback`", &["after", "capacity"]).and_then(|fallback| {
            let (after, capacity) =
                (fallback.required("after", Node::duration), fallback.required("capacity", Node::count));
            Some(Fallback { after: after?, capacity: capacity? })
        });
        let by = fields.optional("by", Node::label_names).unwrap_or_default();
        fields.at_most_one_of(&["kubernetes", "pool", "current"]);
        let target = Target {
            common: self.common(entry, &fields, common::DEFAULT_EVERY),
            workload: fields
                .nested("kubernetes", "`kubernetes`", &["namespace", "deployment", "statefulset"])
                .and_then(|fields| kubernetes(&fields, &by))
                .or(fields.optional("pool", |node| self.pool_of(node, &by, pools))),
            by,
            initial: fields.optional("initial", Node::count),
            current,
            cooldowns: ["add", "reduce"]
                .map(|key| cooldown.as_ref().and_then(|c| c.optional(key, Node::duration)).unwrap_or_default()),
            fallback,
            settle: fields.optional("settle", Node::duration).unwrap_or(DEFAULT_SETTLE),
            mode: fields.optional("mode", Node::choice).unwrap_or_default(),
            rules: Vec::new(),
            ticks: vec![common::DEFAULT_EVERY],

            forget_after: reading::DEFAULT_FORGET_AFTER,
            min: min?,
            max: max?,
        };
        self.meanings.insert(
            (Section::Targets, target.common.name.clone()),
            Fingerprint::of([target.min.meaning(), target.max.meaning()]),
        );
        Some(target)
    }

    fn pool_of(&self, node: &Node, by: &[String], pools: &[Pool]) -> Parsed<Workload> {
        let template = name_template(node, by)?;
        let mut rest: Vec<&String> = by.iter().filter(|label| template.labels().all(|used| used != *label)).collect();
        if template.labels().next().is_none() {
            let name = &self.sections.referred_to(Section::Pools, node)?.key;
            let per = &pools.iter().find(|pool| *pool.common.name == **name).ok_or(None)?.per;
            rest.retain(|label| !(per.contains(label) && per.len() == by.len()));
        }
        match rest.first() {
            Some(label) => Err(node
                .error(format!("one pool cannot have a capacity for each `{label}`"))
                .help("make `by` the pool's `per`, or put the label into its name")
                .into()),
            None => Ok(Workload::Pool(template)),
        }
    }

    fn limit(&mut self, node: &Node) -> Parsed<Formula> {
        match self.numeric(node, Place::Limit)? {
            Formula { constant: Some(..0.0), .. } => Err(node.error("a capacity cannot be negative").into()),
            limit => Ok(limit),
        }
    }

    /// Tells each target its rules.
    pub fn enlist(&self, rules: &[Rule], targets: &mut [Target]) {
        for (index, rule) in rules.iter().enumerate() {
            let Some(target) = rule.target.map(|target| &mut targets[target]) else { continue };
            let (common, reading) = (&rule.common, &self.readings[rule.reading.0]);
            match target.rules.first().map(|&first| &rules[first].common) {
                None => {
                    (target.ticks, target.common.stream, target.forget_after) =
                        (Vec::new(), common.stream.clone(), Duration::ZERO)
                }
                Some(first) if first.stream != common.stream => {
                    let error = Diagnostic::error(
                        &common.span,
                        format!("the rules of target `{}` must share a stream", target.common.name),
                    );
                    self.report.add(error.related(&first.span, format!("this one is in `{}`", first.stream)));
                }
                Some(_) => {}
            }
            if let Err(position) = target.ticks.binary_search(&common.every) {
                target.ticks.insert(position, common.every);
            }
            target.forget_after = target.forget_after.max(
                reading.silence(common.into()) + target.fallback.map_or(Duration::ZERO, |fallback| fallback.after),
            );
            target.rules.push(index);
            target.common.every = target.ticks[0];
            let unknown: Vec<_> =
                common.notify.iter().filter(|name| !target.common.notify.contains(name)).cloned().collect();
            target.common.notify.extend(unknown);
        }
    }
}

fn kubernetes(fields: &Fields, by: &[String]) -> Option<Workload> {
    let name = |node: &Node| {
        let template = name_template(node, by)?;
        let is_valid = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        if template.start().chars().all(is_valid) {
            Ok(template)
        } else {
            Err(node.error("this is not a Kubernetes name").into())
        }
    };
    let namespace = fields.optional("namespace", name);
    let key = fields.one_of(&["deployment", "statefulset"])?;
    let name = fields.required(key, name)?;
    if let Some(unused) =
        by.iter().find(|label| namespace.iter().chain([&name]).flat_map(Template::labels).all(|used| used != *label))
    {
        fields.refuse(&[key], &format!("needs `${{{unused}}}` in it, or several capacities would share one workload"));
    }
    Some(Workload::Kubernetes {
        namespace,
        resource: if key == "deployment" { Resource::Deployment } else { Resource::StatefulSet },
        name,
    })
}

fn name_template(node: &Node, by: &[String]) -> Parsed<Template> {
    let template = node.template()?;
    let stray = template.labels().find(|label| by.iter().all(|known| known != label));
    match stray.map(|label| node.error(format!("`{label}` is not among the target's `by` labels"))) {
        Some(error) => Err(error.into()),
        None => Ok(template),
    }
}
