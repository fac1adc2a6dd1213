//! The plots of a policy's page, from the stored history.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use maud::{Markup, html};

use super::links;
use crate::decision::Decision;
use crate::engine::{Snapshot, States};
use crate::host::now;
use crate::host::store::{DecisionQuery, History, LaneId, ReadError, Stretch, restore};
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
        self.draw_ticks(&shown, &mut figures, range)?;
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
                (figure.render(to, |labels| html! {
                    a href=(links::instance(other.kind, &other.common.name, labels)) { (labels) }
                }))
            }
            @if let Some(time) = marked_from {
                p.muted { "Only the last " (MOST_MARKED) " decisions are drawn, from " (html::moment(time)) " on." }
            }
        };
        Ok((plots, decisions))
    }

    fn draw_ticks(&self, shown: &[Policy], figures: &mut [Figure], range: (Time, Time)) -> Result<(), ReadError> {
        let mut lanes = BTreeSet::<LaneId>::new();
        for &policy in shown.iter().filter(|policy| policy.kind.ticks()) {
            lanes.extend(self.store.lanes_of(policy)?);
        }
        let mut definitions = Definitions {
            store: self.store,
            present: Snapshot::empty(self.policies.clone()),
            earlier: BTreeMap::new(),
        };
        for lane @ (_, every) in &lanes {
            self.store.trace(lane, range, shown, |stretch| {
                for (&policy, figure) in shown.iter().zip(&mut *figures) {
                    match stretch {
                        Stretch::Tick { time, lasts, states, set } => {
                            definitions.draw(figure, policy, states, set, (time, lasts));
                        }
                        Stretch::Rollup(rollup) => figure.note_rollup(rollup, *every, policy),
                    }
                }
            })?;
            for figure in &mut *figures {
                figure.close(range.1);
            }
        }
        Ok(())
    }
}

/// A stored state is drawn by the definition of its own time, since where a threshold lies depends on the margins.
struct Definitions<'a> {
    store: &'a History,
    present: Snapshot,
    /// By the hash of their set. None if it no longer loads. Beyond as many as the store keeps compiled, the thresholds
    /// of earlier definitions are left out.
    earlier: BTreeMap<String, Option<Snapshot>>,
}

impl Definitions<'_> {
    fn draw(
        &mut self,
        figure: &mut Figure,
        policy: Policy,
        states: &States,
        set: &str,
        (time, lasts): (Time, Duration),
    ) {
        let fits = |snapshot: &Snapshot| has_definition(&snapshot.policies, policy, states);
        let is_known = fits(&self.present) || self.earlier.values().flatten().any(fits);
        if !is_known && self.earlier.len() < History::MOST_COMPILED {
            self.earlier.entry(set.into()).or_insert_with(|| self.store.policies_named(set, time).map(Snapshot::empty));
        }
        let earlier = self.earlier.values_mut().flatten().find(|earlier| fits(earlier));
        let snapshot = earlier.filter(|_| !fits(&self.present)).unwrap_or(&mut self.present);
        let policies = snapshot.policies.clone();
        if let Some(policy) = policies.find(policy.kind, &policy.common.name)
            && restore(snapshot, policy, states).is_some()
            && snapshot.ticked(policy).is_some()
        {
            figure.note(time, lasts, snapshot, policy);
        }
    }
}

/// Whether a set has the definition that a policy's stored state comes from, as far as that matters to a plot.
fn has_definition(policies: &PolicySet, Policy { kind, common, .. }: Policy, states: &States) -> bool {
    let Some(Policy { index, .. }) = policies.find(kind, &common.name) else { return false };
    match kind {
        Kind::Rule => states.rules.get(&common.name).is_none_or(|then| then.is_of(&policies.rules[index])),
        Kind::Watchdog => states
            .watchdogs
            .get(&common.name)
            .is_none_or(|then| then.fingerprint == policies.watchdogs[index].fingerprint),
        Kind::Target | Kind::Alert | Kind::Pool | Kind::Share => true,
    }
}

/// The policy, and then a rule's target or a target's first rules.
fn with_partners<'a>(policies: &'a PolicySet, policy: Policy<'a>) -> Vec<Policy<'a>> {
    let mut all = vec![policy];
    all.extend(views::target_of(policies, policy));
    all.extend(views::rules_of(policies, policy).take(MOST_PLOTTED));
    all
}
