//! A replay as one page of HTML that needs nothing else. Its size does not grow with the data.

use std::collections::BTreeMap;
use std::sync::Arc;

use maud::{PreEscaped, html};

use super::excerpt::Excerpt;
use super::model::ServedInterval;
use super::service_report::ServiceReport;
use super::{Range, Replay, Summary, Tick};
use crate::html::{self, Figure};
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::views;

const MOST_POLICIES: usize = 60;
/// Instances with a plot of their own: of one policy, and of all.
const MOST_INSTANCES: usize = 8;
const MOST_PLOTS: usize = 120;
/// How many decisions are listed from each end.
const LISTED: usize = 100;
pub(super) const NOTHING_FROM_OUTSIDE: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub struct HtmlReport {
    policies: Arc<PolicySet>,
    figures: Vec<Figure>,
    /// The figures that show each policy's decisions.
    followers: BTreeMap<(Kind, Name), Vec<usize>>,
    /// By the position of the target, for those that have a model.
    services: BTreeMap<usize, ServiceReport>,
    decisions: Excerpt,
}

/// Each target after its rules, and then all else.
fn in_order(policies: &PolicySet) -> impl Iterator<Item = Policy<'_>> {
    let with_rules = |target| views::rules_of(policies, target).chain([target]);
    let others = policies.all().filter(|&policy| views::decider(policies, policy).kind != Kind::Target);
    policies.of_kind(Kind::Target).flat_map(with_rules).chain(others)
}

impl HtmlReport {
    pub fn new(replay: &Replay) -> HtmlReport {
        let (policies, Range { from, to }) = (replay.policies.clone(), replay.range);
        let shown: Vec<Policy> = in_order(&policies).take(MOST_POLICIES).collect();
        let most = (MOST_PLOTS / shown.len().max(1)).min(MOST_INSTANCES);
        let figures: Vec<_> = shown.iter().map(|&policy| Figure::new(&policies, policy, (from, to), most)).collect();
        let mut followers = BTreeMap::<_, Vec<usize>>::new();
        for (position, figure) in figures.iter().enumerate() {
            followers.entry(figure.decider.clone()).or_default().push(position);
        }
        let modelled = shown
            .iter()
            .filter(|policy| policy.kind == Kind::Target && replay.models[policy.index].binding().is_some());
        let services = modelled.map(|target| (target.index, ServiceReport::new(replay.range))).collect();
        HtmlReport { policies, figures, followers, services, decisions: Excerpt::new(LISTED) }
    }

    pub fn note(&mut self, tick: &Tick) {
        let now = tick.now;
        for own in tick.served.chunk_by(ServedInterval::goes_with) {
            if let Some(service) = self.services.get_mut(&own[0].target) {
                service.note(own);
            }
        }
        if let Some(snapshot) = tick.snapshot() {
            for (policy, figure) in in_order(&self.policies).zip(&mut self.figures) {
                if snapshot.ticked(policy) == Some(now) {
                    figure.note(now, policy.common.every, snapshot, policy);
                }
            }
        }
        for decision in &tick.effects.decisions {
            let followers = self.followers.get(&(decision.kind, decision.name.clone()));
            for &position in followers.into_iter().flatten() {
                self.figures[position].decide(decision);
            }
            self.decisions.push(decision.clone());
        }
    }

    pub fn render(self, Range { from, to }: Range, summary: &Summary, warnings: &[String]) -> String {
        let HtmlReport { policies, figures, mut services, decisions, .. } = self;
        let mut service = |target: usize| Some(services.remove(&target)?.render(to, &summary.service(target)?));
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
                p.muted { "From " (html::moment(from)) " to " (html::moment(to)) " UTC. Decisions: " (decisions.count) "." }
                @for warning in warnings { p.card.bad { "Warning: " (warning) } }
                @if plotted < all {
                    p.card { "The first " (plotted) " of " (all) " policies are plotted. The summary covers them all." }
                }
                @for (policy, figure) in in_order(&policies).zip(figures) {
                    section {
                        h2 { span.muted { (policy.kind) } " " (policy.common.name) }
                        (html::purpose(&policies, policy))
                        (figure.render(to, |labels| html! { (labels) }))
                        @if policy.kind == Kind::Target { (service(policy.index).unwrap_or_default()) }
                    }
                }
                h2 #decisions { "Decisions" }
                @if decisions.left_out() > 0 {
                    p.muted {
                        "The first and the last " (LISTED) " of " (decisions.count) ". "
                        code { "--format json" } " lists them all."
                    }
                }
                (html::decisions(decisions.first.iter().chain(&decisions.last), |_, name| html! { (name) }))
                h2 #summary { "Summary" }
                div.card { pre { (summary) } }
            }
        };
        html::document("Trimtab replay", head, body)
    }
}
