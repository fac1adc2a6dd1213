//! Carries the desk over a step of the clock, so that no lease, wait or horizon is the shorter for it.

use super::{Desk, Key, Record};
use crate::admission::share::find_share;
use crate::admission::{Activity, TicketState};
use crate::metrics::Name;
use crate::time::{Duration, Jump, Time};

impl Desk {
    /// Gives the time until which that puts the activity in doubt, if it does.
    pub fn jump(&mut self, jump: Jump) -> Option<Time> {
        self.grants_from = self.grants_from.map(|time| jump.deadline(time));
        self.move_tickets(jump);
        for share in self.shares.keys().cloned().collect::<Vec<_>>() {
            self.move_work(jump, &share);
        }
        let in_doubt_until = self.move_activity(jump);
        // Filing anew gives the tickets their deadlines, and the shares their sums.
        self.load(jump.to, self.policies.clone());
        in_doubt_until
    }

    fn move_tickets(&mut self, jump: Jump) {
        let mut moved = Vec::new();
        for (name, pool) in &mut self.pools {
            pool.rejects_at = pool.rejects_at.map(|time| jump.deadline(time));
            for ticket in pool.tickets.values_mut() {
                ticket.arrived = jump.past(ticket.arrived);
                ticket.lease_ends = jump.deadline(ticket.lease_ends);
                if let TicketState::Running { since, .. } = &mut ticket.state {
                    *since = jump.past(*since);
                }
            }
            for partition in pool.partitions.values_mut() {
                partition.last_used = jump.past(partition.last_used);
            }
            moved.extend(pool.in_order().into_iter().map(|ticket| (name.clone(), ticket.clone())));
        }
        for (pool, ticket) in moved {
            self.store_ticket(&pool, &ticket);
        }
    }

    fn move_work(&mut self, jump: Jump, name: &Name) {
        // The buckets of a removed share have no length to be rounded to.
        let every = find_share(&self.policies, name).map_or(Duration::MICROSECOND, |share| share.common.every);
        let Some(state) = self.shares.get_mut(name) else { return };
        state.spared_until = state.spared_until.map(|time| jump.deadline(time));
        state.unlisted.jump(jump);
        let old = std::mem::take(&mut state.buckets);
        for ((bucket, group), work) in &old {
            *state.buckets.entry((jump.past(*bucket).floor(every), group.clone())).or_default() += work;
        }
        let new = state.buckets.clone();
        for (bucket, group) in old.into_keys() {
            self.delete(Key::Work(name.clone(), bucket, group));
        }
        for ((bucket, group), work) in new {
            self.store(Key::Work(name.clone(), bucket, group), Record::Work(work));
        }
    }

    /// Events have their senders' times, which cannot be moved. Those that are now far in the future would overrule
    /// all that follow, and after a long step forward, jobs that are still there have expired.
    fn move_activity(&mut self, jump: Jump) -> Option<Time> {
        let is_ahead = |provider| self.activity.heard(provider) - jump.to > Jump::LONGEST_WAIT;
        let has_future_events = self.activity.providers().any(is_ahead);
        let earlier_doubt = self.activity.complete_from.and_then(|time| jump.if_coming(time));
        if has_future_events {
            for key in self.activity.keys().collect::<Vec<_>>() {
                self.delete(Key::Activity(key));
            }
            self.activity = Activity::default();
        }
        let has_lost_some = has_future_events || jump.to - jump.from > Duration::hours(1);
        let in_doubt_until = has_lost_some.then_some(jump.to + Desk::ACTIVITY_IN_DOUBT);
        self.activity.complete_from = earlier_doubt.max(in_doubt_until);
        in_doubt_until
    }
}
