//! One view of a policy and its instances, whatever its kind.
//!
//! Each kind has a file here that says all there is to show of it. `status`, `explain`, the gauge page, plots and policy
//! tests are written once, against [`PolicyView`], and reach a kind's view through [`with_view`].

mod alert;
mod gauge;
mod pool;
mod rule;
mod share;
mod target;
mod watchdog;

use std::cmp::Reverse;

pub use alert::AlertView;
pub use gauge::{Gauge, Series, Source};
pub use pool::PoolView;
pub use rule::RuleView;
pub use share::ShareView;
pub use target::TargetView;
pub use watchdog::WatchdogView;

use super::Health;
use crate::control::{InForce, Verb};
use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::metrics::{Labels, Name};
use crate::policy::{Gauges, Kind, Policy};
use crate::rules::Silences;
use crate::time::Time;

/// Evaluates an expression in which a name stands for the [`PolicyView`] of a kind:
/// `with_view!(policy.kind, V => V::of(snapshot, policy).status())`.
///
/// The expression is compiled for each kind, so a walk over many instances pays nothing for being general.
macro_rules! with_view {
    ($kind:expr, $view:ident => $body:expr) => {
        match $kind {
            $crate::policy::Kind::Rule => with_view!(@as RuleView, $view, $body),
            $crate::policy::Kind::Target => with_view!(@as TargetView, $view, $body),
            $crate::policy::Kind::Watchdog => with_view!(@as WatchdogView, $view, $body),
            $crate::policy::Kind::Alert => with_view!(@as AlertView, $view, $body),
            $crate::policy::Kind::Pool => with_view!(@as PoolView, $view, $body),
            $crate::policy::Kind::Share => with_view!(@as ShareView, $view, $body),
        }
    };
    (@as $type:ident, $view:ident, $body:expr) => {{
        use $crate::views::kinds::$type as $view;
        $body
    }};
}
pub(crate) use with_view;

/// A policy as a snapshot has it. Only the methods that return words allocate for an instance.
pub trait PolicyView<'a>: Sized {
    /// The state of one instance.
    type Instance: 'static;

    const KIND: Kind;
    /// What `gauges: summary` counts. An instance is in the first state that holds of it.
    const STATES: &'static [State<Self::Instance>];
    /// What a policy test can ask of an instance under `values`.
    const FACTS: &'static [Fact<Self::Instance>];
    /// What the lines of a [`Point`] stand for.
    const LEGEND: Legend;

    /// What `/metrics` has on this kind, in order.
    fn gauges() -> Vec<Gauge<Self, Self::Instance>>;

    /// The policy must be of this kind, and from the snapshot's own set.
    fn of(snapshot: &'a Snapshot, policy: Policy<'a>) -> Self;

    /// All of this kind that the snapshot has, in order of name.
    fn all(snapshot: &'a Snapshot) -> Vec<Named<'a, Self>> {
        let named = |policy: Policy<'a>| Named {
            name: &policy.common.name,
            gauges: policy.common.gauges,
            view: Self::of(snapshot, policy),
        };
        snapshot.policies.of_kind(Self::KIND).map(named).collect()
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &Self::Instance)>;

    /// Why there is no instance, if a tick has found a reason.
    fn vacancy(&self) -> Option<&Unknown>;

    /// Whether no series has come for it, as when its metric is misspelt or not sent yet.
    fn awaits_first_data(&self) -> bool {
        let is_unheard_of =
            |why: &Unknown| matches!(why, Unknown::NoSeries(_) | Unknown::EmptyAnswer(_) | Unknown::Pending(_));
        self.instances().next().is_none() && self.vacancy().is_none_or(is_unheard_of)
    }

    fn health(&self, labels: &Labels, instance: &Self::Instance) -> Health;

    /// When its trouble began, if it has one.
    fn since(&self, _: &Labels, _: &Self::Instance) -> Option<Time> {
        None
    }

    /// Puts the instances in order, the worst off first, and then the newest trouble.
    fn rank(&self, labels: &Labels, instance: &Self::Instance) -> Rank {
        let since = self.since(labels, instance).map_or(0, |since| (since - Time::MIN).micros().unsigned_abs());
        (self.health(labels, instance), Reverse([since, 0]))
    }

    /// What was ordered by hand and is in force.
    fn controls(&self) -> Vec<InForce<'a>> {
        Vec::new()
    }

    /// What a plot shows of an instance at this tick.
    fn point(&self, labels: &Labels, instance: &Self::Instance) -> Point;

    /// A few words for `status`.
    fn describe(&self, instance: &Self::Instance) -> String;

    /// Whole sentences for `explain`.
    fn explain(&self, labels: &Labels, instance: &Self::Instance) -> Reasoning;

    /// How the policy stands as a whole.
    fn status(&self) -> (Health, String) {
        let (health, summary) = worst_instance(self).unwrap_or_else(|| without_instance(self.vacancy()));
        (health, after_controls(&self.controls(), summary))
    }
}

