//! Label sets: immutable, and shared by all who hold them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use arcstr::ArcStr;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MOST_LABELS: usize = 64;
const LONGEST_NAME: usize = 256;
const LONGEST_VALUE: usize = 4096;

static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
static NONE: Labels = Labels(ArcStr::new());

/// Names and values, sorted by name. As in Prometheus, an empty value is the same as no label.
///
/// The text has names and values in turn, each after one character whose code is its length.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels(ArcStr);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LabelError {
    #[error("more than {MOST_LABELS} labels")]
    TooMany,
    #[error("a label name is empty or longer than {LONGEST_NAME} bytes")]
    BadName,
    #[error("the value of label `{0}` is longer than {LONGEST_VALUE} bytes")]
    LongValue(String),
    #[error("label `{0}` is given twice")]
    Repeated(String),
}

impl Labels {
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Labels, LabelError> {
        let mut pairs: Vec<_> =
            pairs.into_iter().filter(|(_, value)| !value.is_empty()).take(MOST_LABELS + 1).collect();
        if pairs.len() > MOST_LABELS {
            return Err(LabelError::TooMany);
        }
        pairs.sort_unstable();
        let mut previous = "";
        for &(name, value) in &pairs {
            if name.is_empty() || name.len() > LONGEST_NAME {
                return Err(LabelError::BadName);
            } else if value.len() > LONGEST_VALUE {
                return Err(LabelError::LongValue(name.into()));
            } else if name == previous {
                return Err(LabelError::Repeated(name.into()));
            }
            previous = name;
        }
        Ok(Labels::pack(pairs))
    }

    /// For pairs that come from label sets: nothing is sorted or checked.
    pub fn pack<'a>(sorted: impl IntoIterator<Item = (&'a str, &'a str)>) -> Labels {
        let mut text = String::with_capacity(128);
        for part in sorted.into_iter().flat_map(|(name, value)| [name, value]) {
            text.extend(char::from_u32(part.len() as u32));
            text.push_str(part);
        }
        Labels(text.into())
    }

    #[inline]
    pub fn none() -> &'static Labels {
        &NONE
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        #[inline]
        fn take<'a>(rest: &mut &'a str) -> Option<&'a str> {
            let mut chars = rest.chars();
            let length = chars.next()? as usize;
            let (part, tail) = chars.as_str().split_at_checked(length)?;
            *rest = tail;
            Some(part)
        }
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || Some((take(&mut rest)?, take(&mut rest)?)))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|&(own, _)| own == name).map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_all(&self, names: &[String]) -> bool {
        names.iter().all(|name| self.get(name).is_some())
    }

    /// Only the labels with these names.
    pub fn keep(&self, names: &[String]) -> Labels {
        if names.is_empty() {
            return Labels::default();
        }
        Labels::pack(self.iter().filter(|(own, _)| names.iter().any(|name| name == own)))
    }

    /// Those by which a scraped target, or a process that sends, is known.
    pub fn of_target(&self) -> Labels {
        Labels::pack(self.iter().filter(|(name, _)| ["instance", "job"].contains(name)))
    }

    pub fn without(&self, name: &str) -> Labels {
        Labels::pack(self.iter().filter(|&(own, _)| own != name))
    }

    /// Whether the labels that both have are equal.
    pub fn agrees_with(&self, other: &Labels) -> bool {
        self == other || self.iter().all(|(name, value)| other.get(name).is_none_or(|theirs| theirs == value))
    }

    pub fn is_subset_of(&self, other: &Labels) -> bool {
        self == other || self.iter().all(|(name, value)| other.get(name) == Some(value))
    }

    /// The labels of both; where they differ, those of `other`.
    pub fn union(&self, other: &Labels) -> Labels {
        if other.is_subset_of(self) {
            self.clone()
        } else if self.is_subset_of(other) {
            other.clone()
        } else {
            Labels::pack(self.iter().chain(other.iter()).collect::<BTreeMap<_, _>>())
        }
    }

    #[cfg(test)]
    pub fn is_shared(&self) -> bool {
        ArcStr::strong_count(&self.0) > Some(1)
    }

    /// A hash of the values that these labels have under `names`.
    pub fn hash_of<'a>(&self, names: impl Iterator<Item = &'a str>) -> u64 {
        let mut hasher = HASHER.build_hasher();
        for name in names {
            self.get(name).hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl Ord for Labels {
    fn cmp(&self, other: &Labels) -> Ordering {
        self.iter().cmp(other.iter())
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Labels) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Prints `{queue="a"}`, or nothing for no labels.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, (name, value)) in self.iter().enumerate() {
            write!(f, "{}{}={value:?}", if index == 0 { '{' } else { ',' }, name.escape_debug())?;
        }
        f.write_str(if self.is_empty() { "" } else { "}" })
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
        let pairs = BTreeMap::<String, String>::deserialize(deserializer)?;
        Labels::new(pairs.iter().map(|(name, value)| (&**name, &**value))).map_err(serde::de::Error::custom)
    }
}

/// Makes equal label sets share one allocation, so that comparing them compares two pointers.
#[derive(Default)]
pub struct Interner(foldhash::HashSet<Labels>);

impl Interner {
    pub fn intern(&mut self, labels: &Labels) -> Labels {
        self.0.get(labels).cloned().unwrap_or_else(|| {
            self.0.insert(labels.clone());
            labels.clone()
        })
    }

    /// Lets go of all other sets. A count of references cannot tell which are in use, since streams share them.
    pub fn keep_only<'a>(&mut self, in_use: impl Iterator<Item = &'a Labels>) {
        self.0 = in_use.cloned().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_empty_values_do_not_matter() {
        let labels = Labels::new([("b", "2"), ("c", ""), ("a", "1")]).unwrap();
        assert_eq!(labels, Labels::new([("a", "1"), ("b", "2")]).unwrap());
        assert_eq!(labels.to_string(), r#"{a="1",b="2"}"#);
    }

    #[test]
    fn any_text_survives_packing() {
        let long = "é\0".repeat(1000);
        let labels = Labels::new([("a", &*long), ("ü", "\u{1}\"")]).unwrap();
        assert_eq!(labels.iter().collect::<Vec<_>>(), [("a", &*long), ("ü", "\u{1}\"")]);
    }

    #[test]
    fn limits_are_refused() {
        let names: Vec<String> = (0..=MOST_LABELS).map(|n| format!("l{n}")).collect();
        assert_eq!(Labels::new(names.iter().map(|name| (&**name, "x"))), Err(LabelError::TooMany));
        assert_eq!(Labels::new([("a", &*"x".repeat(LONGEST_VALUE + 1))]), Err(LabelError::LongValue("a".into())));
        assert_eq!(Labels::new([("a", "1"), ("a", "2")]), Err(LabelError::Repeated("a".into())));
    }
}
