//! The JSON Schema of a policy file, for editors. It knows the keys; only `check` knows what goes with what.

use serde_json::{Value, json};
use strum::VariantNames;

use super::{ActivityKind, Builtin, EventKind, Gauges, Mode, Operator, Priority};
use crate::metrics::{Aggregation, Synthesis};

/// A key, its type and its description.
type Key = (&'static str, Value, &'static str);

fn object(keys: impl IntoIterator<Item = Key>, required: &[&str]) -> Value {
    let described = keys.into_iter().map(|(key, mut schema, description)| {
        schema["description"] = description.into();
        (key, schema)
    });
    let properties: Value = described.collect();
    json!({"type": ["object", "null"], "properties": properties, "required": required, "additionalProperties": false})
}

fn map(values: Value) -> Value {
    json!({"type": ["object", "null"], "additionalProperties": values})
}

/// A single value is a list of one.
fn list(item: Value) -> Value {
    json!({"anyOf": [{"type": "array", "items": item}, item]})
}

fn maps(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

/// Scalars are taken as they are written, whatever type YAML would give them.
fn text() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

fn number() -> Value {
    json!({"type": ["number", "string"], "pattern": r"^\s*[-+]?[0-9.]"})
}

fn truth() -> Value {
    json!({"anyOf": [{"type": "boolean"}, choice(&["true", "false"])]})
}

fn duration() -> Value {
    json!({"anyOf": [{"type": "string", "pattern": "[0-9].*[a-zA-Z]|:|^0$"}, {"const": 0}], "examples": ["30s", "5m", "1h"]})
}

/// Editors offer the words, and the pattern takes them in any letter case.
fn choice(words: &[&str]) -> Value {
    let any_case = |word: &&str| word.chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect::<String>();
    let pattern = format!("^({})$", words.iter().map(any_case).collect::<Vec<_>>().join("|"));
    json!({"anyOf": [{"enum": words}, {"type": "string", "pattern": pattern}]})
}

fn text_such_as(words: &[&str]) -> Value {
    json!({"anyOf": [{"enum": words}, text()]})
}

pub fn schema() -> Value {
    let sections = [
        ("sources", map(source()), "Where samples are fetched from."),
        ("metrics", map(metric()), "Named readings, queries, expressions, and what is known of pushed metrics."),
        ("functions", map(text()), "Custom synthesizing functions: Rhai over `values`, oldest first."),
        ("parameters", map(text()), "Named numbers or expressions, for thresholds."),
        ("constraints", map(constraint()), "House rules. A rule that breaks one does not load."),
        ("rules", map(rule()), "When to ask for more capacity, and when for less."),
        ("targets", map(target()), "Capacities that rules vote on."),
        ("watchdogs", map(watchdog()), "Queues that must keep draining."),
        ("alerts", map(alert()), "Conditions, silences and sequences to be told of."),
        ("receivers", map(receiver()), "Where decisions are sent."),
        ("pools", map(pool()), "Slots that jobs wait for."),
        ("shares", map(share()), "How work is divided among groups."),
    ];
    let mut schema = object(sections, &[]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Trimtab policies".into();
    schema
}

fn description() -> Key {
    ("description", text(), "What it is for.")
}

fn told() -> Vec<Key> {
    vec![
        description(),
        ("notify", list(text()), "The receivers of its decisions."),
        ("labels", map(text()), "Labels for Alertmanager."),
        ("annotations", map(text()), "Annotations for Alertmanager; `${label}` is filled in."),
    ]
}

fn streamed() -> Vec<Key> {
    [told(), vec![("stream", text(), "The stream that it belongs to. Default: `default`.")]].concat()
}

fn gauges() -> Key {
    ("gauges", choice(Gauges::VARIANTS), "Export each instance, or only a summary. Default: `instances`.")
}

fn ticking() -> Vec<Key> {
    let own = vec![
        ("every", duration(), "The time between ticks. Default: 1m, and 1s for a watchdog."),
        ("forget_after", duration(), "How long a silent instance is kept. Default: 1h."),
        gauges(),
    ];
    [streamed(), own].concat()
}

fn reading() -> Vec<Key> {
    vec![
        ("metric", text_such_as(Builtin::VARIANTS), "A name, or a Prometheus selector."),
        ("provider", text(), "Short for the matcher provider=\"…\"."),
        ("function", text_such_as(Synthesis::VARIANTS), "Makes one number of the window. Default: `last`."),
        ("window", duration(), "How far back the function sees. Default: 5m."),
        ("max_age", duration(), "A series whose newest sample is this old is stale. Default: 5m."),
        ("aggregate", choice(Aggregation::VARIANTS), "Makes one number of several series."),
        ("by", list(text()), "The labels that the aggregate keeps."),
    ]
}

fn connection() -> Vec<Key> {
    let tls = [
        ("ca_file", text(), "The authorities to trust, as PEM."),
        ("cert_file", text(), "A client certificate, as PEM."),
        ("key_file", text(), "The key of that certificate."),
        ("insecure_skip_verify", truth(), "Takes any server certificate."),
    ];
    let basic = [("username", text(), "The user."), ("password_file", text(), "A file that holds the password.")];
    vec![
        description(),
        ("timeout", duration(), "How long to wait for an answer. Default: 10s, and 1m for a command."),
        ("tls", object(tls, &[]), "TLS settings."),
        ("headers", map(text()), "Headers to send."),
        ("header_files", map(text()), "Headers whose values are read from files."),
        ("bearer_token_file", text(), "A file that holds a bearer token."),
        ("basic_auth", object(basic, &["username", "password_file"]), "HTTP basic authentication."),
    ]
}

fn source() -> Value {
    let own = vec![
        ("prometheus", text(), "The URL of a Prometheus API, for queries and replays."),
        ("scrape", list(text()), "The URLs of pages to scrape."),
        ("system", object([], &[]), "This machine's CPU, memory and load."),
        ("every", duration(), "How often it is read. Default: 15s."),
    ];
    object([own, connection()].concat(), &[])
}

fn metric() -> Value {
    let own = vec![
        description(),
        ("expr", text(), "A Rhai expression over other metrics."),
        ("source", text(), "The `prometheus` source that answers the query."),
        ("query", text(), "PromQL that gives an instant vector or a scalar."),
        ("kind", choice(&["gauge", "counter", "event"]), "With `event`, each sample is one occurrence."),
        ("default", number(), "Stands in for a series that never was or that ended."),
        ("healthy", text(), "A condition over other metrics. While it is not true, the values are partial."),
        ("every", duration(), "How often it is computed or queried. Default: the shortest among its readers."),
    ];
    object([own, reading()].concat(), &[])
}

fn constraint() -> Value {
    let keys = [
        description(),
        ("metrics", list(text_such_as(Builtin::VARIANTS)), "The metrics whose rules it applies to."),
        ("check", text(), "Rhai over `rule`, which fails by throwing or by giving false."),
        ("activity", list(choice(ActivityKind::VARIANTS)), "The activities that it permits."),
        ("functions", list(text_such_as(Synthesis::VARIANTS)), "The functions that it permits."),
        ("operators", list(json!({"enum": Operator::VARIANTS})), "The operators that it permits."),
        ("parameters", list(text_such_as(&Builtin::PARAMETERS)), "The parameters that it permits."),
    ];
    object(keys, &[])
}

fn side() -> Value {
    let thresholds = Operator::VARIANTS.iter().map(|&key| (key, text(), "The threshold: a number or an expression."));
    let rest = [
        ("margin", text(), "Applied to the value first: +2, -5%, \"*2\" or /2."),
        ("frequency", number(), "On how many ticks in a row it must be met. Default: 1."),
        ("step", text(), "How much to ask for: a number or an expression, rounded up. Default: 1."),
        ("when", text(), "A further condition."),
    ];
    object(thresholds.chain(rest), &[])
}

fn rule() -> Value {
    let own = vec![
        ("activity", choice(ActivityKind::VARIANTS), "The kind of work, for constraints."),
        ("add", side(), "When to ask for more."),
        ("reduce", side(), "When to ask for less."),
        ("target", text(), "The target that it votes on."),
    ];
    object([reading(), own, ticking()].concat(), &["metric"])
}

fn target() -> Value {
    let cooldown =
        [("add", duration(), "From the last increase."), ("reduce", duration(), "From the last change either way.")];
    let fallback =
        [("after", duration(), "How long all rules must be unknown."), ("capacity", number(), "What it rises to.")];
    let workload = [
        ("namespace", text(), "Default: that of the credentials."),
        ("deployment", text(), "The name of a Deployment."),
        ("statefulset", text(), "The name of a StatefulSet."),
    ];
    let own = vec![
        gauges(),
        ("by", list(text()), "One capacity for each value of these labels."),
        ("min", text(), "The least capacity: a number or an expression."),
        ("max", text(), "The most capacity: a number or an expression."),
        ("initial", number(), "Where the capacity starts. Default: `min`."),
        ("current", text(), "A metric or selector that tells the real capacity."),
        ("cooldown", object(cooldown, &[]), "How long a change holds back the next."),
        ("fallback", object(fallback, &["after", "capacity"]), "A capacity for when nothing is known."),
        ("settle", duration(), "How long to wait for the real capacity to follow. Default: 10m."),
        ("mode", choice(Mode::VARIANTS), "`shadow` decides and records, but sends nothing."),
        ("kubernetes", object(workload, &[]), "The workload to scale."),
        ("pool", text(), "The pool whose `low` slots are the capacity."),
    ];
    object([own, told()].concat(), &["min", "max"])
}

fn watchdog() -> Value {
    let own = vec![
        ("depth", text(), "The metric of how much is in the queue."),
        ("processed", text(), "The counter of what has left it."),
        ("capacity", text(), "How much the queue holds: a number or an expression."),
        ("arm_above", number(), "The part of the capacity above which it is judged. Default: 60%."),
        ("trip_below", number(), "The part of the depth that must be processed between checks. Default: 70%."),
        ("frequency", number(), "How many failed checks in a row trip it. Default: 1."),
        ("grace", duration(), "No check fails this soon after a recovery or a counter restart. Default: 2m."),
    ];
    object([own, ticking()].concat(), &["depth", "processed", "capacity"])
}

fn alert() -> Value {
    let step = [("metric", text(), "A name or a selector."), ("when", text(), "A condition on `value`.")];
    let own = vec![
        ("when", text(), "A condition over metrics."),
        ("absent", text(), "A metric or selector that must not fall silent."),
        ("sequence", maps(object(step, &["metric"])), "Steps that must be met one after another."),
        ("within", duration(), "The longest silence, or the longest time from the first step to the last."),
        ("by", list(text()), "The labels that the steps must share."),
        ("frequency", number(), "On how many ticks in a row it must hold. Default: 1."),
    ];
    object([own, ticking()].concat(), &[])
}

fn receiver() -> Value {
    let own = vec![
        ("webhook", text(), "The URL to post each decision to."),
        ("secret_file", text(), "A file that holds the key to sign with."),
        ("alertmanager", list(text()), "The URL of every Alertmanager of a cluster."),
        ("command", list(text()), "A program and its arguments. The host needs --allow-command."),
        ("events", list(json!({"enum": EventKind::VARIANTS})), "The events that it gets."),
    ];
    object([own, connection()].concat(), &[])
}

fn pool() -> Value {
    let slots = Priority::VARIANTS.iter().map(|&key| (key, number(), "The number of slots of this priority."));
    let borrow = ("borrow", truth(), "Whether a job may take a slot of a lower priority. Default: true.");
    let entry = [
        ("match", map(list(text())), "Labels, each with a value, a list or a range such as 500..=999."),
        ("when", text(), "A condition over `labels`."),
        ("priority", choice(Priority::VARIANTS), "The priority of a job that matches."),
        borrow.clone(),
    ];
    let queue = [
        ("limit", number(), "How many jobs may wait. Default: 10000."),
        ("timeout", duration(), "How long one may wait. Default: 1h."),
    ];
    let own = vec![
        ("slots", object(slots, &["low"]), "How many jobs may run at once."),
        ("per", list(text()), "That many slots for each value of these labels."),
        ("priorities", maps(object(entry, &["priority"])), "The matching entry with the most factors decides."),
        borrow,
        ("queue", object(queue, &[]), "Limits on waiting."),
        ("lease", duration(), "A ticket that is not renewed for this long is lost. Default: 1m."),
        ("share", text(), "The share that picks the next job."),
    ];
    object([own, streamed()].concat(), &["slots"])
}

fn share() -> Value {
    let group =
        [("min", number(), "Its weight, as a percentage."), ("max", number(), "The most that it gets. Default: 100.")];
    let own = vec![
        ("groups", map(object(group, &["min"])), "By the value of a job's `group` label."),
        ("horizon", duration(), "How far back work counts. Default: 60m."),
        ("provider", text(), "Follows this provider's events instead of a pool."),
    ];
    object([own, streamed()].concat(), &["groups"])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::{Section, alert, common, connection, constraint, metric, pool, reading, receiver, rule};
    use super::super::{share, source, target, watchdog};
    use super::*;

    #[track_caller]
    fn assert_keys(object: &Value, keys: &[&[&str]]) {
        let described: BTreeSet<&str> = object["properties"].as_object().unwrap().keys().map(|key| &**key).collect();
        assert_eq!(described, keys.concat().into_iter().collect());
    }

    #[test]
    fn it_has_exactly_the_keys_that_the_compiler_reads() {
        let schema = schema();
        let of = |section: &str| &schema["properties"][section]["additionalProperties"];
        assert_keys(&schema, &[Section::VARIANTS]);
        assert_keys(of("sources"), &[source::KEYS, connection::KEYS]);
        assert_keys(of("metrics"), &[metric::KEYS, reading::KEYS]);
        assert_keys(of("constraints"), &[constraint::KEYS, &constraint::PERMITS]);
        assert_keys(of("rules"), &[rule::KEYS, reading::KEYS, common::KEYS]);
        assert_keys(&of("rules")["properties"]["add"], &[rule::SIDE_KEYS, Operator::VARIANTS]);
        assert_keys(of("targets"), &[target::KEYS]);
        assert_keys(of("watchdogs"), &[watchdog::KEYS, common::KEYS]);
        assert_keys(of("alerts"), &[alert::KEYS, common::KEYS]);
        assert_keys(of("receivers"), &[receiver::KEYS, connection::KEYS]);
        assert_keys(of("pools"), &[pool::KEYS, common::KEYS_WITHOUT_TICKS]);
        assert_keys(of("shares"), &[share::KEYS, common::KEYS_WITHOUT_TICKS]);
    }
}
