//! The `pools` section.

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::yaml::{Entry, Node};
use super::{Common, Formula, PolicySet, Section, Share, common};
use crate::expr::Scope;
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;
use crate::time::{Duration, Time};

pub const KEYS: &[&str] = &["slots", "per", "priorities", "borrow", "queue", "lease", "share"];
/// What pools give a watchdog to read: jobs waiting, and jobs that have left the queue for a slot.
pub const POOL_METRICS: [&str; 2] = ["pool_depth", "pool_processed_total"];

#[derive(Debug)]
pub struct Pool {
    pub common: Common,
    /// By [`Priority`].
    pub slots: [u32; 3],
    pub per: Vec<String>,
    priorities: Vec<PriorityEntry>,
    borrow: bool,
    pub queue_limit: usize,
    pub queue_timeout: Duration,
    pub lease: Duration,
    /// A position in [`PolicySet::shares`].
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

#[derive(Debug)]
struct PriorityEntry {
    /// Each label must pass one of its tests.
    factors: Vec<(String, Vec<Test>)>,
    when: Option<Formula>,
    priority: Priority,
    borrow: Option<bool>,
    /// The factors as written.
    text: String,
}

#[derive(Debug)]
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
    fn matches(&self, policies: &PolicySet, now: Time, labels: &Labels) -> Result<bool, String> {
        let passes = |(label, tests): &(String, Vec<Test>)| {
            tests.iter().any(|test| test.passes(labels.get(label).unwrap_or_default()))
        };
        let (true, Some(when)) = (self.factors.iter().all(passes), &self.when) else {
            return Ok(self.when.is_none() && self.factors.iter().all(passes));
        };
        let mut scope = Scope::new(&policies.sandbox, now);
        scope.set("labels", &serde_json::json!(labels));
        when.run(&mut scope)?.truth()
    }
}

impl Pool {
    /// The entry with the most factors wins, and among those the higher priority.
    pub fn standing(&self, policies: &PolicySet, now: Time, labels: &Labels) -> Standing {
        let mut failed = None;
        let matching = self.priorities.iter().enumerate().filter(|(position, entry)| {
            entry.matches(policies, now, labels).inspect_err(|_| failed = failed.or(Some(*position))).unwrap_or(false)
        });
        let rank = |(position, entry): &(usize, &PriorityEntry)| {
            (entry.factors.len() + usize::from(entry.when.is_some()), entry.priority, std::cmp::Reverse(*position))
        };
        let best = matching.max_by_key(rank);
        let (priority, borrows) = best
            .map_or((Priority::Low, self.borrow), |(_, entry)| (entry.priority, entry.borrow.unwrap_or(self.borrow)));
        Standing { priority, borrows, entry: best.map(|(position, _)| position), failed }
    }

    /// Where a job's priority came from, in words.
    pub fn explain(&self, policies: &PolicySet, now: Time, labels: &Labels, standing: Standing) -> String {
        let entry = |position: Option<usize>| {
            position.and_then(|position| Some((position + 1, self.priorities.get(position)?)))
        };
        let source = entry(standing.entry)
            .map_or("no entry matches".into(), |(number, entry)| format!("entry {number} matches: {}", entry.text));
        let failure = entry(standing.failed)
            .and_then(|(number, entry)| Some((number, entry.matches(policies, now, labels).err()?)));
        let failure = failure
            .map(|(number, reason)| format!("; the `when` of entry {number} failed: {reason}"))
            .unwrap_or_default();
        format!("its priority is {} ({source}{failure})", standing.priority)
    }

    /// The labels that jobs are told apart by.
    pub fn label_names(&self) -> impl Iterator<Item = &str> {
        let matched = self.priorities.iter().flat_map(|entry| &entry.factors).map(|(label, _)| label);
        matched.chain(&self.per).map(String::as_str).chain(self.share.map(|_| Share::LABEL))
    }
}

