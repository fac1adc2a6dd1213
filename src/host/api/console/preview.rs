//! What a rule that is not running would read now, worked out from a copy of the host's samples.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use maud::{Markup, html};

use super::turn::in_turn;
use crate::engine::Budgets;
use crate::evidence::{Lack, Unknown, Value};
use crate::host::api::state::Api;
use crate::host::now;
use crate::html;
use crate::metrics::{Labels, Name};
use crate::node::Loaded;
use crate::number::Short;
use crate::policy::{Builtin, Direction, Kind, MetricKind, Policy, PolicySet, Reading, Rule, Side};
use crate::readings::trace::Loan;
use crate::readings::{Copies, Memo, SampleStore, TickView};
use crate::rules::{Instance, Outcome, TargetState};
use crate::time::Duration;

/// Copying more would hold up a stream.
const MOST_COPIED: usize = 10_000;
const MOST_SHOWN: usize = 10;
/// For a stream to end its tick. The verdict waits as long.
const PATIENCE: Duration = Duration::seconds(2);
/// Jobs that were reported as events are kept this long, whatever the policies read.
const JOBS_KEPT: Duration = Duration::hours(1);

/// Why there is no current value.
#[derive(Debug, thiserror::Error)]
enum NoValue {
    #[error("no running policy reads `{0}`, so the host keeps none of it yet")]
    Unread(Name),
    #[error("it reads more than {MOST_COPIED} series, or too many samples, to be tried out")]
    TooLarge,
    #[error("stream `{0}` has the samples, and is busy")]
    Busy(Name),
}

/// Of the rule at this position.
pub async fn current(api: &Api, policies: &PolicySet, index: usize) -> Markup {
    try_out(api, policies, index).await.unwrap_or_else(|why| html! { p.muted { "Unknown: " (why) "." } })
}

async fn try_out(api: &Api, policies: &PolicySet, index: usize) -> Result<Markup, NoValue> {
    let (rule, running) = (&policies.rules[index], api.host.loaded());
    let policy = Policy { kind: Kind::Rule, index, common: &rule.common };
    let readings: Vec<&Reading> = policies.closure(policies.read_by(policy)).iter().map(|&id| &policies[id]).collect();

    let (mut lenders, mut caveats) = (BTreeMap::<&Name, BTreeSet<Name>>::new(), BTreeSet::new());
    for reading in &readings {
        let metric = &policies[reading.metric];
        let own = &rule.common.stream;
        let stream = if metric.is_recorded() { lender(&running, &metric.name, own)? } else { own };
        if stream != own {
            caveats.insert(format!("Only stream `{stream}` has samples of {}. The rule starts without.", metric.name));
        }
        lenders.entry(stream).or_default().insert(metric.name.clone());
        caveats.extend(shortfall(&running.policies, policies, reading));
    }
    let mut loans = Vec::new();
    for (stream, metrics) in lenders.into_iter().filter(|(stream, _)| running.has_stream(stream)) {
        loans.push(borrow(api, stream, metrics).await?);
    }
    let now = now();
    let activity = if readings.iter().any(|reading| matches!(policies[reading.metric].kind, MetricKind::Builtin(_))) {
        api.host.with_node(|node| node.desk().all_activity(now))
    } else {
        Default::default()
    };
    let target = RunningTarget::of(api, policies, rule);
    let work = || {
        let mut store = SampleStore::of_loans(loans);
        store.configure(now, policies, &policies.needs([policy]), &Copies::new());
        store.learn(activity);
        let memo = Memo::new(Budgets::default().script_time);
        instances(&TickView::new(now, policies, &store, &memo, policy.common.into()), rule, &target, &caveats)
    };
    Ok(in_turn(work).await)
}

/// The stream to take a metric's samples from: the rule's `own` if that has them, since its ticks will read those.
fn lender<'a>(Loaded { routes, .. }: &'a Loaded, metric: &Name, own: &Name) -> Result<&'a Name, NoValue> {
    let readers = || routes.readers(metric).iter().map(|&position| &routes.streams[position]);
    readers().find(|stream| *stream == own).or(readers().next()).ok_or_else(|| NoValue::Unread(metric.clone()))
}

async fn borrow(api: &Api, stream: &Name, metrics: BTreeSet<Name>) -> Result<Loan, NoValue> {
    let loan = api.host.streams.look(stream, move |stream| {
        if stream.samples().series_of(&metrics) > MOST_COPIED {
            return Err(NoValue::TooLarge);
        }
        stream.samples().loan(&stream.snapshot().policies, &metrics, None).map_err(|_| NoValue::TooLarge)
    });
    let answer = tokio::time::timeout(PATIENCE.into(), loan).await.ok().flatten();
    answer.unwrap_or_else(|| Err(NoValue::Busy(stream.clone())))
}

/// What the host would collect for a reading and does not yet, where the samples themselves do not show the lack.
fn shortfall(running: &PolicySet, policies: &PolicySet, reading: &Reading) -> Option<String> {
    let metric = &policies[reading.metric];
    if let MetricKind::Builtin(Builtin::ExecutionTime | Builtin::WaitingTime) = metric.kind {
        let read = running.activity_window();
        // A pool's tickets go as soon as no window reaches them.
        let kept = if running.pools.is_empty() { read.max(JOBS_KEPT) } else { read };
        return (reading.window > kept).then(|| {
            format!("No running policy reads finished jobs over {}, so some may have been let go.", reading.window)
        });
    }
    let wanted = metric.polled_every?;
    let polled = running.metrics.iter().filter(|own| own.name == metric.name).find_map(|own| own.polled_every)?;
    (wanted < polled)
        .then(|| format!("{} is sampled every {polled} now, and for this rule every {wanted}.", metric.name))
}

