//! What must hold at the end, once the faults are long over.

use trimtab::policy::EventKind;
use trimtab::time::Duration;

use super::{Checks, change_of};
use crate::outcome::Invariant;
use crate::outside::Outside;
use crate::policies::MAX;
use crate::process::Replica;

impl Checks {
    pub fn require_settled(&mut self, replicas: &[Replica], outside: &Outside, are_jobs_done: bool, surge: Duration) {
        for (id, decision) in std::mem::take(&mut self.owed) {
            self.require(Invariant::NoDecisionIsLost, self.received.contains(&id), || {
                format!("{decision} at {}", decision.time)
            });
        }
        let mut unsettled = Vec::new();
        for (name, chain) in std::mem::take(&mut self.chains) {
            let has_answered = chain.steps.iter().any(|(step, time)| step.event == EventKind::Add && *time >= surge);
            if !has_answered && chain.capacity < MAX {
                unsettled.push(format!("{name:?} did not answer the surge"));
            }
            let arrived = match &*name.0 {
                "web" => self.told.get(&("first".into(), name.clone())).and_then(|(last, _)| Some(change_of(last)?.1)),
                "api" => Some(outside.workload),
                _ => replicas
                    .iter()
                    .filter_map(|replica| replica.process.as_ref())
                    .map(|process| process.node.desk().view(process.node.now()).pools["db"][0].slots[0])
                    .find(|&slots| slots != chain.capacity)
                    .or(Some(chain.capacity)),
            };
            self.require(Invariant::NoDecisionIsLost, arrived == Some(chain.capacity), || {
                format!("{name:?} is at {}, but {arrived:?} has arrived", chain.capacity)
            });
        }
        if !self.paged.is_some_and(|(fired, has_ended)| fired >= surge && has_ended) {
            unsettled.push(format!("Alertmanager is left with {:?}", self.paged));
        }
        if !are_jobs_done {
            unsettled.push("a job is not done".into());
        }
        unsettled.extend(self.unsettled_replicas(replicas));
        self.require(Invariant::AllSettles, unsettled.is_empty(), || unsettled.join("; "));
    }

    fn unsettled_replicas(&self, replicas: &[Replica]) -> Vec<String> {
        let mut unsettled = Vec::new();
        if !replicas.iter().filter_map(|replica| replica.process.as_ref()).any(|process| process.node.may_act()) {
            unsettled.push("nobody leads".into());
        }
        for replica in replicas {
            let Some(process) = &replica.process else { return vec![format!("replica {} is down", replica.id)] };
            let (node, wall) = (&process.node, replica.wall(self.now));
            let workers = process
                .streams
                .loaded
                .routes
                .streams
                .iter()
                .filter_map(|name| process.streams.threads[name].worker.as_ref());
            let ticked: Vec<_> = workers.map(|worker| worker.stream().snapshot().counters.ticked).collect();
            for (holds, what) in [
                (node.health().is_ok(), "cannot store"),
                ((node.now() - wall).max(wall - node.now()) <= Duration::seconds(1), "has the wrong time"),
                (
                    ticked.iter().all(|&tick| tick > Some(wall - Duration::seconds(10)) && tick <= Some(node.now())),
                    "does not tick",
                ),
                (node.desk().ticket_count() == 0, "has tickets left"),
                (node.delivery_counts().values().all(|counts| counts.backlog.unwrap_or(0) == 0), "has messages left"),
            ] {
                if !holds {
                    unsettled.push(format!("replica {} {what}", replica.id));
                }
            }
        }
        unsettled
    }
}
