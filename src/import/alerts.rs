//! Prometheus's alert rules.
//!
//! An alert there is active for each series that its query gives. Here the query is a metric, and any value of its own
//! meets the condition. A series that leaves the answer has ended, which resolves its alert; a query that fails
//! resolves none.

use super::draft::Draft;
use super::field::{Field, Unusable};
use super::query_text::{enclosable, has_a_division, query_in};
use super::sources::given_prometheus;
use super::writer::{Map, bare};
use super::{Context, templates};
use crate::formats::names::identifier;
use crate::policy::Section;
use crate::time::Duration;

/// The defaults of `evaluation_interval` in Prometheus, and under its operator.
const EVERY_OF_A_FILE: Duration = Duration::minutes(1);
const EVERY_OF_A_RESOURCE: Duration = Duration::seconds(30);
/// It stands in for an infinity, which would make a series unknown.
const HUGE: &str = "1e300";
/// The value for where Prometheus has no series.
const INACTIVE: &str = "-1e308";

struct Group<'a> {
    origin: String,
    every: Duration,
    labels: Map,
    context: Context<'a>,
}

pub fn import_file<'a>(root: &Field<'a>, context: Context<'a>, draft: &mut Draft) -> Result<(), Unusable> {
    import_groups(&root.get("groups"), EVERY_OF_A_FILE, context, draft)
}

pub fn import_resource<'a>(root: &Field<'a>, context: Context<'a>, draft: &mut Draft) -> Result<(), Unusable> {
    import_groups(&root.get("spec").get("groups"), EVERY_OF_A_RESOURCE, context, draft)
}

fn import_groups(groups: &Field, every: Duration, context: Context, draft: &mut Draft) -> Result<(), Unusable> {
    for group in groups.items()? {
        draft.import_or_omit(&group, |draft| import_group(&group, every, context, draft));
    }
    Ok(())
}

fn import_group(field: &Field, every: Duration, context: Context, draft: &mut Draft) -> Result<(), Unusable> {
    let group = Group {
        origin: format!("Group {} of {}", field.get("name").required(Field::word)?, field.object.place()),
        every: field.get("interval").duration()?.filter(|&stated| stated > Duration::ZERO).unwrap_or(every),
        labels: labels(&field.get("labels"), Map::default())?,
        context,
    };
    for rule in field.get("rules").items()? {
        if rule.get("record").is_present() {
            rule.list_as_omitted("a recording rule stays with Prometheus");
        } else {
            draft.import_or_omit(&rule, |draft| import_alert(&rule, &group, draft));
        }
    }
    Ok(())
}

fn import_alert(rule: &Field, group: &Group, draft: &mut Draft) -> Result<(), Unusable> {
    let name = rule.get("alert").required(Field::word)?;
    let pending = rule.get("for").duration()?.unwrap_or_default();
    let keep_firing = rule.get("keep_firing_for").duration()?.filter(|&time| time > Duration::ZERO);
    let expr = query_in(&rule.get("expr"))?;
    let query = query(expr, keep_firing, group.every);
    let metric = Map::of("source", given_prometheus(rule, group.context.options, draft)).with("query", query);
    let metric = draft.define(Section::Metrics, &format!("{name}_expr"), metric);

    // The first tick starts the wait.
    let frequency = pending.micros().unsigned_abs().div_ceil(group.every.micros().unsigned_abs()) + 1;
    let alert = Map::of("when", format!("{metric} > {INACTIVE}"))
        .with("every", bare(group.every))
        .with_some("frequency", (frequency > 1).then(|| bare(frequency)))
        .with_some("resolve_after", keep_firing.map(bare))
        .with_some("labels", labels(&rule.get("labels"), group.labels.clone())?.unless_empty())
        .with_some("annotations", annotations(&rule.get("annotations"))?.unless_empty());
    let given_name = draft.define(Section::Alerts, name, alert);
    if given_name != name {
        rule.remark(format!("is called {given_name}, since another alert has its name"));
    }
    draft.finish_policy(group.origin.clone(), rule)?;
    if expr.contains("histogram_quantile") {
        rule.remark("a warning in the answer, as for a series without `le`, fails its query; Prometheus ignores that");
    }
    if frequency > 1 {
        Field::root(rule.object).remark("a query that fails starts the wait of `for` again; Prometheus waits on");
    }
    Ok(())
}

/// `or` binds least of all, so `expr` needs no brackets before it.
fn query(expr: &str, keep_firing: Option<Duration>, every: Duration) -> String {
    let mut query = expr.to_string();
    if has_a_division(expr) {
        query = format!("clamp({}, -{HUGE}, {HUGE})", enclosable(expr));
    }
    if let Some(keep_firing) = keep_firing {
        // An alert whose series has ended resolves at once, so the series must outlast `resolve_after`.
        let range = keep_firing + every + every;
        query = format!("{query}\nor last_over_time(({})[{range}:{every}]) * 0 {INACTIVE}", enclosable(&query));
    }
    // With an empty answer, a quiet alert would be unknown.
    format!("{query}\nor on() vector({INACTIVE})")
}

fn labels(field: &Field, mut labels: Map) -> Result<Map, Unusable> {
    for label in field.entries() {
        // Even one that is left out overrides the group's label of that name.
        labels = labels.without(&identifier(label.key));
        match label.text()? {
            Some(value) if value.contains("{{") => label.remark("left out, since labels take no templates"),
            Some("") | None => {}
            Some(value) => labels = labels.with(&key(&label), value),
        }
    }
    Ok(labels)
}

fn annotations(field: &Field) -> Result<Map, Unusable> {
    let mut annotations = Map::default();
    for annotation in field.entries() {
        if let Some(template) = annotation.text()? {
            annotations = annotations.with(&key(&annotation), templates::translate(template, &annotation));
        }
    }
    Ok(annotations)
}

fn key(field: &Field) -> String {
    let key = identifier(field.key);
    if key != field.key {
        field.remark(format!("is called {key}, since a name has only letters, digits and `_`"));
    }
    key
}
