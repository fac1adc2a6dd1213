//! Makes up labels that a selector matches, for a series that no data holds.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Labels, Selector};

/// For a label that may be anything but empty.
const ANY_VALUE: &str = "model";

impl Selector {
    /// None if its matchers contradict each other, or are too intricate.
    pub fn example(&self) -> Option<Labels> {
        let mut pairs: Vec<(&str, String)> = Vec::new();
        for label in self.matchers.iter().map(|matcher| matcher.label()) {
            if pairs.iter().all(|(known, _)| *known != label) {
                pairs.push((label, self.example_of(label)?));
            }
        }
        Labels::new(pairs.iter().map(|(label, value)| (*label, &**value))).ok()
    }

    fn example_of(&self, label: &str) -> Option<String> {
        let matchers = || self.matchers.iter().filter(|matcher| matcher.label() == label);
        let mut candidates = vec![String::new(), ANY_VALUE.into()];
        for matcher in matchers() {
            if matcher.is_pattern() {
                candidates.extend(regex_syntax::parse(matcher.value()).iter().flat_map(alternatives));
            } else {
                candidates.push(matcher.value().into());
            }
        }
        candidates.into_iter().find(|value| matchers().all(|matcher| matcher.accepts(value)))
    }
}

fn alternatives(pattern: &Hir) -> Vec<String> {
    match pattern.kind() {
        HirKind::Alternation(parts) => parts.iter().map(shortest_match).collect(),
        _ => vec![shortest_match(pattern)],
    }
}

/// Its length is bounded by the size that a matcher lets its pattern compile to.
fn shortest_match(pattern: &Hir) -> String {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let plain = ['a', '0'].into_iter().find(has);
            plain.or(class.iter().next().map(|range| range.start())).into_iter().collect()
        }
        HirKind::Repetition(repetition) => shortest_match(&repetition.sub).repeat(repetition.min as usize),
        HirKind::Capture(capture) => shortest_match(&capture.sub),
        HirKind::Concat(parts) => parts.iter().map(shortest_match).collect(),
        HirKind::Alternation(parts) => parts.first().map(shortest_match).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_is_found_unless_the_matchers_contradict_each_other() {
        for (selector, example) in [
            (r#"m{app="web",env!="dev"}"#, Some(r#"{app="web"}"#)),
            (r#"m{pod=~"web-.*",container!=""}"#, Some(r#"{container="model",pod="web-"}"#)),
            (r#"m{pod=~"(web|api)-[0-9a-f]{2}-.+"}"#, Some(r#"{pod="web-aa-a"}"#)),
            (r#"m{zone=~"east|west",zone!="east"}"#, Some(r#"{zone="west"}"#)),
            (r#"m{app="a{4000000000}"}"#, Some(r#"{app="a{4000000000}"}"#)),
            (r#"m{app="web",app="api"}"#, None),
        ] {
            let found = selector.parse::<Selector>().unwrap().example();
            assert_eq!(found.map(|labels| labels.to_string()).as_deref(), example, "{selector}");
        }
    }
}
