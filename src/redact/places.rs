//! Finds what each scalar of a file is used as, by walking its outline along the tables of keys.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::cover::Cover;
use super::outline::{Item, ItemId, Outline, Scalar};
use crate::diagnostic::closest;
use crate::policy::FILE;
use crate::policy::keys::{Shape, Table};

/// What is known of a scalar from all the places in which it is used. Through aliases there can be many.
#[derive(Clone, Default)]
pub struct Usage {
    pub covers: BTreeSet<Cover>,
    /// Whether the file compiles to something else without it.
    pub is_needed: bool,
    pub is_prose: bool,
}

impl Usage {
    pub fn is_secret(&self) -> bool {
        !self.covers.is_empty()
    }
}

/// What is expected at a place.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value(Shape, Neighbours),
    /// It has no meaning there, and is in a section without secrets. It may still be a receiver that has gone astray.
    Stray,
    Hidden,
}

/// What else the section around a place holds.
#[derive(Clone, Copy, PartialEq)]
enum Neighbours {
    Public,
    /// So whatever is not understood here may be a secret too.
    Secret,
}

impl Role {
    /// The role of something that does not belong at this place.
    fn of_misfit(self) -> Role {
        match self {
            Role::Value(_, Neighbours::Public) | Role::Stray => Role::Stray,
            Role::Value(_, Neighbours::Secret) | Role::Hidden => Role::Hidden,
        }
    }
}

pub struct Places<'a> {
    outline: &'a Outline<'a>,
    /// By [`ItemId`].
    usages: Vec<Usage>,
    pub fault_is_in_a_secret: bool,
    pending: Vec<(ItemId, Role)>,
}

