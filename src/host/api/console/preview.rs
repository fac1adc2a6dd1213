//! What a rule that is not running would read now, worked out from a copy of the host's samples.

use maud::{Markup, html};

use super::{Api, in_turn};
use crate::engine::Budgets;
use crate::evidence::{Unknown, Value};
use crate::host::now;
use crate::html;
use crate::metrics::{Labels, Name};
use crate::number::Short;
use crate::policy::{Kind, MetricKind, Policy, PolicySet, Rule};
use crate::readings::{Bindings, Memo, SampleStore, TickView};

/// Copying more would hold up a stream.
const MOST_COPIED: usize = 10_000;
const MOST_SHOWN: usize = 10;

pub async fn current(api: &Api, policies: &PolicySet, policy: Policy<'_>) -> Markup {
    let (rule, readings) = (&policies.rules[policy.index], policies.closure(policies.read_by(policy)));
    let metrics = || readings.iter().map(|&reading| &policies[policies[reading].metric]);
    let names: Vec<Name> = metrics().map(|metric| metric.name.clone()).collect();
    let Some(copies) = api.host.streams.borrow(&names, MOST_COPIED).await else {
        return html! { p.muted { "It reads more than " (MOST_COPIED) " series, which is too many to try out." } };
    };
    let (now, budgets) = (now(), Budgets::default());
    let is_built_in = |metric: &crate::policy::Metric| matches!(metric.kind, MetricKind::Builtin(_));
    let activity = api.host.desk.look(|desk| metrics().any(is_built_in).then(|| desk.all_activity(now))).await;
    let unread = metrics().find(|metric| metric.is_recorded() && !copies.contains_key(&metric.name));
    let target = rule.target.map(|target| &policies.targets[target].common.name);
    let state = match target {
        Some(name) => api.state_of(Kind::Target, name).await.ok().map(|(all, index)| all.targets[index].clone()),
        None => None,
    };
    let capacity = |labels: &Labels| {
        let own = state.iter().flat_map(|state| state.capacities.iter()).find(|(own, _)| own.is_subset_of(labels));
        own.and_then(|(_, capacity)| capacity.acting()).ok_or(Unknown::NoCapacity(target.cloned().unwrap_or_default()))
    };
    let render = || {
        let (mut store, memo) = (SampleStore::new(budgets.series, false), Memo::new(budgets.script_time));
        store.configure(now, policies, &policies.needs([policy]), &copies);
        store.learn(activity.unwrap_or_default());
        let view = TickView::new(now, policies, &store, &memo, policy.common.into());
        let table = view.read(rule.reading);
        let rows = html! {
            @for (labels, value) in table.rows.iter().take(MOST_SHOWN) {
                tr {
                    td { @if labels.is_empty() { "all" } @else { (labels) } }
                    @match value {
                        Ok(known) => {
                            td { b { (Short(known.number)) } @if known.from.partial.is_some() { " (partial)" } }
                            td.wide {
                                (standing(&view, rule, Bindings::in_rule(labels, value, Some(&capacity(labels))), known))
                                @if let Some(partial) = &known.from.partial { p.muted { (partial.lack) } }
                            }
                        }
                        Err(unknown) => { td { (unknown.grade()) } td.wide { (unknown) } }
                    }
                }
            }
        };
        html! {
            @if let Some(metric) = unread {
                p.muted {
                    "Unknown: no running policy reads " code { (metric.name) } ", so the host keeps none of it yet."
                }
            } @else if table.rows.is_empty() {
                p.muted { "Unknown: " (table.why_none(&Labels::default())) "." }
            } @else {
                (html::table(&["Instance", "Value", "Thresholds"], rows))
                @if table.rows.len() > MOST_SHOWN { p.muted { "And " (table.rows.len() - MOST_SHOWN) " more." } }
            }
        }
    };
    in_turn(render).await
}

/// How a value compares with each threshold: "meets add (21 > 20)".
fn standing(view: &TickView, rule: &Rule, bindings: Bindings, value: &Value) -> String {
    let sides = rule.sides().map(|(direction, side)| match view.number(&side.threshold, bindings) {
        Err(unknown) => format!("{direction} is unknown: {unknown}"),
        Ok(Value { number: threshold, .. }) => {
            let compared = side.with_margin(value.number);
            let holds = side.operator.holds(compared, threshold);
            let (verb, symbol) = (if holds { "meets" } else { "misses" }, side.operator.symbol(holds));
            format!("{verb} {direction} ({} {symbol} {})", Short(compared), Short(threshold))
        }
    });
    sides.collect::<Vec<_>>().join(", ")
}
