//! The definitions of all policy files, by section and name. Which file holds a thing does not matter from here on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{self, Entry, Node};
use super::{alert, constraint, metric, pool, receiver, rule, share, source, target, watchdog};
use crate::diagnostic::{Diagnostic, Report, SourceFile};

/// The top of a policy file, from which every other table can be reached. It has a key for each [`Section`].
pub const FILE: Table = Table {
    what: "a policy file",
    keys: &[
        Key::new("sources", Shape::Map(&Shape::Keys(&source::KEYS)), "Where samples are fetched from."),
        Key::new(
            "metrics",
            Shape::Map(&Shape::Keys(&metric::KEYS)),
            "Named readings, queries, expressions, and what is known of pushed metrics.",
        ),
        Key::new(
            "functions",
            Shape::Map(&Shape::Expression),
            "Custom synthesizing functions: Rhai over `values`, oldest first.",
        ),
        Key::new("parameters", Shape::Map(&Shape::Expression), "Named numbers or expressions, for thresholds."),
        Key::new(
            "constraints",
            Shape::Map(&Shape::Keys(&constraint::KEYS)),
            "House rules. A rule that breaks one does not load.",
        ),
        Key::new("rules", Shape::Map(&Shape::Keys(&rule::KEYS)), "When to ask for more capacity, and when for less."),
        Key::new("targets", Shape::Map(&Shape::Keys(&target::KEYS)), "Capacities that rules vote on."),
        Key::new("watchdogs", Shape::Map(&Shape::Keys(&watchdog::KEYS)), "Queues that must keep draining."),
        Key::new("alerts", Shape::Map(&Shape::Keys(&alert::KEYS)), "Conditions, silences and sequences to be told of."),
        Key::new("receivers", Shape::Map(&Shape::Keys(&receiver::KEYS)), "Where decisions are sent."),
        Key::new("pools", Shape::Map(&Shape::Keys(&pool::KEYS)), "Slots that jobs wait for."),
        Key::new("shares", Shape::Map(&Shape::Keys(&share::KEYS)), "How work is divided among groups."),
    ],
    includes: &[],
};

const LONGEST_NAME: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Section {
    Sources,
    Metrics,
    Functions,
    Parameters,
    Constraints,
    Rules,
    Targets,
    Watchdogs,
    Alerts,
    Receivers,
    Pools,
    Shares,
}

impl Section {
    /// What one thing in the section is called.
    pub fn noun(self) -> String {
        self.to_string().trim_end_matches('s').into()
    }
}

#[derive(Default)]
pub struct Sections {
    definitions: BTreeMap<Section, BTreeMap<String, Entry>>,
    /// Something could not be read, so a name that seems undefined may not be.
    pub incomplete: bool,
}

impl Sections {
    pub fn read(files: &[Arc<SourceFile>], report: &Report) -> Sections {
        let mut sections = Sections::default();
        for file in files {
            let Some(documents) = yaml::parse(file, report) else {
                sections.incomplete = true;
                continue;
            };
            for document in &documents {
                sections.add_document(document, report);
            }
        }
        sections
    }

    fn add_document(&mut self, document: &Node, report: &Report) {
        let Some(fields) = Fields::of_item(document, &FILE, report) else {
            self.incomplete = true;
            return;
        };
        for Entry { key, value, .. } in fields.entries {
            if let Ok(section) = key.parse()
                && let Some(definitions) = report.parsed(value.entries())
            {
                for definition in definitions {
                    self.add(section, definition, report);
                }
            } else {
                self.incomplete = true;
            }
        }
    }

    fn add(&mut self, section: Section, entry: &Entry, report: &Report) {
        let name = &entry.key;
        if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            let message = format!("a name is one line of 1 to {LONGEST_NAME} bytes");
            report.add(Diagnostic::error(&entry.key_span, message));
            return;
        }
        if let Some(first) = self.definitions.entry(section).or_default().insert(name.to_string(), entry.clone()) {
            let error = Diagnostic::error(&entry.key_span, format!("{} `{name}` is defined twice", section.noun()));
            report.add(
                error.related(&first.key_span, "first defined here").help("names are shared by all files; rename one"),
            );
        }
    }

    /// In order of name.
    pub fn all(&self, section: Section) -> impl Iterator<Item = &Entry> {
        self.definitions.get(&section).into_iter().flat_map(BTreeMap::values)
    }

    pub fn everything(&self) -> impl Iterator<Item = (Section, &Entry)> {
        self.definitions.keys().flat_map(|&section| self.all(section).map(move |entry| (section, entry)))
    }

    pub fn names(&self, section: Section) -> impl Iterator<Item = &str> {
        self.all(section).map(|entry| &*entry.key)
    }

    pub fn get(&self, section: Section, name: &str) -> Option<&Entry> {
        self.definitions.get(&section)?.get(name)
    }

    /// The definition that a node names.
    pub fn referred_to(&self, section: Section, node: &Node) -> Parsed<&Entry> {
        let name = node.text()?;
        self.get(section, name).ok_or_else(|| self.undefined(section, node, name, &[]))
    }

    /// The fault of naming what is neither in the section nor built in.
    pub fn undefined(&self, section: Section, node: &Node, name: &str, built_in: &[&str]) -> Option<Box<Diagnostic>> {
        if self.incomplete {
            return None;
        }
        let error =
            node.error(format!("unknown {} `{name}`", section.noun())).help(format!("define it under `{section}`"));
        error.suggest(name, self.names(section).chain(built_in.iter().copied())).into()
    }
}
