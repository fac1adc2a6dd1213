//! The page of one policy: how its instances stand, its recent plots and its decisions.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::filters::Filters;
use super::past::Past;
use super::turn::in_turn;
use super::widgets::{badge, search_field};
use super::{controls, links};
use crate::engine::Snapshot;
use crate::host::api::options::Parameters;
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::host::now;
use crate::html;
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, PolicySet};
use crate::time::Duration;
use crate::views::{self, Account, Entry, Instances, Jobs, Page, Pick};

const SPANS: [Duration; 6] = [
    Duration::minutes(5),
    Duration::hours(1),
    Duration::hours(6),
    Duration::hours(24),
    Duration::hours(7 * 24),
    Duration::hours(30 * 24),
];
/// So few instances stand above the plots. More get a list below them.
const MOST_ON_TOP: usize = 3;
const MOST_DECISIONS: usize = 10;

pub async fn view(api: &Api, kind: Kind, parameters: &Parameters) -> Result<Markup, Refusal> {
    let mut filters = Filters::new(parameters, &["name", "label", "search", "span", "page", "waiting", "running"]);
    let (name, typed, labels) = (filters.text("name"), filters.text("search"), filters.labels());
    let snapshot = if kind.ticks() { api.state_of(kind, name)?.0 } else { api.snapshot() };
    let policies = &snapshot.policies;
    let policy = policies.find(kind, name).ok_or_else(|| Refusal::missing(format!("there is no {kind} `{name}`")))?;
    let usual = if kind.ticks() && policy.common.every <= Duration::seconds(5) { SPANS[0] } else { SPANS[1] };
    let span = filters.get("span").unwrap_or(usual);
    let (search, pages) = (filters.search(typed), ["page", "waiting", "running"].map(|list| filters.page(list)));

    let pick = Pick { labels: &labels, search: &search };
    let (instances, jobs) = in_turn(|| find(api, &snapshot, policy, pick, pages)).await;
    let plotted = if search.is_empty() { labels.clone() } else { labels.union(&instances.shared) };
    let past = Past { store: &api.host.history, policies, filter: &plotted };
    let first: Vec<Labels> = instances.page.rows.iter().map(|account| account.labels.clone()).collect();
    api.host.store_all_ticks().await;
    let (plots, decisions) = in_turn(|| past.recall(policy, span, &first)).await?;
    let job = if kind == Kind::Pool { labels.keep(&["job".into()]) } else { Labels::default() };
    let picked = decisions.iter().filter(|decision| decision.labels.agrees_with(&plotted) && decision.has_labels(&job));
    let listed: Vec<_> = picked.take(MOST_DECISIONS).collect();

    let (health, summary) = views::standing(&snapshot, policy);
    let lists = Lists { policy, parameters };
    let is_on_top = jobs.is_none() && (1..=MOST_ON_TOP).contains(&instances.page.total);
    let is_narrowed = !labels.is_empty() || !search.is_empty();
    let is_alone = is_on_top && !is_narrowed && first.iter().all(Labels::is_empty);
    let decider = views::decider(policies, policy);
    Ok(html! {
        h1 #title data-live {
            span.muted { (kind) } " " (name) " "
            @if labels.is_empty() { (badge(health)) } @else { (labels) }
        }
        div #purpose data-live {
            (html::purpose(policies, policy))
            p.muted {
                "Defined in " code { (policy.common.span.file.name) } ". "
                (partners(policies, policy))
                @if let Some(time) = snapshot.ticked(policy).or((!kind.ticks()).then(now)) {
                    "As of " (html::moment(time)) " UTC. "
                }
                @if !labels.is_empty() { a href=(links::instance(kind, name, &Labels::default())) { "All instances" } }
            }
        }
        div #controls data-live { (controls::of_policy(&snapshot, policy, &labels)) }
        form.bar hidden[is_alone] {
            @for (name, value) in parameters.iter().filter(|(name, _)| ["name", "label", "span"].contains(&&**name)) {
                input type="hidden" name=(name) value=(value);
            }
            (search_field(typed, if jobs.is_some() { "Search queues and jobs" } else { "Search instances" }))
        }
        div #policy data-live {
            (filters.faults())
            // Only a rule, target, watchdog or alert stands as its worst instance does.
            @if !is_narrowed && (!kind.ticks() || instances.page.total == 0) {
                p.card { (summary) }
            } @else if instances.page.total == 0 {
                p.card { "No instance matches." }
            }
            @if is_on_top {
                @for account in &instances.page.rows { (lists.card(account)) }
            } @else if let (true, 1, Some(worst)) = (kind.ticks(), instances.page.number, instances.page.rows.first()) {
                (lists.card(worst))
                p.muted { "This is the worst off of " (instances.page.total) " instances, which are listed below the plots." }
            }
            @if let Some(Jobs { waiting, running, .. }) = &jobs {
                (lists.section("Queues, the longest first", "page", &instances.page))
                (lists.section("Waiting jobs", "waiting", waiting))
                (lists.section("Running jobs", "running", running))
            }
            section #plots {
                nav.bar aria-label="Span" {
                    b { "The last" }
                    @for choice in SPANS {
                        a href=(links::changed(kind.into(), parameters, "span", &choice.to_string()))
                            aria-current=[(choice == span).then_some("true")] { (choice) }
                    }
                }
                (plots)
            }
            @if jobs.is_none() && !is_on_top { (lists.section("Instances, the worst off first", "page", &instances.page)) }
            h2 { "Decisions" }
            @if listed.is_empty() && !decisions.is_empty() {
                p.muted { "None among its recent decisions." }
            } @else {
                (html::decisions(listed, links::policy))
            }
            a href=(links::address("decisions", [("kind", decider.kind.into()), ("name", &*decider.common.name)])) {
                "All its decisions"
            }
        }
    })
}

