//! One set of slots and the queue for it. A pool has one for each value of its `per` labels.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::policy::{Priority, QueueOrder, Standing};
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
    /// By priority, and then by whether the jobs borrow. All in one queue may use the same slots, so the next job is
    /// always at the front of one, and is found without a search.
    queues: [[Queue; 2]; 3],
    running: u32,
}

impl Group {
    fn queue(&mut self, standing: Standing) -> &mut Queue {
        &mut self.queues[standing.priority as usize][usize::from(standing.borrows)]
    }

    /// Each queue, with the standing of its jobs.
    fn queues(&self) -> impl Iterator<Item = (Standing, &VecDeque<u64>)> {
        let kinds = Priority::HIGHEST_FIRST.into_iter().flat_map(|priority| [(priority, false), (priority, true)]);
        kinds.map(|(priority, borrows)| {
            (Standing::new(priority, borrows), &self.queues[priority as usize][usize::from(borrows)].0)
        })
    }
}

/// Where a job stands in the order of the queue. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub precedence: Reverse<Priority>,
    pub number: u64,
}

impl Turn {
    pub fn new(order: QueueOrder, priority: Priority, number: u64) -> Turn {
        Turn { precedence: Reverse(order.precedence(priority)), number }
    }
}

/// A waiting job that stands for its group.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub group: usize,
    pub turn: Turn,
}

/// Arrays are by [`Priority`].
#[derive(Debug, Default)]
pub struct Partition {
    /// The waiting jobs of all groups.
    queues: [Queue; 3],
    /// By position in the pool's share; without a share there is one.
    groups: Vec<Group>,
    /// By the priority of the slot, which is below that of a job that borrows it.
    pub taken: [u32; 3],
    /// By the priority of the job.
    pub running: [u32; 3],
    pub granted: u64,
    pub last_used: Time,
}

impl Partition {
    fn group(&mut self, group: usize) -> &mut Group {
        self.groups.resize_with(self.groups.len().max(group + 1), Group::default);
        &mut self.groups[group]
    }

    pub fn enqueue(&mut self, number: u64, group: usize, standing: Standing) {
        self.group(group).queue(standing).0.push_back(number);
        self.queues[standing.priority as usize].0.push_back(number);
    }

    pub fn dequeue(&mut self, number: u64, group: usize, standing: Standing) {
        self.group(group).queue(standing).remove(number);
        self.queues[standing.priority as usize].remove(number);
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

    /// For each group that has one, its first job that may use a free slot.
    pub fn candidates(&self, order: QueueOrder, slots: [u32; 3]) -> impl Iterator<Item = Candidate> {
        let has_slot = move |standing: Standing| standing.slots().any(|slot| self.is_free(slots, slot));
        // Most arrivals at a long queue find every slot taken.
        let groups = if has_slot(Standing::new(Priority::High, true)) { &self.groups[..] } else { &[] };
        groups.iter().enumerate().filter_map(move |(position, group)| {
            let firsts = group.queues().filter_map(|(standing, queue)| {
                let number = queue.front().filter(|_| has_slot(standing))?;
                Some(Turn::new(order, standing.priority, *number))
            });
            Some(Candidate { group: position, turn: firsts.min()? })
        })
    }

    /// For each group that has one, its last waiting job.
    pub fn last_jobs(&self, order: QueueOrder) -> impl Iterator<Item = Candidate> {
        self.groups.iter().enumerate().filter_map(move |(position, group)| {
            let lasts = group
                .queues()
                .filter_map(|(standing, queue)| Some(Turn::new(order, standing.priority, *queue.back()?)));
            Some(Candidate { group: position, turn: lasts.max()? })
        })
    }

    pub fn waiting_in(&self, group: usize) -> usize {
        self.groups.get(group).map_or(0, |group| group.queues().map(|(_, queue)| queue.len()).sum())
    }

    pub fn running_in(&self, group: usize) -> u32 {
        self.groups.get(group).map_or(0, |group| group.running)
    }

    /// By the priority of the job.
    pub fn waiting(&self) -> [u32; 3] {
        self.queues.each_ref().map(|queue| queue.0.len() as u32)
    }

    pub fn depth(&self) -> usize {
        self.queues.iter().map(|queue| queue.0.len()).sum()
    }

    /// The place of a waiting job in the order of the queue, from 1.
    pub fn position(&self, order: QueueOrder, turn: Turn) -> usize {
        let up_to_it = |priority: Priority| {
            self.queues[priority as usize].0.partition_point(|&number| Turn::new(order, priority, number) <= turn)
        };
        Priority::HIGHEST_FIRST.into_iter().map(up_to_it).sum()
    }

    pub fn is_idle(&self) -> bool {
        self.depth() == 0 && self.taken == [0; 3]
    }
}
