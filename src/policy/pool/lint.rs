//! Warns of `priorities` that change neither which slots a job may take nor when its turn comes.

use std::cmp::Reverse;
use std::ops::Bound;

use super::{Pool, Priority, PriorityEntry, QueueOrder, Standing, Test};
use crate::diagnostic::{Diagnostic, Report};

/// Entries are compared in pairs, which every load pays for. So a pool with more values is only judged as a whole.
const MOST_COMPARED: usize = 500;

/// All that follows from a job's priority.
#[derive(PartialEq)]
struct Treatment {
    slots: Vec<Priority>,
    precedence: Priority,
}

struct Lint<'a> {
    pool: &'a Pool,
    why_order_is_moot: Option<&'static str>,
    report: &'a Report,
}

impl Pool {
    pub(in crate::policy) fn lint(&self, report: &Report) {
        Lint { pool: self, why_order_is_moot: self.why_order_is_moot(), report }.run();
    }

    /// Why no queue ever holds jobs of two priorities, if none does.
    fn why_order_is_moot(&self) -> Option<&'static str> {
        if self.queue_limit == 0 {
            return Some("no job waits with `limit: 0`");
        }
        let first = self.priorities.first()?;
        let splits_a_queue = |entry: &PriorityEntry| {
            entry.is_conditional() || entry.factors.iter().any(|(label, _)| !self.per.contains(label))
        };
        if !self.priorities.iter().any(splits_a_queue) {
            return Some("all the jobs in one queue have the same priority");
        }
        let is_uniform = self.priorities.iter().all(|entry| entry.priority == first.priority);
        (is_uniform && self.priorities.iter().any(PriorityEntry::matches_everything))
            .then_some("every job has the same priority")
    }
}

impl Lint<'_> {
    fn run(&self) {
        let Some(first) = self.pool.priorities.first() else {
            if self.pool.queue_order == QueueOrder::Priority {
                let message = "`order: priority` has no effect without `priorities`";
                self.report.add(Diagnostic::warning(&self.pool.common.span, message));
            }
            return;
        };
        let unmatched = self.treatment(None);
        if self.pool.priorities.iter().all(|entry| self.treatment(Some(entry)) == unmatched) {
            let message = "these `priorities` have no effect: every job may take the same slots, and waits its turn";
            let highest = self.pool.priorities.iter().map(|entry| entry.priority).max().unwrap_or(Priority::Low);
            return self.report.add(Diagnostic::warning(&first.span, message).help(self.remedy(highest)));
        }
        if self.pool.priorities.iter().map(PriorityEntry::size).sum::<usize>() <= MOST_COMPARED {
            self.compare_entries();
        }
    }

    fn compare_entries(&self) {
        // The first of these that matches decides.
        let mut ranked: Vec<&PriorityEntry> = self.pool.priorities.iter().collect();
        ranked.sort_by_key(|entry| Reverse(entry.rank()));
        let mut deciding = Vec::new();
        for entry in ranked {
            if entry.matches_nothing() {
                self.report.add(entry.has_no_effect("no job matches it"));
            } else if entry.is_covered_by(&deciding) {
                let help = "among entries with as many factors, the higher priority wins, and then the earlier entry";
                self.report.add(entry.has_no_effect("another wins for every job that it matches").help(help));
            } else {
                deciding.push(entry);
            }
        }
        let treatments: Vec<Treatment> = deciding.iter().map(|entry| self.treatment(Some(entry))).collect();
        for (position, entry) in deciding.iter().enumerate() {
            // Without it, its jobs would go to one of the entries below it, or match none.
            let below = position + 1..deciding.len();
            let overrules = |other: usize| treatments[other] != treatments[position] && entry.overlaps(deciding[other]);
            let overrules_default =
                treatments[position] != self.treatment(None) && !entry.is_covered_by(&deciding[below.clone()]);
            if overrules_default || below.into_iter().any(overrules) {
                continue;
            }
            let warning = entry.has_no_effect("without it, its jobs would have the same slots and the same turn");
            let is_like_low = entry.priority > Priority::Low && treatments[position] == self.treatment(None);
            self.report.add(if is_like_low { warning.help(self.remedy(entry.priority)) } else { warning });
        }
    }

    /// Of the jobs that an entry decides on, or with none, of those that no entry matches.
    fn treatment(&self, entry: Option<&PriorityEntry>) -> Treatment {
        let standing = match entry {
            Some(entry) => Standing::new(entry.priority, self.pool.borrows(entry)),
            None => Standing::new(Priority::Low, self.pool.borrow),
        };
        let order = if self.why_order_is_moot.is_some() { QueueOrder::Arrival } else { self.pool.queue_order };
        Treatment {
            slots: standing.slots().filter(|&slot| self.pool.slots[slot as usize] > 0).collect(),
            precedence: order.precedence(standing.priority),
        }
    }

    fn remedy(&self, priority: Priority) -> String {
        match (priority, self.why_order_is_moot) {
            (Priority::Low, _) => "a job that no entry matches is `low` too".into(),
            (_, Some(why)) => format!("give the pool `{priority}` slots; the order of the queue cannot help, as {why}"),
            (_, None) => format!("give the pool `{priority}` slots, or `queue: {{order: priority}}`"),
        }
    }
}

