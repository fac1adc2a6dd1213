//! Reads Prometheus's classic text format and OpenMetrics.

use std::borrow::Cow;

use super::{LineError, quoted};
use crate::metrics::{Labels, Name, Observation, OrderedMap, Sample, Wanted, unquote};
use crate::time::Time;

const END_OF_OPENMETRICS: &str = "# EOF";
const MOST_LABELS: usize = 1_000;

/// Reads the successive pages of one exporter. A series that was on the last page is not parsed again.
#[derive(Default)]
pub struct Parser {
    /// Added to every series, as `instance`.
    instance: Option<String>,
    /// By the text that names the series, in the order of the page.
    known: OrderedMap<Box<str>, (Name, Labels)>,
}

pub struct Page<'a> {
    pub text: &'a str,
    pub content_type: &'a str,
    /// For samples without a time.
    pub time: Time,
    /// A wanted sample dated after this is a fault.
    pub latest: Time,
    /// Whether a fault in a metric that nobody reads counts too.
    pub strict: bool,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub samples: Vec<Sample>,
    pub unread: u64,
}

impl Batch {
    pub const MOST: usize = 2_000_000;

    pub fn is_overfull(&self) -> bool {
        self.samples.len() > Batch::MOST
    }

    pub fn overfull() -> String {
        format!("a batch holds at most {} samples", Batch::MOST)
    }
}

impl Parser {
    pub fn for_instance(instance: String) -> Parser {
        Parser { instance: Some(instance), ..Parser::default() }
    }

    pub fn parse(&mut self, page: &Page, wanted: &Wanted) -> Result<Batch, LineError> {
        let is_openmetrics = page.text.trim_end().rsplit('\n').next() == Some(END_OF_OPENMETRICS);
        if !is_openmetrics && page.content_type.contains("openmetrics") {
            let message = format!("the page is cut short: it lacks `{END_OF_OPENMETRICS}`");
            return Err(LineError::at(page.text, page.text.len(), message));
        }
        let micros_per_unit = if is_openmetrics { 1e6 } else { 1e3 };
        let mut batch = Batch { samples: Vec::with_capacity(self.known.len()), unread: 0 };
        // A page mostly has its series in the order of the last one, so the next of those is tried first.
        let mut expected = 0;
        // The last metric that proved to be wanted. A known series may be of one that no longer is.
        let mut checked: Option<Name> = None;
        for (index, line) in page.text.lines().map(str::trim_ascii).enumerate() {
            let fault = |message| LineError { line: index + 1, message };
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let found = match self.recall(expected, line, checked.as_ref()) {
                Some(rest) => Some((expected, rest)),
                None => self.find(line, wanted, page.strict, &mut checked).map_err(fault)?,
            };
            let Some((position, rest)) = found else {
                batch.unread += 1;
                continue;
            };
            expected = position + 1;
            let (value, time) = value_and_time(rest).map_err(fault)?;
            let time = time.map_or(page.time, |time| Time::from_micros((time * micros_per_unit).round() as i64));
            if time > page.latest {
                return Err(fault(super::in_the_future(time)));
            }
            let (metric, labels) = self.known[position].clone();
            batch.samples.push(Sample { metric, labels, time, value: Observation::Number(value) });
            if batch.is_overfull() {
                return Err(fault(Batch::overfull()));
            }
        }
        // Series that left the page would otherwise be remembered for ever.
        if self.known.len() > batch.samples.len() * 2 {
            self.known = OrderedMap::default();
        }
        Ok(batch)
    }

    /// The rest of a line, if it begins with the known series at this position.
    fn recall<'a>(&self, position: usize, line: &'a str, checked: Option<&Name>) -> Option<&'a str> {
        let (text, (name, _)) = self.known.get_index(position)?;
        let rest = line.strip_prefix(&**text)?.strip_prefix(' ')?;
        let has_more_labels = rest.trim_ascii_start().starts_with('{');
        (!has_more_labels && checked == Some(name)).then_some(rest)
    }

    /// The position of a line's series among the known, and the rest of the line; none if nobody reads it.
    fn find<'a>(
        &mut self,
        line: &'a str,
        wanted: &Wanted,
        strict: bool,
        checked: &mut Option<Name>,
    ) -> Result<Option<(usize, &'a str)>, String> {
        let name_end = line.find(|c: char| !c.is_alphanumeric() && !"_:.-".contains(c)).unwrap_or(line.len());
        let (name, rest) = line.split_at(name_end);
        if !strict && !name.is_empty() && rest.starts_with('{') && !wanted.contains(name) {
            return Ok(None);
        }
        let (name, mut pairs, rest) =
            series(name, rest).map_err(|expected| format!("expected {expected} in {}", quoted(line)))?;
        let Some(name) = wanted.get(&*name) else { return value_and_time(rest).map(|_| None) };
        *checked = Some(name.clone());
        let text = &line[..line.len() - rest.len()];
        if let Some(position) = self.known.get_index_of(text) {
            return Ok(Some((position, rest)));
        }
        if let Some(instance) = &self.instance {
            add_instance(&mut pairs, instance);
        }
        let labels =
            Labels::new(pairs.iter().map(|(name, value)| (&**name, &**value))).map_err(|error| error.to_string())?;
        Ok(Some((self.known.insert_full(text.into(), (name.clone(), labels)).0, rest)))
    }
}

type Pairs<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

/// A series' own `instance` gives way and becomes `exported_instance`, as in Prometheus.
fn add_instance<'a>(pairs: &mut Pairs<'a>, instance: &'a str) {
    let mut free = String::from("instance");
    while pairs.iter().any(|(label, _)| *label == free) {
        free.insert_str(0, "exported_");
    }
    for (label, _) in pairs.iter_mut().filter(|(label, _)| label == "instance") {
        *label = free.clone().into();
    }
    pairs.push(("instance".into(), instance.into()));
}

