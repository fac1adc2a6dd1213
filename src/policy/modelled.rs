//! The series that a model stands in for, and the checks that all the models of a set can work together.

use std::collections::BTreeSet;

use super::model::smooths;
use super::{Model, PolicySet, Reading, ReadingId, Target, Workload};
use crate::diagnostic::{Diagnostic, Report};
use crate::metrics::{Aggregation, Labels, Selector, Synthesis};
use crate::number::Short;

/// A modelled metric, as the rules of one target look for it.
#[derive(Clone, Debug)]
pub struct ModelledSeries {
    /// What the model replaces: its own selector, narrowed by those of the rules.
    pub selector: Selector,
    /// Labels that this matches. Those of the capacity come on top.
    pub labels: Labels,
    /// Whether a rule sums or counts its series, and so takes each to be of one unit.
    pub is_added_up: bool,
    /// Whether a rule takes its `rate` or `increase`, though a model gives a gauge.
    pub is_read_as_counter: bool,
}

impl ModelledSeries {
    fn is_read_by(&self, reading: &Reading) -> bool {
        reading.selector.metric == self.selector.metric && reading.selector.admits(&self.labels)
    }

    pub fn overlaps(&self, other: &ModelledSeries) -> bool {
        self.selector.metric == other.selector.metric
            && (self.selector.matches(&other.labels) || other.selector.matches(&self.labels))
    }

    /// Whether it replaces all that a selector picks.
    pub fn covers(&self, selector: &Selector) -> bool {
        self.selector.metric == selector.metric
            && self.selector.matchers.iter().all(|matcher| selector.matchers.contains(matcher))
    }
}

impl PolicySet {
    /// For a selector of a model, which may be that of another set. None if no one series suits all the rules.
    pub fn modelled_series(&self, target: usize, stated: &Selector) -> Option<ModelledSeries> {
        let labels = Labels::new(stated.equalities()).ok()?;
        let as_stated =
            ModelledSeries { selector: stated.clone(), labels, is_added_up: false, is_read_as_counter: false };
        let (by, mut series) = (&self.targets[target].by, as_stated.clone());
        let readings = self.closure(self.read_for_target(target));
        for reading in readings.into_iter().filter(|&id| self.depends_on(id, &as_stated)).map(|id| &self[id]) {
            let matchers = reading.selector.matchers.iter();
            let narrowing = matchers.filter(|matcher| by.iter().all(|label| label != matcher.label()));
            series.selector.narrow(narrowing.cloned());
            let aggregation = reading.aggregate.as_ref().map(|aggregate| aggregate.aggregation);
            series.is_added_up |= matches!(aggregation, Some(Aggregation::Sum | Aggregation::Count));
            series.is_read_as_counter |= reading.function.builtin().is_some_and(Synthesis::reads_a_counter);
        }
        Some(ModelledSeries { labels: series.selector.example()?, ..series })
    }

    /// All that its own models stand in for, each with the model.
    pub fn all_modelled_series(&self) -> Vec<(&Model, ModelledSeries)> {
        let mut all = Vec::new();
        for (target, model) in self.models() {
            let series = model.outputs().filter_map(|output| self.modelled_series(target, &self[output].selector));
            all.extend(series.map(|series| (model, series)));
        }
        all
    }

    pub fn depends_on(&self, reading: ReadingId, series: &ModelledSeries) -> bool {
        self.closure([reading]).into_iter().any(|id| series.is_read_by(&self[id]))
    }

    /// These targets, and all whose capacity bears on what they read: through a modelled series, through a pool, or
    /// through reduces that account for silent series.
    pub fn targets_behind(&self, targets: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let (mut pending, mut found) = (Vec::from_iter(targets), BTreeSet::new());
        while let Some(target) = pending.pop() {
            if found.insert(target) {
                let readings = self.closure(self.read_for_target(target));
                pending.extend((0..self.targets.len()).filter(|&other| self.bears_on(other, &readings)));
            }
        }
        found
    }

    fn bears_on(&self, target: usize, readings: &BTreeSet<ReadingId>) -> bool {
        let Target { common, workload, model, .. } = &self.targets[target];
        let is_read = |output: ReadingId| {
            let metric = &self[output].selector.metric;
            readings.iter().any(|&id| self[id].selector.metric == *metric)
                && self
                    .modelled_series(target, &self[output].selector)
                    .is_some_and(|series| readings.iter().any(|&id| series.is_read_by(&self[id])))
        };
        matches!(workload, Some(Workload::Pool(_)))
            || readings.iter().any(|&id| self[id].targets.contains(&common.name))
            || model.iter().flat_map(Model::outputs).any(is_read)
    }

