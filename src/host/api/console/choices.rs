//! What a rule of the administrator can name, and what the constraints leave of that. A rule must fit one permit as a
//! whole, so each choice narrows the later ones.

use std::collections::BTreeSet;

use strum::{VariantArray, VariantNames};

use crate::diagnostic::{Report, SourceFile, Span};
use crate::metrics::Synthesis;
use crate::policy::{Builtin, Constraint, MetricKind, PolicySet, Section};

/// In the order of [`Constraint::lists`].
#[derive(Clone, Copy)]
pub enum Aspect {
    Activity,
    Function,
    Operator,
    Parameter,
}

/// The permits that a rule can still fit; none if no constraint limits its metric.
pub struct Permits<'a>(Option<Vec<&'a Constraint>>);

fn permits(constraint: &Constraint, aspect: Aspect, choice: &str) -> bool {
    constraint.lists()[aspect as usize].1.as_ref().is_none_or(|list| list.iter().any(|listed| listed == choice))
}

impl<'a> Permits<'a> {
    pub fn of(policies: &'a PolicySet, metric: &str) -> Permits<'a> {
        let lists_it =
            |permit: &&Constraint| permit.lists_metric(metric) && permit.is_permit() && permit.team().is_none();
        let permits: Vec<_> = policies.constraints.iter().filter(lists_it).collect();
        Permits(if permits.is_empty() { None } else { Some(permits) })
    }

    /// To leave something out is always permitted, and so is the capacity of a rule's own target.
    fn limit(aspect: Aspect, choice: &str) -> bool {
        !matches!((aspect, choice), (_, "") | (Aspect::Parameter, "capacity"))
    }

    pub fn allow(&self, aspect: Aspect, choice: &str) -> bool {
        !Permits::limit(aspect, choice)
            || self.0.as_ref().is_none_or(|all| all.iter().any(|permit| permits(permit, aspect, choice)))
    }

    /// A choice that is not permitted narrows nothing, or no later list would have anything to offer.
    pub fn narrow(&mut self, aspect: Aspect, choice: &str) {
        if Permits::limit(aspect, choice)
            && self.allow(aspect, choice)
            && let Some(all) = &mut self.0
        {
            all.retain(|permit| permits(permit, aspect, choice));
        }
    }
}

/// Those that the administrator defines or constrains, those that anyone has pushed, and then the built-in ones.
pub fn metrics(policies: &PolicySet) -> Vec<String> {
    let pushed = policies.metrics.iter().filter(|metric| matches!(metric.kind, MetricKind::Samples));
    let constraints = policies.constraints.iter().filter(|constraint| constraint.team().is_none());
    let mut names: BTreeSet<&str> = policies.names(Section::Metrics).map(|name| &**name).collect();
    names.extend(pushed.map(|metric| &*metric.name));
    names.extend(constraints.flat_map(|constraint| &constraint.metrics).map(String::as_str));
    names.retain(|&name| {
        let is_of_a_team = policies.defined_metric(name).is_some_and(|metric| metric.span.team().is_some());
        let is_a_parameter = policies.inventory.contains_key(&(Section::Parameters, name.into()));
        !(name.is_empty() || is_of_a_team || is_a_parameter || name.parse::<Builtin>().is_ok())
    });
    let built_in = <Builtin as VariantArray>::VARIANTS.iter().filter(|metric| metric.activity().is_some());
    names.into_iter().map(String::from).chain(built_in.map(Builtin::to_string)).collect()
}

pub fn functions(policies: &PolicySet) -> Vec<String> {
    Synthesis::VARIANTS.iter().copied().chain(defined(policies, Section::Functions)).map(String::from).collect()
}

pub fn parameters(policies: &PolicySet) -> Vec<String> {
    let own = defined(policies, Section::Parameters).filter(|name| can_be_mentioned(policies, name));
    Builtin::PARAMETERS.into_iter().chain(own).map(String::from).collect()
}

pub fn targets(policies: &PolicySet) -> Vec<String> {
    let own = policies.targets.iter().filter(|target| target.common.team().is_none());
    own.map(|target| target.common.name.to_string()).collect()
}

fn defined(policies: &PolicySet, section: Section) -> impl Iterator<Item = &str> {
    policies.names(section).map(|name| &**name).filter(|name| policies.team_of(name).is_none())
}

/// An expression takes a word such as `loop` or `true` for a part of the language.
fn can_be_mentioned(policies: &PolicySet, name: &str) -> bool {
    let span = Span::new(&SourceFile::new(SourceFile::EXPRESSION, name), 0..name.len());
    let script = policies.sandboxes.of(None).compile(name, &span, &[], &Report::default());
    script.is_some_and(|script| script.mentions.iter().any(|mention| mention.name == name))
}
