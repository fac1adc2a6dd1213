//! A replay as one page of HTML that needs nothing else. Its size does not grow with the data.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::sync::Arc;

use maud::{PreEscaped, html};

use super::Range;
use crate::decision::Decision;
use crate::engine::Snapshot;
use crate::html::{self, Figure};
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::time::Time;

const MOST_POLICIES: usize = 60;
/// Instances with a plot of their own: of one policy, and of all.
const MOST_INSTANCES: usize = 8;
const MOST_PLOTS: usize = 120;
/// How many decisions are listed from each end.
const LISTED: usize = 100;
const NOTHING_FROM_OUTSIDE: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub struct Report {
    policies: Arc<PolicySet>,
    figures: Vec<Figure>,
    /// The figures that show each policy's decisions.
    followers: BTreeMap<(Kind, Name), Vec<usize>>,
    first: Vec<Decision>,
    last: VecDeque<Decision>,
    decisions: usize,
}

/// Each target after its rules, and then all else.
fn in_order(policies: &PolicySet) -> impl Iterator<Item = Policy<'_>> {
    let rule = |&index: &usize| Policy { kind: Kind::Rule, index, common: &policies.rules[index].common };
    let targets = policies.of_kind(Kind::Target);
    let others = policies.all().filter(|policy| match policy.kind {
        Kind::Rule => policies.rules[policy.index].target.is_none(),
        kind => kind != Kind::Target,
    });
    targets.flat_map(move |target| policies.targets[target.index].rules.iter().map(rule).chain([target])).chain(others)
}

impl Report {
    pub fn new(policies: Arc<PolicySet>, Range { from, to }: Range) -> Report {
        let shown: Vec<Policy> = in_order(&policies).take(MOST_POLICIES).collect();
        let most = (MOST_PLOTS / shown.len().max(1)).min(MOST_INSTANCES);
        let figures: Vec<_> = shown.iter().map(|&policy| Figure::new(&policies, policy, (from, to), most)).collect();
        let mut followers = BTreeMap::<_, Vec<usize>>::new();
        for (position, figure) in figures.iter().enumerate() {
            followers.entry(figure.decider.clone()).or_default().push(position);
        }
        Report { policies, figures, followers, first: Vec::new(), last: VecDeque::new(), decisions: 0 }
    }

    pub fn note(&mut self, now: Time, ticked: Option<&Snapshot>, decisions: &[Decision]) {
        if let Some(snapshot) = ticked {
            for (policy, figure) in in_order(&self.policies).zip(&mut self.figures) {
                if snapshot.ticked(policy) == Some(now) {
                    figure.note(now, policy.common.every, snapshot);
                }
            }
        }
        for decision in decisions {
            let followers = self.followers.get(&(decision.kind, decision.name.clone()));
            followers.into_iter().flatten().for_each(|&position| self.figures[position].decide(decision));
            self.decisions += 1;
            if self.first.len() < LISTED {
                self.first.push(decision.clone());
            } else {
                self.last.drain(..(self.last.len() + 1).saturating_sub(LISTED));
                self.last.push_back(decision.clone());
            }
        }
    }

    pub fn render(self, Range { from, to }: Range, summary: &impl Display, warnings: &[String]) -> String {
        let Report { policies, figures, first, last, decisions, .. } = self;
        let (all, plotted) = (policies.all().count(), figures.len());
        let head = html! {
            meta http-equiv="Content-Security-Policy" content=(NOTHING_FROM_OUTSIDE);
            style { (PreEscaped(html::STYLE)) }
        };
        let body = html! {
            header { nav {
                b { "Trimtab" } a href="#plots" { "Plots" }
                a href="#decisions" { "Decisions" } a href="#summary" { "Summary" }
            } }
            main {
                h1 #plots { "Replay" }
                p.muted { "From " (html::moment(from)) " to " (html::moment(to)) " UTC. Decisions: " (decisions) "." }
                @for warning in warnings { p.card.bad { "Warning: " (warning) } }
                @if plotted < all {
                    p.card { "The first " (plotted) " of " (all) " policies are plotted. The summary covers them all." }
                }
                @for (policy, figure) in in_order(&policies).zip(figures) {
                    section {
                        h2 { span.muted { (policy.kind) } " " (policy.common.name) }
                        (html::purpose(&policies, policy))
                        (figure.render(to))
                    }
                }
                h2 #decisions { "Decisions" }
                @if decisions > 2 * LISTED {
                    p.muted {
                        "The first and the last " (LISTED) " of " (decisions) ". "
                        code { "--format json" } " lists them all."
                    }
                }
                (html::decisions(first.iter().chain(&last), |_, name| html! { (name) }))
                h2 #summary { "Summary" }
                div.card { pre { (summary) } }
            }
        };
        html::document("Trimtab replay", head, body)
    }
}
