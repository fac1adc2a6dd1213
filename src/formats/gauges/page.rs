//! The lines of a gauge page, with labels that Prometheus takes.

use std::fmt::{Display, Write};

use crate::metrics::Labels;

/// Labels that are ours, or that mean something else to Prometheus. An instance's own get the prefix `exported_`.
const RESERVED: [&str; 5] = ["rule", "side", "target", "le", "quantile"];

/// The text of a page, with each family's heading written before its first sample.
#[derive(Default)]
pub struct PageWriter {
    pub text: String,
    family: &'static str,
    /// The family's help, until its first sample has written it.
    heading: Option<&'static str>,
}

impl PageWriter {
    pub fn family(&mut self, family: &'static str, help: &'static str) {
        self.family = family;
        self.heading = Some(help);
    }

    pub fn sample(&mut self, labels: impl Display, value: Option<f64>) {
        self.sample_of([&labels.to_string(), ""], value);
    }

    /// The labels come in two parts, to save joining them. An unknown value is left out.
    pub fn sample_of(&mut self, [labels, more]: [&str; 2], value: Option<f64>) {
        let Some(value) = value else { return };
        let family = self.family;
        if let Some(help) = self.heading.take() {
            let kind = if family.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(self.text, "# HELP trimtab_{family} {help}\n# TYPE trimtab_{family} {kind}");
        }
        let [open, close] = if labels.is_empty() { ["", " "] } else { ["{", "} "] };
        self.text.extend(["trimtab_", family, open, labels, more, close]);
        // Most values are whole, and those are written much faster as integers.
        if value.abs() < 1e15 && value as i64 as f64 == value {
            self.text.push_str(itoa::Buffer::new().format(value as i64));
        } else {
            let _ = write!(self.text, "{value:?}");
        }
        self.text.push('\n');
    }
}

/// The labels of an instance of a policy, as they stand between the braces.
pub fn identity(kind: &str, name: &str, labels: &Labels) -> String {
    let mut text = String::with_capacity(64);
    push_label(&mut text, kind, name);
    let mut renamed: Vec<String> = Vec::new();
    for (label, value) in labels.iter() {
        text.push(',');
        if label.chars().all(is_plain) && is_free(kind, label) {
            push_label(&mut text, label, value);
            continue;
        }
        let mut new = label.replace(|c| !is_plain(c), "_");
        while !is_free(kind, &new) || labels.get(&new).is_some() || renamed.contains(&new) {
            new.insert_str(0, "exported_");
        }
        push_label(&mut text, &new, value);
        renamed.push(new);
    }
    text
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether an instance of this kind of policy may have a label under this name.
fn is_free(kind: &str, label: &str) -> bool {
    let is_ours = label == kind || (kind, label) == ("pool", "priority") || RESERVED.contains(&label);
    !is_ours && !label.starts_with("__") && !label.starts_with(char::is_numeric)
}

fn push_label(text: &mut String, name: &str, value: &str) {
    text.extend([name, "=\""]);
    for c in value.chars() {
        match c {
            '\\' | '"' => text.extend(['\\', c]),
            '\n' => text.push_str("\\n"),
            _ => text.push(c),
        }
    }
    text.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_labels_make_a_valid_line() {
        let labels =
            Labels::new([("rule", "a"), ("exported_rule", "b"), ("k8s.pod", "\"\\\n"), ("1st", "c"), ("le", "5")])
                .unwrap();
        assert_eq!(
            identity("rule", "r", &labels),
            r#"rule="r",exported_1st="c",exported_rule="b",k8s_pod="\"\\\n",exported_le="5",exported_exported_rule="a""#
        );
    }
}
