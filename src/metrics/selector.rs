//! Prometheus selectors: `jobs_waiting{env="prod",queue=~"gpu.*"}`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::pattern::Pattern;
use super::{Labels, Name};

/// A copy is cheap.
#[derive(Clone, Debug)]
pub struct Selector {
    pub metric: Name,
    pub matchers: Arc<[Matcher]>,
}

#[derive(Clone, Debug)]
pub struct Matcher {
    label: Box<str>,
    negated: bool,
    value: Box<str>,
    pattern: Option<Arc<Pattern>>,
}

#[derive(Debug, PartialEq)]
pub struct SelectorError {
    pub offset: usize,
    pub message: String,
}

impl Matcher {
    pub fn equal(label: &str, value: &str) -> Matcher {
        Matcher { label: label.into(), negated: false, value: value.into(), pattern: None }
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    /// What it compares with: a text, or a pattern.
    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn operator(&self) -> &'static str {
        match (self.is_pattern(), self.negated) {
            (false, false) => "=",
            (false, true) => "!=",
            (true, false) => "=~",
            (true, true) => "!~",
        }
    }

    pub(super) fn is_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    pub(super) fn pattern(&self) -> Option<&Pattern> {
        self.pattern.as_deref()
    }

    pub(super) fn is_negated(&self) -> bool {
        self.negated
    }

    pub(super) fn accepts(&self, value: &str) -> bool {
        self.pattern.as_ref().map_or(*self.value == *value, |pattern| pattern.matches(value)) != self.negated
    }
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Matcher) -> bool {
        (&self.label, self.negated, &self.value, self.pattern.is_some())
            == (&other.label, other.negated, &other.value, other.pattern.is_some())
    }
}

impl Selector {
    pub fn all_of(metric: &str) -> Selector {
        Selector { metric: metric.into(), matchers: Arc::default() }
    }

    /// A label that it names and by which the servers of a pair differ.
    pub fn replica_label(&self) -> Option<&str> {
        self.matchers.iter().map(Matcher::label).find(|label| super::REPLICA_LABELS.contains(label))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.matchers.iter().all(|matcher| matcher.accepts(labels.get(&matcher.label).unwrap_or("")))
    }

    /// Whether a series with these labels, and perhaps more, could match.
    pub fn admits(&self, labels: &Labels) -> bool {
        self.matchers.iter().all(|matcher| labels.get(&matcher.label).is_none_or(|value| matcher.accepts(value)))
    }

    pub fn narrow(&mut self, more: impl IntoIterator<Item = Matcher>) {
        self.matchers = self.matchers.iter().cloned().chain(more).collect();
    }

    /// The values that it compares a label with, apart from patterns.
    pub fn values_mut(&mut self, label: &str) -> impl Iterator<Item = &mut Box<str>> {
        let matchers = Arc::make_mut(&mut self.matchers).iter_mut();
        let plain = matchers.filter(move |matcher| *matcher.label == *label && matcher.pattern.is_none());
        plain.map(|matcher| &mut matcher.value)
    }

