//! All combinations of the varied values, and the policies that each of them makes.

use std::sync::Arc;

use super::edit::{BadEdit, with_value};
use super::key::{Definitions, KeyPath};
use super::values::{have_one_unit, is_same, magnitude};
use super::{MOST_SETTINGS, TuningError, Vary};
use crate::diagnostic::{Diagnostics, Report, SourceFile};
use crate::policy::PolicySet;

/// No file holds this value, so to write it is sure to show what else would change.
const PROBE: &str = "trimtab-probe";

pub struct Variation {
    pub name: String,
    pub key: KeyPath,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Candidate {
    Present,
    /// By its number in the grid, in which the last variation changes fastest.
    Varied(usize),
}

#[derive(Debug, thiserror::Error)]
pub enum NotLoaded {
    #[error(transparent)]
    Edit(#[from] BadEdit),
    #[error("{0}")]
    Policies(Diagnostics),
}

pub struct Grid {
    pub present: Arc<PolicySet>,
    pub variations: Vec<Variation>,
}

impl Grid {
    pub fn new(present: Arc<PolicySet>, asked: Vec<Vary>) -> Result<Grid, TuningError> {
        let [files, _] = &present.files;
        let definitions = Definitions::of(files);
        let mut variations = Vec::<Variation>::new();
        for Vary { name, values } in asked {
            let key = definitions.find(&name).map_err(|why| TuningError::Name(name.clone(), why))?;
            if variations.iter().any(|earlier| earlier.key == key) {
                return Err(TuningError::Twice(name));
            }
            with_value(&files[key.file], &key.keys, PROBE).map_err(|why| TuningError::Edit(name.clone(), why))?;
            variations.push(Variation { name, key, values });
        }
        let sizes = || variations.iter().map(|variation| variation.values.len());
        if sizes().fold(1, usize::saturating_mul) > MOST_SETTINGS {
            return Err(TuningError::TooMany(sizes().map(|size| size.to_string()).collect::<Vec<_>>().join(" × ")));
        }
        Ok(Grid { present, variations })
    }

    pub fn settings(&self) -> Vec<Candidate> {
        (0..self.stride_of(0)).map(Candidate::Varied).collect()
    }

    /// How many combinations the variations from this position on have.
    fn stride_of(&self, position: usize) -> usize {
        self.variations[position..].iter().map(|variation| variation.values.len()).product()
    }

    /// The position of a setting's value among those of one variation.
    pub fn pick(&self, number: usize, variation: usize) -> usize {
        number / self.stride_of(variation + 1) % self.variations[variation].values.len()
    }

    /// The setting that differs only in one pick.
    pub fn with_pick(&self, number: usize, variation: usize, pick: usize) -> Candidate {
        let stride = self.stride_of(variation + 1);
        Candidate::Varied(number - self.pick(number, variation) * stride + pick * stride)
    }

    /// With each variation. A present value is none if it is not one scalar.
    pub fn values(&self, setting: Candidate) -> impl Iterator<Item = (&Variation, Option<&str>)> {
        self.variations.iter().enumerate().map(move |(position, variation)| match setting {
            Candidate::Present => (variation, variation.key.present.as_deref()),
            Candidate::Varied(number) => (variation, Some(&*variation.values[self.pick(number, position)])),
        })
    }

    /// Such as `JobsPerWorker=12 targets.api.max=40`.
    pub fn describe(&self, setting: Candidate) -> String {
        let pairs = self.values(setting).map(|(own, value)| format!("{}={}", own.name, value.unwrap_or("-")));
        pairs.collect::<Vec<_>>().join(" ")
    }

    /// From the present. Each variation adds at most 1.
    pub fn distance(&self, setting: Candidate) -> f64 {
        let of_one = |(variation, value): (&Variation, Option<&str>)| {
            let present = variation.key.present.as_deref();
            match value.and_then(magnitude).zip(present.and_then(magnitude)) {
                Some((new, old)) if new == old => 0.0,
                Some((new, old)) => 1.0 - 1.0 / (1.0 + (new - old).abs() / variation.extent()),
                None if value == present => 0.0,
                None => 1.0,
            }
        };
        self.values(setting).map(of_one).sum()
    }

    /// The policy files, in the order of the present ones.
    pub fn files(&self, setting: Candidate) -> Result<Vec<Arc<SourceFile>>, BadEdit> {
        let mut files = self.present.files[0].clone();
        for (Variation { key, .. }, value) in self.values(setting) {
            if let Some(value) =
                value.filter(|&value| !key.present.as_ref().is_some_and(|present| is_same(present, value)))
            {
                files[key.file] = with_value(&files[key.file], &key.keys, value)?;
            }
        }
        Ok(files)
    }

    pub fn compile(&self, setting: Candidate) -> Result<PolicySet, NotLoaded> {
        let [_, scripts] = &self.present.files;
        PolicySet::compile_definitions(&self.files(setting)?, scripts, Report::default()).map_err(NotLoaded::Policies)
    }
}

impl Variation {
    /// The positions of its values, from the smallest to the largest. Empty unless all have a size, in one unit.
    pub fn by_size(&self) -> Vec<(usize, f64)> {
        let sizes: Option<Vec<f64>> = self.values.iter().map(|value| magnitude(value)).collect();
        let mut sizes: Vec<_> =
            sizes.filter(|_| have_one_unit(&self.values)).unwrap_or_default().into_iter().enumerate().collect();
        sizes.sort_by(|a, b| a.1.total_cmp(&b.1));
        sizes
    }

    /// From its first value to its last, as a yardstick above 0.
    fn extent(&self) -> f64 {
        let [first, last] = [self.values.first(), self.values.last()].map(|value| magnitude(value?));
        first.zip(last).map(|(first, last)| (last - first).abs()).filter(|&extent| extent > 0.0).unwrap_or(1.0)
    }
}
