//! The values of a policy that a test can ask for. One that is unknown is null.

use serde_json::{Value, json};

use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Direction, Kind, Policy, Share};
use crate::rules::Instance;

pub fn keys(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Rule => {
            &["value", "meets", "evidence", "add_streak", "reduce_streak", "add_threshold", "reduce_threshold"]
        }
        Kind::Target => &["capacity"],
        Kind::Watchdog => &["armed", "tripped"],
        Kind::Alert => &["firing"],
        Kind::Pool => &["running", "waiting"],
        Kind::Share => &["allowed", "actual", "rank"],
    }
}

/// The values of each instance.
pub fn of(snapshot: &Snapshot, Policy { kind, index, common }: Policy) -> Vec<(Labels, Value)> {
    fn each<'a, T: 'a>(
        instances: impl IntoIterator<Item = (&'a Labels, &'a T)>,
        values: fn(&T) -> Value,
    ) -> Vec<(Labels, Value)> {
        instances.into_iter().map(|(labels, instance)| (labels.clone(), values(instance))).collect()
    }
    match kind {
        Kind::Rule => each(snapshot.rules[index].instances.iter(), of_instance),
        Kind::Target => {
            each(snapshot.targets[index].capacities.iter(), |capacity| json!({"capacity": capacity.acting()}))
        }
        Kind::Watchdog => each(
            snapshot.watchdogs[index].queues.iter(),
            |queue| json!({"armed": queue.armed, "tripped": queue.tripped.is_some()}),
        ),
        Kind::Alert => each(snapshot.alerts[index].signals.iter(), |signal| json!({"firing": signal.firing.is_some()})),
        Kind::Pool => {
            let lines = snapshot.desk.pools.get(&common.name).into_iter().flatten();
            each(
                lines.map(|line| (&line.labels, line)),
                |line| json!({"running": line.running.iter().sum::<u32>(), "waiting": line.waiting.iter().sum::<u32>()}),
            )
        }
        Kind::Share => {
            let groups = snapshot.desk.shares.get(&common.name).into_iter().flatten();
            let facts = groups.map(|view| {
                let labels = Labels::new([(Share::LABEL, &*view.group)]).unwrap_or_default();
                (labels, json!({"allowed": view.allowed, "actual": view.actual, "rank": view.rank.to_string()}))
            });
            facts.collect()
        }
    }
}

fn of_instance(instance: &Instance) -> Value {
    let [add, reduce] = Direction::BOTH.map(|direction| instance.side(direction));
    let met = Direction::BOTH.into_iter().find(|&direction| instance.side(direction).is_met());
    json!({
        "value": instance.value.as_ref().ok().map(|value| value.number),
        "meets": met.map(<&str>::from).or(instance.is_judged().then_some("neither")),
        "evidence": instance.grade().to_string(),
        "add_streak": add.counted,
        "reduce_streak": reduce.counted,
        "add_threshold": add.threshold,
        "reduce_threshold": reduce.threshold,
    })
}
