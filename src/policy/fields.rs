//! The keys of one map. A bad value is reported and then treated as absent, so that reading goes on.

use super::keys::{Key, Table};
use super::yaml::{Content, Entry, Node};
use crate::diagnostic::{Diagnostic, Report, Span, closest};

/// A value or its fault. There is no diagnostic if the fault has been reported already.
pub type Parsed<T> = Result<T, Option<Box<Diagnostic>>>;

impl From<Diagnostic> for Option<Box<Diagnostic>> {
    fn from(diagnostic: Diagnostic) -> Self {
        Some(Box::new(diagnostic))
    }
}

impl Report {
    pub fn parsed<T>(&self, parsed: Parsed<T>) -> Option<T> {
        match parsed {
            Ok(value) => Some(value),
            Err(Some(fault)) => {
                self.add(*fault);
                None
            }
            Err(None) => None,
        }
    }
}

/// For maps that are read by the names of their keys alone, as those of test files are.
const NO_TABLE: Table = Table { what: "", keys: &[], includes: &[] };

/// The keys of one definition.
pub struct Fields<'a> {
    /// Where to point when a key is missing.
    pub owner: &'a Span,
    pub what: &'a str,
    pub(super) table: &'static Table,
    pub(super) entries: &'a [Entry],
    /// Keys that seem to be there, but misspelt.
    misspelt: Vec<&'static str>,
    report: &'a Report,
}

