//! Runs the compilation. Metrics, functions and parameters are compiled when first named, which finds cycles and leaves
//! each after what it depends on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::meaning::Resolved;
use super::permits::Permits;
use super::sections::Sections;
use super::team::{self, LoadTime};
use super::yaml::Entry;
use super::{
    Constraint, Formula, Metric, MetricId, PolicySet, Reading, Sandboxes, Section, Side, Source, annotations, checks,
    lint, modelled, needs, source, watchdog,
};
use crate::diagnostic::{Diagnostic, Diagnostics, Report, SourceFile, Span};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;

const LONGEST_CHAIN: usize = 100;

pub struct Compiler<'a> {
    pub sections: &'a Sections,
    pub sandboxes: &'a Sandboxes,
    pub sources: &'a [Source],
    pub report: &'a Report,
    pub metrics: Vec<Metric>,
    pub readings: Vec<Reading>,
    /// By the team that defines it, and its name there. None for a definition with a fault, which is reported once.
    pub metric_ids: BTreeMap<(Option<Name>, String), Option<MetricId>>,
    pub formulas: BTreeMap<(Section, String), Option<Arc<Formula>>>,
    /// Digests of what definitions compute, for those that can change without an edit to their own text.
    pub meanings: BTreeMap<(Section, Name), Fingerprint>,
    /// Those without scripts, by their meaning.
    pub plain_sides: BTreeMap<String, Arc<Side>>,
    pub resolved: Resolved,
    pub load_time: LoadTime,
    /// The definitions that are being compiled, outermost first.
    underway: Vec<(Section, &'a Entry)>,
}

pub fn compile(policies: &[Arc<SourceFile>], scripts: &[Arc<SourceFile>], report: &Report) -> PolicySet {
    compile_and(policies, scripts, report, |_| ()).0
}

/// Compiles something `more` after all definitions.
pub fn compile_and<T>(
    policies: &[Arc<SourceFile>],
    scripts: &[Arc<SourceFile>],
    report: &Report,
    more: impl FnOnce(&mut Compiler) -> T,
) -> (PolicySet, T) {
    let some_are_unreadable = report.has_errors();
    let mut sections = Sections::read(policies, report);
    sections.incomplete |= some_are_unreadable;
    team::check_sizes(&sections, report);
    let sandboxes = Sandboxes::new(scripts, report);

    // Each section comes after those that it can name.
    let sources: Vec<_> = sections.all(Section::Sources).filter_map(|entry| source::compile(entry, report)).collect();
    let mut compiler = Compiler::new(&sections, &sandboxes, &sources, report);
    compiler.named_values();
    let receivers = sections.all(Section::Receivers).filter_map(|entry| compiler.receiver(entry)).collect();
    let mut constraints = Constraint::built_in();
    constraints.extend(sections.all(Section::Constraints).filter_map(|entry| compiler.constraint(entry)));
    let permits = Permits::new(&constraints);
    let shares: Vec<_> = sections.all(Section::Shares).filter_map(|entry| compiler.share(entry)).collect();
    let pools: Vec<_> = sections.all(Section::Pools).filter_map(|entry| compiler.pool(entry, &shares)).collect();
    let mut targets: Vec<_> =
        sections.all(Section::Targets).filter_map(|entry| compiler.target(entry, &pools)).collect();
    let rules: Vec<_> =
        sections.all(Section::Rules).filter_map(|entry| compiler.rule(entry, &targets, &permits)).collect();
    compiler.link_rules(&rules, &mut targets);
    let watchdogs = sections.all(Section::Watchdogs).filter_map(|entry| compiler.watchdog(entry)).collect();
    let alerts = sections.all(Section::Alerts).filter_map(|entry| compiler.alert(entry)).collect();
    let more = more(&mut compiler);

    let inventory = compiler.inventory();
    let metric_ids = compiler.defined_metrics();
    let Compiler { metrics, readings, load_time, .. } = compiler;
    let mut set = PolicySet {
        by_stream: Default::default(),
        fingerprint: Default::default(),
        pages: Default::default(),
        enough_warm_up: Default::default(),
        sandboxes: sandboxes.into(),
        metrics: fitted(metrics).into(),
        metric_ids: metric_ids.into(),
        readings: fitted(readings).into(),
        rules: fitted(rules),
        targets,
        watchdogs,
        alerts,
        pools,
        shares,
        receivers,
        sources: sources.into(),
        constraints,
        inventory,
        teams: Arc::new(policies.iter().chain(scripts).filter_map(|file| file.team.clone()).collect()),
        warnings: Diagnostics::default(),
        files: [policies.into(), scripts.into()],
    };
    watchdog::check_queries(&set, report);
    team::check_streams(&set, report);
    checks::run(&set, &sections, &load_time, report);
    modelled::check(&set, report);
    modelled::imply(&mut set);
    needs::propagate(&mut set);
    lint::check(&set, report);
    annotations::check_values(&set, report);
    (set, more)
}

