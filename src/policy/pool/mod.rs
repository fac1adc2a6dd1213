//! The `pools` section.

mod lint;

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Common, Formula, Section, Share, common};
use crate::diagnostic::Span;
use crate::expr::{Failure, Output, Scope};
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;
use crate::time::{Duration, Time};

pub const KEYS: Table = Table {
    what: "a pool",
    keys: &[
        Key::new("slots", Shape::Keys(&SLOTS), "How many jobs may run at once.").required(),
        Key::new(
            "per",
            Shape::List(&Shape::Text),
            "Gives each value of these labels its own slots and its own queue. Every job must have the labels.",
        ),
        Key::new(
            "priorities",
            Shape::List(&Shape::Keys(&PRIORITY)),
            "A list that gives each job its priority. An entry fits a job if all the labels of its `match` do and its \
             `when` is true. If several fit, the one with the most of these conditions wins, and then the higher \
             priority. A job that fits none is `low`.",
        ),
        Key::new("borrow", Shape::Truth, "Whether a job may take a slot of a lower priority.").default("true"),
        Key::new("queue", Shape::Keys(&QUEUE), "How jobs wait."),
        Key::new("lease", Shape::Duration, "A ticket that is not renewed for this long loses its slot or place.")
            .default("1m"),
        Key::new("share", Shape::Text, "The [share](pools.md#shares) that picks the next job."),
    ],
    includes: &[&common::STREAMED],
};

const SLOTS: Table = Table {
    what: "`slots`",
    keys: &[
        Key::new("low", Shape::Number, "The slots of low priority: at least 1.").required(),
        Key::new("medium", Shape::Number, "The slots of medium priority.").default("0"),
        Key::new("high", Shape::Number, "The slots of high priority.").default("0"),
    ],
    includes: &[],
};

const PRIORITY: Table = Table {
    what: "a priority",
    keys: &[
        Key::new(
            "match",
            Shape::Map(&Shape::List(&Shape::Text)),
            "Labels, each with a value, a list or a range such as `500..=999`.",
        ),
        Key::new("when", Shape::Expression, "A condition over `labels`."),
        Key::new(
            "priority",
            Shape::Choice(Priority::VARIANTS),
            "The priority of a job that matches: `low`, `medium` or `high`.",
        )
        .required(),
        Key::new("borrow", Shape::Truth, "Whether these jobs may take a slot of a lower priority.")
            .derived_default("as the pool"),
    ],
    includes: &[],
};

const QUEUE: Table = Table {
    what: "`queue`",
    keys: &[
        Key::new(
            "order",
            Shape::Choice(QueueOrder::VARIANTS),
            "[Who gets a freed slot](pools.md#the-queue): the earliest job with `arrival`, the highest with `priority`.",
        )
        .default("arrival"),
        Key::new("limit", Shape::Number, "How many jobs may wait.").default("10000"),
        Key::new("timeout", Shape::Duration, "How long a job may wait.").default("1h"),
    ],
    includes: &[],
};

/// What all the `when`s of a team's pool may use for one job. Every team's tickets wait for them.
const OPERATIONS_FOR_A_JOB: u64 = 5_000;

/// What pools give a watchdog to read: jobs waiting, and jobs that have left the queue for a slot.
pub const POOL_METRICS: [&str; 2] = ["pool_depth", "pool_processed_total"];

#[derive(Clone, Debug)]
pub struct Pool {
    pub common: Common,
    /// By [`Priority`].
    pub slots: [u32; 3],
    pub per: Vec<String>,
    priorities: Vec<PriorityEntry>,
    borrow: bool,
    pub queue_order: QueueOrder,
    pub queue_limit: usize,
    pub queue_timeout: Duration,
    pub lease: Duration,
    /// A position in [`PolicySet::shares`](super::PolicySet::shares).
    pub share: Option<usize>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Priority {
    Low,
    Medium,
    High,
}

impl Priority {
    pub const HIGHEST_FIRST: [Priority; 3] = [Priority::High, Priority::Medium, Priority::Low];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum QueueOrder {
    #[default]
    Arrival,
    Priority,
}

impl QueueOrder {
    /// The priority that a job waits with. By arrival, all wait alike.
    pub fn precedence(self, priority: Priority) -> Priority {
        match self {
            QueueOrder::Arrival => Priority::Low,
            QueueOrder::Priority => priority,
        }
    }
}

#[derive(Clone, Debug)]
struct PriorityEntry {
    span: Span,
    /// Each label must pass one of its tests.
    factors: Vec<(String, Vec<Test>)>,
    when: Option<Formula>,
    /// What the `when` comes to, if that is the same for every job. Without one it is true.
    foregone: Option<bool>,
    priority: Priority,
    borrow: Option<bool>,
    /// The factors as written.
    text: String,
}

#[derive(Clone, Debug)]
enum Test {
    Text(String),
    Range(Bound<f64>, Bound<f64>),
}

/// What the priority map says of a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub priority: Priority,
    pub borrows: bool,
    /// The position of the entry that decided, and of the first whose `when` failed.
    pub entry: Option<usize>,
    pub failed: Option<usize>,
}

impl Standing {
    /// Of a job that no entry has decided on.
    pub fn new(priority: Priority, borrows: bool) -> Standing {
        Standing { priority, borrows, entry: None, failed: None }
    }

