//! The lines of a gauge page, with labels that Prometheus takes.

use std::fmt::{Display, Write};

use crate::metrics::Labels;

/// Labels that are ours, or that mean something else to Prometheus. An instance's own get the prefix `exported_`.
const RESERVED: [&str; 5] = ["rule", "side", "target", "le", "quantile"];

/// The text of a page, with each family's heading written before its first sample.
#[derive(Default)]
pub struct Page {
    pub text: String,
    family: &'static str,
    heading: Option<&'static str>,
}

impl Page {
    pub fn family(&mut self, family: &'static str, help: &'static str) {
        (self.family, self.heading) = (family, Some(help));
    }

    pub fn sample(&mut self, labels: impl Display, value: Option<f64>) {
        self.sample_of([&labels.to_string(), ""], value);
    }

    /// An unknown value is left out.
    pub fn sample_of(&mut self, [labels, more]: [&str; 2], value: Option<f64>) {
        let (Some(value), family) = (value, self.family) else { return };
        if let Some(help) = self.heading.take() {
            let kind = if family.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(self.text, "# HELP trimtab_{family} {help}\n# TYPE trimtab_{family} {kind}");
        }
        let [open, close] = if labels.is_empty() { ["", " "] } else { ["{", "} "] };
        self.text.extend(["trimtab_", family, open, labels, more, close]);
        match value.abs() {
            ..1e15 if value as i64 as f64 == value => self.text.push_str(itoa::Buffer::new().format(value as i64)),
            _ => _ = write!(self.text, "{value:?}"),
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
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_free = |label: &str| {
            label != kind
                && (kind, label) != ("pool", "priority")
                && !RESERVED.contains(&label)
                && !label.starts_with("__")
                && !label.starts_with(char::is_numeric)
        };
        if label.chars().all(is_plain) && is_free(label) {
            push_label(&mut text, label, value);
            continue;
        }
        let mut new = label.replace(|c| !is_plain(c), "_");
        while !is_free(&new) || labels.get(&new).is_some() || renamed.contains(&new) {
            new.insert_str(0, "exported_");
        }
        push_label(&mut text, &new, value);
        renamed.push(new);
    }
    text
}

pub fn push_label(text: &mut String, name: &str, value: &str) {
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
