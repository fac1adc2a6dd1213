//! The definitions of all policy files, by section and name. Which file holds a thing does not matter from here on.

use std::collections::BTreeMap;
use std::sync::Arc;

use strum::VariantNames;

use super::fields::{Fields, Parsed};
use super::yaml::{self, Entry, Node};
use crate::diagnostic::{Diagnostic, Report, SourceFile};

const LONGEST_NAME: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, VariantNames)]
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
            let documents = yaml::parse(file, report);
            sections.incomplete |= documents.is_none();
            documents.iter().flatten().for_each(|document| sections.add_document(document, report));
        }
        sections
    }

    fn add_document(&mut self, document: &Node, report: &Report) {
        let known = Fields::new(document, &document.span, "a policy file", &[Section::VARIANTS], report);
        self.incomplete |= known.is_none();
        for Entry { key, value, .. } in document.entries().unwrap_or_default() {
            match key.parse().ok().and_then(|section| Some((section, report.parsed(value.entries())?))) {
                Some((section, entries)) => entries.iter().for_each(|entry| self.add(section, entry, report)),
                None => self.incomplete = true,
            }
        }
    }

    fn add(&mut self, section: Section, entry: &Entry, report: &Report) {
        let name = &entry.key;
        if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            let message = format!("a name is one line of 1 to {LONGEST_NAME} bytes");
            return report.add(Diagnostic::error(&entry.key_span, message));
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
        let error =
            node.error(format!("unknown {} `{name}`", section.noun())).help(format!("define it under `{section}`"));
        (!self.incomplete).then(|| error.suggest(name, self.names(section).chain(built_in.iter().copied())).into())
    }
}
