//! The filters in the address of a view. One that is malformed is named and left out, and the others still apply.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::LazyLock;

use maud::{Markup, html};
use regex::Regex;

use crate::formats::timestamp::TimeReader;
use crate::host::api::options::Parameters;
use crate::host::now;
use crate::metrics::{Labels, Selector};
use crate::time::{Duration, Time};
use crate::views::Search;

pub struct Filters<'a> {
    parameters: &'a Parameters,
    faults: Vec<String>,
}

impl<'a> Filters<'a> {
    pub fn new(parameters: &'a Parameters, known: &[&str]) -> Filters<'a> {
        let unknown = parameters.iter().filter(|(name, _)| !known.contains(&name.as_str()));
        let faults = unknown.map(|(name, _)| format!("`{name}` is no filter; there are {}", known.join(", ")));
        Filters { parameters, faults: faults.collect() }
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.parameters.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it is not given.
    pub fn text(&self, name: &str) -> &'a str {
        self.all(name).next().unwrap_or_default()
    }

    fn read<T>(&mut self, name: &str, read: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let text = Some(self.text(name).trim()).filter(|text| !text.is_empty())?;
        read(text).map_err(|fault| self.faults.push(fault)).ok()
    }

    pub fn get<T: FromStr>(&mut self, name: &str) -> Option<T> {
        self.read(name, |text| text.to_lowercase().parse().map_err(|_| format!("`{text}` is no valid `{name}`")))
    }

    pub fn page(&mut self, name: &str) -> usize {
        self.get(name).unwrap_or(1)
    }

    pub fn choice<T: Display>(&mut self, name: &str, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.read(name, |text| {
            let chosen = choices.into_iter().find(|choice| choice.to_string().eq_ignore_ascii_case(text));
            chosen.ok_or_else(|| format!("there is no {name} `{text}`"))
        })
    }

    /// The end of the second, minute, hour or day that is written.
    pub fn until(&mut self, name: &str) -> Option<Time> {
        self.read(name, |text| end_of(text, now()))
    }

    pub fn search(&mut self, text: &str) -> Search {
        let (search, faults) = Search::read(text);
        self.faults.extend(faults.iter().map(ToString::to_string));
        search
    }

    /// Those given as `label=NAME=VALUE`. The value may also be in quotes, as pages print it.
    pub fn labels(&mut self) -> Labels {
        let mut labels = Labels::default();
        for text in self.all("label").collect::<Vec<_>>() {
            match read_labels(text) {
                Some(more) => labels = labels.union(&more),
                None => self.faults.push(format!("`{text}` is no label such as queue=\"email\"")),
            }
        }
        labels
    }

    pub fn faults(&self) -> Markup {
        html! { @for fault in &self.faults { p.card.up role="status" { "A filter is left out: " (fault) "." } } }
    }
}

fn read_labels(text: &str) -> Option<Labels> {
    let within_braces = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
    if let Ok(selector) = format!("printed{{{within_braces}}}").parse::<Selector>()
        && !selector.matchers.is_empty()
    {
        let is_plain = selector.equalities().count() == selector.matchers.len();
        return Labels::new(selector.equalities()).ok().filter(|_| is_plain);
    }
    let (name, value) = text.split_once('=').filter(|(name, value)| !name.ends_with('!') && !value.is_empty())?;
    Labels::new([(name, value)]).ok()
}

/// A date and time of ISO 8601, which may do without colons, seconds and minutes.
static ISO_TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\d{4}-?\d\d-?\d\d[Tt ]\d\d(?<minute>:?\d\d)?(?<second>:?\d\d)?").expect("it is fixed, and tested")
});

/// The smallest unit that a time names.
fn last_unit(text: &str) -> Duration {
    if let Some(found) = ISO_TIME.captures(text) {
        return match (found.name("minute"), found.name("second")) {
            (None, _) => Duration::hours(1),
            (Some(_), None) => Duration::minutes(1),
            (Some(_), Some(_)) => Duration::seconds(1),
        };
    }
    match text.split_once(':') {
        Some((_, after_hour)) if after_hour.get(2..3) == Some(":") => Duration::seconds(1),
        Some(_) => Duration::minutes(1),
        None if text.parse::<f64>().is_err() && TimeReader::default().read(text).is_ok() => Duration::hours(24),
        None => Duration::seconds(1),
    }
}

fn end_of(text: &str, now: Time) -> Result<Time, String> {
    let (start, length) = (TimeReader::default().read_relative(text, now)?, last_unit(text));
    // A fraction of a second is meant exactly.
    Ok(if start.is_multiple_of(Duration::seconds(1)) { start + length - Duration::MICROSECOND } else { start })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_lasts_as_long_as_its_last_unit() {
        let now = TimeReader::default().read("2026-01-05T09:00:00.5Z").unwrap();
        for (written, end) in [
            ("07:16", "2026-01-05T07:16:59.999999Z"),
            ("7:16:42", "2026-01-05T07:16:42.999999Z"),
            ("2026-01-04 07:16", "2026-01-04T07:16:59.999999Z"),
            ("2026-01-04T08:16+01:00", "2026-01-04T07:16:59.999999Z"),
            ("2026-01-04T07:16:42.25Z", "2026-01-04T07:16:42.25Z"),
            ("2026-01-04", "2026-01-04T23:59:59.999999Z"),
            ("20260104T071642Z", "2026-01-04T07:16:42.999999Z"),
            ("20260104T0816+01:00", "2026-01-04T07:16:59.999999Z"),
            ("2026-01-04T08+01:00", "2026-01-04T07:59:59.999999Z"),
            ("2026-01-04 07", "2026-01-04T07:59:59.999999Z"),
            ("4 Jan 2026", "2026-01-04T23:59:59.999999Z"),
            ("2h", "2026-01-05T07:00:00.5Z"),
        ] {
            assert_eq!(end_of(written, now).unwrap().timestamp().to_string(), end);
        }
    }

    #[test]
    fn a_label_is_read_bare_or_as_it_is_printed() {
        for written in ["queue=e mail", "queue=\"e mail\"", "{queue=\"e mail\"}"] {
            assert_eq!(read_labels(written), Labels::new([("queue", "e mail")]).ok(), "{written}");
        }
        for malformed in ["queue", "queue=", "=email", "queue!=\"email\""] {
            assert_eq!(read_labels(malformed), None, "{malformed}");
        }
    }
}
