//! Policy tests: `*.test.yaml`, run on the same engine as everything else.

mod claim;
mod constraint;
mod facts;
mod flow;
mod input;
mod junit;
mod save;
mod scenario;
mod script;
mod service;

use std::sync::Arc;

pub use junit::junit;
pub use save::{SaveError, as_test};

use self::constraint::ConstraintTest;
use self::scenario::Scenario;
use self::script::ScriptTest;
use super::vocabulary::Vocabulary;
use crate::diagnostic::{Diagnostic, Diagnostics, Report, SourceFile, Span};
use crate::expr::{Printed, with_prints};
use crate::formats::notation::MOST_SAMPLES;
use crate::metrics::Name;
use crate::policy::fields::Fields;
use crate::policy::yaml::{self, Entry, Node};
use crate::policy::{Influences, PolicySet, team};

const KEYS: &[&str] = &["description", "scripts", "constraints"];
/// Of the lines that scripts printed, for each mismatch.
const MOST_PRINTED: usize = 50;

pub struct Outcome {
    pub name: String,
    pub span: Span,
    /// None if the test has passed.
    pub mismatches: Vec<Mismatch>,
}

struct Test {
    name: String,
    span: Span,
    scenario: Option<Scenario>,
    scripts: Vec<ScriptTest>,
    constraints: Vec<ConstraintTest>,
}

/// An expectation that did not hold.
pub struct Mismatch {
    pub place: Span,
    pub expected: String,
    pub actual: String,
    pub explanation: String,
    /// What scripts printed on the way to it.
    pub printed: Printed,
}

/// What all parts of a file are read with.
struct TestParser<'a> {
    policies: &'a Arc<PolicySet>,
    vocabulary: &'a Arc<Vocabulary>,
    /// The team whose file it is.
    team: Option<&'a Name>,
    report: &'a Report,
    /// How many more samples its series may expand to.
    room: usize,
}

/// Runs the tests of the files, or gives every fault in them.
pub fn run(files: &[Arc<SourceFile>], policies: &Arc<PolicySet>) -> Result<Vec<Outcome>, Diagnostics> {
    let (tests, influences) = (read(files, policies)?, Influences::of(policies));
    Ok(tests.into_iter().map(|test| test.run(policies, &influences)).collect())
}

fn read(files: &[Arc<SourceFile>], policies: &Arc<PolicySet>) -> Result<Vec<Test>, Diagnostics> {
    let (mut tests, report) = (Vec::new(), Report::default());
    let vocabulary = &Arc::new(Vocabulary::of(policies));
    for file in files {
        let mut parser =
            TestParser { policies, vocabulary, team: file.team.as_ref(), report: &report, room: MOST_SAMPLES };
        let before = tests.len();
        for document in yaml::parse(file, &report).iter().flatten() {
            tests.extend(parser.document(document));
        }
        if tests.len() == before && !report.has_errors() {
            report.add(Diagnostic::error(&Span::new(file, 0..0), format!("{} holds no test", file.name)));
        }
    }
    if report.has_errors() { Err(report.finish()) } else { Ok(tests) }
}

impl TestParser<'_> {
    /// A name as the set has it. A team writes its own with or without `TEAM.`.
    fn own_name(&self, name: &str) -> String {
        team::qualified(self.team, team::local(self.team, name))
    }

    fn document(&mut self, node: &Node) -> Vec<Test> {
        let Some(file) = Fields::new(node, &node.span, "a test file", &[&["policies", "tests"]], self.report) else {
            return Vec::new();
        };
        let entries = file.optional("tests", Node::entries).unwrap_or_default();
        entries.iter().filter_map(|entry| self.test(entry, &file)).collect()
    }

    fn test(&mut self, entry: &Entry, file: &Fields) -> Option<Test> {
        let fields = Fields::of(entry, "a test", &[KEYS, input::KEYS, input::RECORDS, scenario::KEYS], self.report)?;
        fields.optional("description", Node::text);
        let start = self.start(&fields);
        let test = Test {
            name: entry.key.to_string(),
            span: entry.key_span.clone(),
            scenario: self.scenario(&fields, file, start),
            scripts: fields.list("scripts", |node| self.script_test(node, start)).unwrap_or_default(),
            constraints: fields.list("constraints", |node| self.constraint_test(node)).unwrap_or_default(),
        };
        let has_items = |key| fields.node(key).is_some_and(|node| !node.items().is_ok_and(<[Node]>::is_empty));
        // Of a scenario, `decisions: []` expects that nothing is decided.
        let expects_calm = fields.node("decisions").is_some() && test.scenario.is_some();
        if !expects_calm && !["decisions", "values", "scripts", "constraints"].into_iter().any(has_items) {
            let help =
                "give it `decisions`, `values`, `scripts` or `constraints`; `decisions: []` needs input or `until`";
            self.report.add(Diagnostic::error(&test.span, "this test expects nothing").help(help));
        }
        Some(test)
    }
}

impl Test {
    fn run(self, policies: &Arc<PolicySet>, influences: &Influences) -> Outcome {
        let mut mismatches = Vec::new();
        if let Some(scenario) = self.scenario {
            mismatches.extend(scenario.run(influences, &self.span));
        }
        mismatches.extend(self.scripts.iter().filter_map(|test| listening(|| test.run())));
        mismatches.extend(self.constraints.iter().filter_map(|test| listening(|| test.run(policies))));
        Outcome { name: self.name, span: self.span, mismatches }
    }
}

fn listening(test: impl FnOnce() -> Option<Mismatch>) -> Option<Mismatch> {
    let (mismatch, printed) = with_prints(test);
    Some(Mismatch { printed, ..mismatch? })
}

impl Mismatch {
    fn new(place: &Span, expected: impl Into<String>, actual: impl Into<String>) -> Mismatch {
        let (explanation, printed) = Default::default();
        Mismatch { place: place.clone(), expected: expected.into(), actual: actual.into(), explanation, printed }
    }
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Mismatch { place, expected, actual, explanation, printed } = self;
        writeln!(f, "  {}:{}\n    expected: {expected}\n    actual:   {actual}", place.file.name, place.line())?;
        for line in explanation.lines() {
            writeln!(f, "    | {line}")?;
        }
        let skipped = printed.lines.len().saturating_sub(MOST_PRINTED);
        if printed.dropped + skipped > 0 {
            writeln!(f, "    printed:  … {} earlier lines", printed.dropped + skipped)?;
        }
        for (_, text) in printed.lines.iter().skip(skipped) {
            writeln!(f, "    printed:  {}", text.replace('\n', "\n              "))?;
        }
        Ok(())
    }
}
