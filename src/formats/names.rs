//! Names for where only letters, digits and `_` may stand: in a script, and in a label of Prometheus.

pub fn underscored(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The same, and it does not start with a digit.
pub fn identifier(name: &str) -> String {
    let start = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    format!("{start}{}", underscored(name))
}
