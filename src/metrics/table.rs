//! The instances of a reading at one tick, and joins between them.

use std::cell::{OnceCell, RefCell};

use super::{Labels, Name, OrderedMap, OrderedSet, Unknown, Value};

pub type Row = (Labels, Result<Value, Unknown>);

#[derive(Debug)]
pub struct Table {
    pub metric: Name,
    pub rows: Vec<Row>,
    /// What stands in for a series that is not there.
    pub default: Option<Value>,
    /// Why series may be missing that do exist.
    pub outage: Option<Unknown>,
    index: OnceCell<Index>,
}

/// Finds partners without comparing every pair.
#[derive(Debug)]
struct Index {
    exact: foldhash::HashMap<Labels, usize>,
    /// The label names that every row has.
    common: Vec<String>,
    /// For each subset of `common` that a probe has had, as a bit mask: the rows by their values under it.
    by_subset: RefCell<OrderedMap<u64, foldhash::HashMap<u64, Vec<usize>>>>,
}

impl Table {
    pub fn new(metric: Name, rows: Vec<Row>, default: Option<Value>, outage: Option<Unknown>) -> Table {
        Table { metric, rows, default: default.filter(|_| outage.is_none()), outage, index: OnceCell::new() }
    }

    /// Why the table has no rows.
    pub fn why_empty(&self) -> Unknown {
        self.outage.clone().unwrap_or_else(|| Unknown::NoSeries(self.metric.clone()))
    }

    /// The value that goes with an instance.
    pub fn lookup(&self, labels: &Labels) -> Result<Value, Unknown> {
        if let Some(row) = self.exactly(labels) {
            return self.rows[row].1.clone();
        }
        match self.partners(labels, 2)[..] {
            [row] => self.rows[row].1.clone(),
            [] if self.rows.is_empty() || self.outage.is_some() => self.default.ok_or_else(|| self.why_empty()),
            [] => self.default.ok_or_else(|| Unknown::NoPartner(self.metric.clone())),
            _ => Err(Unknown::Ambiguous(self.metric.clone())),
        }
    }

    /// As [`Table::lookup`], for where too low a value is no better than none.
    pub fn lookup_whole(&self, labels: &Labels) -> Result<Value, Unknown> {
        self.lookup(labels)
            .and_then(|value| value.from.partial.map_or(Ok(value), |partial| Err(Unknown::Partial(partial))))
    }

    pub fn has_partner(&self, labels: &Labels) -> bool {
        !self.partners(labels, 1).is_empty()
    }

    fn exactly(&self, labels: &Labels) -> Option<usize> {
        match &self.rows[..] {
            [(only, _)] => (only.is_empty() || only == labels).then_some(0),
            _ => self.index().exact.get(labels).copied(),
        }
    }

    /// Up to `most` rows that agree with `labels` on the labels that they share.
    fn partners(&self, labels: &Labels, most: usize) -> Vec<usize> {
        let index = self.index();
        let shared = || index.common.iter().enumerate().filter(|(_, name)| labels.get(name).is_some());
        let key = |of: &Labels| of.hash_of(shared().map(|(_, name)| &**name));
        let mut by_subset = index.by_subset.borrow_mut();
        let buckets = by_subset.entry(shared().map(|(bit, _)| 1 << bit).sum()).or_insert_with(|| {
            let mut buckets = foldhash::HashMap::<u64, Vec<usize>>::default();
            self.rows.iter().enumerate().for_each(|(row, (own, _))| buckets.entry(key(own)).or_default().push(row));
            buckets
        });
        let candidates = buckets.get(&key(labels)).into_iter().flatten().copied();
        candidates.filter(|&row| self.rows[row].0.agrees_with(labels)).take(most).collect()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let names = self.rows.iter().take(1).flat_map(|(labels, _)| labels.iter().map(|(name, _)| name));
            let common = names.filter(|name| self.rows.iter().all(|(labels, _)| labels.get(name).is_some()));
            Index {
                exact: self.rows.iter().enumerate().map(|(row, (labels, _))| (labels.clone(), row)).collect(),
                common: common.take(u64::BITS as usize).map(String::from).collect(),
                by_subset: RefCell::default(),
            }
        })
    }
}

/// The instances of an expression over these operands.
///
/// One-to-one and one-to-many matches give an instance with the labels of both sides. A series with no partner, or in a
/// many-to-many match, keeps its own labels, under which [`Table::lookup`] then finds it missing or ambiguous.
pub fn join(operands: &[&Table]) -> Vec<Labels> {
    let mut operands = operands.to_vec();
    operands.sort_by_key(|table| std::cmp::Reverse(table.rows.first().map(|(labels, _)| labels.iter().count())));
    let Some((first, others)) = operands.split_first() else { return vec![Labels::default()] };
    let start = first.rows.iter().map(|(labels, _)| labels.clone()).collect();
    others.iter().fold(start, |instances, table| widen(instances, table))
}

fn widen(instances: Vec<Labels>, table: &Table) -> Vec<Labels> {
    // Instances with the same partners have the same first one, so it is enough to count the claims on that.
    let mut claims = vec![0_u32; table.rows.len()];
    let firsts: Vec<Vec<usize>> = instances
        .iter()
        .map(|labels| table.exactly(labels).map_or_else(|| table.partners(labels, 2), |row| vec![row]))
        .inspect(|partners| partners.iter().take(1).for_each(|&row| claims[row] += 1))
        .collect();
    let mut matched = vec![false; table.rows.len()];
    let mut joined = OrderedSet::default();
    for (labels, mut partners) in instances.into_iter().zip(firsts) {
        let contested = partners.len() > 1 && claims[partners[0]] > 1;
        if partners.len() > 1 && !matched[partners[0]] {
            partners = table.partners(&labels, usize::MAX);
        }
        partners.iter().for_each(|&row| matched[row] = true);
        if partners.is_empty() || contested {
            joined.insert(labels);
        } else {
            joined.extend(partners.iter().map(|&row| labels.union(&table.rows[row].0)));
        }
    }
    joined
        .extend(table.rows.iter().zip(matched).filter(|(_, matched)| !matched).map(|((labels, _), _)| labels.clone()));
    joined.into_iter().collect()
}
