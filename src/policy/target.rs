//! The `targets` section.

use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::kubernetes::{self, KubernetesWorkload};
use super::yaml::{Entry, Node};
use super::{
    Common, Direction, Formula, Kind, MaxStep, Model, PolicySet, Pool, ReadingId, Rule, Section, Template, common,
    max_step, model, reading, team,
};
use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, SelectorIndex};
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a target",
    keys: &[
        Key::new(
            "min",
            Shape::Expression,
            "The least capacity: a number or an expression. A capacity below `min` or above `max` moves there at \
             once. If the expression is unknown, its last value holds. On partial data, it never lowers the capacity.",
        )
        .required(),
        Key::new("max", Shape::Expression, "The most capacity: a number or an expression. `min` wins over it.")
            .required(),
        Key::new("by", Shape::List(&Shape::Text), "One capacity for each value of these labels."),
        Key::new("initial", Shape::Number, "Where the capacity starts.")
            .derived_default("`min`, as [a guess](policies.md#where-a-capacity-starts)"),
        Key::new(
            "current",
            Shape::Text,
            "A metric or selector that tells [how much is \
             running](incomplete-data.md#what-is-running-differs-from-what-was-asked). It does not go with \
             `kubernetes` or `pool`, which know their real capacity.",
        ),
        Key::new(
            "startup",
            Shape::Duration,
            "How long a new unit takes to start serving. [Tracking rules](tracking.md) and a replay's model do not \
             count it until then.",
        )
        .derived_default(
            "`2m` with `kubernetes` or a rule with `average` or `serve`; otherwise, and with `pool`, `0s`",
        ),
        Key::new("max_step", Shape::Keys(&max_step::KEYS), "Limits how fast its rules may change the capacity."),
        Key::new("cooldown", Shape::Keys(&COOLDOWN), "How long to wait after a change before making the next."),
        Key::new(
            "fallback",
            Shape::Keys(&FALLBACK),
            "A safe capacity for when the data is lost. The target rises to it if all its rules are unknown, and \
             keeps a capacity that is higher. A rule that is idle, because it has nothing to measure, is not counted.",
        ),
        Key::new(
            "settle",
            Shape::Duration,
            "The longest time to wait for `current` to show the last change. Until it does, the target makes no \
             further change in that direction. A rule with `track`, or with `capacity` in its `add` threshold, adds \
             without waiting.",
        )
        .default("10m"),
        Key::new(
            "mode",
            Shape::Choice(Mode::VARIANTS),
            "`active`, or `shadow` to try the policy out. A shadow records its decisions and shows the capacity that \
             they lead to in `trimtab_target_proposed`. It sends nothing, and does not change \
             `trimtab_target_desired`.",
        )
        .default("active"),
        Key::new(
            "kubernetes",
            Shape::Keys(&kubernetes::KEYS),
            "The [workload](receivers.md#kubernetes) to scale. Without this, `pool` or `notify`, the capacity \
             goes to the gauge alone.",
        ),
        Key::new(
            "pool",
            Shape::Text,
            "The [pool](pools.md#pools-in-other-policies) whose `low` slots are the capacity.",
        ),
        Key::new(
            "model",
            Shape::Keys(&model::KEYS),
            "How its capacity serves the demand, for [replays and tests](replay.md#what-it-would-have-served). A \
             running host ignores it.",
        )
        .derived_default("that of a rule with `serve`"),
        common::GAUGES,
    ],
    includes: &[&common::NOTIFYING],
};

const COOLDOWN: Table = Table {
    what: "`cooldown`",
    keys: &[
        Key::new("add", Shape::Duration, "How long after an add the next add must wait.").default("0s"),
        Key::new(
            "reduce",
            Shape::Duration,
            "How long a reduce must wait after any change, and after the host first sees the real capacity.",
        )
        .default("0s"),
    ],
    includes: &[],
};

const FALLBACK: Table = Table {
    what: "`fallback`",
    keys: &[
        Key::new("after", Shape::Duration, "How long all its rules must have been unknown.").required(),
        Key::new("capacity", Shape::Number, "The capacity to rise to.").required(),
    ],
    includes: &[],
};

/// A pod or a machine is never ready at once. To take it for ready would make a rule that tracks an average add for the
/// same load again on each tick, and one that forecasts order its units too late.
const USUAL_STARTUP: Duration = Duration::minutes(2);

