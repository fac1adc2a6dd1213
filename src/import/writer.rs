//! Writes YAML as people do: a short map on one line, and text of several lines as a block.

use std::fmt::Display;

use crate::formats::quoting::{needs_an_escape, scalar};

const WIDEST_LINE: usize = 120;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// YAML already, on one line.
    Bare(String),
    Text(String),
    Map(Map),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Vec<(String, Value)>);

pub fn bare(value: impl Display) -> Value {
    Value::Bare(value.to_string())
}

/// Without the noise that arithmetic leaves in the last digits.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.13e}").parse().unwrap_or(number)
}

pub fn comment(line: &str) -> String {
    format!("# {}", line.replace(needs_an_escape, " ")).trim_end().to_string() + "\n"
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::Text(text)
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Value {
        Value::Map(map)
    }
}

impl Map {
    pub fn of(key: &str, value: impl Into<Value>) -> Map {
        Map::default().with(key, value)
    }

    /// It replaces an earlier value of that key.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Map {
        self = self.without(key);
        self.0.push((key.into(), value.into()));
        self
    }

    pub fn without(mut self, key: &str) -> Map {
        self.0.retain(|(own, _)| own != key);
        self
    }

    pub fn with_some(self, key: &str, value: Option<impl Into<Value>>) -> Map {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub fn unless_empty(self) -> Option<Map> {
        Some(self).filter(|map| !map.0.is_empty())
    }
}

impl Value {
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Value::Map(Map(entries)) = self else { return None };
        entries.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// The lines of `key: value`.
    pub fn entry(&self, key: &str, depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let start = format!("{indent}{}:", scalar(key));
        let line = format!("{start} {}\n", self.on_one_line());
        match self {
            Value::Map(Map(entries)) if line.len() > WIDEST_LINE || line.contains("\\u000a") => {
                format!(
                    "{start}\n{}",
                    entries.iter().map(|(key, value)| value.entry(key, depth + 1)).collect::<String>()
                )
            }
            Value::Text(text) if fits_a_block(text) => {
                let style = if text.ends_with('\n') { "|" } else { "|-" };
                let indented = |line: &str| if line.is_empty() { "\n".into() } else { format!("{indent}  {line}\n") };
                format!("{start} {style}\n{}", text.lines().map(indented).collect::<String>())
            }
            Value::Map(_) | Value::Text(_) | Value::Bare(_) => line,
        }
    }

    fn on_one_line(&self) -> String {
        match self {
            Value::Bare(yaml) => yaml.clone(),
            Value::Text(text) => scalar(text),
            Value::Map(Map(entries)) => {
                let pairs = entries.iter().map(|(key, value)| format!("{}: {}", scalar(key), value.on_one_line()));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// A plain block cannot start with space, nor keep more than one line break at its end.
fn fits_a_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && !body.is_empty()
        && body.trim() == body
        && !body.contains(|c| c != '\n' && needs_an_escape(c))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Report, SourceFile};
    use crate::policy::yaml::parse;

    #[test]
    fn any_text_is_read_back() {
        let pieces = ["", "a", " ", "\n", "\t", "#", ": ", "'", "\"", "\\", "---", "\u{2028}"];
        let pairs: Vec<String> = pieces.iter().flat_map(|a| pieces.map(|b| format!("{a}{b}"))).collect();
        for text in pairs.iter().flat_map(|a| pairs.iter().map(move |b| format!("{a}{b}"))) {
            let written = Value::from(Map::of("key", &*text)).entry("map", 0) + "\n# A comment\nnext: 1\n";
            let documents = parse(&SourceFile::new("p.yaml", &*written), &Report::default()).expect(&written);
            assert_eq!(documents[0].json(|text| text.into())["map"]["key"], text, "{written}");
        }
    }
}