/// A string in double quotes, and what follows it.
fn string(text: &str) -> Option<(Cow<'_, str>, &str)> {
    if text.starts_with('"') { unquote(text) } else { None }
}

/// A name, bare or in quotes, and what follows it.
fn label_name(text: &str) -> (Cow<'_, str>, &str) {
    string(text).unwrap_or_else(|| {
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(text.len());
        (text[..end].into(), &text[end..])
    })
}

/// Reads the labels after a bare name, or the braces that hold a quoted one. The error is what was expected.
fn series<'a>(bare_name: &'a str, text: &'a str) -> Result<(Cow<'a, str>, Pairs<'a>, &'a str), &'static str> {
    let mut name = Cow::from(bare_name);
    let mut pairs = Vec::new();
    let mut rest = text;
    if let Some(inside) = text.trim_ascii_start().strip_prefix('{') {
        rest = inside.trim_ascii_start();
        while !rest.starts_with('}') {
            let (label, after) = label_name(rest);
            if label.is_empty() {
                return Err("a label name or `}`");
            }
            if let Some(after) = after.trim_ascii_start().strip_prefix('=') {
                let (value, after) = string(after.trim_ascii_start()).ok_or("a label value in double quotes")?;
                pairs.push((label, value));
                rest = after.trim_ascii_start();
            } else if name.is_empty() {
                name = label;
                rest = after.trim_ascii_start();
            } else {
                return Err("`=` after a label name");
            }
            if !rest.starts_with('}') {
                rest = rest.strip_prefix(',').ok_or("`,` or `}`")?.trim_ascii_start();
            }
            if pairs.len() > MOST_LABELS {
                return Err("fewer labels");
            }
        }
        rest = &rest[1..];
    }
    if name.is_empty() { Err("a metric name") } else { Ok((name, pairs, rest)) }
}

/// The value and the timestamp. An exemplar may follow them.
fn value_and_time(text: &str) -> Result<(f64, Option<f64>), String> {
    if let Ok(value) = text.parse() {
        return Ok((value, None));
    }
    let mut words = text.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
    let value = words.next().ok_or("the sample has no value")?;
    let value = value.parse().map_err(|_| format!("{} is not a number", quoted(value)))?;
    let time = |word: &str| {
        word.parse()
            .ok()
            .filter(|time: &f64| time.is_finite())
            .ok_or_else(|| format!("{} is not a timestamp", quoted(word)))
    };
    match (words.next().map(time).transpose()?, words.next()) {
        (time, None) => Ok((value, time)),
        (_, Some(extra)) => Err(format!("{} follows the timestamp", quoted(extra))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_with(parser: &mut Parser, text: &str, content_type: &str) -> Result<Vec<String>, String> {
        let wanted = ["m", "m.x", "my metric"].into_iter().map(Name::from).collect();
        let page =
            Page { text, content_type, time: Time::from_seconds(9.0), latest: Time::from_seconds(1e6), strict: true };
        let show = |sample: &Sample| {
            format!("{}{} {:?} {}", sample.metric, sample.labels, sample.value, sample.time.seconds())
        };
        Ok(parser.parse(&page, &wanted).map_err(|error| error.to_string())?.samples.iter().map(show).collect())
    }

    fn parse(text: &str) -> Result<Vec<String>, String> {
        parse_with(&mut Parser::default(), text, "")
    }

    #[test]
    fn valid_lines_are_read() {
        for (text, sample) in [
            ("# HELP m text\n\nm 1", "m Number(1.0) 9"),
            ("other 1\n  m.x\t-Inf\t1500 ", "m.x Number(-inf) 1.5"),
            ("m 1 1.5\n# EOF\n", "m Number(1.0) 1.5"),
            (r#"m { a = "} # \"\n\\\z" , b="", } NaN"#, r#"m{a="} # \"\n\\\\z"} Number(NaN) 9"#),
            (r#"m{} 2e3 # {trace="a b"} 0.5 77"#, "m Number(2000.0) 9"),
            (r#"{"my metric","a b"="é"} 1"#, r#"my metric{a b="é"} Number(1.0) 9"#),
        ] {
            assert_eq!(parse(text), Ok(vec![sample.into()]), "{text}");
        }
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, fault) in [
            ("m 1\nm twelve", "line 2: `twelve` is not a number"),
            ("<html>", "line 1: expected a metric name"),
            ("Service unavailable", "`unavailable` is not a number"),
            ("m{a=\"1", "a label value in double quotes"),
            ("m{a=\"1\"", "`,` or `}`"),
            ("m{a=\"1\",a=\"2\"} 1", "given twice"),
            ("m", "no value"),
            ("m 1 2 3", "follows the timestamp"),
            ("m 1 1e18", "in the future"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(fault), "{text}: {error}");
        }
        assert!(
            parse_with(&mut Parser::default(), "m 1\n", "application/openmetrics-text")
                .unwrap_err()
                .contains("cut short")
        );
    }

    #[test]
    fn a_remembered_page_reads_like_a_new_one() {
        let new = || Parser::for_instance("a:1".into());
        let mut parser = new();
        for text in ["m{q=\"a\"} 1\nm 2\nm{instance=\"x\"} 3", "m{q=\"a\"} 4\nm {q=\"b\"} 5\nm 6\nm.x 7", "m.x 8"] {
            assert_eq!(parse_with(&mut parser, text, ""), parse_with(&mut new(), text, ""));
        }
        assert_eq!(
            parse_with(&mut parser, "m{instance=\"x\"} 3", "").unwrap(),
            [r#"m{exported_instance="x",instance="a:1"} Number(3.0) 9"#]
        );
    }
}
