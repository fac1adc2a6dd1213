//! The names that the policies use, which data may spell in another letter case.

use std::collections::{BTreeMap, BTreeSet};

use crate::formats::quoted;
use crate::metrics::{Labels, Name, OrderedSet, Wanted};
use crate::policy::PolicySet;

pub struct Vocabulary {
    pub(super) wanted: Wanted,
    /// The metrics of which a host would merge the samples of a pair of servers.
    pub(super) merged: OrderedSet<Name>,
    metrics: Spellings,
    events: Spellings,
    labels: Spellings,
}

/// Names by their lower case.
struct Spellings(BTreeMap<String, BTreeSet<Name>>);

impl Spellings {
    fn of(names: impl IntoIterator<Item = Name>) -> Spellings {
        let mut spellings = BTreeMap::<_, BTreeSet<_>>::new();
        for name in names {
            spellings.entry(name.to_ascii_lowercase()).or_default().insert(name);
        }
        Spellings(spellings)
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(&name.to_ascii_lowercase())
    }

    /// The only spelling of a name, unless that is `taken`.
    fn usual(&self, name: &str, taken: impl Fn(&str) -> bool) -> Option<&Name> {
        let spellings = self.0.get(&name.to_ascii_lowercase())?;
        spellings.first().filter(|usual| spellings.len() == 1 && !taken(usual))
    }
}

impl Vocabulary {
    pub fn of(policies: &PolicySet) -> Vocabulary {
        let wanted = policies.wanted();
        let events = policies.metrics.iter().filter(|metric| metric.is_events());
        Vocabulary {
            metrics: Spellings::of(wanted.iter().cloned()),
            events: Spellings::of(events.map(|metric| metric.name.clone())),
            labels: Spellings::of(policies.label_names().into_iter().map(Name::from)),
            merged: merged_metrics(policies),
            wanted,
        }
    }

    pub fn has_metric(&self, name: &str) -> bool {
        self.metrics.has(name)
    }

    /// Whether it is a metric of events, which may have many values at one time.
    pub fn has_event(&self, name: &str) -> bool {
        self.events.has(name)
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.has(name)
    }

    /// A column `CPU` is the metric `cpu`, unless that is among the `others` of the data.
    pub fn metric(&self, name: &Name, others: &BTreeSet<Name>) -> Name {
        let usual = self.metrics.usual(name, |usual| others.contains(usual)).or(self.wanted.get(name));
        usual.unwrap_or(name).clone()
    }

    pub fn labels(&self, labels: &Labels) -> Labels {
        let usual = |name| self.labels.usual(name, |usual| labels.get(usual).is_some()).map_or(name, |usual| usual);
        Labels::new(labels.iter().map(|(name, value)| (usual(name), value))).unwrap_or_else(|_| labels.clone())
    }

    /// Warnings of the metrics in the data that nothing reads, and that look as if something should.
    pub fn near_misses(&self, metrics: &BTreeSet<Name>) -> Vec<String> {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let wanted: BTreeMap<String, &Name> = self.wanted.iter().map(|name| (letters(name), name)).collect();
        let parameters = Spellings::of(self.wanted.parameters().iter().cloned());
        let mut warnings = Vec::new();
        for name in metrics.iter().filter(|&name| !self.wanted.contains(name)) {
            if let Some(similar) = wanted.get(&letters(name)) {
                warnings.push(format!("nothing reads {} in the data; it is not the same as `{similar}`", quoted(name)));
            }
            if parameters.has(name) {
                warnings.push(Wanted::warning_of_parameter(name));
            }
        }
        warnings
    }
}

/// Those that can be pushed. One whose selector names a replica must come from a page, which is not merged.
fn merged_metrics(policies: &PolicySet) -> OrderedSet<Name> {
    let pushed = policies.metrics.iter().filter(|metric| metric.kind.is_pushed());
    let mut merged: OrderedSet<Name> = pushed.map(|metric| metric.name.clone()).collect();
    for reading in policies.readings.iter().filter(|reading| reading.selector.replica_label().is_some()) {
        merged.swap_remove(&reading.selector.metric);
    }
    merged
}
