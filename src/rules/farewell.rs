//! Which instances a `forget` is the end of.

use crate::control::Forgetting;
use crate::evidence::{Table, Unknown};
use crate::metrics::Labels;
use crate::readings::Retirement;
use crate::rules::Awaited;
use crate::time::{Duration, Time};

/// After a restart or an edit, the series of an instance get so long to show that they are alive.
const TIME_TO_RETURN: Duration = Duration::minutes(5);

pub struct Farewell<'a> {
    pub now: Time,
    order: &'a Forgetting,
    ended: Table,
    spared: Table,
}

impl<'a> Farewell<'a> {
    pub fn new(now: Time, order: &'a Forgetting, Retirement { ended, spared }: &Retirement) -> Farewell<'a> {
        let table = |all: Vec<&Labels>| {
            let rows = all.into_iter().map(|labels| (labels.clone(), Err(Unknown::Restarted)));
            Table::of(order.name.clone(), rows.collect())
        };
        Farewell {
            now,
            order,
            ended: table(ended.values().flatten().collect()),
            spared: table(spared.iter().collect()),
        }
    }

    pub fn names(&self, instance: &Labels) -> bool {
        self.order.covers(instance)
    }

    /// Whether an instance has just lost a series, which it may not have missed yet.
    pub fn takes_from(&self, instance: &Labels) -> bool {
        self.names(instance) && self.ended.has_partner(instance)
    }

    pub fn takes_all(&self, instance: &Labels) -> bool {
        self.takes_from(instance) && !self.spared.has_partner(instance)
    }

    /// For an instance that is without data: whether it has just lost a series, or had none left to lose.
    pub fn ends(&self, instance: &Labels, awaited: Option<Awaited>) -> bool {
        let has_waited = awaited.is_none_or(|awaited| self.now - awaited.since() >= TIME_TO_RETURN);
        self.takes_from(instance) || (self.names(instance) && has_waited && !self.spared.has_partner(instance))
    }
}