impl PriorityEntry {
    fn has_no_effect(&self, why: &str) -> Diagnostic {
        Diagnostic::warning(&self.span, format!("this entry of `priorities` has no effect: {why}"))
    }

    fn size(&self) -> usize {
        1 + self.factors.iter().map(|(_, tests)| tests.len()).sum::<usize>()
    }

    fn tests_of(&self, label: &str) -> Option<&[Test]> {
        self.factors.iter().find(|(name, _)| name == label).map(|(_, tests)| &tests[..])
    }

    /// Whether it has a `when` that may hold for some jobs only.
    fn is_conditional(&self) -> bool {
        self.foregone != Some(true)
    }

    fn matches_everything(&self) -> bool {
        self.factors.is_empty() && !self.is_conditional()
    }

    fn matches_nothing(&self) -> bool {
        self.factors.iter().any(|(_, tests)| tests.is_empty()) || self.foregone == Some(false)
    }

    /// Whether a job might match both.
    fn overlaps(&self, other: &PriorityEntry) -> bool {
        self.factors.iter().all(|(label, own)| {
            other.tests_of(label).is_none_or(|tests| own.iter().any(|own| tests.iter().any(|test| test.overlaps(own))))
        })
    }

    /// Whether each job that it matches is sure to match one of the `others`: all the same one, or one for each value
    /// of a label.
    fn is_covered_by(&self, others: &[&PriorityEntry]) -> bool {
        // Those that fall short of it in one label only, with their tests of that.
        let mut partial = Vec::new();
        for other in others.iter().filter(|other| other.holds_whenever(self)) {
            let mut narrower = other.factors.iter().filter(|(label, tests)| !self.stays_within(label, tests));
            match (narrower.next(), narrower.next()) {
                (None, _) => return true,
                (Some(factor), None) => partial.push(factor),
                (Some(_), Some(_)) => {}
            }
        }
        self.factors.iter().any(|(label, _)| {
            let tests = partial.iter().filter(|(name, _)| name == label).flat_map(|(_, tests)| tests);
            self.stays_within(label, &tests.cloned().collect::<Vec<_>>())
        })
    }

    /// Whether its `when` is sure to hold if that of the `other` does.
    fn holds_whenever(&self, other: &PriorityEntry) -> bool {
        let meaning = |entry: &PriorityEntry| entry.when.as_ref().map(|when| when.meaning());
        !self.is_conditional() || meaning(self) == meaning(other)
    }

    /// Whether every value of a label that it accepts passes one of the `tests`.
    fn stays_within(&self, label: &str, tests: &[Test]) -> bool {
        self.tests_of(label).is_some_and(|own| own.iter().all(|own| tests.iter().any(|test| test.contains(own))))
    }
}

impl Test {
    fn contains(&self, other: &Test) -> bool {
        match (self, other) {
            (_, Test::Text(value)) => self.passes(value),
            (Test::Text(_), Test::Range(..)) => false,
            (Test::Range(low, high), Test::Range(other_low, other_high)) => {
                least(*low) <= least(*other_low) && greatest(*other_high) <= greatest(*high)
            }
        }
    }

    fn overlaps(&self, other: &Test) -> bool {
        match (self, other) {
            (test, Test::Text(value)) | (Test::Text(value), test) => test.passes(value),
            (Test::Range(low, high), Test::Range(other_low, other_high)) => {
                least(*low) <= greatest(*other_high) && least(*other_low) <= greatest(*high)
            }
        }
    }
}

fn least(bound: Bound<f64>) -> f64 {
    match bound {
        Bound::Included(number) => number,
        Bound::Excluded(number) => number.next_up(),
        Bound::Unbounded => f64::NEG_INFINITY,
    }
}

fn greatest(bound: Bound<f64>) -> f64 {
    -least(bound.map(|number| -number))
}