pub struct Named<'a, V> {
    pub name: &'a Name,
    pub gauges: Gauges,
    pub view: V,
}

/// Its health, and then numbers that are the larger the worse off it is.
pub type Rank = (Health, Reverse<[u64; 2]>);

/// A name, and whether an instance is in that state.
pub type State<I> = (&'static str, fn(&I) -> bool);

/// A key, and its value for an instance: null if that is unknown.
pub type Fact<I> = (&'static str, fn(&I) -> serde_json::Value);

pub struct Reasoning {
    /// What came of the tick, such as "no reduce".
    pub outcome: String,
    pub why: String,
    pub details: Vec<String>,
}

/// Of those that a line of `status` names.
const MOST_CONTROLS: usize = 2;

/// The most lines that a plot has.
pub const LINES: usize = 4;

#[derive(Default)]
pub struct Point {
    /// In the order of [`Legend::lines`].
    pub lines: [Option<f64>; LINES],
    /// The equilibrium zone, from low to high. Its ends may be infinite.
    pub zone: Option<(f64, f64)>,
    pub grade: Grade,
    pub is_in_trouble: bool,
}

/// What the parts of a plot stand for.
pub struct Legend {
    /// The name of each line, and its classes in the style sheet.
    pub lines: &'static [(&'static str, &'static str)],
    /// What it means that an instance is in trouble.
    pub trouble: &'static str,
    /// Names for the values 0, 1 and so on, if they are no quantities.
    pub levels: &'static [&'static str],
}

/// The health of the instance that is worst off, and its labels and description.
fn worst_instance<'a, V: PolicyView<'a>>(view: &V) -> Option<(Health, String)> {
    let (labels, instance) = view.instances().min_by_key(|(labels, instance)| view.rank(labels, instance))?;
    let summary = format!("{labels} {}", view.describe(instance));
    Some((view.health(labels, instance), summary.trim_start().into()))
}

fn after_controls(controls: &[InForce], summary: String) -> String {
    let shown =
        controls.iter().take(MOST_CONTROLS).map(|InForce { terms, words, .. }| format!("{} {words}", terms.labels));
    let mut parts: Vec<String> = shown.map(|words| words.trim_start().into()).collect();
    if controls.len() > MOST_CONTROLS {
        parts.push(format!("{} more of these, which `explain` lists", controls.len() - MOST_CONTROLS));
    }
    parts.push(summary);
    parts.join("; ")
}

fn silences_in_words(silences: &Silences) -> Vec<InForce<'_>> {
    silences
        .list
        .iter()
        .map(|terms| InForce { verb: Verb::Silence, terms, words: format!("silenced{terms}") })
        .collect()
}

/// What `explain` says of an instance that is silenced.
fn silence_of(silences: &Silences, labels: &Labels) -> Option<String> {
    let untold = if silences.untold.contains(labels) { ", so its receivers have not been told" } else { "" };
    Some(format!("It is silenced{}{untold}.", silences.of(labels)?))
}

/// How a policy stands that has no instance.
pub(super) fn without_instance(vacancy: Option<&Unknown>) -> (Health, String) {
    match vacancy {
        Some(why) => (Health::of(why.grade()), why.to_string()),
        None => (Health::Unknown, "it has not had its first tick".into()),
    }
}

fn with_reason(state: String, reason: Option<impl std::fmt::Display>) -> String {
    match reason {
        Some(reason) => format!("{state}; {reason}"),
        None => state,
    }
}
