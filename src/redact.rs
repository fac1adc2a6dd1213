//! Hides the secrets that a policy file may hold, wherever its text is shown or stored.

use std::sync::LazyLock;

use regex::Regex;

/// The last group of each is the secret. They work on text, because a file with a fault may not parse.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r#"://([^\s/@"']+)@"#,
        r#"://[^\s"'?]+\?([^\s"',}\]`]+)"#,
        // The path of a webhook is often its key.
        r#"(?i)(?:we?b?hoo?k\w*["']?\s*:?\s*|`)["'\[]?\w+://[^\s/"']+/([^\s"',}\]`]+)"#,
        r#"(?i)\b(?:bearer|basic) ([\w.~+/=-]{4,})"#,
        r"whsec_([\w+/=]+)",
        r#"(?i)[\s{,"'](?:authorization|cookie|password|secret|token|bearer_token|api_?key|[a-z]+-[a-z-]*(?:auth|key|secret|token)[a-z-]*)["']?: +["']?([^\s"'{\[,}][^\n"',}]*)"#,
    ]
    .iter()
    .filter_map(|pattern| Regex::new(pattern).ok())
    .collect()
});

/// The text with each byte of a secret replaced by `x`, so that places in it stay the same.
pub fn redact(text: &str) -> String {
    let mut text = text.to_string();
    for pattern in SECRETS.iter() {
        let secrets: Vec<_> =
            pattern.captures_iter(&text).filter_map(|found| found.get(1)).map(|secret| secret.range()).collect();
        secrets.into_iter().for_each(|secret| text.replace_range(secret.clone(), &"x".repeat(secret.len())));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_policies_stay() {
        for line in [
            "  a: {prometheus: \"https://me:SECRET@host/prefix\"}",
            "  a: {scrape: [http://host/metrics?key=SECRET]}",
            "  a: {webhook: https://hooks.example.com/services/SECRET, evnts: [trip]}",
            "    headers: {Authorization: Bearer SECRET, X-Api-Key: 'SECRET'}",
            "    secret: whsec_SECRET",
        ] {
            assert!(!redact(line).contains("SECRET") && redact(line).len() == line.len(), "{}", redact(line));
        }
        let policy = " tokens: {kind: event}\n my-token-rule: {metric: m}\n max_tokens: 500\n p: {prometheus: http://host/prefix}";
        assert_eq!(redact(policy), policy);
    }
}
