//! The plots of a policy's page, from the stored history.

use std::collections::BTreeSet;
use std::sync::Arc;

use maud::{Markup, html};

use super::links;
use crate::decision::Decision;
use crate::engine::Snapshot;
use crate::host::now;
use crate::host::store::{DecisionQuery, History, ReadError};
use crate::html::{self, Figure};
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, PolicySet};
use crate::time::{Duration, Time};
use crate::views;

/// Instances with a plot of their own, and rules that are plotted with their target.
const MOST_PLOTTED: usize = 4;
/// The newest decisions that go into the plots.
const MOST_MARKED: usize = 5_000;

pub struct Past<'a> {
    pub store: &'a History,
    pub policies: &'a Arc<PolicySet>,
    pub filter: &'a Labels,
}

impl Past<'_> {
    /// The plots of a policy and of those that it works with, and its latest decisions, newest first. The
    /// `first` of its instances get plots of their own.
    pub fn recall(
        &self,
        policy: Policy,
        span: Duration,
        first: &[Labels],
    ) -> Result<(Markup, Vec<Decision>), ReadError> {
        let Past { store, policies, filter } = *self;
        let shown = with_partners(policies, policy);
        let to = now();
        let decider = views::decider(policies, policy);
        let (decisions, older) = store.decisions(&DecisionQuery {
            kind: Some(decider.kind),
            name: Some(decider.common.name.to_string()),
            newest_first: true,
            limit: MOST_MARKED,
            ..DecisionQuery::default()
        })?;
        let oldest = decisions.last().map(|oldest| oldest.time);
        let marked_from = older.and(oldest).filter(|&time| time > to - span);
        let begins = if policy.kind.ticks() { store.frames_begin()? } else { oldest };
        let range = (begins.unwrap_or(Time::MIN).clamp(to - span, to), to);
        let figure = |&other: &Policy| {
            let first = if other.kind == policy.kind { first } else { &[] };
            Figure::new(policies, other, range, MOST_PLOTTED).focus(filter, first.iter().cloned())
        };
        let mut figures: Vec<Figure> = shown.iter().map(figure).collect();
        let lanes = shown.iter().filter(|policy| policy.kind.ticks()).map(|policy| policy.common.every);
        for every in lanes.collect::<BTreeSet<_>>() {
            store.sample_frames((&policy.common.stream, every), range, |time, lasts, states| {
                let snapshot = Snapshot::of(policies.clone(), states);
                for (&policy, figure) in shown.iter().zip(&mut figures) {
                    if snapshot.ticked(policy).is_some() {
                        figure.note(time, lasts, &snapshot, policy);
                    }
                }
            })?;
        }
        // A group's rank lasts from before the plot begins.
        let is_drawn =
            |decision: &&Decision| decision.time <= to && (decision.time >= range.0 || decision.kind == Kind::Share);
        for decision in decisions.iter().rev().filter(is_drawn) {
            for figure in &mut figures {
                figure.decide(decision);
            }
        }
        let plots = html! {
            @for (other, figure) in shown.iter().zip(figures) {
                @if other.kind != policy.kind {
                    h2 { span.muted { (other.kind) } " " (links::policy(other.kind, &other.common.name)) }
                }
                (figure.render(to))
            }
            @if let Some(time) = marked_from {
                p.muted { "Only the last " (MOST_MARKED) " decisions are drawn, from " (html::moment(time)) " on." }
            }
        };
        Ok((plots, decisions))
    }
}

/// The policy, and then a rule's target or a target's first rules.
fn with_partners<'a>(policies: &'a PolicySet, policy: Policy<'a>) -> Vec<Policy<'a>> {
    let mut all = vec![policy];
    all.extend(views::target_of(policies, policy));
    all.extend(views::rules_of(policies, policy).take(MOST_PLOTTED));
    all
}