    /// Its own priority's slots, and the lower ones if it borrows.
    pub fn slots(self) -> impl Iterator<Item = Priority> {
        Priority::HIGHEST_FIRST
            .into_iter()
            .filter(move |&slot| slot == self.priority || (self.borrows && slot < self.priority))
    }

    pub fn has_failed_script(self) -> bool {
        self.failed.is_some()
    }
}

impl Test {
    fn passes(&self, value: &str) -> bool {
        match self {
            Test::Text(text) => text == value,
            Test::Range(low, high) => value.trim().parse::<f64>().is_ok_and(|number| (*low, *high).contains(&number)),
        }
    }
}

impl PriorityEntry {
    /// Its `when` uses up some of the `allowance` of operations.
    fn matches(&self, now: Time, labels: &Labels, allowance: &mut u64) -> Result<bool, Failure> {
        let passes = |(label, tests): &(String, Vec<Test>)| {
            tests.iter().any(|test| test.passes(labels.get(label).unwrap_or_default()))
        };
        if !self.factors.iter().all(passes) {
            return Ok(false);
        }
        let Some(when) = &self.when else { return Ok(true) };
        let mut scope = Scope::new(now);
        scope.set("labels", labels);
        scope.allowance = *allowance;
        let holds = when.evaluate(&mut scope, Output::truth);
        *allowance = allowance.saturating_sub(scope.used);
        holds
    }

    /// Among the entries that match, the one with the most factors wins, and among those the higher priority.
    fn rank(&self) -> (usize, Priority) {
        (self.factors.len() + usize::from(self.when.is_some()), self.priority)
    }
}

impl Pool {
    /// Of two matching entries with the same rank, the earlier decides.
    pub fn standing(&self, now: Time, labels: &Labels) -> Standing {
        let mut standing = Standing::new(Priority::Low, self.borrow);
        let (mut best_rank, mut allowance) = (None, self.allowance());
        for (position, entry) in self.priorities.iter().enumerate() {
            match entry.matches(now, labels, &mut allowance) {
                Ok(true) if Some(entry.rank()) > best_rank => {
                    best_rank = Some(entry.rank());
                    standing.priority = entry.priority;
                    standing.borrows = self.borrows(entry);
                    standing.entry = Some(position);
                }
                Ok(_) => {}
                Err(_) => standing.failed = standing.failed.or(Some(position)),
            }
        }
        standing
    }

    fn allowance(&self) -> u64 {
        if self.common.team().is_some() { OPERATIONS_FOR_A_JOB } else { u64::MAX }
    }

    fn borrows(&self, entry: &PriorityEntry) -> bool {
        entry.borrow.unwrap_or(self.borrow)
    }

    /// Where a job's priority came from, in words.
    pub fn explain(&self, now: Time, labels: &Labels, standing: Standing) -> String {
        // A reload may have removed an entry since.
        let numbered = |position: usize| Some((position + 1, self.priorities.get(position)?));
        let mut why = match standing.entry.and_then(numbered) {
            Some((number, entry)) => format!("entry {number} matches: {}", entry.text),
            None => "no entry matches".into(),
        };
        if let Some((number, entry)) = standing.failed.and_then(numbered)
            && let Err(reason) = entry.matches(now, labels, &mut self.allowance())
        {
            why += &format!("; the `when` of entry {number} failed: {reason}");
        }
        format!("its priority is {} ({why})", standing.priority)
    }