impl<'a> Fields<'a> {
    /// Reads a map and reports the keys that are not among `known`. `what` names the thing, as in "a rule".
    pub fn new(
        node: &'a Node,
        owner: &'a Span,
        what: &'a str,
        known: &[&[&'static str]],
        report: &'a Report,
    ) -> Option<Self> {
        let entries = report.parsed(node.entries())?;
        let mut fields = Fields { owner, what, table: &NO_TABLE, entries, misspelt: Vec::new(), report };
        let known = known.concat();
        for unknown in entries.iter().filter(|entry| !known.contains(&&*entry.key)) {
            fields.report_unknown(unknown, &known);
        }
        Some(fields)
    }

    /// Reads a map, and reports the keys that the table lacks and those that it requires in vain.
    pub fn by_table(
        node: &'a Node,
        owner: &'a Span,
        what: &'a str,
        table: &'static Table,
        report: &'a Report,
    ) -> Option<Self> {
        let entries = report.parsed(node.entries())?;
        let mut fields = Fields { owner, what, table, entries, misspelt: Vec::new(), report };
        for unknown in entries.iter().filter(|entry| table.key(&entry.key).is_none()) {
            fields.report_unknown(unknown, &table.names());
        }
        fields.report_missing(table);
        Some(fields)
    }

    fn report_unknown(&mut self, Entry { key, key_span, .. }: &Entry, known: &[&'static str]) {
        let error = Diagnostic::error(key_span, format!("unknown key `{key}` in {}", self.what));
        // In `{…}`, YAML reads `above:20` as one key, and ends a value at any comma.
        let before_colon = key.split_once(':').map(|(start, _)| start);
        self.misspelt.extend(closest(before_colon.unwrap_or(key), known.iter().copied()));
        self.report.add(if key.ends_with(')') {
            error.help("inside `{…}`, put an expression that holds a comma in quotes")
        } else if before_colon.is_some() {
            error.help("put a space after the colon")
        } else {
            error.suggest(key, known.iter().copied())
        });
    }

    /// For `part`, which is its table or one that this includes.
    fn report_missing(&self, part: &Table) {
        for key in part.keys.iter().filter(|key| key.is_required()) {
            // The row may be one that its own table replaces.
            if self.table.key(key.name).is_some_and(Key::is_required) {
                self.any_of(&[key.name]);
            }
        }
        for included in part.includes {
            self.report_missing(included);
        }
    }

    /// The map under a name.
    pub fn of_entry(entry: &'a Entry, table: &'static Table, report: &'a Report) -> Option<Self> {
        Fields::by_table(&entry.value, &entry.key_span, table.what, table, report)
    }

    /// A map in a list.
    pub fn of_item(item: &'a Node, table: &'static Table, report: &'a Report) -> Option<Self> {
        Fields::by_table(item, &item.span, table.what, table, report)
    }

    pub fn of(entry: &'a Entry, what: &'a str, known: &[&[&'static str]], report: &'a Report) -> Option<Self> {
        Fields::new(&entry.value, &entry.key_span, what, known, report)
    }

    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| &*entry.key == key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    pub fn node(&self, key: &str) -> Option<&'a Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The place of a key's value, or else of the whole definition.
    pub fn place(&self, key: &str) -> &'a Span {
        self.node(key).map_or(self.owner, |node| &node.span)
    }

    /// The value as it is written. There is none if the key is absent or has a fault.
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Parsed<T>) -> Option<T> {
        let entry = self.entry(key)?;
        if matches!(entry.value.content, Content::Null) {
            let mut error = Diagnostic::error(&entry.key_span, format!("`{key}` has no value"));
            let rest_of_file = entry.key_span.file.text.get(entry.key_span.range.end..).unwrap_or_default();
            if rest_of_file.trim_start_matches([':', ' ']).starts_with("#{") {
                error = error.help("put the map in quotes: YAML takes `#{…}` for a comment");
            }
            self.report.add(error);
            return None;
        }
        self.report.parsed(read(&entry.value))
    }

    /// The value as it is written, or else the default in the key's row.
    pub fn or_default<T>(&self, key: &str, mut read: impl FnMut(&Node) -> Parsed<T>) -> Option<T> {
        let default = self.table.key(key).and_then(Key::default_text);
        debug_assert!(default.is_some(), "the table of {} has no default for `{key}`", self.what);
        if let Some(written) = self.optional(key, &mut read) {
            return Some(written);
        }
        self.report.parsed(read(&Node { span: self.owner.clone(), content: Content::Text(default?.into()) }))
    }

    /// The same without the `Option`, which is empty only if the row is wrong.
    pub fn value<T: Default>(&self, key: &str, read: impl FnMut(&Node) -> Parsed<T>) -> T {
        self.or_default(key, read).unwrap_or_default()
    }

    /// For a key that is needed here, though its table does not always require it.
    pub fn required<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Parsed<T>) -> Option<T> {
        self.one_of(&[key])?;
        self.optional(key, read)
    }

    /// Each item of a list, so that every bad one is reported.
    pub fn list<T>(&self, key: &str, mut read: impl FnMut(&'a Node) -> Parsed<T>) -> Option<Vec<T>> {
        let items = self.optional(key, Node::items)?;
        Some(items.iter().filter_map(|item| self.report.parsed(read(item))).collect())
    }

    /// The keys of the map under a key, if that is there.
    pub fn nested(&self, key: &str) -> Option<Fields<'a>> {
        Fields::of_entry(self.entry(key)?, self.nested_table(key), self.report)
    }

    /// The same for a map whose keys all have defaults, which also hold when it is left out.
    pub fn nested_or_empty(&self, key: &str) -> Fields<'a> {
        let table = self.nested_table(key);
        let empty = || Fields { what: table.what, table, entries: &[], misspelt: Vec::new(), ..*self };
        self.nested(key).unwrap_or_else(empty)
    }

    fn nested_table(&self, key: &str) -> &'static Table {
        let table = self.table.key(key).and_then(|key| key.shape.table());
        debug_assert!(table.is_some(), "the table of {} has no map under `{key}`", self.what);
        table.unwrap_or(&NO_TABLE)
    }

    /// Whether at least one of the keys is there. If not, that is reported.
    pub fn any_of(&self, keys: &[&str]) -> bool {
        let any = keys.iter().any(|key| self.has(key));
        if !any && !keys.iter().any(|key| self.misspelt.contains(key)) {
            let one_of = if keys.len() > 1 { "one of " } else { "" };
            self.report
                .add(Diagnostic::error(self.owner, format!("{} needs {one_of}`{}`", self.what, keys.join("`, `"))));
        }
        any
    }

    /// Which of the keys is there. There must be exactly one.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        if self.any_of(keys) { self.at_most_one_of(keys) } else { None }
    }

    pub fn at_most_one_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        let mut present = keys.iter().filter(|key| self.has(key));
        let first = present.next()?;
        for other in present {
            self.refuse(&[other], &format!("does not go with `{first}`"));
        }
        Some(first)
    }

    /// Reports those of the keys that are there, as "`key` {why}".
    pub fn refuse(&self, keys: &[&str], why: &str) {
        for entry in keys.iter().filter_map(|key| self.entry(key)) {
            self.report.add(Diagnostic::error(&entry.key_span, format!("`{}` {why}", entry.key)));
        }
    }
}
