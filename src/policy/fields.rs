//! Typed values out of YAML nodes. A bad value is reported and then treated as absent, so that reading goes on.

use std::collections::BTreeMap;
use std::str::FromStr;

use strum::VariantNames;

use super::yaml::{Content, Entry, Node};
use crate::diagnostic::{Diagnostic, Report, Span, closest};
use crate::time::Duration;

/// A value or its fault. There is no diagnostic if the fault has been reported already.
pub type Parsed<T> = Result<T, Option<Box<Diagnostic>>>;

impl From<Diagnostic> for Option<Box<Diagnostic>> {
    fn from(diagnostic: Diagnostic) -> Self {
        Some(Box::new(diagnostic))
    }
}

impl Report {
    pub fn parsed<T>(&self, parsed: Parsed<T>) -> Option<T> {
        parsed.map_err(|fault| fault.map(|fault| self.add(*fault))).ok()
    }
}

impl Node {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.span, message)
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match &self.content {
            Content::Broken => return Err(None),
            Content::Null => "nothing".into(),
            Content::Text(text) => format!("`{text}`"),
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
        };
        Err(self.error(format!("expected {what}, found {found}")).into())
    }

    pub fn text(&self) -> Parsed<&str> {
        match &self.content {
            Content::Text(text) => Ok(text),
            _ => self.expected("a single value"),
        }
    }

    pub fn string(&self) -> Parsed<String> {
        self.text().map(String::from)
    }

    pub fn number(&self) -> Parsed<f64> {
        self.text()?
            .trim()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .map_or_else(|| self.expected("a number"), Ok)
    }

    /// A whole number from 0.
    pub fn count(&self) -> Parsed<u32> {
        match self.text()?.trim().parse::<f64>() {
            Ok(number @ 0.0..=2e9) if number.fract() == 0.0 => Ok(number as u32),
            _ => self.expected("a whole number that is not negative"),
        }
    }

    pub fn positive_count(&self) -> Parsed<u32> {
        self.count().ok().filter(|&count| count > 0).map_or_else(|| self.expected("a whole number from 1"), Ok)
    }

    pub fn duration(&self) -> Parsed<Duration> {
        self.text()?.trim().parse().map_err(|message: String| self.error(message).into())
    }

    /// A duration above zero.
    pub fn period(&self) -> Parsed<Duration> {
        Some(self.duration()?)
            .filter(|&period| period > Duration::ZERO)
            .map_or_else(|| self.expected("a duration above zero"), Ok)
    }

    /// How often something runs.
    pub fn interval(&self) -> Parsed<Duration> {
        let shortest = Duration::millis(10);
        Some(self.duration()?)
            .filter(|&every| every >= shortest)
            .map_or_else(|| self.expected(&format!("at least {shortest}")), Ok)
    }

    /// One of an enum's words.
    pub fn choice<T: FromStr + VariantNames>(&self) -> Parsed<T> {
        let word = self.text()?;
        word.parse().map_err(|_| {
            self.error(format!("unknown value `{word}`")).suggest(word, T::VARIANTS.iter().copied()).into()
        })
    }

    /// The items of a list. A single value is a list of one.
    pub fn items(&self) -> Parsed<&[Node]> {
        match &self.content {
            Content::List(items) => Ok(items),
            Content::Text(_) => Ok(std::slice::from_ref(self)),
            _ => self.expected("a list"),
        }
    }

    pub fn entries(&self) -> Parsed<&[Entry]> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            Content::Null => Ok(&[]),
            _ => self.expected("a map of keys and values"),
        }
    }

    /// A map whose keys Alertmanager takes.
    pub fn alert_labels(&self) -> Parsed<BTreeMap<String, String>> {
        let is_name = |key: &str| {
            !key.starts_with(char::is_numeric) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let label = |Entry { key, key_span, value }: &Entry| match is_name(key) {
            true => Ok((key.to_string(), value.string()?)),
            false => Err(Diagnostic::error(key_span, "a name here has only letters, digits and `_`").into()),
        };
        self.entries()?.iter().map(label).collect()
    }

    pub fn path(&self) -> Parsed<std::path::PathBuf> {
        self.text().map(Into::into)
    }

    pub fn truth(&self) -> Parsed<bool> {
        self.text()?.to_lowercase().parse().or_else(|_| self.expected("true or false"))
    }

    /// A list of label names.
    pub fn label_names(&self) -> Parsed<Vec<String>> {
        let name = |item: &Node| match item.text()? {
            name if name.is_empty() || name.contains(',') => {
                item.expected("a label name, or a list such as [queue, zone]")
            }
            name => Ok(name.to_string()),
        };
        self.items()?.iter().map(name).collect()
    }
}