    /// A metric behind a model's demand or `each` that the replay itself brings about.
    fn unfit_input<'a>(&'a self, model: &Model, modelled: &'a [(&Model, ModelledSeries)]) -> Option<&'a str> {
        let inputs = self.closure(model.inputs(self));
        let mut of_its_team = modelled.iter().filter(|(other, _)| other.span.team() == model.span.team());
        match of_its_team.find(|(_, series)| inputs.iter().any(|&id| series.is_read_by(&self[id]))) {
            Some((_, series)) => Some(&series.selector.metric),
            None => self.inputs(inputs).into_iter().find(|metric| self.is_of_pools(metric)).map(|metric| &*metric.name),
        }
    }
}

/// Of the stated models.
pub fn check(set: &PolicySet, report: &Report) {
    let modelled = set.all_modelled_series();
    for (target, model) in set.models() {
        for selector in model.outputs().map(|output| &set[output].selector) {
            if set.modelled_series(target, selector).is_none() {
                let message = format!("no one series of `{selector}` suits the selectors of all the target's rules");
                let help = format!("say which is modelled, as in `{}{{label=\"value\"}}`", selector.metric);
                report.add(Diagnostic::error(&model.span, message).help(help));
            }
        }
        check_scale(set, target, model, report);
        if let Some(metric) = set.unfit_input(model, &modelled) {
            let message = format!("the demand or `each` of this model depends on `{metric}`, which a replay works out");
            let help = "take them from metrics that do not depend on capacity, such as the rate of arrivals";
            report.add(Diagnostic::error(&model.span, message).help(help));
        }
    }
    for (position, (model, series)) in modelled.iter().enumerate() {
        if series.is_read_as_counter {
            let message = format!("a rule takes `{}` for a counter, and a model gives a gauge", series.selector.metric);
            let help = "have the rule read a gauge or a query, and name that here";
            report.add(Diagnostic::error(&model.span, message).help(help));
        }
        // No team may keep the files of another from loading.
        let mut of_its_team = modelled[..position].iter().filter(|(other, _)| other.span.team() == model.span.team());
        if let Some((other, _)) = of_its_team.find(|(_, other)| other.overlaps(series)) {
            let error = Diagnostic::error(&model.span, format!("`{}` is modelled twice", series.selector));
            let help = "give each its own metric, or a selector that tells them apart";
            report.add(error.related(&other.span, "here too").help(help));
        }
    }
}

/// Warns of a rule that holds the utilization against more than it can be, as one in percent does without `full`.
fn check_scale(set: &PolicySet, target: usize, model: &Model, report: &Report) {
    let series = model.utilization.and_then(|output| set.modelled_series(target, &set[output].selector));
    let Some(series) = series.filter(|series| !series.is_added_up) else { return };
    for rule in set.targets[target].rules.iter().map(|&rule| &set.rules[rule]) {
        let reading = &set[rule.reading];
        let keeps_scale = reading.function.is_last() || reading.function.builtin().is_some_and(smooths);
        let average = rule.track.iter().filter(|track| track.is_of_average()).map(|track| &track.amount);
        let levels = rule.sides().map(|(_, side)| &side.threshold).chain(average);
        let too_high = levels.filter_map(|level| level.constant).find(|&level| level > model.full);
        if let Some(level) = too_high.filter(|_| keeps_scale && series.is_read_by(reading)) {
            let (metric, full, rule, level) =
                (&series.selector.metric, Short(model.full), &rule.common.name, Short(level));
            let message = format!("in a replay `{metric}` is at most {full}, but rule {rule} holds it against {level}");
            let help = "set `full` to its value when the units are fully busy: `full: 100` for a percentage";
            report.add(Diagnostic::warning(&model.span, message).help(help));
        }
    }
}

/// Gives each target without a model that of its first rule with `serve`, where that one could work.
pub fn imply(set: &mut PolicySet) {
    let modelled = set.all_modelled_series();
    let implied = |rules: &[usize]| {
        let mut models = rules.iter().filter_map(|&rule| Model::implied_by(set, rule));
        models.find(|model| set.unfit_input(model, &modelled).is_none())
    };
    let models: Vec<Option<Model>> = set.targets.iter().map(|target| implied(&target.rules)).collect();
    for (target, implied) in models.into_iter().enumerate() {
        if let Some(mut model) = implied.filter(|_| set.targets[target].model.is_none()) {
            model.demand = set.unsmoothed(model.demand);
            set.targets[target].model = Some(model);
        }
    }
}
