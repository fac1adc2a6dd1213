//! The instances of a rule, in the order in which they appeared.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Instance;
use crate::metrics::Labels;

/// Most rules have one instance, and a tick over many rules is spent waiting for memory. So that one is kept in place.
pub(super) type List<T> = SmallVec<[T; 1]>;

/// A copy shares the keys until an instance comes or goes.
#[derive(Debug, Default)]
pub struct Instances {
    keys: Arc<Keys>,
    items: List<Instance>,
}

/// What tells the instances apart.
#[derive(Debug, Default)]
struct Keys {
    labels: List<Labels>,
    /// The labels of the rule's target.
    by: Box<[String]>,
    /// For each instance, if there are such labels: its values of them, or none if it lacks some.
    groups: List<Option<Labels>>,
    /// A tick finds instances by their order, so most are never looked up.
    positions: OnceLock<Box<foldhash::HashMap<Labels, usize>>>,
}

impl Keys {
    fn new(labels: List<Labels>, by: &[String]) -> Keys {
        let groups = if by.is_empty() { List::new() } else { labels.iter().map(|own| group_of(own, by)).collect() };
        Keys { labels, by: by.into(), groups, ..Keys::default() }
    }

    /// The labels of the capacity that an instance votes on; none if it votes on several.
    #[inline]
    fn group(&self, position: usize) -> Option<&Labels> {
        if self.by.is_empty() { Some(Labels::none()) } else { self.groups[position].as_ref() }
    }

    fn position(&self, labels: &Labels) -> Option<usize> {
        if self.labels.len() <= 1 {
            return self.labels.iter().position(|own| own == labels);
        }
        let all = || Box::new(self.labels.iter().cloned().zip(0..).collect());
        self.positions.get_or_init(all).get(labels).copied()
    }
}

impl Clone for Keys {
    /// A copy is made to be changed, which outdates the positions.
    fn clone(&self) -> Keys {
        let Keys { labels, by, groups, positions: _ } = self;
        Keys { labels: labels.clone(), by: by.clone(), groups: groups.clone(), ..Keys::default() }
    }
}

impl Clone for Instances {
    fn clone(&self) -> Instances {
        Instances { keys: self.keys.clone(), items: List::from_vec(self.items.to_vec()) }
    }

    fn clone_from(&mut self, source: &Instances) {
        if Arc::ptr_eq(&self.keys, &source.keys) {
            self.items.clone_from(&source.items);
        } else {
            *self = source.clone();
        }
    }
}

impl Instances {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn get(&self, labels: &Labels) -> Option<&Instance> {
        self.items.get(self.keys.position(labels)?)
    }

    pub fn get_index(&self, position: usize) -> Option<(&Labels, &Instance)> {
        self.keys.labels.get(position).zip(self.items.get(position))
    }

    pub fn iter(&self) -> <&Instances as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn values(&self) -> std::slice::Iter<'_, Instance> {
        self.items.iter()
    }

    pub(super) fn values_mut(&mut self) -> std::slice::IterMut<'_, Instance> {
        self.items.iter_mut()
    }

    /// Each with the labels of its capacity, or none if it lacks some of them and so votes on several.
    pub(super) fn grouped(&self) -> impl Iterator<Item = (&Labels, Option<&Labels>, &Instance)> {
        self.iter().enumerate().map(|(position, (labels, instance))| (labels, self.keys.group(position), instance))
    }

    pub(super) fn grouped_mut(&mut self) -> impl Iterator<Item = (&Labels, Option<&Labels>, &mut Instance)> {
        let keys = &*self.keys;
        let pairs = keys.labels.iter().zip(&mut self.items);
        pairs.enumerate().map(|(position, (labels, instance))| (labels, keys.group(position), instance))
    }

    pub(super) fn group_by(&mut self, by: &[String]) {
        if *self.keys.by != *by {
            self.keys = Arc::new(Keys::new(self.keys.labels.clone(), by));
        }
    }

    /// `keep` is given each one's group.
    pub(super) fn retain(&mut self, keep: impl Fn(Option<&Labels>, &Instance) -> bool) {
        fn sift<T>(list: &mut List<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            list.retain(|_| kept.next() == Some(&true));
            if list.capacity() > list.len() * 2 {
                list.shrink_to_fit();
            }
        }
        let kept: Vec<bool> = self.grouped().map(|(_, group, instance)| keep(group, instance)).collect();
        if kept.contains(&false) {
            let keys = self.keys_mut();
            sift(&mut keys.labels, &kept);
            sift(&mut keys.groups, &kept);
            sift(&mut self.items, &kept);
        }
    }

    /// The position of an instance. They mostly come in the order of the last tick, so the `expected` is tried first.
    #[inline]
    pub(super) fn find(&self, labels: &Labels, expected: usize) -> Option<usize> {
        if self.keys.labels.get(expected) == Some(labels) { Some(expected) } else { self.keys.position(labels) }
    }

    #[inline]
    pub(super) fn at(&mut self, position: usize) -> &mut Instance {
        &mut self.items[position]
    }

    /// Adds instances with these labels, which it does not have yet. Gives each with its group.
    pub(super) fn append(
        &mut self,
        labels: List<Labels>,
        items: List<Instance>,
    ) -> impl Iterator<Item = (Option<&Labels>, &mut Instance)> {
        fn join<T>(list: &mut List<T>, more: List<T>) {
            if list.is_empty() {
                *list = more;
            } else {
                list.extend(more);
            }
        }
        let first = self.len();
        let keys = self.keys_mut();
        let added = Keys::new(labels, &keys.by);
        join(&mut keys.labels, added.labels);
        join(&mut keys.groups, added.groups);
        join(&mut self.items, items);
        self.grouped_mut().skip(first).map(|(_, group, instance)| (group, instance))
    }

    /// Always a copy, which has no outdated positions.
    fn keys_mut(&mut self) -> &mut Keys {
        self.keys = Arc::new(Keys::clone(&self.keys));
        Arc::make_mut(&mut self.keys)
    }
}

impl<'a> IntoIterator for &'a Instances {
    type Item = (&'a Labels, &'a Instance);
    type IntoIter = std::iter::Zip<std::slice::Iter<'a, Labels>, std::slice::Iter<'a, Instance>>;

    fn into_iter(self) -> Self::IntoIter {
        self.keys.labels.iter().zip(&self.items)
    }
}

/// The labels must differ.
impl FromIterator<(Labels, Instance)> for Instances {
    fn from_iter<I: IntoIterator<Item = (Labels, Instance)>>(pairs: I) -> Instances {
        let (labels, items) = pairs.into_iter().unzip();
        Instances { keys: Arc::new(Keys::new(labels, &[])), items }
    }
}

fn group_of(labels: &Labels, by: &[String]) -> Option<Labels> {
    labels.has_all(by).then(|| labels.keep(by))
}
