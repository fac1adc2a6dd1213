//! Tells a chart's template from what Helm renders of it.

use std::sync::LazyLock;

use regex::Regex;

/// It continues a sentence that starts with a file or a field.
pub const RENDER_IT: &str = "is a Helm template; render it first: helm template CHART | trimtab import -";

/// By what only Helm writes between braces, outside a comment. Prometheus's own templates have braces too.
pub fn is_template(text: &str) -> bool {
    static ACTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[^#\n]*\{\{[^}\n]*(\B\.(Values|Release|Chart|Capabilities|Files)\b|\binclude ")"#)
            .expect("the pattern is valid")
    });
    ACTION.is_match(text)
}