#[derive(Clone, Debug)]
pub struct Target {
    /// Its interval and stream follow from its rules, whose receivers it tells too.
    pub common: Common,
    pub by: Vec<String>,
    pub min: Formula,
    pub max: Formula,
    pub initial: Option<u32>,
    pub current: Option<ReadingId>,
    pub startup: Duration,
    pub(super) states_startup: bool,
    pub max_step: Option<MaxStep>,
    cooldowns: [Duration; 2],
    pub fallback: Option<Fallback>,
    pub settle: Duration,
    pub mode: Mode,
    pub workload: Option<Workload>,
    /// As stated, or as one of its rules implies.
    pub model: Option<Model>,
    /// Positions in [`PolicySet::rules`](super::PolicySet::rules). The fields below follow from these.
    pub rules: Vec<usize>,
    /// Of the selectors of those rules, in their order, for the labels of its capacities.
    pub selectors: SelectorIndex,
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
    Kubernetes(KubernetesWorkload),
    /// Its capacity is its number of `low` slots.
    Pool(Template),
}

impl Target {
    pub fn cooldown(&self, direction: Direction) -> Duration {
        self.cooldowns[direction as usize]
    }

    /// How long a change of capacity bears on what it decides, apart from cooldowns.
    pub fn memory_of_changes(&self) -> Duration {
        self.startup.max(self.max_step.as_ref().map_or(Duration::ZERO, |max_step| max_step.per))
    }

    /// Whether nothing tells where its capacity starts, so that `min` is a guess.
    pub fn starts_on_a_guess(&self) -> bool {
        self.initial.is_none() && self.current.is_none() && self.workload.is_none()
    }

    pub fn kubernetes(&self) -> Option<&KubernetesWorkload> {
        match self.workload.as_ref()? {
            Workload::Kubernetes(workload) => Some(workload),
            Workload::Pool(_) => None,
        }
    }

    /// Whether a resize that was decided for this workload must not be sent any more.
    pub fn disowns_resize(&self, decided_for: Option<Fingerprint>) -> bool {
        let present = self.kubernetes().map(KubernetesWorkload::fingerprint);
        self.mode == Mode::Shadow || decided_for.zip(present).is_some_and(|(then, now)| then != now)
    }

    /// The pool that a capacity is of, if it is of one.
    pub fn pool<'a>(&self, policies: &'a PolicySet, labels: &Labels) -> Option<&'a Pool> {
        let Some(Workload::Pool(name)) = &self.workload else { return None };
        let name = name.fill(labels, |value| Some(value.into())).ok()?;
        Some(&policies.pools[policies.find(Kind::Pool, &name)?.index])
    }
}

