//! `explain` for pools and shares. It asks the desk itself, since a snapshot has no tickets.

use std::collections::BTreeSet;

use super::kinds::{PolicyView, PoolView, ShareView};
use super::listing::{Jobs, Pick, list, list_jobs};
use super::{Account, Explanation, Health, Search};
use crate::admission::{Desk, UnlistedGroup};
use crate::decision::Decision;
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, Share};
use crate::time::Time;

/// Explains a pool or a share. For a pool, `filter` picks jobs: by their labels, or by `job` for the name.
pub fn explain_desk(desk: &Desk, now: Time, Policy { kind, index, common }: Policy, filter: &Labels) -> Explanation {
    let (mut instances, more) = if kind == Kind::Share {
        (explain_share(desk, now, &desk.policies().shares[index], filter), 0)
    } else {
        explain_pool(desk, now, &common.name, filter)
    };
    if instances.is_empty() {
        instances.push(Account::of_nothing(filter, "it has nothing with these labels"));
    }
    Explanation {
        kind,
        name: common.name.clone(),
        time: Some(now),
        instances,
        more,
        notes: Vec::new(),
        inputs: Vec::new(),
    }
}

fn accounts<'a, V: PolicyView<'a>>(view: &V, filter: &Labels) -> impl Iterator<Item = Account> {
    let chosen = view.instances().filter(|(labels, _)| filter.is_subset_of(labels));
    chosen.map(|(labels, instance)| Account::of(view, labels, instance))
}

/// The accounts of its groups, and then of those that jobs named but it does not list.
fn explain_share(desk: &Desk, now: Time, share: &Share, filter: &Labels) -> Vec<Account> {
    let (groups, unlisted) = (desk.ranking(now, share), desk.unlisted(now, share));
    let of_unlisted = unlisted.iter().map(explain_unlisted).filter(|account| filter.is_subset_of(&account.labels));
    accounts(&ShareView::new(&groups, &unlisted), filter).chain(of_unlisted).collect()
}

fn explain_unlisted(UnlistedGroup { group, last_seen, .. }: &UnlistedGroup) -> Account {
    Account {
        labels: Labels::new([(Share::LABEL, &**group)]).unwrap_or_default(),
        health: Health::Fine,
        outcome: "not listed".into(),
        why: format!("The share has no such group, so its jobs count as `other`. One was last seen at {last_seen}."),
        details: Vec::new(),
    }
}

/// The accounts of its partitions, its waiting jobs and its running jobs, and how many are left out.
fn explain_pool(desk: &Desk, now: Time, pool: &str, filter: &Labels) -> (Vec<Account>, usize) {
    let pick = Pick { labels: filter, search: &Search::default() };
    let partitions = list(&PoolView::named(&desk.view(now), pool), pick, &BTreeSet::new(), 1).page;
    let Jobs { waiting, running, .. } = list_jobs(&desk.roll(pool).into_jobs(), pick, [1, 1]).explain(desk, now, pool);
    let total = partitions.total + waiting.total + running.total;
    let shown: Vec<Account> = [partitions, waiting, running].into_iter().flat_map(|page| page.rows).collect();
    let more = total - shown.len();
    (shown, more)
}

/// The past of a pool or a share is its decisions, newest first.
pub fn explain_decisions(policy: Policy, decisions: Vec<Decision>, filter: &Labels) -> Explanation {
    let account = |decision: Decision| Account {
        why: format!("{decision} at {}, as {}.", decision.time, decision.reason),
        outcome: decision.event.to_string(),
        labels: decision.labels,
        health: Health::Fine,
        details: Vec::new(),
    };
    let mut instances: Vec<Account> = decisions.into_iter().map(account).collect();
    if instances.is_empty() {
        instances.push(Account::of_nothing(filter, "no decision of it is stored from before then"));
    }
    Explanation {
        kind: policy.kind,
        name: policy.common.name.clone(),
        time: None,
        instances,
        more: 0,
        notes: Vec::new(),
        inputs: Vec::new(),
    }
}