impl Compiler<'_> {
    pub fn pool(&mut self, entry: &Entry, shares: &[Share]) -> Option<Pool> {
        let fields = Fields::of(entry, "a pool", &[KEYS, common::KEYS_WITHOUT_TICKS], self.report)?;
        let slots = fields
            .one_of(&["slots"])
            .and_then(|key| fields.nested(key, "`slots`", Priority::VARIANTS))
            .and_then(|slots| {
                let [medium, high] = ["medium", "high"].map(|key| slots.optional(key, Node::count).unwrap_or(0));
                Some([slots.required("low", Node::positive_count)?, medium, high])
            });
        let queue = fields.nested("queue", "`queue`", &["limit", "timeout"]);
        let share = fields.optional("share", |node| {
            let name = &self.sections.referred_to(Section::Shares, node)?.key;
            match shares.iter().position(|share| *share.common.name == **name).ok_or(None)? {
                position if shares[position].provider.is_none() => Ok(position),
                _ => Err(node.error(format!("share `{name}` follows a provider, so no pool can use it")).into()),
            }
        });
        let pool = Pool {
            common: self.common(entry, &fields, Duration::ZERO),
            per: fields.optional("per", Node::label_names).unwrap_or_default(),
            priorities: fields.list("priorities", |node| self.priority_entry(node)).unwrap_or_default(),
            borrow: fields.optional("borrow", Node::truth).unwrap_or(true),
            queue_limit: queue.as_ref().and_then(|queue| queue.optional("limit", Node::count)).unwrap_or(10_000)
                as usize,
            queue_timeout: queue
                .as_ref()
                .and_then(|queue| queue.optional("timeout", Node::period))
                .unwrap_or(Duration::hours(1)),
            lease: fields.optional("lease", Node::interval).unwrap_or(Duration::minutes(1)),
            share,
            slots: slots?,
        };
        for entry in pool
            .priorities
            .iter()
            .filter(|entry| pool.slots[entry.priority as usize] == 0 && !entry.borrow.unwrap_or(pool.borrow))
        {
            fields.refuse(&["slots"], &format!("has none for {} jobs, which may not borrow", entry.priority));
        }
        let scripts = pool.priorities.iter().filter_map(|entry| entry.when.as_ref()).map(Formula::meaning);
        self.meanings.insert((Section::Pools, pool.common.name.clone()), Fingerprint::of(scripts));
        Some(pool)
    }

    fn priority_entry(&mut self, node: &Node) -> Parsed<PriorityEntry> {
        let fields =
            Fields::new(node, &node.span, "a priority", &[&["match", "when", "priority", "borrow"]], self.report)
                .ok_or(None)?;
        let when = fields.optional("when", |node| {
            self.without_metrics(node, Place::Job, "it sees `labels`, the time and constant parameters")
        });
        let (mut factors, mut words) = (Vec::new(), Vec::new());
        for Entry { key, value, .. } in fields.optional("match", Node::entries).unwrap_or_default() {
            let items = value.items()?;
            factors.push((key.to_string(), items.iter().map(test).collect::<Parsed<_>>()?));
            words.push(format!(
                "{key} is {}",
                items.iter().filter_map(|item| item.text().ok()).collect::<Vec<_>>().join(" or ")
            ));
        }
        words.extend(when.iter().map(|when| format!("`{when}`")));
        let text = if words.is_empty() { "any job".into() } else { words.join(", ") };
        let borrow = fields.optional("borrow", Node::truth);
        Ok(PriorityEntry {
            factors,
            when,
            priority: fields.required("priority", Node::choice).ok_or(None)?,
            borrow,
            text,
        })
    }
}

/// A value, or a range as in Rhai: `500..=999`, `500..1000`, `500..`.
fn test(node: &Node) -> Parsed<Test> {
    let text = node.text()?;
    let bound = |text: &str, closed: bool| match text.trim().replace('_', "").parse::<f64>() {
        Ok(number) => Some(if closed { Bound::Included(number) } else { Bound::Excluded(number) }),
        Err(_) => text.trim().is_empty().then_some(Bound::Unbounded),
    };
    let range = text.split_once("..").filter(|_| text != "..").and_then(|(low, high)| {
        bound(low, true).zip(high.strip_prefix('=').map_or_else(|| bound(high, false), |high| bound(high, true)))
    });
    match range {
        Some((Bound::Included(low), high)) if !(Bound::Unbounded, high).contains(&low) => {
            Err(node.error("nothing is in this range").into())
        }
        Some((low, high)) => Ok(Test::Range(low, high)),
        None => Ok(Test::Text(text.into())),
    }
}
