//! Runs the compilation. Metrics, functions and parameters are compiled when first named, which finds cycles and leaves
//! each after what it depends on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::meaning::Resolved;
use super::sections::Sections;
use super::yaml::Entry;
use super::{
    Constraint, Formula, Metric, MetricId, PolicySet, Reading, Section, lint, needs, receiver, source, watchdog,
};
use crate::diagnostic::{Diagnostic, Diagnostics, Report, SourceFile, Span};
use crate::expr::Sandbox;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;

const LONGEST_CHAIN: usize = 100;

pub struct Compiler<'a> {
    pub sections: &'a Sections,
    pub sandbox: &'a Sandbox,
    pub report: &'a Report,
    pub metrics: Vec<Metric>,
    pub readings: Vec<Reading>,
    /// None for a definition with a fault, which is reported once.
    pub metric_ids: BTreeMap<String, Option<MetricId>>,
    pub formulas: BTreeMap<(Section, String), Option<Arc<Formula>>>,
    /// Digests of what definitions compute, for those that can change without an edit to their own text.
    pub meanings: BTreeMap<(Section, Name), Fingerprint>,
    pub resolved: Resolved,
    /// The definitions that are being compiled, outermost first.
    underway: Vec<(Section, &'a Entry)>,
}

pub fn compile(policies: &[Arc<SourceFile>], scripts: &[Arc<SourceFile>], report: &Report) -> PolicySet {
    let some_are_unreadable = report.has_errors();
    let mut sections = Sections::read(policies, report);
    sections.incomplete |= some_are_unreadable;
    let sandbox = Sandbox::new(scripts, report);
    let mut compiler = Compiler::new(&sections, &sandbox, report);

    // Each section comes after those that it can name.
    let sources = sections.all(Section::Sources).filter_map(|entry| source::compile(entry, report)).collect();
    let receivers = sections.all(Section::Receivers).filter_map(|entry| receiver::compile(entry, report)).collect();
    compiler.named_values();
    let mut constraints = Constraint::built_in();
    constraints.extend(sections.all(Section::Constraints).filter_map(|entry| compiler.constraint(entry)));
    let shares: Vec<_> = sections.all(Section::Shares).filter_map(|entry| compiler.share(entry)).collect();
    let pools: Vec<_> = sections.all(Section::Pools).filter_map(|entry| compiler.pool(entry, &shares)).collect();
    let mut targets: Vec<_> =
        sections.all(Section::Targets).filter_map(|entry| compiler.target(entry, &pools)).collect();
    let rules: Vec<_> =
        sections.all(Section::Rules).filter_map(|entry| compiler.rule(entry, &targets, &constraints)).collect();
    compiler.link_rules(&rules, &mut targets);
    let watchdogs = sections.all(Section::Watchdogs).filter_map(|entry| compiler.watchdog(entry)).collect();
    let alerts = sections.all(Section::Alerts).filter_map(|entry| compiler.alert(entry)).collect();

    let inventory = compiler.inventory();
    let Compiler { metrics, readings, .. } = compiler;
    let mut set = PolicySet {
        sandbox,
        metrics,
        readings,
        rules,
        targets,
        watchdogs,
        alerts,
        pools,
        shares,
        receivers,
        sources,
        constraints,
        inventory,
        warnings: Diagnostics::default(),
        files: [policies.into(), scripts.into()],
    };
    if set.all().next().is_none() && !report.has_errors() {
        let help = "a set needs at least one rule, target, watchdog, alert, pool or share";
        report.add(Diagnostic::unplaced("there is no policy in these files").help(help));
    }
    watchdog::check_queries(&set, report);
    needs::propagate(&mut set);
    lint::check(&set, report);
    set
}

impl<'a> Compiler<'a> {
    fn new(sections: &'a Sections, sandbox: &'a Sandbox, report: &'a Report) -> Compiler<'a> {
        Compiler {
            sections,
            sandbox,
            report,
            metrics: Vec::new(),
            readings: Vec::new(),
            metric_ids: BTreeMap::new(),
            formulas: BTreeMap::new(),
            meanings: BTreeMap::new(),
            resolved: Resolved::default(),
            underway: Vec::new(),
        }
    }

    /// Compiles every metric, function and parameter, so that a fault is found also in one that nothing names.
    fn named_values(&mut self) {
        let sections = self.sections;
        for entry in sections.all(Section::Metrics) {
            self.metric(&entry.key, &entry.key_span);
        }
        for section in [Section::Functions, Section::Parameters] {
            for entry in sections.all(section) {
                self.named_formula(section, entry, &entry.key_span);
            }
        }
    }

    fn inventory(&self) -> BTreeMap<(Section, Name), Fingerprint> {
        let mut inventory = BTreeMap::new();
        for (section, entry) in self.sections.everything() {
            let key = (section, Name::from(&*entry.key));
            let written = entry.value.fingerprint();
            let meant = self.meanings.get(&key).copied().unwrap_or_default();
            inventory.insert(key, Fingerprint::of([written.to_string(), meant.to_string()]));
        }
        inventory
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
