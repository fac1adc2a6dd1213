//! What is to be tried: the settings that load and the targets that count. It is settled before any data is read.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::grid::{Candidate, Grid};
use super::{TuningError, Vary, differences, parallel};
use crate::diagnostic::listed;
use crate::policy::{Kind, PolicySet};
use crate::time::Duration;

const MOST_LISTED: usize = 10;

pub struct Search {
    pub(super) grid: Grid,
    pub(super) settings: Vec<Candidate>,
    pub(super) left_out: Option<LeftOut>,
    /// Positions of the targets that are tuned, and of those that change and are not.
    pub(super) targets: Vec<usize>,
    pub(super) bystanders: Vec<usize>,
    /// The tuned targets, and those that bear on them. No other policy runs for a setting.
    pub(super) needed_targets: BTreeSet<usize>,
    pub(super) threads: NonZeroUsize,
    /// The longest of any setting.
    pub(super) warm_up: Duration,
    /// How much further back than the present policies some setting reads.
    pub further_back: Duration,
}

#[derive(Debug, serde::Serialize)]
pub struct LeftOut {
    pub count: usize,
    pub first: String,
    pub reason: String,
}

/// What a setting's replay takes. Thousands of whole sets would take too much memory.
struct Needs {
    affected: Vec<usize>,
    /// The targets that have to run to measure it.
    targets: BTreeSet<usize>,
    memory: Duration,
    warm_up: Duration,
}

impl Search {
    /// Without `named` targets, it tunes all that the variations bear on.
    pub fn new(
        present: Arc<PolicySet>,
        variations: Vec<Vary>,
        named: &[String],
        threads: NonZeroUsize,
    ) -> Result<Search, TuningError> {
        let grid = Grid::new(present.clone(), variations)?;
        let named = named.iter().map(|name| find_target(&present, name)).collect::<Result<BTreeSet<_>, _>>()?;
        let all = grid.settings();
        let needs = parallel::map(&all, threads, |&setting| Needs::of(&grid, setting, &named))?;

        let (mut settings, mut left_out) = (Vec::new(), None);
        let (mut affected, mut needed_targets) = (BTreeSet::new(), BTreeSet::new());
        let (mut memory, mut warm_up) = (present.memory(), present.warm_up());
        for (setting, needs) in all.into_iter().zip(needs) {
            match needs {
                Ok(needs) => {
                    settings.push(setting);
                    affected.extend(needs.affected);
                    needed_targets.extend(needs.targets);
                    memory = memory.max(needs.memory);
                    warm_up = warm_up.max(needs.warm_up);
                }
                Err(reason) => {
                    let first = || LeftOut { count: 0, first: grid.describe(setting), reason };
                    left_out.get_or_insert_with(first).count += 1;
                }
            }
        }
        if affected.is_empty() {
            return Err(left_out.map_or(TuningError::NoEffect, TuningError::NothingToTry));
        }
        let targets = if named.is_empty() { affected.clone() } else { named };
        check_targets(&present, &targets, &affected)?;
        needed_targets.extend(present.targets_behind(targets.iter().copied()));
        Ok(Search {
            grid,
            settings,
            left_out,
            bystanders: affected.difference(&targets).copied().collect(),
            targets: Vec::from_iter(targets),
            needed_targets,
            threads,
            warm_up,
            further_back: memory - present.memory(),
        })
    }

    /// How many replays it takes, with that of the present policies.
    pub fn runs(&self) -> usize {
        self.settings.len() + 1
    }

    pub(super) fn target_name(&self, target: usize) -> &str {
        &self.grid.present.targets[target].common.name
    }
}

impl Needs {
    /// Or else why the setting is left out.
    fn of(grid: &Grid, setting: Candidate, named: &BTreeSet<usize>) -> Result<Needs, String> {
        let policies = grid.compile(setting).map_err(|why| format!("it does not load:\n{why}"))?;
        differences::check_comparable(&grid.present, &policies).map_err(|why| why.to_string())?;
        let affected = differences::affected_targets(&grid.present, &policies);
        let measured = affected.iter().copied().filter(|target| named.is_empty() || named.contains(target));
        let targets = policies.targets_behind(measured);
        Ok(Needs { affected, targets, memory: policies.memory(), warm_up: policies.warm_up() })
    }
}

fn find_target(policies: &PolicySet, name: &str) -> Result<usize, TuningError> {
    policies.find(Kind::Target, name).map(|target| target.index).ok_or_else(|| {
        let all = policies.targets.iter().map(|target| &target.common.name);
        TuningError::NoTarget { name: name.into(), all: listed(all, MOST_LISTED) }
    })
}

fn check_targets(set: &PolicySet, targets: &BTreeSet<usize>, affected: &BTreeSet<usize>) -> Result<(), TuningError> {
    for &index in targets {
        let name = set.targets[index].common.name.clone();
        if !affected.contains(&index) {
            return Err(TuningError::Unaffected(name));
        }
        if set.targets[index].model.is_none() {
            return Err(TuningError::NoModel { name, has_others: targets.len() > 1 });
        }
    }
    Ok(())
}
