//! How a run ends: with a breach of an invariant, or with a tally of what it has been through.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Invariant {
    NothingLeavesBeforeItIsBinding,
    NoDecisionIsLost,
    NoDecisionHasTwoIds,
    NoCooldownIsBroken,
    NoStepIsAppliedTwice,
    NoChangeWithoutADecision,
    NoPauseIsLost,
    NoSlotIsHeldTwice,
    NoJobIsStopped,
    OneLeader,
    AllSettles,
}

pub struct Breach {
    pub invariant: Invariant,
    pub what: String,
    /// All that led up to it.
    pub story: String,
}

/// How much has happened.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub changes: usize,
    pub deliveries: usize,
    pub resizes: usize,
    pub jobs: usize,
    pub starts: usize,
    pub takeovers: usize,
}

impl Tally {
    pub fn add(&mut self, other: Tally) {
        self.changes += other.changes;
        self.deliveries += other.deliveries;
        self.resizes += other.resizes;
        self.jobs += other.jobs;
        self.starts += other.starts;
        self.takeovers += other.takeovers;
    }

    pub fn each_is_at_least(self, least: usize) -> bool {
        [self.changes, self.deliveries, self.resizes, self.jobs, self.starts, self.takeovers]
            .iter()
            .all(|&count| count >= least)
    }
}
