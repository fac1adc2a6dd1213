//! An error points into the text, and a selector matches only series that have the labels it asks for.
#![no_main]

use trimtab::metrics::{Labels, Selector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let selector = match text.parse::<Selector>() {
        Ok(selector) => selector,
        Err(error) => return assert!(text.is_char_boundary(error.offset)),
    };
    assert!(!selector.metric.is_empty() && !selector.to_string().contains('\n'));
    for labels in Labels::new(selector.equalities()).into_iter().chain([Labels::default()]) {
        if selector.matches(&labels) {
            assert!(selector.admits(&labels));
            assert!(selector.equalities().all(|(name, value)| labels.get(name) == Some(value)));
        }
    }
});