/// The keys of one definition.
pub struct Fields<'a> {
    /// Where to point when a key is missing.
    pub owner: &'a Span,
    pub what: &'a str,
    entries: &'a [Entry],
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
        let known = || known.iter().flat_map(|keys| keys.iter().copied());
        let mut misspelt = Vec::new();
        for Entry { key, key_span, .. } in entries.iter().filter(|entry| known().all(|known| known != &*entry.key)) {
            let error = Diagnostic::error(key_span, format!("unknown key `{key}` in {what}"));
            // In `{…}`, YAML reads `above:20` as one key, and ends a value at any comma.
            let (meant, glued) = key.split_once(':').map_or((&**key, false), |(start, _)| (start, true));
            misspelt.extend(closest(meant, known()));
            report.add(match key.ends_with(')') {
                true => error.help("inside `{…}`, put an expression that holds a comma in quotes"),
                false if glued => error.help("put a space after the colon"),
                false => error.suggest(key, known()),
            });
        }
        Some(Fields { owner, what, entries, misspelt, report })
    }

    pub fn of(entry: &'a Entry, what: &'a str, known: &[&[&'static str]], report: &'a Report) -> Option<Self> {
        Fields::new(&entry.value, &entry.key_span, what, known, report)
    }

    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| &*entry.key == key)
    }

    pub fn node(&self, key: &str) -> Option<&'a Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The place of a key's value, or else of the whole definition.
    pub fn place(&self, key: &str) -> &'a Span {
        self.node(key).map_or(self.owner, |node| &node.span)
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Parsed<T>) -> Option<T> {
        let entry = self.entry(key)?;
        if matches!(entry.value.content, Content::Null) {
            self.report.add(Diagnostic::error(&entry.key_span, format!("`{key}` has no value")));
            return None;
        }
        self.report.parsed(read(&entry.value))
    }

    pub fn required<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Parsed<T>) -> Option<T> {
        self.one_of(&[key])?;
        self.optional(key, read)
    }

    /// Each item of a list, so that every bad one is reported.
    pub fn list<T>(&self, key: &str, mut read: impl FnMut(&'a Node) -> Parsed<T>) -> Option<Vec<T>> {
        let items = self.optional(key, Node::items)?;
        Some(items.iter().filter_map(|item| self.report.parsed(read(item))).collect())
    }

    /// The keys of a nested map.
    pub fn nested(&self, key: &str, what: &'a str, known: &[&'static str]) -> Option<Fields<'a>> {
        Fields::of(self.entry(key)?, what, &[known], self.report)
    }

    /// Whether at least one of the keys is there. If not, that is reported.
    pub fn any_of(&self, keys: &[&str]) -> bool {
        let any = keys.iter().any(|key| self.entry(key).is_some());
        if !any && !keys.iter().any(|key| self.misspelt.contains(key)) {
            let one_of = if keys.len() > 1 { "one of " } else { "" };
            self.report
                .add(Diagnostic::error(self.owner, format!("{} needs {one_of}`{}`", self.what, keys.join("`, `"))));
        }
        any
    }

    /// Which of the keys is there. There must be exactly one.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        self.any_of(keys).then(|| self.at_most_one_of(keys))?
    }

    pub fn at_most_one_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        let mut present = keys.iter().filter(|key| self.entry(key).is_some());
        let first = present.next()?;
        present.for_each(|other| self.refuse(&[other], &format!("does not go with `{first}`")));
        Some(first)
    }

    /// Reports those of the keys that are there, as "`key` {why}".
    pub fn refuse(&self, keys: &[&str], why: &str) {
        for entry in keys.iter().filter_map(|key| self.entry(key)) {
            self.report.add(Diagnostic::error(&entry.key_span, format!("`{}` {why}", entry.key)));
        }
    }
}