/// The instances that are picked, and of a pool the jobs too.
fn find(
    api: &Api,
    snapshot: &Snapshot,
    policy: Policy,
    pick: Pick,
    [page, waiting, running]: [usize; 3],
) -> (Instances, Option<Jobs<Account>>) {
    // Grants wait while the node is held, so it is held only to copy the roll and to explain the rows that are shown.
    let name = &policy.common.name;
    let all_jobs = (policy.kind == Kind::Pool).then(|| api.host.with_node(|node| node.desk().roll(name)).into_jobs());
    let list = |pick: Pick| {
        let jobs = all_jobs.as_ref().map(|all| views::list_jobs(all, pick, [waiting, running]));
        let none = BTreeSet::new();
        let with_jobs = jobs.as_ref().map_or(&none, |jobs| &jobs.partitions);
        (views::list_instances(snapshot, policy, pick, with_jobs, page), jobs)
    };
    let (mut instances, mut jobs) = list(pick);
    // What holds of the whole policy counts only now, or `mail` would find every instance of a rule of that name.
    let lacking = pick.search.beyond(|| Entry::new(snapshot, policy).definition());
    if instances.page.total == 0 && lacking != *pick.search {
        (instances, jobs) = list(Pick { search: &lacking, ..pick });
    }
    (instances, jobs.map(|jobs| api.host.with_node(|node| jobs.explain(node.desk(), node.now(), name))))
}

fn partners(policies: &PolicySet, policy: Policy) -> Markup {
    html! {
        @if let Some(share) = views::share_of(policies, policy) {
            "Its slots are divided by share " (links::policy(share.kind, &share.common.name)) ". "
        }
        @for pool in views::pools_of(policies, policy) {
            "It divides pool " (links::policy(pool.kind, &pool.common.name)) ". "
        }
    }
}

struct Lists<'a> {
    policy: Policy<'a>,
    parameters: &'a Parameters,
}

impl Lists<'_> {
    fn card(&self, account: &Account) -> Markup {
        html! {
            div.card { h3 { (badge(account.health)) " " (self.link(account)) " " (account.outcome) } (reasons(account)) }
        }
    }

    /// `counter` is the parameter that has the number of its page.
    fn section(&self, title: &str, counter: &str, page: &Page<Account>) -> Markup {
        let rows = html! {
            @for account in &page.rows {
                tr {
                    td.tight { (badge(account.health)) }
                    td { (self.link(account)) }
                    td.wider { b { (account.outcome) } (reasons(account)) }
                }
            }
        };
        html! {
            @if page.total > 0 {
                section id={ "list-" (counter) } {
                    h2 { (title) }
                    (html::table(&["State", "Labels", "Now"], rows))
                    (links::pager(self.policy.kind.into(), self.parameters, counter, page))
                }
            }
        }
    }

    fn link(&self, Account { labels, .. }: &Account) -> Markup {
        let address = links::instance(self.policy.kind, &self.policy.common.name, labels);
        html! { @if !labels.is_empty() { a href=(address) { (labels) } } }
    }
}

fn reasons(Account { why, details, .. }: &Account) -> Markup {
    html! { p { (why) } @if !details.is_empty() { ul.muted { @for detail in details { li { (detail) } } } } }
}
