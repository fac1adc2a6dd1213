//! Gives the instances of a rule the rows of a reading, one by one as they are worked out.

use super::instance::Occasion;
use super::instances::List;
use super::{Instance, RuleState};
use crate::evidence::{Row, Rows, Table, Unknown, Value};
use crate::metrics::Labels;
use crate::time::Time;

pub(super) struct Update<'a> {
    state: &'a mut RuleState,
    now: Time,
    occasion: Occasion,
    /// Whether instances keep their streaks without data, as they do after a restart.
    is_holding: bool,
    are_stand_ins: bool,
    /// The position after that of the last row, and how many rows have had an instance.
    expected: usize,
    found: usize,
    new_labels: List<Labels>,
    new_instances: List<Instance>,
}

impl Rows for Update<'_> {
    fn expect(&mut self, count: usize) {
        if self.state.instances.is_empty() {
            self.new_labels.reserve_exact(count);
            self.new_instances.reserve_exact(count);
        }
    }

    #[inline(always)]
    fn add(&mut self, labels: &Labels, value: Result<Value, Unknown>) {
        let instance = match self.state.instances.find(labels, self.expected) {
            Some(position) => {
                self.expected = position + 1;
                self.found += 1;
                self.state.instances.at(position)
            }
            None => {
                self.new_labels.push(labels.clone());
                self.new_instances.push(Instance::blank());
                &mut self.new_instances[self.new_labels.len() - 1]
            }
        };
        if self.occasion == Occasion::Tick {
            let newest = value.as_ref().map_or(Time::MIN, |value| value.from.newest);
            instance.fresh = newest > instance.newest;
            instance.newest = instance.newest.max(newest);
            if !self.is_holding || value.is_ok() {
                instance.held = false;
            }
        }
        instance.set_value(value);
        instance.stand_in = self.are_stand_ins;
        instance.present = true;
    }
}

impl<'a> Update<'a> {
    pub fn begin(state: &'a mut RuleState, now: Time, occasion: Occasion) -> Update<'a> {
        Update {
            is_holding: state.is_holding(now),
            state,
            now,
            occasion,
            are_stand_ins: false,
            expected: 0,
            found: 0,
            new_labels: List::new(),
            new_instances: List::new(),
        }
    }

    /// Those that it has been given so far.
    pub fn rows(&self) -> Vec<Row> {
        let known = self.state.instances.iter().filter(|(_, instance)| instance.present);
        let all = known.chain(self.new_labels.iter().zip(&self.new_instances));
        all.map(|(labels, instance)| (labels.clone(), instance.value())).collect()
    }

    /// Rows for capacities that have no series. They come last.
    pub fn add_stand_ins(&mut self, rows: Vec<Row>) {
        self.are_stand_ins = true;
        for (labels, value) in rows {
            self.add(&labels, value);
        }
    }

    /// Drops the instances that had no row. `table` knows why there may be none, and `last_change` tells when each
    /// capacity of the rule's target last changed.
    pub fn finish(self, table: &Table, last_change: impl Fn(&Labels) -> Option<Time>) {
        let Update { state, is_holding, .. } = self;
        let instances = &mut state.instances;
        if instances.len() > self.found {
            instances.retain(|_, instance| instance.present || (is_holding && instance.held));
        }
        if !self.new_labels.is_empty() {
            for (group, instance) in instances.append(self.new_labels, self.new_instances) {
                instance.restart(group.and_then(&last_change));
            }
        }
        state.vacancy = instances.is_empty().then(|| table.why_none(Labels::none()));
        if self.occasion == Occasion::Tick {
            state.ticked = Some(self.now);
        }
    }
}
