//! Brings the values of each metric to one unit, where a dashboard showed each in the one that suited it.

use std::collections::BTreeMap;

use super::units::{self, BASES, SECONDS};
use crate::formats::quoted;
use crate::metrics::Name;
use crate::offline::Recording;
use crate::offline::track::Track;

const MOST_EXAMPLES: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum MixedUnits {
    #[error(
        "`{metric}` is shown in several units ({shown}); say which one its policies mean, as with --unit {unit}, or \
         export the data unformatted"
    )]
    Undecided { metric: Name, shown: String, unit: String },
    #[error(
        "`{metric}` is shown as {shown}, where `{unit}` is only a prefix; give --unit {unit} for the numbers as they \
         are, or the unit that its policies mean, such as cores, B or s"
    )]
    Prefix { metric: Name, shown: String, unit: String },
    #[error("--unit {asked} does not fit `{metric}`, which is shown as {shown}; give --unit {unit}")]
    Unfitting { asked: String, metric: Name, shown: String, unit: String },
    #[error("--unit {0} is no unit of the data, nor one of time, bytes, bits or cores, such as ms, MiB or Mb/s")]
    Unknown(String),
    #[error("`{metric}` is shown in units that do not go together ({shown}); export the data unformatted")]
    Unrelated { metric: Name, shown: String },
}

/// A track for each unit of a metric.
type Units<'a> = BTreeMap<&'a str, &'a Track>;

/// `asked` are the units that the user wants values in.
pub fn settle(recording: &mut Recording, asked: &[String]) -> Result<(), MixedUnits> {
    let mut metrics = BTreeMap::<&Name, Units>::new();
    for track in &recording.tracks {
        if track.has_magnitude && recording.vocabulary.has_metric(&track.metric) {
            let known = metrics.entry(&track.metric).or_default().entry(&track.unit).or_insert(track);
            if known.example.is_none() {
                *known = track;
            }
        }
    }
    let mut targets = BTreeMap::<Name, String>::new();
    for (&metric, units) in &metrics {
        targets.insert(metric.clone(), common_unit(metric, units, asked)?.into());
    }
    for unused in asked.iter().filter(|&unit| !targets.values().any(|target| target == unit)) {
        let is_left = |metric: &Name| targets.get(metric).is_some_and(|unit| !unit.is_empty() && !asked.contains(unit));
        if let Some((metric, shown)) = metrics.iter().find(|(metric, _)| is_left(metric)) {
            return Err(refusal(metric, shown, Some(unused)));
        }
        if !BASES.iter().any(|base| units::ratio(unused, base).is_some()) {
            return Err(MixedUnits::Unknown(unused.clone()));
        }
        recording.notes.insert(format!("--unit {unused} converted nothing; plain numbers are read as they are"));
    }
    let mut examples = BTreeMap::new();
    for track in &mut recording.tracks {
        let Some(target) = targets.get(&track.metric) else { continue };
        track.scale = units::ratio(&track.unit, target).filter(|&ratio| ratio != 1.0);
        // Whoever has named the unit needs no note on it.
        if let Some((cell, number)) = track.example.as_ref().filter(|_| !asked.contains(target)) {
            let example = || format!("{} is {}", quoted(cell), track.scaled_number(*number));
            examples.entry((track.metric.clone(), track.unit.clone())).or_insert_with(example);
        }
    }
    if !examples.is_empty() {
        let examples: Vec<String> = examples.into_values().collect();
        recording.notes.insert(format!("values with a unit are read as shown: {}", examples.join(", ")));
    }
    Ok(())
}

fn converts_to(shown: &Units, target: &str) -> bool {
    shown.keys().all(|unit| units::ratio(unit, target).is_some())
}

fn common_unit<'a>(metric: &Name, shown: &Units<'a>, asked: &'a [String]) -> Result<&'a str, MixedUnits> {
    let own = || shown.keys().copied();
    if own().all(str::is_empty) {
        return Ok("");
    }
    let is_evident = |unit: &&str| match shown.len() {
        1 => !units::is_bare_prefix(unit),
        // Dashboards scale up from bytes, so a `B` among them is the metric's own unit. Times are scaled both ways.
        _ => *unit != SECONDS && units::is_base_of(unit, own()),
    };
    let fitting = asked.iter().map(String::as_str).filter(|unit| converts_to(shown, unit));
    let unit = fitting.min_by_key(|unit| !shown.contains_key(unit)).or_else(|| own().find(is_evident));
    unit.ok_or_else(|| refusal(metric, shown, asked.last()))
}

fn refusal(metric: &Name, units: &Units, asked: Option<&String>) -> MixedUnits {
    let example = |track: &&Track| track.example.as_ref().map_or("plain numbers".into(), |(cell, _)| quoted(cell));
    let shown = units.values().take(MOST_EXAMPLES).map(example).collect::<Vec<_>>().join(", ");
    let only = units.keys().copied().next().filter(|_| units.len() == 1);
    let fitting = only.into_iter().chain(BASES).chain(units.keys().copied()).find(|unit| converts_to(units, unit));
    let metric = metric.clone();
    match (fitting.map(String::from), asked.cloned()) {
        (None, _) => MixedUnits::Unrelated { metric, shown },
        (Some(unit), Some(asked)) => MixedUnits::Unfitting { asked, metric, shown, unit },
        (Some(unit), None) if only.is_some() => MixedUnits::Prefix { metric, shown, unit },
        (Some(unit), None) => MixedUnits::Undecided { metric, shown, unit },
    }
}
