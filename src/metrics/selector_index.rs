//! Finds the selectors that a series may match, without trying each.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::{Labels, Matcher, OrderedMap, Selector};

/// Each selector is filed under what one of its matchers demands of a label.
#[derive(Clone, Debug, Default)]
pub struct SelectorIndex {
    by_label: OrderedMap<String, Values>,
    /// Those that demand nothing which could be looked up, in order.
    unfiled: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
struct Values {
    /// The [digest] of each demand, with the position of its selector, sorted.
    filed: Vec<(u64, usize)>,
    prefix_lengths: BTreeSet<usize>,
}

/// A value of a label, or how one begins.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Demand<'a> {
    label: &'a str,
    text: &'a [u8],
    is_whole: bool,
}

impl SelectorIndex {
    pub fn of<'a>(selectors: impl Iterator<Item = &'a Selector>) -> SelectorIndex {
        SelectorIndex::by_labels(selectors, |_| true)
    }

    /// For label sets that have only some of the labels, which are those that it goes by.
    pub fn by_labels<'a>(selectors: impl Iterator<Item = &'a Selector>, is_known: impl Fn(&str) -> bool) -> Self {
        let of_selector = |selector: &'a Selector| {
            selector.matchers.iter().filter(|matcher| is_known(matcher.label())).filter_map(demands).collect()
        };
        let choices: Vec<Vec<Vec<Demand>>> = selectors.map(of_selector).collect();
        let mut counts = foldhash::HashMap::<&Demand, usize>::default();
        for demand in choices.iter().flatten().flatten() {
            *counts.entry(demand).or_default() += 1;
        }
        // What few selectors demand tells them apart best.
        let rivals = |demands: &&Vec<Demand>| demands.iter().map(|demand| counts[demand]).max();
        let mut index = SelectorIndex::default();
        for (position, choices) in choices.iter().enumerate() {
            let Some(demands) = choices.iter().min_by_key(rivals) else {
                index.unfiled.push(position);
                continue;
            };
            for demand in demands {
                index.file(demand, position);
            }
        }
        for values in index.by_label.values_mut() {
            values.filed.sort_unstable();
        }
        index
    }

    fn file(&mut self, &Demand { label, text, is_whole }: &Demand, position: usize) {
        let values = self.by_label.entry(label.into()).or_default();
        values.filed.push((digest(text, is_whole), position));
        if !is_whole {
            values.prefix_lengths.insert(text.len());
        }
    }

    /// The positions of all selectors that match, and of some that do not, each once.
    pub fn candidates(&self, labels: &Labels) -> impl Iterator<Item = usize> + use<'_> {
        self.filed_candidates(labels).into_iter().chain(self.unfiled.iter().copied())
    }

    /// Without those that are [candidates for all](SelectorIndex::is_candidate_for_all).
    pub fn filed_candidates(&self, labels: &Labels) -> Vec<usize> {
        let mut filed: Vec<usize> = Vec::new();
        for (label, values) in &self.by_label {
            let value = labels.get(label).unwrap_or_default().as_bytes();
            filed.extend(values.under(digest(value, true)));
            for &length in values.prefix_lengths.range(..=value.len()) {
                filed.extend(values.under(digest(&value[..length], false)));
            }
        }
        filed.sort_unstable();
        filed.dedup();
        filed
    }

    pub fn is_candidate_for_all(&self, position: usize) -> bool {
        self.unfiled.binary_search(&position).is_ok()
    }
}

impl Values {
    fn under(&self, digest: u64) -> impl Iterator<Item = usize> {
        let first = self.filed.partition_point(|&(own, _)| own < digest);
        self.filed[first..].iter().take_while(move |&&(own, _)| own == digest).map(|&(_, position)| position)
    }
}

/// Two demands with the same one cost only a needless candidate.
fn digest(text: &[u8], is_whole: bool) -> u64 {
    FixedState::default().hash_one((text, is_whole))
}

/// Every value that it accepts meets one of these. None if there is no such list.
fn demands(matcher: &Matcher) -> Option<Vec<Demand<'_>>> {
    let demand = |text, is_whole| Demand { label: matcher.label(), text, is_whole };
    if matcher.is_negated() {
        return None;
    }
    let Some(pattern) = matcher.pattern() else { return Some(vec![demand(matcher.value().as_bytes(), true)]) };
    Some(pattern.beginnings.as_ref()?.iter().map(|literal| demand(literal.as_bytes(), literal.is_exact())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(matchers: &str) -> Selector {
        format!("m{{{matchers}}}").parse().unwrap()
    }

    #[test]
    fn no_selector_that_matches_is_left_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = [
            "a", "b", "é", "ab", ".", ".*", "a?", "b+", "[ab]", "(a|ab)", "(|b)", "a*?", "b??", "^", "$", "(?i:A)", "|",
        ];
        let mut matcher = || {
            let value: String = (0..random.usize(0..4)).map(|_| parts[random.usize(..parts.len())]).collect();
            format!("{}{}`{value}`", ["x", "y"][random.usize(..2)], ["=", "=~", "=~", "!=", "!~"][random.usize(..5)])
        };
        let selectors: Vec<Selector> = (0..400)
            .map(|count| if count % 2 == 0 { matcher() } else { format!("{},{}", matcher(), matcher()) })
            .map(|text| parse(&text))
            .collect();
        let index = SelectorIndex::of(selectors.iter());
        let values = ["", "a", "b", "A", "é", "\n", "aa", "ab", "ba", "bb", "aab", "abb", "aé", "abab"];
        for labels in values.iter().flat_map(|x| values.map(|y| Labels::new([("x", *x), ("y", y)]).unwrap())) {
            let matches = |&position: &usize| selectors[position].matches(&labels);
            let mut found: Vec<usize> = index.candidates(&labels).filter(matches).collect();
            found.sort_unstable();
            assert_eq!(found, (0..selectors.len()).filter(matches).collect::<Vec<_>>(), "{labels}");
        }
    }

    #[test]
    fn a_series_meets_only_the_selectors_that_are_about_it() {
        for spelling in [r#"queue="q#",env="prod""#, r#"env="prod",queue=~"q#(-.*)?""#, r#"queue=~"q#|r#""#] {
            let selectors: Vec<Selector> = (0..200).map(|n| parse(&spelling.replace('#', &n.to_string()))).collect();
            let labels = Labels::new([("queue", "q123"), ("env", "prod")]).unwrap();
            assert_eq!(SelectorIndex::of(selectors.iter()).candidates(&labels).collect::<Vec<_>>(), [123]);
        }
    }
}
