//! Reads Prometheus's classic text format and OpenMetrics.

mod batch;
mod known;
mod line;

pub use self::batch::{Batch, Overfull};
use self::known::Known;
use self::line::{Fault, Pairs, series, value_and_time};
use super::{InTheFuture, LineError};
use crate::metrics::{Columns, Interner, Labels, Point, Wanted};
use crate::time::Time;

const END_OF_OPENMETRICS: &str = "# EOF";

/// Reads the successive pages of one exporter. A series that was on the last page is not parsed again.
#[derive(Default)]
pub struct Parser {
    /// Added to every series, as `instance`.
    instance: Option<String>,
    known: Known,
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

impl Parser {
    pub fn for_instance(instance: String) -> Parser {
        Parser { instance: Some(instance), ..Parser::default() }
    }

    /// The samples of each metric come together, in the order of the page.
    pub fn parse(&mut self, page: &Page, wanted: &Wanted) -> Result<Batch, LineError> {
        Ok(self.parse_columns(page, wanted)?.map(|columns| columns.to_samples()))
    }

    pub fn parse_columns(&mut self, page: &Page, wanted: &Wanted) -> Result<Batch<Columns>, LineError> {
        let line_end = line_end(page.text);
        let is_openmetrics = page.text.trim_end().rsplit(char::from(line_end)).next() == Some(END_OF_OPENMETRICS);
        if !is_openmetrics && page.content_type.contains("openmetrics") {
            let message = format!("the page is cut short: it lacks `{END_OF_OPENMETRICS}`");
            return Err(LineError::at(page.text, page.text.len(), message));
        }
        let micros_per_unit = if is_openmetrics { 1e6 } else { 1e3 };
        let lines = self.read_lines(page, (line_end, micros_per_unit), wanted);
        let columns = self.known.finish_page(page.text.len());
        Ok(lines?.map(|()| columns))
    }

    /// Gives the known series their samples.
    fn read_lines(
        &mut self,
        page: &Page,
        (line_end, micros_per_unit): (u8, f64),
        wanted: &Wanted,
    ) -> Result<Batch<()>, LineError> {
        self.known.begin_page(wanted);
        // The metrics of a page often have the same label sets.
        let (mut batch, mut interner) = (Batch::default(), Interner::default());
        // A page mostly has its series in the order of the last one, so the next of those is tried first.
        let (mut expected, mut count) = (0, 0);
        for (index, line) in lines(page.text, line_end).enumerate() {
            let fault = |fault: Fault| LineError { line: index + 1, message: fault.to_string() };
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let found = match self.recall(expected, line) {
                Some(rest) => Some((expected, rest)),
                None => self.find(line, wanted, page.strict, &mut interner, &mut batch).map_err(fault)?,
            };
            let Some((position, rest)) = found else { continue };
            expected = position + 1;
            let (value, time) = value_and_time(rest).map_err(fault)?;
            let time = time.map_or(page.time, |time| Time::from_micros((time * micros_per_unit).round() as i64));
            if time > page.latest {
                return Err(fault(InTheFuture(time).into()));
            }
            self.known.add(position, Point::sample(time, value));
            count += 1;
            if count > Batch::MOST {
                return Err(fault(Overfull.into()));
            }
        }
        Ok(batch)
    }

    /// The rest of a line, if it begins with the known series at this position.
    #[inline]
    fn recall<'a>(&self, position: usize, line: &'a str) -> Option<&'a str> {
        let text = self.known.wanted_text(position).filter(|text| line.as_bytes().starts_with(text))?;
        let rest = line.get(text.len()..)?.strip_prefix(' ')?;
        let has_more_labels = rest.trim_ascii_start().starts_with('{');
        (!has_more_labels).then_some(rest)
    }

    /// The position of a line's series among the known, and the rest of the line; none if nobody reads it, which
    /// the batch is told.
    fn find<'a>(
        &mut self,
        line: &'a str,
        wanted: &Wanted,
        strict: bool,
        interner: &mut Interner,
        batch: &mut Batch<()>,
    ) -> Result<Option<(usize, &'a str)>, Fault> {
        let name_end = line.find(|c: char| !c.is_alphanumeric() && !"_:.-".contains(c)).unwrap_or(line.len());
        let (name, rest) = line.split_at(name_end);
        if !strict && !name.is_empty() && rest.starts_with('{') && !wanted.contains(name) {
            batch.leave_out(name, 1, wanted);
            return Ok(None);
        }
        let (name, mut pairs, rest) =
            series(name, rest).map_err(|expected| Fault::Syntax { expected, line: line.into() })?;
        let Some(name) = wanted.get(&*name) else {
            // Any words would pass for a metric that nobody reads, such as those of an error page.
            value_and_time(rest)?;
            batch.leave_out(&name, 1, wanted);
            return Ok(None);
        };
        let text = &line[..line.len() - rest.len()];
        if let Some(position) = self.known.position(text) {
            return Ok(Some((position, rest)));
        }
        if let Some(instance) = &self.instance {
            add_instance(&mut pairs, instance);
        }
        let labels = Labels::new(pairs.iter().map(|(name, value)| (&**name, &**value)))?;
        Ok(Some((self.known.learn(text, name, interner.intern(&labels)), rest)))
    }
}

fn lines(text: &str, line_end: u8) -> impl Iterator<Item = &str> {
    let mut start = 0;
    memchr::memchr_iter(line_end, text.as_bytes()).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line.trim_ascii()
    })
}

/// A carriage return may stand in a label's value, so it ends lines only in a text that has no line feed.
fn line_end(text: &str) -> u8 {
    let is_outside_quotes = |before: &str| before.matches('"').count() % 2 == before.matches("\\\"").count() % 2;
    let has_bare_returns =
        !text.contains('\n') && text.split_once('\r').is_some_and(|(start, _)| is_outside_quotes(start));
    if has_bare_returns { b'\r' } else { b'\n' }
}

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::{Name, Sample};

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
            ("# HELP m a\rb\r\nother{a=\"\r\"} 1\r\nm 1\r\n", "m Number(1.0) 9"),
            ("# HELP m text\rother{a=\"\\\"\"} 1\rm 1", "m Number(1.0) 9"),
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
