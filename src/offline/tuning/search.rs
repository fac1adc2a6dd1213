//! What is to be tried: the settings that load and the targets that count. It is settled before any data is read.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::bearing::{self, Incomparable};
use super::grid::{Grid, NotLoaded, Setting};
use super::{TuningError, Vary, parallel};
use crate::diagnostic::listed;
use crate::policy::{Kind, PolicySet};
use crate::time::Duration;

const MOST_LISTED: usize = 10;

pub struct Search {
    pub(super) grid: Grid,
    pub(super) settings: Vec<Setting>,
    pub(super) left_out: Option<LeftOut>,
    /// Positions of the targets that are tuned, and of those that change and are not.
    pub(super) targets: Vec<usize>,
    pub(super) bystanders: Vec<usize>,
    pub(super) threads: NonZeroUsize,
    /// How much further back than the present policies some setting reads.
    pub further_back: Duration,
}

#[derive(Debug, serde::Serialize)]
pub struct LeftOut {
    pub count: usize,
    pub first: String,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
enum Unfit {
    #[error("it does not load:\n{0}")]
    NotLoaded(#[from] NotLoaded),
    #[error(transparent)]
    Incomparable(#[from] Incomparable),
}

/// What is kept of a setting's policies. Thousands of whole sets would take too much memory.
struct Survey {
    affected: Vec<usize>,
    memory: Duration,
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
        let surveys = parallel::map(&all, threads, |&setting| survey(&grid, setting).ok())?;
        let (mut settings, mut unfit) = (Vec::new(), Vec::new());
        let (mut affected, mut memory) = (BTreeSet::new(), present.memory());
        for (setting, survey) in all.into_iter().zip(surveys) {
            let Some(survey) = survey else {
                unfit.push(setting);
                continue;
            };
            settings.push(setting);
            affected.extend(survey.affected);
            memory = memory.max(survey.memory);
        }
        let left_out = unfit.first().and_then(|&first| {
            let reason = survey(&grid, first).err()?.to_string();
            Some(LeftOut { count: unfit.len(), first: grid.describe(first), reason })
        });
        if affected.is_empty() {
            return Err(left_out.map_or(TuningError::NoBearing, TuningError::NothingToTry));
        }
        let targets = if named.is_empty() { affected.clone() } else { named };
        check_targets(&present, &targets, &affected)?;
        let (bystanders, further_back) = (affected.difference(&targets).copied().collect(), memory - present.memory());
        Ok(Search { grid, settings, left_out, targets: Vec::from_iter(targets), bystanders, threads, further_back })
    }

    /// How many replays it takes, with that of the present policies.
    pub fn runs(&self) -> usize {
        self.settings.len() + 1
    }

    pub(super) fn target_name(&self, target: usize) -> &str {
        &self.grid.present.targets[target].common.name
    }
}

fn survey(grid: &Grid, setting: Setting) -> Result<Survey, Unfit> {
    let policies = grid.compile(setting)?;
    bearing::check_comparable(&grid.present, &policies)?;
    Ok(Survey { affected: bearing::affected_targets(&grid.present, &policies), memory: policies.memory() })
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