/// For a list that may be long, and stays for as long as the set.
fn fitted<T>(list: Vec<T>) -> Vec<T> {
    let mut fitted = Vec::with_capacity(list.len());
    fitted.extend(list);
    fitted
}

impl<'a> Compiler<'a> {
    fn new(
        sections: &'a Sections,
        sandboxes: &'a Sandboxes,
        sources: &'a [Source],
        report: &'a Report,
    ) -> Compiler<'a> {
        Compiler {
            sections,
            sandboxes,
            sources,
            report,
            metrics: Vec::new(),
            readings: Vec::new(),
            metric_ids: BTreeMap::new(),
            formulas: BTreeMap::new(),
            meanings: BTreeMap::new(),
            plain_sides: BTreeMap::new(),
            resolved: Resolved::default(),
            load_time: LoadTime::default(),
            underway: Vec::new(),
        }
    }

    /// Compiles every metric, function and parameter, so that a fault is found also in one that nothing names.
    fn named_values(&mut self) {
        self.named_values_where(|entry| entry.key_span.team().is_none());
        let read = self.metrics.iter().map(|metric| (metric.name.clone(), metric.span.clone())).collect();
        team::check_hiding(self.sections, &read, self.report);
        self.named_values_where(|entry| entry.key_span.team().is_some());
    }

    fn named_values_where(&mut self, is_chosen: fn(&&Entry) -> bool) {
        let sections = self.sections;
        for entry in sections.all(Section::Metrics).filter(is_chosen) {
            self.metric(entry.local_name(), &entry.key_span);
        }
        for section in [Section::Functions, Section::Parameters] {
            for entry in sections.all(section).filter(is_chosen) {
                self.named_formula(section, entry, &entry.key_span);
            }
        }
    }

    fn defined_metrics(&self) -> BTreeMap<Name, MetricId> {
        let id = |entry: &Entry| *self.metric_ids.get(&(entry.key_span.team().cloned(), entry.local_name().into()))?;
        self.sections.all(Section::Metrics).filter_map(|entry| Some((Name::from(&*entry.key), id(entry)?))).collect()
    }

    fn inventory(&self) -> BTreeMap<(Section, Name), Fingerprint> {
        let digest = |(section, entry): (Section, &Entry)| {
            let key = (section, Name::from(&*entry.key));
            // The name in `meanings` is the definition's own, so it takes no further room.
            let (key, meant) = self.meanings.get_key_value(&key).unwrap_or((&key, &Fingerprint(0)));
            (key.clone(), Fingerprint::of([entry.value.fingerprint().to_string(), meant.to_string()]))
        };
        self.sections.everything().map(digest).collect()
    }

    /// Compiles a definition that is named at `mention`, unless that would go round in a circle.
    pub fn descend<T>(
        &mut self,
        section: Section,
        entry: &'a Entry,
        mention: &Span,
        compile: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if let Some(start) = self.underway.iter().position(|&(own, other)| own == section && other.key == entry.key) {
            let cycle = &self.underway[start..];
            let path: Vec<&str> = cycle.iter().map(|(_, step)| &*step.key).chain([&*entry.key]).collect();
            let error = Diagnostic::error(mention, format!("`{}` depends on itself: {}", entry.key, path.join(" → ")));
            self.report.add(match cycle {
                [_] => error.help("give the definition a name of its own"),
                _ => error.related(&entry.key_span, "the cycle starts here"),
            });
            return None;
        }
        if self.underway.len() >= LONGEST_CHAIN {
            self.report
                .add(Diagnostic::error(mention, format!("definitions are nested more than {LONGEST_CHAIN} deep")));
            return None;
        }
        self.underway.push((section, entry));
        let result = compile(self);
        self.underway.pop();
        result
    }
}