    /// The labels that every match has.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        let equal = self.matchers.iter().filter(|m| !m.negated && m.pattern.is_none() && !m.value.is_empty());
        equal.map(|matcher| (&*matcher.label, &*matcher.value))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.metric.escape_debug())?;
        for (index, matcher) in self.matchers.iter().enumerate() {
            let (label, operator, value) = (matcher.label(), matcher.operator(), matcher.value());
            write!(f, "{}{}{operator}{value:?}", if index == 0 { '{' } else { ',' }, label.escape_debug())?;
        }
        f.write_str(if self.matchers.is_empty() { "" } else { "}" })
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Selector, SelectorError> {
        let mut parser = Parser { rest: text };
        parser.selector().map_err(|message| SelectorError { offset: text.len() - parser.rest.len(), message })
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn selector(&mut self) -> Result<Selector, String> {
        let mut names: Vec<String> = self.word().map(String::from).into_iter().collect();
        let mut matchers = Vec::new();
        if self.eat("{") {
            while !self.eat("}") {
                let label =
                    self.quoted().or_else(|| self.word().map(Cow::from)).ok_or("expected a label name or `}`")?;
                match ["=~", "!~", "!=", "="].into_iter().find(|operator| self.eat(operator)) {
                    Some("=") if label == "__name__" => names.push(self.value()?),
                    Some(_) if label == "__name__" => return Err("a selector reads one metric, by its name".into()),
                    Some(operator) => matchers.push(self.matcher(&label, operator)?),
                    None if names.is_empty() => names.push(label.into()),
                    None => return Err("expected `=`, `!=`, `=~` or `!~`".into()),
                }
                if !self.eat(",") && !self.rest.starts_with('}') {
                    return Err("expected `,` or `}`".into());
                }
            }
        }
        self.eat("");
        match &names[..] {
            _ if !self.rest.is_empty() => Err("expected a metric name, with labels in `{…}` if any".into()),
            [name] if !name.is_empty() => Ok(Selector { metric: name.as_str().into(), matchers: matchers.into() }),
            _ => Err("a selector needs exactly one metric name".into()),
        }
    }

    fn matcher(&mut self, label: &str, operator: &str) -> Result<Matcher, String> {
        let start = self.rest;
        let value = self.value()?;
        let pattern = operator.ends_with('~').then(|| Pattern::of(&value)).transpose().map_err(|why| {
            self.rest = start;
            format!("bad regular expression: {why}")
        })?;
        Ok(Matcher { label: label.into(), negated: operator.starts_with('!'), value: value.into(), pattern })
    }

    fn value(&mut self) -> Result<String, String> {
        Ok(self.quoted().ok_or("expected a value in quotes")?.into())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> Option<&'a str> {
        self.eat("");
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_:.-".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn quoted(&mut self) -> Option<Cow<'a, str>> {
        self.eat("");
        let (text, rest) = unquote(self.rest)?;
        self.rest = rest;
        Some(text)
    }
}

/// Splits off the quoted string that `text` begins with. An escape that means nothing stays as it is.
pub fn unquote(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let mut rest = &text[1..];
    let mut unescaped = String::new();
    loop {
        let stop = rest.bytes().position(|byte| byte == quote as u8 || (byte == b'\\' && quote != '`'))?;
        let (plain, tail) = rest.split_at(stop);
        if let Some(after) = tail.strip_prefix(quote) {
            return Some((if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() }, after));
        }
        let mut tail = tail[1..].chars();
        unescaped.push_str(plain);
        match tail.next()? {
            'n' => unescaped.push('\n'),
            c if c == quote || c == '\\' => unescaped.push(c),
            c => unescaped.extend(['\\', c]),
        }
        rest = tail.as_str();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(selector: &str, labels: &[(&str, &str)]) -> bool {
        selector.parse::<Selector>().unwrap().matches(&Labels::new(labels.iter().copied()).unwrap())
    }

    #[test]
    fn every_spelling_is_read() {
        for (written, normal) in [
            ("queue.depth", "queue.depth"),
            (" m { a = 'x' , b !~ `\\d+` , } ", r#"m{a="x",b!~"\\d+"}"#),
            (r#"{"CPU used", "the zone"="a\"b"}"#, r#"CPU used{the zone="a\"b"}"#),
            (r#"{__name__="m"}"#, "m"),
        ] {
            assert_eq!(written.parse::<Selector>().unwrap().to_string(), normal);
        }
    }

    #[test]
    fn patterns_are_anchored_and_a_missing_label_is_empty() {
        assert!(matches(r#"m{q=~"gpu.*|cpu"}"#, &[("q", "gpu1")]));
        assert!(!matches(r#"m{q=~"gpu.*|cpu"}"#, &[("q", "old-gpu")]));
        assert!(!matches(r#"m{q=~"gpu.*|cpu"}"#, &[("q", "cpu1")]));
        assert!(matches(r#"m{q="",z!="a"}"#, &[]));
    }

    #[test]
    fn an_error_has_its_place() {
        for (written, offset) in [("a / b", 2), ("m{q=a}", 4), (r#"m{q="a""#, 7), (r#"m{q=~"a)|(b"}"#, 5), ("", 0)] {
            assert_eq!(written.parse::<Selector>().unwrap_err().offset, offset, "{written}");
        }
    }
}
