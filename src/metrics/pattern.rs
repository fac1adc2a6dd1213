//! The regular expressions of selectors. Each is compiled once, and shared for as long as any selector has it, so that
//! a reload compiles only those that are new.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use regex_automata::meta::Regex;
use regex_syntax::hir::literal::{Extractor, Literal};
use regex_syntax::hir::{Hir, Look};

const MOST_COMPILED_BYTES: usize = 1 << 20;

static IN_USE: Mutex<BTreeMap<Arc<str>, Weak<Pattern>>> = Mutex::new(BTreeMap::new());

#[derive(Debug)]
pub(super) struct Pattern {
    text: Arc<str>,
    regex: Regex,
    /// Every match begins with one of these, or is one that is exact. None if there is no such list.
    pub beginnings: Option<Box<[Literal]>>,
}

impl Pattern {
    pub fn of(text: &str) -> Result<Arc<Pattern>, String> {
        if let Some(known) = in_use().get(text).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let pattern = Arc::new(Pattern::compile(text)?);
        in_use().insert(pattern.text.clone(), Arc::downgrade(&pattern));
        Ok(pattern)
    }

    fn compile(text: &str) -> Result<Pattern, String> {
        let parsed = regex_syntax::ParserBuilder::new().dot_matches_new_line(true).build().parse(text);
        let parsed =
            parsed.map_err(|error| error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned())?;
        let beginnings = Extractor::new().extract(&parsed).literals().map(Box::from);
        let anchored = Hir::concat(vec![Hir::look(Look::Start), parsed, Hir::look(Look::End)]);
        // These speed up searches and captures, and a label is only ever matched as a whole.
        let config = Regex::config().auto_prefilter(false).onepass(false).backtrack(false).dfa(false);
        let regex =
            Regex::builder().configure(config.nfa_size_limit(Some(MOST_COMPILED_BYTES))).build_from_hir(&anchored);
        let regex = regex.map_err(|error| match error.size_limit() {
            Some(bytes) => format!("compiled, it would take more than {} MiB", bytes >> 20),
            None => error.to_string(),
        })?;
        Ok(Pattern { text: text.into(), regex, beginnings })
    }

    pub fn matches(&self, value: &str) -> bool {
        self.regex.is_match(value)
    }
}

impl Drop for Pattern {
    fn drop(&mut self) {
        let mut in_use = in_use();
        // Another thread may have compiled the same text anew.
        if in_use.get(&self.text).is_some_and(|known| known.strong_count() == 0) {
            in_use.remove(&self.text);
        }
    }
}

fn in_use() -> MutexGuard<'static, BTreeMap<Arc<str>, Weak<Pattern>>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_shared_while_it_is_in_use_and_leaves_nothing_behind() {
        let text = "shared-[0-9]+";
        let (first, second) = (Pattern::of(text).unwrap(), Pattern::of(text).unwrap());
        assert!(Arc::ptr_eq(&first, &second));
        drop((first, second));
        assert!(!in_use().contains_key(text));
    }

    #[test]
    fn a_huge_pattern_is_refused() {
        assert_eq!(Pattern::of("(a{1000}){1000}").unwrap_err(), "compiled, it would take more than 1 MiB");
    }
}