impl<'a> Places<'a> {
    pub fn find(outline: &'a Outline<'a>) -> Places<'a> {
        let usages = vec![Usage::default(); outline.items.len()];
        let mut places = Places { outline, usages, fault_is_in_a_secret: false, pending: Vec::new() };
        let file = Role::Value(Shape::Keys(&FILE), Neighbours::Secret);
        places.expect(&outline.documents, file);
        if outline.fault.is_some() {
            // An alias after the fault may make a secret of any anchor.
            places.pending.extend(outline.anchors.values().map(|&anchored| (anchored, Role::Hidden)));
        }
        // An anchor is walked once in each role, so that aliases can neither multiply the work nor go round in a circle.
        let mut walked: BTreeMap<ItemId, Vec<Role>> = outline.anchors.values().map(|&id| (id, Vec::new())).collect();
        while let Some((id, role)) = places.pending.pop() {
            if let Some(roles) = walked.get_mut(&id) {
                if roles.contains(&role) {
                    continue;
                }
                roles.push(role);
            }
            places.visit(id, role);
        }
        places
    }

    pub fn scalars(&self) -> impl Iterator<Item = (&Scalar<'a>, &Usage)> {
        self.usages.iter().enumerate().filter_map(|(id, usage)| Some((self.outline.scalar(id)?, usage)))
    }

    fn expect(&mut self, items: &[ItemId], role: Role) {
        self.pending.extend(items.iter().map(|&id| (id, role)));
    }

    fn visit(&mut self, id: ItemId, role: Role) {
        match &self.outline.items[id] {
            Item::Scalar(_) => self.scalar(id, role),
            Item::List(items) => self.list(items, role),
            Item::Map(items) => {
                for entry in items.chunks(2) {
                    self.entry(entry[0], entry.get(1).copied(), role);
                }
            }
            Item::Unread => self.fault_is_in_a_secret |= role.of_misfit() == Role::Hidden,
        }
    }

    fn scalar(&mut self, id: ItemId, role: Role) {
        let usage = &mut self.usages[id];
        let (shape, neighbours) = match role {
            Role::Value(shape, neighbours) => (shape, neighbours),
            Role::Stray => return,
            Role::Hidden => (Shape::Secret, Neighbours::Secret),
        };
        match shape {
            Shape::Secret => usage.covers.extend([Cover::Everything]),
            Shape::Url => usage.covers.extend([Cover::Login]),
            Shape::SecretUrl => usage.covers.extend([Cover::Path]),
            // A program has no spaces in its name unless a whole command line was written as one word.
            Shape::Command => usage.covers.extend([Cover::AfterFirstWord]),
            Shape::Prose => usage.is_prose = true,
            Shape::List(item) => self.scalar(id, Role::Value(*item, neighbours)),
            Shape::Map(_) | Shape::Keys(_) => {
                // `null` is a map without keys.
                if self.outline.scalar(id).is_some_and(|scalar| !scalar.value.eq_ignore_ascii_case("null")) {
                    self.scalar(id, role.of_misfit());
                }
            }
            Shape::Text
            | Shape::TextSuchAs(_)
            | Shape::Choice(_)
            | Shape::Word(_)
            | Shape::Expression
            | Shape::Number
            | Shape::Truth
            | Shape::Duration => usage.is_needed = true,
        }
    }

    fn list(&mut self, items: &[ItemId], role: Role) {
        if let Role::Value(Shape::List(item), neighbours) = role {
            self.expect(items, Role::Value(*item, neighbours));
        } else if let Role::Value(Shape::Command, _) = role
            && let Some((program, arguments)) = items.split_first()
        {
            self.expect(&[*program], role);
            self.expect(arguments, Role::Hidden);
        } else {
            self.expect(items, role.of_misfit());
        }
    }

    /// One entry of a map that has the role `map`. A fault can leave a key without its value.
    fn entry(&mut self, key: ItemId, value: Option<ItemId>, map: Role) {
        let Some(name) = self.outline.scalar(key) else {
            self.expect(&[key], map.of_misfit());
            self.expect(value.as_slice(), map.of_misfit());
            return;
        };
        let has_value = value.is_some_and(|value| self.outline.scalar(value).is_none_or(|value| !value.is_null));
        let is_known = |name: &str| matches!(map, Role::Value(Shape::Keys(table), _) if table.key(name).is_some());
        if has_value || name.precedes_colon || is_known(&name.value) {
            self.usages[key].is_needed = true;
        } else if map.of_misfit() == Role::Hidden {
            // In `{…}`, YAML makes a key of what follows a comma in a value, and of `key:value` without a space.
            let begins_with_a_key = name.value.split_once(':').is_some_and(|(start, _)| is_known(start));
            self.usages[key].covers.insert(if begins_with_a_key { Cover::AfterFirstColon } else { Cover::Everything });
        }

        let Some(value) = value else { return };
        if name.value != "<<" {
            self.expect(&[value], role_under(&name.value, map));
        } else if let Item::List(merged) = &self.outline.items[value] {
            self.expect(merged, map);
        } else {
            self.expect(&[value], map);
        }
    }
}

/// The role of the value under a key, in a map that has the role `map`.
fn role_under(name: &str, map: Role) -> Role {
    if let Role::Value(Shape::Map(value), neighbours) = map {
        return Role::Value(*value, neighbours);
    }
    if let Role::Value(Shape::Keys(table), neighbours) = map
        && let Some(key) = table.key(name)
    {
        let is_public_section = table.what == FILE.what && !key.shape.holds_secrets();
        return Role::Value(key.shape, if is_public_section { Neighbours::Public } else { neighbours });
    }
    if suggests_a_secret(name) { Role::Hidden } else { map.of_misfit() }
}

/// For a key that is out of place: whether it is, or nearly is, one that leads to a secret.
pub fn suggests_a_secret(name: &str) -> bool {
    static NAMES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        // Other programs take secrets under these.
        let mut names = BTreeSet::from(["api_key", "authorization", "bearer_token", "password", "secret", "token"]);
        for section in FILE.keys.iter().filter_map(|section| section.shape.table()) {
            add_secret_keys(section, &mut names);
        }
        names
    });
    closest(name, NAMES.iter().copied()).is_some()
}

fn add_secret_keys(table: &Table, names: &mut BTreeSet<&'static str>) {
    for key in table.all().into_iter().filter(|key| key.shape.holds_secrets()) {
        names.insert(key.name);
        if let Some(inner) = key.shape.table() {
            add_secret_keys(inner, names);
        }
    }
}