impl Compiler<'_> {
    pub fn target(&mut self, entry: &Entry, pools: &[Pool]) -> Option<Target> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let min = fields.optional("min", |node| self.limit(node));
        let max = fields.optional("max", |node| self.limit(node));
        let by = fields.optional("by", Node::label_names).unwrap_or_default();
        let cooldown = fields.nested_or_empty("cooldown");
        fields.at_most_one_of(&["kubernetes", "pool", "current"]);
        let current = fields.optional("current", |node| self.selected(node)).map(|reading| self.add_reading(reading));
        let in_kubernetes = fields.nested("kubernetes").and_then(|fields| self.kubernetes(&fields, &by));
        let pool = fields.optional("pool", |node| self.pool_of(node, &by, pools));
        let usual_startup = if fields.has("kubernetes") { USUAL_STARTUP } else { Duration::ZERO };
        let target = Target {
            common: Common { gauges: fields.value("gauges", Node::choice), ..self.notifying(entry, &fields) },
            by,
            initial: fields.optional("initial", Node::count),
            current,
            startup: fields.optional("startup", Node::duration).unwrap_or(usual_startup),
            states_startup: fields.has("startup"),
            max_step: fields.nested("max_step").map(|fields| MaxStep::read(&fields)),
            cooldowns: [cooldown.value("add", Node::duration), cooldown.value("reduce", Node::duration)],
            fallback: fields.nested("fallback").and_then(|fields| fallback(&fields)),
            settle: fields.value("settle", Node::duration),
            mode: fields.value("mode", Node::choice),
            workload: in_kubernetes.map(Workload::Kubernetes).or(pool),
            model: fields.nested("model").and_then(|fields| self.model(&fields)),
            rules: Vec::new(),
            selectors: SelectorIndex::default(),
            ticks: vec![common::DEFAULT_EVERY],
            forget_after: reading::DEFAULT_FORGET_AFTER,
            // These come last, so that a fault in one of them hides none in the keys above.
            min: min?,
            max: max?,
        };
        let limits = Fingerprint::of([target.min.meaning(), target.max.meaning()]);
        self.meanings.insert((Section::Targets, target.common.name.clone()), limits);
        Some(target)
    }

    /// No two capacities may size the same slots, so each `by` label must be in the pool's name or among its `per`.
    fn pool_of(&self, node: &Node, by: &[String], pools: &[Pool]) -> Parsed<Workload> {
        let template = node.template_of(by)?;
        let mut distinguishing: Vec<&str> = template.labels().collect();
        if distinguishing.is_empty() {
            let name = &self.sections.referred_to(Section::Pools, node)?.key;
            let per = &pools[pools.binary_search_by(|pool| (*pool.common.name).cmp(name)).map_err(|_| None)?].per;
            if per.len() == by.len() {
                distinguishing.extend(per.iter().map(String::as_str));
            }
        }
        if let Some(label) = by.iter().find(|label| !distinguishing.contains(&label.as_str())) {
            let error = node.error(format!("one pool cannot have a capacity for each `{label}`"));
            return Err(error.help("make `by` the pool's `per`, or put the label into its name").into());
        }
        // No label can lead a team's target to the pool of another.
        let team = node.span.team();
        let is_qualified = team::local(team, &template.start()) != template.start();
        Ok(Workload::Pool(if is_qualified { template } else { template.after(&team::qualified(team, "")) }))
    }

    fn limit(&mut self, node: &Node) -> Parsed<Formula> {
        match self.numeric(node, Place::Limit)? {
            Formula { constant: Some(..0.0), .. } => Err(node.error("a capacity cannot be negative").into()),
            limit => Ok(limit),
        }
    }

    /// Tells each target its rules, and works out what follows from them.
    pub fn link_rules(&self, rules: &[Rule], targets: &mut [Target]) {
        for (index, rule) in rules.iter().enumerate() {
            if let Some(target) = rule.target {
                targets[target].rules.push(index);
            }
        }
        for target in targets {
            let own: Vec<&Rule> = target.rules.iter().map(|&index| &rules[index]).collect();
            self.follow_rules(target, &own);
        }
    }

    fn follow_rules(&self, target: &mut Target, rules: &[&Rule]) {
        let Some(Rule { common: first, .. }) = rules.first() else { return };
        target.common.stream = first.stream.clone();
        for stray in rules.iter().filter(|rule| rule.common.stream != first.stream) {
            let message = format!("the rules of target `{}` must share a stream", target.common.name);
            let error = Diagnostic::error(&stray.common.span, message);
            self.report.add(error.related(&first.span, format!("this one is in `{}`", first.stream)));
        }

        let selectors = rules.iter().map(|rule| &self.readings[rule.reading.0].selector);
        target.selectors = SelectorIndex::by_labels(selectors, |label| target.by.iter().any(|own| own == label));

        target.ticks = rules.iter().map(|rule| rule.common.every).collect();
        target.ticks.sort();
        target.ticks.dedup();
        target.common.every = target.ticks[0];

        let goes_by_startup = rules.iter().any(|rule| rule.tracks_an_average() || rule.serve().is_some());
        if goes_by_startup && !target.states_startup && target.workload.is_none() {
            target.startup = USUAL_STARTUP;
        }

        // A capacity must outlast the series of its rules by long enough for the fallback to happen.
        let silences = rules.iter().map(|rule| self.readings[rule.reading.0].silence((&rule.common).into()));
        let until_fallback = target.fallback.map_or(Duration::ZERO, |fallback| fallback.after);
        target.forget_after = silences.max().unwrap_or_default() + until_fallback;

        for receiver in rules.iter().flat_map(|rule| &rule.common.notify) {
            if !target.common.notify.contains(receiver) {
                target.common.notify.push(receiver.clone());
            }
        }
    }
}

fn fallback(fields: &Fields) -> Option<Fallback> {
    let after = fields.optional("after", Node::duration);
    let capacity = fields.optional("capacity", Node::count);
    Some(Fallback { after: after?, capacity: capacity? })
}
