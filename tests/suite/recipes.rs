//! The YAML in `docs/recipes.md` does what the page says.

use serde_json::{Value, json};

use crate::support::{Folder, shipped};

/// The decisions of a recipe over data, whose times are seconds from the start.
fn replay(recipe: usize, data: impl IntoIterator<Item = (usize, Value)>) -> Vec<Value> {
    let page = std::fs::read_to_string(shipped("docs/recipes.md")).unwrap();
    let policy = page.split("```yaml\n").nth(recipe).unwrap().split("```").next().unwrap();
    let lines = data.into_iter().map(|(second, mut record)| {
        record["time"] = (1_767_571_200 + second).into();
        record.to_string() + "\n"
    });
    let folder = Folder::with(&[("policies/p.yaml", policy), ("data.jsonl", &lines.collect::<String>())]);
    let checked = folder.trimtab(&["check"]);
    assert_eq!((checked.status, &*checked.stderr), (0, ""));
    let decisions = folder.trimtab(&["replay", "--data", "data.jsonl", "--format", "json"]).success();
    decisions.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn field(decisions: &[Value], name: &str) -> Value {
    decisions.iter().map(|decision| decision[name].clone()).collect()
}

#[test]
fn workers_go_to_zero_and_back() {
    let steps = [70, 1, 0, 1].into_iter().flat_map(|backlog| [backlog; 20]);
    let data = steps.enumerate().map(|(step, backlog)| (step * 15, json!({"metric": "backlog", "value": backlog})));
    assert_eq!(field(&replay(1, data), "to"), json!([3, 2, 1, 0, 1]));
}

#[test]
fn three_busy_teams_get_their_shares() {
    let job = |n: usize| {
        let group = ["science", "reports", "analysts"][n / 400];
        (0, json!({"pool": "warehouse", "job": format!("{group}-{n}"), "labels": {"group": group}, "duration": "30s"}))
    };
    let mut grants = replay(2, (0..1200).map(job));
    grants.retain(|decision| decision["event"] == "grant");
    let count = |first: usize, group| {
        grants[..first].iter().filter(|grant| grant["job"].as_str().unwrap().starts_with(group)).count()
    };
    assert_eq!(count(12, "science"), 9);
    for (group, share) in [("analysts", 300), ("reports", 180), ("science", 120)] {
        assert!(count(600, group).abs_diff(share) <= 12, "{group} had {}", count(600, group));
    }
}

#[test]
fn a_stuck_consumer_trips_once_and_a_slow_one_does_not() {
    let events = |progress: fn(usize) -> usize| {
        let sample = |step: usize, metric, value: usize| (step * 15, json!({"metric": metric, "value": value}));
        let data = (0..60)
            .flat_map(|step| [sample(step, "queue_depth", 500), sample(step, "queue_processed_total", progress(step))]);
        field(&replay(3, data), "event")
    };
    assert_eq!(events(|step| step * 10), json!(["arm"]));
    assert_eq!(events(|step| step.max(40) * 10), json!(["arm", "trip", "recover"]));
}
