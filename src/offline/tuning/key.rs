//! Finds the key that the name in a `--vary` stands for.

use std::sync::Arc;

use crate::diagnostic::{Report, SourceFile, closest, listed};
use crate::policy::keys::Shape;
use crate::policy::yaml::{self, Content, Entry, Node};
use crate::policy::{FILE, Section, team};

const MOST_LISTED: usize = 24;
/// Those that a target's capacity can depend on.
const SECTIONS: [Section; 5] =
    [Section::Parameters, Section::Rules, Section::Targets, Section::Metrics, Section::Functions];

#[derive(Debug, thiserror::Error)]
pub enum BadName {
    #[error("there is no parameter `{name}`; {help}")]
    NoParameter { name: String, help: String },
    #[error("there is no {} `{name}`; {help}", section.noun())]
    NoDefinition { section: Section, name: String, help: String },
    #[error("{what} has no key `{key}`; {help}")]
    NoKey { what: &'static str, key: String, help: String },
    #[error("it is a map; name one of its keys: {0}")]
    IsAMap(String),
    #[error("`{0}` holds a value, and has no keys")]
    IsAValue(String),
    #[error("it does not bear on any capacity")]
    NoBearing,
    #[error("the model says how things are, and every setting is judged by it; vary what the rules do")]
    OfTheModel,
    #[error("it says how long the units take to start, and every setting is judged by that; vary what the rules do")]
    Startup,
}

/// A key of a definition, whether it is written or not.
#[derive(Debug, PartialEq)]
pub struct KeyPath {
    /// A position among the policy files.
    pub file: usize,
    /// The section, the definition as its file names it, and the keys below that.
    pub keys: Vec<String>,
    /// As written, or else its default.
    pub present: Option<String>,
}

struct Definition {
    file: usize,
    section: Section,
    /// With that of its team.
    name: String,
    entry: Entry,
}

/// All that can be varied in a set.
pub struct Definitions(Vec<Definition>);

impl Definitions {
    pub fn of(files: &[Arc<SourceFile>]) -> Definitions {
        let mut all = Vec::new();
        for (position, file) in files.iter().enumerate() {
            for document in yaml::parse(file, &Report::default()).unwrap_or_default() {
                for section in SECTIONS {
                    for entry in child(&document, &section.to_string()).map_or(&[][..], entries) {
                        let name = team::qualified(file.team.as_ref(), &entry.key);
                        all.push(Definition { file: position, section, name, entry: entry.clone() });
                    }
                }
            }
        }
        Definitions(all)
    }

    fn of_section(&self, section: Section) -> impl Iterator<Item = &Definition> {
        self.0.iter().filter(move |definition| definition.section == section)
    }

    fn names(&self, section: Section) -> Vec<&str> {
        self.of_section(section).map(|definition| &*definition.name).collect()
    }

    pub fn find(&self, name: &str) -> Result<KeyPath, BadName> {
        if let Some(parameter) = self.of_section(Section::Parameters).find(|parameter| parameter.name == name) {
            return parameter.key("");
        }
        let (first, rest) = name.split_once('.').unwrap_or((name, ""));
        match first.parse() {
            Ok(section) if SECTIONS.contains(&section) => self.find_in(section, rest),
            Ok(_) => Err(BadName::NoBearing),
            Err(_) => Err(BadName::NoParameter { name: name.into(), help: self.help_with(name, first, rest) }),
        }
    }

    /// A name may hold dots, so each that the path begins with is tried, the longest first.
    fn find_in(&self, section: Section, path: &str) -> Result<KeyPath, BadName> {
        let mut fitting: Vec<_> = self.of_section(section).filter_map(|own| Some((own, own.rest_of(path)?))).collect();
        fitting.sort_by_key(|(_, rest)| rest.len());
        let found = fitting.into_iter().map(|(definition, rest)| definition.key(rest));
        found.min_by_key(Result::is_err).unwrap_or_else(|| {
            let name = path.split('.').next().unwrap_or(path);
            Err(BadName::NoDefinition { section, name: name.into(), help: suggestion(name, &self.names(section)) })
        })
    }

    fn help_with(&self, name: &str, first: &str, rest: &str) -> String {
        let (parameters, sections) = (self.names(Section::Parameters), SECTIONS.map(|section| section.to_string()));
        let meant = closest(name, parameters.iter().copied())
            .map(String::from)
            .or_else(|| closest(first, sections.iter().map(String::as_str)).map(|own| format!("{own}.{rest}")))
            .or_else(|| {
                let definition = self.0.iter().find(|own| own.rest_of(name).is_some_and(|key| own.key(key).is_ok()))?;
                Some(format!("{}.{name}", definition.section))
            });
        match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if parameters.is_empty() => "name a key by its path, such as targets.NAME.cooldown.reduce".into(),
            None => format!("name a key by its path, or one of: {}", listed(parameters, MOST_LISTED)),
        }
    }
}

impl Definition {
    /// What follows its name in a path.
    fn rest_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(&self.name)?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
    }

    fn key(&self, path: &str) -> Result<KeyPath, BadName> {
        let mut keys = vec![self.section.to_string(), self.entry.key.to_string()];
        let mut shape = FILE.key(&keys[0]).and_then(|key| key.shape.table()).map_or(Shape::Expression, Shape::Keys);
        let (mut node, mut default) = (Some(&self.entry.value), None);
        for name in path.split_terminator('.') {
            let Shape::Keys(table) = shape else { return Err(BadName::IsAValue(keys.join("."))) };
            let Some(key) = table.key(name) else {
                let help = suggestion(name, &table.names());
                return Err(BadName::NoKey { what: table.what, key: name.into(), help });
            };
            if self.section == Section::Targets && name == "model" {
                return Err(BadName::OfTheModel);
            }
            if self.section == Section::Targets && name == "startup" {
                return Err(BadName::Startup);
            }
            if matches!(key.shape, Shape::Map(_) | Shape::Prose) {
                return Err(BadName::NoBearing);
            }
            (shape, default, node) = (key.shape, key.default_text(), node.and_then(|node| child(node, name)));
            keys.push(name.into());
        }
        if let Some(table) = shape.table() {
            return Err(BadName::IsAMap(table.names().join(", ")));
        }
        let present = match node.map(|node| &node.content) {
            Some(Content::Text(text)) => Some(text.to_string()),
            Some(Content::List(_) | Content::Map(_)) => None,
            Some(Content::Null | Content::Broken) | None => default,
        };
        Ok(KeyPath { file: self.file, keys, present })
    }
}

fn suggestion(word: &str, choices: &[&str]) -> String {
    match closest(word, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "the policies define none".into(),
        None => format!("expected one of: {}", listed(choices, MOST_LISTED)),
    }
}

/// None unless it is a map.
pub fn entries(node: &Node) -> &[Entry] {
    if let Content::Map(entries) = &node.content { entries } else { &[] }
}

pub fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    entries(node).iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
}
