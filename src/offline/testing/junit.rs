//! Results as JUnit XML, with a suite for each file.

use quick_xml::escape::escape;

use super::{Mismatch, Outcome};
use crate::diagnostic::printable;

/// XML cannot hold control characters and the two non-characters, not even escaped.
fn text(text: &str) -> String {
    escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

pub fn junit(results: &[Outcome]) -> String {
    let counts = |results: &[Outcome]| {
        let failures = results.iter().filter(|test| !test.mismatches.is_empty()).count();
        format!(r#"tests="{}" failures="{failures}" errors="0""#, results.len())
    };
    let mut lines =
        vec![r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(), format!("<testsuites {}>", counts(results))];
    for suite in results.chunk_by(|a, b| a.span.file.name == b.span.file.name) {
        let file = text(&suite[0].span.file.name);
        lines.push(format!(r#"  <testsuite name="{file}" {}>"#, counts(suite)));
        for test @ Outcome { mismatches, .. } in suite {
            let (name, line) = (text(&test.name), test.span.line());
            lines.push(format!(r#"    <testcase name="{name}" classname="{file}" file="{file}" line="{line}">"#));
            if let Some(Mismatch { expected, actual, .. }) = mismatches.first() {
                let message = text(&format!("expected: {expected}; actual: {actual}"));
                let all: String = mismatches.iter().map(Mismatch::to_string).collect();
                lines.push(format!(r#"      <failure message="{message}">{}</failure>"#, text(&all)));
            }
            lines.push("    </testcase>".into());
        }
        lines.push("  </testsuite>".into());
    }
    lines.join("\n") + "\n</testsuites>\n"
}
