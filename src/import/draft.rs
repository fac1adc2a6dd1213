//! The policy file as it grows. What would not load is taken out again.

use super::field::{Field, Unusable};
use super::yaml::{Yaml, comment};
use crate::diagnostic::{Report, SourceFile};
use crate::policy::{PolicySet, Section};

const SECTIONS: [Section; 6] =
    [Section::Sources, Section::Metrics, Section::Parameters, Section::Rules, Section::Targets, Section::Alerts];

#[derive(Default)]
pub struct Draft(Vec<Definition>);

struct Definition {
    section: Section,
    name: String,
    value: Yaml,
    /// The object that a target or an alert was made of.
    origin: Option<String>,
}

impl Draft {
    /// Gives the name that it got.
    pub fn define(&mut self, section: Section, wanted: &str, value: impl Into<Yaml>) -> String {
        let name = self.free_name(section, wanted);
        self.0.push(Definition { section, name: name.clone(), value: value.into(), origin: None });
        name
    }

    /// The same, unless there is an equal definition already.
    pub fn share(&mut self, section: Section, wanted: &str, value: impl Into<Yaml>) -> String {
        let value = value.into();
        let equal = self.of(section).find(|definition| definition.value == value).map(|equal| equal.name.clone());
        equal.unwrap_or_else(|| self.define(section, wanted, value))
    }

    /// Puts a comment above the last definition.
    pub fn credit(&mut self, origin: String) {
        if let Some(last) = self.0.last_mut() {
            last.origin = Some(origin);
        }
    }

    pub fn free_name(&self, section: Section, wanted: &str) -> String {
        let is_named_in_expressions = matches!(section, Section::Metrics | Section::Parameters);
        let stem = if is_named_in_expressions { identifier(wanted) } else { wanted.into() };
        let is_taken = |name: &str| {
            let mut namesakes = self.0.iter().filter(|other| other.name == name).map(|other| other.section);
            namesakes.any(|other| {
                other == section || (is_named_in_expressions && matches!(other, Section::Metrics | Section::Parameters))
            })
        };
        let (mut name, mut number) = (stem.clone(), 1);
        while is_taken(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }

    /// The origin of the first definition that has this value under this key.
    pub fn origin_of(&self, key: &str, value: &Yaml) -> Option<&str> {
        self.0.iter().find(|definition| definition.value.get(key) == Some(value))?.origin.as_deref()
    }

    /// Imports a part of an object, or else leaves all of that part out and says why.
    pub fn attempt<T>(&mut self, part: &Field, import: impl FnOnce(&mut Draft) -> Result<T, Unusable>) -> Option<T> {
        let before = self.0.len();
        let result = import(self);
        if let Err(fault) = &result {
            self.0.truncate(before);
            part.leave_for(fault);
        }
        result.ok()
    }

    /// Fails unless the last policy loads, with all that was defined since the one before it.
    pub fn check_last(&self, part: &Field) -> Result<(), Unusable> {
        let earlier = self.0.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let start = earlier.iter().rposition(|definition| definition.origin.is_some()).map_or(0, |index| index + 1);
        let (before, own) = self.0.split_at(start);
        let sources = before.iter().filter(|definition| definition.section == Section::Sources);
        let text = text(&sources.chain(own).collect::<Vec<_>>());
        load(&text).map_err(|why| part.unusable(format!("would not load: {why}")))
    }

    pub fn count(&self, section: Section) -> usize {
        self.of(section).count()
    }

    fn of(&self, section: Section) -> impl Iterator<Item = &Definition> {
        self.0.iter().filter(move |definition| definition.section == section)
    }

    pub fn text(&self) -> String {
        text(&self.0.iter().collect::<Vec<_>>())
    }
}

fn text(definitions: &[&Definition]) -> String {
    let mut text = String::new();
    for section in SECTIONS {
        let mut lines = String::new();
        let mut last_origin = None;
        for Definition { name, value, origin, .. } in definitions.iter().filter(|own| own.section == section) {
            if let Some(origin) = origin.as_ref().filter(|&origin| Some(origin) != last_origin) {
                lines += &format!("  {}", comment(origin));
                last_origin = Some(origin);
            }
            lines += &value.entry(name, 1);
        }
        if !lines.is_empty() {
            text += &format!("\n{section}:\n{lines}");
        }
    }
    text
}

/// Fails with the message of the first error.
pub fn load(text: &str) -> Result<(), String> {
    match PolicySet::compile(&[SourceFile::new("imported.yaml", text)], &[], Report::default()) {
        Ok(_) => Ok(()),
        Err(errors) => Err(errors.0.into_iter().next().map(|error| error.message).unwrap_or_default()),
    }
}

/// A name that can stand in an expression, or for a label.
pub fn identifier(name: &str) -> String {
    let start = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    format!("{start}{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}
