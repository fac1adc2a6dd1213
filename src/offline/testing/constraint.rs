//! A test of the constraints: a draft is loaded along with the policies, to be refused or accepted.

use std::sync::Arc;

use serde_json::json;

use super::{Mismatch, TestParser};
use crate::diagnostic::{Diagnostic, Report, Severity, SourceFile, Span};
use crate::metrics::Name;
use crate::policy::fields::{Fields, Parsed};
use crate::policy::yaml::Node;
use crate::policy::{Constraint, PolicySet, Section, Subject, team};

const KEYS: &[&str] = &["refuses", "accepts", "by", "saying", "section", "name", "team"];

pub struct ConstraintTest {
    span: Span,
    /// Such as "the rule".
    what: String,
    draft: Arc<SourceFile>,
    /// The constraint that must refuse it; none if it must load.
    by: Option<Name>,
    saying: String,
}

impl TestParser<'_> {
    pub(super) fn constraint_test(&self, node: &Node) -> Parsed<ConstraintTest> {
        let fields = Fields::new(node, &node.span, "a constraint test", &[KEYS], self.report).ok_or(None)?;
        let form = fields.one_of(&["refuses", "accepts"]).ok_or(None)?;
        let (keys, written) =
            fields.optional(form, |draft| Ok((draft.entries()?, draft.json(|text| text.into())))).ok_or(None)?;
        let by = if form == "refuses" {
            Some(fields.required("by", |node| self.constraint(node)).ok_or(None)?)
        } else {
            fields.refuse(&["by", "saying"], "goes with `refuses`");
            None
        };
        // No definition has a key that is named like a section.
        let is_a_file = keys.iter().any(|entry| entry.key.parse::<Section>().is_ok());
        let implied = if is_a_file { Subject::Policies } else { by.map_or(Subject::Rules, |by| by.subject) };
        let (what, document) = match fields.optional("section", Node::choice).unwrap_or(implied).section() {
            Some(section) => {
                let name = fields.optional("name", Node::text).unwrap_or("under-test");
                (format!("the {}", section.noun()), json!({section.to_string(): {name: written}}))
            }
            None => {
                fields.refuse(&["name"], "is for a single definition");
                ("the draft".into(), written)
            }
        };
        if self.team.is_some() {
            fields.refuse(&["team"], "is for the administrator's tests");
        }
        let team = fields.optional("team", team_name).or(self.team.cloned());
        let draft = SourceFile::of_team(team, format!("{what} under test"), document.to_string());
        let saying = fields.optional("saying", Node::string).unwrap_or_default();
        Ok(ConstraintTest { span: node.span.clone(), what, draft, by: by.map(|by| by.name.clone()), saying })
    }

    /// One of the file's own team comes before the administrator's.
    fn constraint(&self, node: &Node) -> Parsed<&Constraint> {
        let (name, known) = (node.text()?, &self.policies.constraints);
        let find = |name: &str| known.iter().find(|constraint| *constraint.name == *name);
        find(&self.own_name(name)).or(find(name)).ok_or_else(|| {
            let names = known.iter().map(|constraint| team::local(self.team, &constraint.name));
            node.error(format!("unknown constraint `{name}`")).suggest(name, names).into()
        })
    }
}

fn team_name(node: &Node) -> Parsed<Name> {
    team::check_name(node.text()?).map_err(|why| node.error(why))?;
    Ok(node.text()?.into())
}

impl ConstraintTest {
    pub fn run(&self, policies: &PolicySet) -> Option<Mismatch> {
        let [files, scripts] = &policies.files;
        let files = [files, std::slice::from_ref(&self.draft)].concat();
        let mut errors = PolicySet::compile_definitions(&files, scripts, Report::default()).err().unwrap_or_default().0;
        errors.retain(|error| error.severity == Severity::Error);
        let holds = match &self.by {
            None => errors.is_empty(),
            Some(constraint) => errors.iter().any(|error| self.is_meant(constraint, error)),
        };
        if holds {
            return None;
        }
        let messages: Vec<&str> = errors.iter().map(|error| &*error.message).collect();
        let actual = if errors.is_empty() { format!("{} loads", self.what) } else { messages.join("; ") };
        Some(Mismatch::new(&self.span, self.expected(), actual))
    }

    /// Whether an error is the refusal that the test expects.
    fn is_meant(&self, constraint: &str, error: &Diagnostic) -> bool {
        let words = format!("{}\n{}", error.message, error.help.as_deref().unwrap_or_default());
        words.contains(&format!("constraint `{constraint}`")) && words.contains(&self.saying)
    }

    fn expected(&self) -> String {
        let Some(constraint) = &self.by else { return format!("{} loads", self.what) };
        let saying = if self.saying.is_empty() { String::new() } else { format!(", saying: {}", self.saying) };
        format!("constraint `{constraint}` refuses {}{saying}", self.what)
    }
}
