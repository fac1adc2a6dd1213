//! Matching label sets on the labels that they share.

use std::cell::{OnceCell, RefCell};

use super::Table;
use crate::metrics::{Labels, OrderedMap, OrderedSet};

/// Finds the partners of a label set in a list, without comparing every pair.
#[derive(Clone, Debug)]
pub(super) struct Index {
    exact: foldhash::HashMap<Labels, usize>,
    /// Only a probe without an exact partner needs them.
    shapes: OnceCell<Vec<Shape>>,
}

/// The entries that have the same label names.
#[derive(Clone, Debug)]
struct Shape {
    /// At most 64, as a label set has.
    names: Vec<String>,
    positions: Vec<usize>,
    /// For each subset of `names` that a probe has had, as a bit mask: the entries by their values under it.
    by_subset: RefCell<OrderedMap<u64, foldhash::HashMap<u64, Vec<usize>>>>,
}

pub(super) trait Labelled {
    fn labels(&self) -> &Labels;
}

impl<T> Labelled for (Labels, T) {
    fn labels(&self) -> &Labels {
        &self.0
    }
}

impl Index {
    pub fn of(list: &[impl Labelled]) -> Index {
        let exact = list.iter().enumerate().map(|(position, entry)| (entry.labels().clone(), position)).collect();
        Index { exact, shapes: OnceCell::new() }
    }

    pub fn exactly(&self, labels: &Labels) -> Option<usize> {
        self.exact.get(labels).copied()
    }

    /// The positions of up to `most` entries that agree with `labels` on the labels that they share.
    pub fn partners(&self, list: &[impl Labelled], labels: &Labels, most: usize) -> Vec<usize> {
        let mut partners = Vec::new();
        for shape in self.shapes.get_or_init(|| Shape::all_of(list)) {
            shape.find_partners(list, labels, most, &mut partners);
        }
        partners.sort_unstable();
        partners.truncate(most);
        partners
    }
}

impl Shape {
    fn all_of(list: &[impl Labelled]) -> Vec<Shape> {
        let mut shapes = OrderedMap::<Vec<&str>, Vec<usize>>::default();
        let mut names = Vec::new();
        for (position, entry) in list.iter().enumerate() {
            names.clear();
            names.extend(entry.labels().iter().map(|(name, _)| name));
            match shapes.get_mut(&names) {
                Some(positions) => positions.push(position),
                None => {
                    shapes.insert(names.clone(), vec![position]);
                }
            }
        }
        let shape = |(names, positions): (Vec<&str>, _)| Shape {
            names: names.into_iter().map(String::from).collect(),
            positions,
            by_subset: RefCell::default(),
        };
        shapes.into_iter().map(shape).collect()
    }

    /// Adds its first `most` to the `found`.
    fn find_partners(&self, list: &[impl Labelled], labels: &Labels, most: usize, found: &mut Vec<usize>) {
        let shared = || self.names.iter().enumerate().filter(|(_, name)| labels.get(name).is_some());
        let key = |of: &Labels| of.hash_of(shared().map(|(_, name)| &**name));
        let mut by_subset = self.by_subset.borrow_mut();
        let buckets = by_subset.entry(shared().map(|(bit, _)| 1 << bit).sum()).or_insert_with(|| {
            let mut buckets = foldhash::HashMap::<u64, Vec<usize>>::default();
            for &position in &self.positions {
                buckets.entry(key(list[position].labels())).or_default().push(position);
            }
            buckets
        });
        let candidates = buckets.get(&key(labels)).into_iter().flatten().copied();
        found.extend(candidates.filter(|&position| list[position].labels().agrees_with(labels)).take(most));
    }
}

/// The instances of an expression over these operands.
///
/// One-to-one and one-to-many matches give an instance with the labels of both sides. A series with no partner, or in a
/// many-to-many match, keeps its own labels, under which [`Table::lookup`] then finds it missing or ambiguous.
/// With `keeps_both_sides`, as for `||`, that goes for both sides of a many-to-many match.
pub fn join(operands: &[&Table], keeps_both_sides: bool) -> Vec<Labels> {
    let mut operands = operands.to_vec();
    operands.sort_by_key(|table| std::cmp::Reverse(table.rows.first().map(|(labels, _)| labels.iter().count())));
    let Some((first, others)) = operands.split_first() else { return vec![Labels::default()] };
    let start = first.rows.iter().map(|(labels, _)| labels.clone()).collect();
    others.iter().fold(start, |instances, table| widen(instances, table, keeps_both_sides))
}

fn widen(instances: Vec<Labels>, table: &Table, keeps_both_sides: bool) -> Vec<Labels> {
    if instances.iter().eq(table.rows.iter().map(|(labels, _)| labels)) {
        return instances;
    }
    // Instances with the same partners have the same first one, so it is enough to count the claims on that.
    let firsts: Vec<Vec<usize>> = instances
        .iter()
        .map(|labels| table.exactly(labels).map_or_else(|| table.partners(labels, 2), |row| vec![row]))
        .collect();
    let mut claims = vec![0_u32; table.rows.len()];
    for &row in firsts.iter().filter_map(|partners| partners.first()) {
        claims[row] += 1;
    }
    let mut matched = vec![false; table.rows.len()];
    let mut joined = OrderedSet::default();
    for (labels, mut partners) in instances.into_iter().zip(firsts) {
        let contested = partners.len() > 1 && claims[partners[0]] > 1;
        if contested && keeps_both_sides {
            joined.insert(labels);
            continue;
        }
        if partners.len() > 1 && !matched[partners[0]] {
            partners = table.partners(&labels, usize::MAX);
        }
        for &row in &partners {
            matched[row] = true;
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_comparing_every_pair_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut labels =
            || Labels::new(["a", "b", "c"].map(|name| (name, ["", "1", "2", "3"][random.usize(..4)]))).unwrap();
        let list: Vec<(Labels, ())> = (0..40).map(|_| (labels(), ())).collect();
        let index = Index::of(&list);
        for probe in (0..100).map(|_| labels()) {
            for most in [1, 2, usize::MAX] {
                let all = (0..list.len()).filter(|&position| list[position].0.agrees_with(&probe));
                assert_eq!(index.partners(&list, &probe, most), all.take(most).collect::<Vec<_>>(), "{probe}");
            }
        }
    }
}
