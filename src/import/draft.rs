//! The policy file as it grows. What would not load is taken out again.

use super::field::{Field, Unusable};
use super::writer::{Value, comment};
use crate::diagnostic::{Report, SourceFile};
use crate::formats::names::identifier;
use crate::policy::{PolicySet, Section};

const SECTIONS: [Section; 6] =
    [Section::Sources, Section::Metrics, Section::Parameters, Section::Rules, Section::Targets, Section::Alerts];

#[derive(Default)]
pub struct Draft(Vec<Definition>);

struct Definition {
    section: Section,
    name: String,
    value: Value,
    /// The object that a target or an alert was made of.
    origin: Option<String>,
}

impl Draft {
    /// Gives the name that it got.
    pub fn define(&mut self, section: Section, wanted: &str, value: impl Into<Value>) -> String {
        let name = self.free_name(section, wanted);
        self.0.push(Definition { section, name: name.clone(), value: value.into(), origin: None });
        name
    }

    /// The same, unless there is an equal definition already.
    pub fn define_or_reuse(&mut self, section: Section, wanted: &str, value: impl Into<Value>) -> String {
        let value = value.into();
        let equal = self.of(section).find(|definition| definition.value == value).map(|equal| equal.name.clone());
        equal.unwrap_or_else(|| self.define(section, wanted, value))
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
    pub fn origin_of(&self, key: &str, value: &Value) -> Option<&str> {
        self.0.iter().find(|definition| definition.value.get(key) == Some(value))?.origin.as_deref()
    }

    /// What a failed import has defined is taken out again.
    pub fn attempt<T>(&mut self, import: impl FnOnce(&mut Draft) -> Result<T, Unusable>) -> Result<T, Unusable> {
        let before = self.0.len();
        let result = import(self);
        if result.is_err() {
            self.0.truncate(before);
        }
        result
    }

    /// Imports a part of an object, or else leaves all of that part out and says why.
    pub fn import_or_omit(&mut self, part: &Field, import: impl FnOnce(&mut Draft) -> Result<(), Unusable>) {
        if let Err(fault) = self.attempt(import) {
            part.omit_for_fault(&fault);
        }
    }

    /// Ends a policy at the last definition, with its `origin` as a comment. Fails unless it loads, with all that was
    /// defined since the policy before it.
    pub fn finish_policy(&mut self, origin: String, part: &Field) -> Result<(), Unusable> {
        if let Some(last) = self.0.last_mut() {
            last.origin = Some(origin);
        }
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
