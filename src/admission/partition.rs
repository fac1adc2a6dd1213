//! One set of slots and the queue for it. A pool has one for each value of its `per` labels.

use std::collections::VecDeque;

use crate::policy::{Priority, Standing};
use crate::time::Time;

/// Ticket numbers, which rise with arrival. Most leave from the front.
#[derive(Debug, Default)]
struct Queue(VecDeque<u64>);

impl Queue {
    fn remove(&mut self, number: u64) {
        if let Ok(position) = self.0.binary_search(&number) {
            self.0.remove(position);
        }
    }
}

#[derive(Debug, Default)]
struct Group {
    /// For each kind of slot, the waiting jobs that may use it, so that the earliest is found without a search.
    eligible: [Queue; 3],
    running: u32,
}

/// A waiting job that could have a slot now.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub group: usize,
    pub number: u64,
}

/// Arrays are by [`Priority`].
#[derive(Debug, Default)]
pub struct Partition {
    all: Queue,
    /// By position in the pool's share; without a share there is one.
    groups: Vec<Group>,
    /// By the priority of the slot, which is below that of a job that borrows it.
    pub taken: [u32; 3],
    /// By the priority of the job.
    pub running: [u32; 3],
    pub waiting: [u32; 3],
    pub granted: u64,
    pub last_used: Time,
}

impl Partition {
    fn group(&mut self, group: usize) -> &mut Group {
        self.groups.resize_with(self.groups.len().max(group + 1), Group::default);
        &mut self.groups[group]
    }

    pub fn enqueue(&mut self, number: u64, group: usize, standing: Standing) {
        for slot in standing.slots() {
            self.group(group).eligible[slot as usize].0.push_back(number);
        }
        self.all.0.push_back(number);
        self.waiting[standing.priority as usize] += 1;
    }

    pub fn dequeue(&mut self, number: u64, group: usize, standing: Standing) {
        for slot in standing.slots() {
            self.group(group).eligible[slot as usize].remove(number);
        }
        self.all.remove(number);
        self.waiting[standing.priority as usize] -= 1;
    }

    /// Takes a slot with a `change` of 1, and frees it with -1.
    pub fn occupy(&mut self, group: usize, priority: Priority, slot: Priority, change: i32) {
        let count = |count: &mut u32| *count = count.saturating_add_signed(change);
        count(&mut self.taken[slot as usize]);
        count(&mut self.running[priority as usize]);
        count(&mut self.group(group).running);
    }

    /// After a pool has shrunk, jobs in slots that are gone still count against the whole.
    pub fn is_free(&self, slots: [u32; 3], slot: Priority) -> bool {
        let total = |counts: [u32; 3]| counts.into_iter().map(u64::from).sum::<u64>();
        self.taken[slot as usize] < slots[slot as usize] && total(self.taken) < total(slots)
    }

    /// For each group that has one, its earliest job that may use a free slot.
    pub fn candidates(&self, slots: [u32; 3]) -> impl Iterator<Item = Candidate> {
        let free = Priority::HIGHEST_FIRST.map(|slot| self.is_free(slots, slot).then_some(slot));
        self.groups.iter().enumerate().filter_map(move |(position, group)| {
            let firsts = free.iter().flatten().filter_map(|&slot| group.eligible[slot as usize].0.front());
            Some(Candidate { group: position, number: *firsts.min()? })
        })
    }

    pub fn running_in(&self, group: usize) -> u32 {
        self.groups.get(group).map_or(0, |group| group.running)
    }

    pub fn depth(&self) -> usize {
        self.all.0.len()
    }

    /// The place of a waiting job by arrival, from 1.
    pub fn position(&self, number: u64) -> usize {
        self.all.0.partition_point(|&other| other <= number)
    }

    pub fn is_idle(&self) -> bool {
        self.all.0.is_empty() && self.taken == [0; 3]
    }
}