    /// The labels that jobs are told apart by.
    pub fn label_names(&self) -> impl Iterator<Item = &str> {
        let matched = self.priorities.iter().flat_map(|entry| &entry.factors).map(|(label, _)| label);
        matched.chain(&self.per).map(String::as_str).chain(self.share.map(|_| Share::LABEL))
    }
}

impl Compiler<'_> {
    pub fn pool(&mut self, entry: &Entry, shares: &[Share]) -> Option<Pool> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let queue = fields.nested_or_empty("queue");
        let pool = Pool {
            common: Common { every: Duration::ZERO, ..self.streamed(entry, &fields) },
            per: fields.optional("per", Node::label_names).unwrap_or_default(),
            priorities: fields.list("priorities", |node| self.priority_entry(node)).unwrap_or_default(),
            borrow: fields.value("borrow", Node::truth),
            queue_order: queue.value("order", Node::choice),
            queue_limit: queue.value("limit", Node::count) as usize,
            queue_timeout: queue.value("timeout", Node::period),
            lease: fields.value("lease", Node::interval),
            share: fields.optional("share", |node| self.share_position(node, shares)),
            // This comes last, so that a fault in it hides none in the keys above.
            slots: slots(&fields.nested("slots")?)?,
        };
        for entry in &pool.priorities {
            if pool.slots[entry.priority as usize] == 0 && !pool.borrows(entry) {
                fields.refuse(&["slots"], &format!("has none for {} jobs, which may not borrow", entry.priority));
            }
        }
        let scripts = pool.priorities.iter().filter_map(|entry| entry.when.as_ref()).map(Formula::meaning);
        self.meanings.insert((Section::Pools, pool.common.name.clone()), Fingerprint::of(scripts));
        Some(pool)
    }

    fn share_position(&self, node: &Node, shares: &[Share]) -> Parsed<usize> {
        let name = &self.sections.referred_to(Section::Shares, node)?.key;
        let position = shares.iter().position(|share| *share.common.name == **name).ok_or(None)?;
        if shares[position].provider.is_some() {
            return Err(node.error(format!("share `{name}` follows a provider, so no pool can use it")).into());
        }
        Ok(position)
    }

    fn priority_entry(&mut self, node: &Node) -> Parsed<PriorityEntry> {
        let fields = Fields::of_item(node, &PRIORITY, self.report).ok_or(None)?;
        let when = fields.optional("when", |node| {
            self.without_metrics(node, Place::Job, "it sees `labels`, the time and constant parameters")
        });
        let mut factors = Vec::new();
        let mut words = Vec::new();
        for Entry { key, value, .. } in fields.optional("match", Node::entries).unwrap_or_default() {
            let items = value.items()?;
            factors.push((key.to_string(), items.iter().map(test).collect::<Parsed<_>>()?));
            let values: Vec<&str> = items.iter().filter_map(|item| item.text().ok()).collect();
            words.push(format!("{key} is {}", values.join(" or ")));
        }
        if let Some(when) = &when {
            words.push(format!("`{when}`"));
        }
        let foregone = when.as_ref().map_or(Some(true), foregone);
        let text = if words.is_empty() { "any job".into() } else { words.join(", ") };
        let borrow = fields.optional("borrow", Node::truth);
        let priority = fields.optional("priority", Node::choice).ok_or(None)?;
        Ok(PriorityEntry { span: node.span.clone(), factors, when, foregone, priority, borrow, text })
    }
}

fn foregone(when: &Formula) -> Option<bool> {
    if when.needs_input() {
        return None;
    }
    let mut scope = Scope::new(Time::default());
    scope.allowance = OPERATIONS_FOR_A_JOB;
    when.evaluate(&mut scope, Output::truth).ok()
}

fn slots(fields: &Fields) -> Option<[u32; 3]> {
    let medium = fields.value("medium", Node::count);
    let high = fields.value("high", Node::count);
    Some([fields.optional("low", Node::positive_count)?, medium, high])
}

/// A value, or a range as in Rhai: `500..=999`, `500..1000`, `500..`.
fn test(node: &Node) -> Parsed<Test> {
    let text = node.text()?;
    match range(text) {
        Some((Bound::Included(low), high)) if !(Bound::Unbounded, high).contains(&low) => {
            Err(node.error("nothing is in this range").into())
        }
        Some((low, high)) => Ok(Test::Range(low, high)),
        None => Ok(Test::Text(text.into())),
    }
}

fn range(text: &str) -> Option<(Bound<f64>, Bound<f64>)> {
    if text == ".." {
        return None;
    }
    let (low, high) = text.split_once("..")?;
    let high = match high.strip_prefix('=') {
        Some(high) => bound(high, Bound::Included)?,
        None => bound(high, Bound::Excluded)?,
    };
    Some((bound(low, Bound::Included)?, high))
}

fn bound(text: &str, kind: fn(f64) -> Bound<f64>) -> Option<Bound<f64>> {
    match text.trim() {
        "" => Some(Bound::Unbounded),
        number => number.replace('_', "").parse().ok().map(kind),
    }
}
