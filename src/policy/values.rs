//! Typed values out of YAML nodes.

use std::collections::BTreeMap;
use std::str::FromStr;

use strum::VariantNames;

use super::fields::Parsed;
use super::yaml::{Content, Entry, Node};
use crate::diagnostic::Diagnostic;
use crate::time::Duration;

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
        match self.text()?.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            _ => self.expected("a number"),
        }
    }

    /// A whole number from 0.
    pub fn count(&self) -> Parsed<u32> {
        match self.text()?.trim().parse::<f64>() {
            Ok(number @ 0.0..=2e9) if number.fract() == 0.0 => Ok(number as u32),
            _ => self.expected("a whole number that is not negative"),
        }
    }

    pub fn positive_count(&self) -> Parsed<u32> {
        match self.count() {
            Ok(count @ 1..) => Ok(count),
            _ => self.expected("a whole number from 1"),
        }
    }

    pub fn duration(&self) -> Parsed<Duration> {
        self.text()?.trim().parse().map_err(|message: String| self.error(message).into())
    }

    /// A duration above zero.
    pub fn period(&self) -> Parsed<Duration> {
        let period = self.duration()?;
        if period > Duration::ZERO { Ok(period) } else { self.expected("a duration above zero") }
    }

    /// How often something runs.
    pub fn interval(&self) -> Parsed<Duration> {
        let shortest = Duration::millis(10);
        let every = self.duration()?;
        if every >= shortest { Ok(every) } else { self.expected(&format!("at least {shortest}")) }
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
        let mut labels = BTreeMap::new();
        for Entry { key, key_span, value } in self.entries()? {
            if !is_name(key) {
                return Err(Diagnostic::error(key_span, "a name here has only letters, digits and `_`").into());
            }
            labels.insert(key.to_string(), value.string()?);
        }
        Ok(labels)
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