/// The target that the rule would vote on, whose capacity its expressions may use.
#[derive(Default)]
struct RunningTarget {
    name: Name,
    state: Arc<TargetState>,
}

impl RunningTarget {
    /// One without any capacity if the rule has no target, or that does not run here.
    fn of(api: &Api, policies: &PolicySet, rule: &Rule) -> RunningTarget {
        let Some(target) = rule.target else { return RunningTarget::default() };
        let name = policies.targets[target].common.name.clone();
        let state = match api.state_of(Kind::Target, &name) {
            Ok((snapshot, index)) => snapshot.targets[index].clone(),
            Err(_) => Arc::default(),
        };
        RunningTarget { name, state }
    }

    fn capacity(&self, instance: &Labels) -> Result<u32, Unknown> {
        let own = self.state.capacities.iter().find(|(labels, _)| labels.is_subset_of(instance));
        own.and_then(|(_, capacity)| capacity.acting()).ok_or_else(|| Unknown::NoCapacity(self.name.clone()))
    }
}

fn instances(view: &TickView, rule: &Rule, target: &RunningTarget, caveats: &BTreeSet<String>) -> Markup {
    let table = match rule.target {
        Some(target) => view.read_for_vote(rule.reading, &view.policies.targets[target].by),
        None => view.read(rule.reading),
    };
    let shown = table.rows.iter().take(MOST_SHOWN);
    let shown: Vec<_> = shown.map(|(labels, value)| (labels, judged(view, rule, target, labels, value))).collect();
    let lacks: BTreeSet<String> =
        shown.iter().filter_map(|(_, instance)| Some(in_words(&instance.partial()?.lack))).collect();
    let rows = html! { @for (labels, instance) in &shown { (row(rule, labels, instance, !caveats.is_empty())) } };
    html! {
        @if table.rows.is_empty() {
            p.muted { "Unknown: " (table.why_none(&Labels::default())) "." }
        } @else {
            (html::table(&["Instance", "Value", "Thresholds"], rows))
        }
        @if table.rows.len() > MOST_SHOWN { p.muted { "And " (table.rows.len() - MOST_SHOWN) " more." } }
        @for lack in lacks { p.muted { "Partial: " (lack) "." } }
        @for caveat in caveats { p.muted { (caveat) } }
    }
}

fn in_words(lack: &Lack) -> String {
    match lack {
        // Its own words name the time from which samples are kept, which for a draft moves on with every look.
        Lack::Uncollected { metric, window, .. } => {
            format!("the host has not kept all of the last {window} of {metric}")
        }
        other => other.to_string(),
    }
}

/// The instance as the rule's first tick would judge it.
fn judged(
    view: &TickView,
    rule: &Rule,
    target: &RunningTarget,
    labels: &Labels,
    value: &Result<Value, Unknown>,
) -> Instance {
    let mut instance = Instance::new(value.clone());
    instance.judge(view, rule, labels, Some(&target.capacity(labels)));
    instance
}

fn row(rule: &Rule, labels: &Labels, instance: &Instance, is_estimate: bool) -> Markup {
    let sides = |value: f64| {
        let sides = rule.sides().map(|(direction, side)| describe(direction, side, instance, value));
        sides.collect::<Vec<_>>().join(", ")
    };
    html! {
        tr {
            td { @if labels.is_empty() { "all" } @else { (labels) } }
            @match &instance.value() {
                Ok(value) => {
                    td.tight {
                        b { (Short(value.number)) }
                        @if value.from.partial.is_some() { " " span.badge.partial { "partial" } }
                        @if is_estimate { " " span.badge.unknown { "estimate" } }
                    }
                    td.wide { (sides(value.number)) }
                }
                Err(unknown) => { td { (unknown.grade()) } td.wide { (unknown) } }
            }
        }
    }
}

/// How a side was judged: "meets add (21 > 20)".
fn describe(direction: Direction, side: &Side, instance: &Instance, value: f64) -> String {
    let state = instance.side(direction);
    let numbers = |holds: bool| {
        let threshold = state.threshold().map_or("unknown".into(), |threshold| Short(threshold).to_string());
        format!("{} {} {threshold}", Short(side.with_margin(value)), side.operator.symbol(holds))
    };
    let but = |why: &str| format!("would meet {direction} ({}, but {why})", numbers(true));
    if let Some(why) = instance.why_unknown(direction) {
        return format!("{direction} is {}: {why}", why.grade());
    }
    match state.outcome {
        Outcome::Met => format!("meets {direction} ({})", numbers(true)),
        Outcome::Missed => format!("misses {direction} ({})", numbers(false)),
        Outcome::Gated => but("its `when` is false"),
        Outcome::Partial => but("the data is partial"),
        Outcome::Conflict => but("add is met too"),
        Outcome::Blind => but("add is unknown"),
        Outcome::Absent | Outcome::Pending | Outcome::Unknown => format!("{direction} is unknown"),
    }
}
