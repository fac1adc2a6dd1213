//! The definitions of all policy files, by section and name. Those of a team are filed as `TEAM.NAME`, and what a
//! name stands for depends on whose file it is written in.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{self, AliasRoom, Entry, Node};
use super::{alert, constraint, metric, pool, receiver, rule, share, source, target, team, watchdog};
use crate::diagnostic::{Diagnostic, Report, SourceFile, Span};
use crate::metrics::Name;

/// The top of a policy file, from which every other table can be reached. It has a key for each [`Section`].
pub const FILE: Table = Table {
    what: "a policy file",
    keys: &[
        Key::new("sources", Shape::Map(&Shape::Keys(&source::KEYS)), "Where samples are fetched from.")
            .not_for_teams("makes the host fetch"),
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
            "House rules. A definition that breaks one does not load.",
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
/// What aliases may add to all the files of a team.
const ALIASED_BYTES_OF_A_TEAM: usize = 4 << 20;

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

    /// Whether teams can use the administrator's.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Section::Sources | Section::Metrics | Section::Functions | Section::Parameters | Section::Receivers
        )
    }
}

/// Each takes a look at all names, and nobody reads more of them before the next try.
const MOST_SUGGESTIONS: usize = 100;

#[derive(Default)]
pub struct Sections {
    definitions: BTreeMap<Section, BTreeMap<String, Entry>>,
    /// The keys of the functions, by their team and their names in lower case.
    functions: BTreeMap<(Option<Name>, String), String>,
    /// Something could not be read, so a name that seems undefined may not be.
    pub incomplete: bool,
    /// For how many undefined names a likely one has been sought.
    suggested: Cell<usize>,
}

impl Sections {
    pub fn read(files: &[Arc<SourceFile>], report: &Report) -> Sections {
        let mut sections = Sections::default();
        let mut rooms = BTreeMap::new();
        for file in files {
            let documents = match &file.team {
                None => yaml::parse(file, report),
                Some(team) => {
                    let room = rooms.entry(team).or_insert_with(|| AliasRoom::new(ALIASED_BYTES_OF_A_TEAM));
                    yaml::parse_with_room(file, room, report)
                }
            };
            let Some(documents) = documents else {
                sections.incomplete = true;
                continue;
            };
            for document in &documents {
                sections.add_document(document, report);
            }
        }
        // Of those that differ only in letter case, the first counts.
        let functions = sections.definitions.get(&Section::Functions).into_iter().flatten().rev();
        for (key, entry) in functions {
            sections
                .functions
                .insert((entry.key_span.team().cloned(), entry.local_name().to_ascii_lowercase()), key.clone());
        }
        sections
    }

    fn add_document(&mut self, document: &Node, report: &Report) {
        let Some(fields) = Fields::of_item(document, &FILE, report) else {
            self.incomplete = true;
            return;
        };
        if document.span.team().is_some() {
            team::check_keys(&FILE, document, report);
        }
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
        let (key, span) = (team::qualified(entry.key_span.team(), name), &entry.key_span);
        let filed = Entry { key: key.as_str().into(), ..entry.clone() };
        if let Some(first) = self.definitions.entry(section).or_default().insert(key.clone(), filed) {
            let error = Diagnostic::error(span, format!("{} `{key}` is defined twice", section.noun()));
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

    /// Those of a team, or of the administrator.
    pub fn of_owner<'a>(&'a self, section: Section, team: Option<&Name>) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let (prefix, team) = (team::qualified(team, ""), team.cloned());
        let from_prefix = self.definitions.get(&section).map(|all| all.range(prefix.clone()..)).into_iter().flatten();
        let with_prefix = from_prefix.map(|(_, entry)| entry).take_while(move |entry| entry.key.starts_with(&prefix));
        with_prefix.filter(move |entry| entry.key_span.team() == team.as_ref())
    }

    /// The definition of a team, or of the administrator, by the name that it is written with.
    pub fn owned(&self, section: Section, team: Option<&Name>, name: &str) -> Option<&Entry> {
        let entry = self.definitions.get(&section)?.get(&team::qualified(team, name))?;
        (entry.key_span.team() == team).then_some(entry)
    }

    /// The same for a function, whose name may be in any letter case.
    pub fn function(&self, team: Option<&Name>, name: &str) -> Option<&Entry> {
        let key = self.functions.get(&(team.cloned(), name.to_ascii_lowercase()))?;
        self.definitions.get(&Section::Functions)?.get(key)
    }

    /// What a name stands for where it is written. A team may write its own as `TEAM.NAME` too.
    pub fn visible(&self, section: Section, name: &str, at: &Span) -> Option<&Entry> {
        let team = at.team();
        let own = self.owned(section, team, name);
        if team.is_none() {
            return own;
        }
        own.or_else(|| self.owned(section, team, team::local(team, name)))
            .or_else(|| self.owned(section, None, name).filter(|_| section.is_shared()))
    }

    /// The definition that a node names.
    pub fn referred_to(&self, section: Section, node: &Node) -> Parsed<&Entry> {
        let name = node.text()?;
        self.visible(section, name, &node.span).ok_or_else(|| self.undefined(section, node, name, &[]))
    }

    /// The fault of naming what is neither visible in the section nor built in.
    pub fn undefined(&self, section: Section, node: &Node, name: &str, built_in: &[&str]) -> Option<Box<Diagnostic>> {
        if self.incomplete {
            return None;
        }
        let (team, error) = (node.span.team(), node.error(format!("unknown {} `{name}`", section.noun())));
        if self.owned(section, None, name).is_some() {
            return error.help(format!("a team cannot use the administrator's {section}")).into();
        }
        let error = error.help(format!("define it under `{section}`"));
        if self.suggested.replace(self.suggested.get() + 1) >= MOST_SUGGESTIONS {
            return error.into();
        }
        let shared = self.of_owner(section, None).filter(|_| team.is_some() && section.is_shared());
        let names = self.of_owner(section, team).chain(shared).map(Entry::local_name);
        error.suggest(name, names.chain(built_in.iter().copied())).into()
    }
}
