//! The decision history, newest first.

use std::collections::BTreeMap;

use maud::{Markup, html};
use strum::VariantNames;

use super::filters::Filters;
use super::links;
use super::turn::in_turn;
use super::widgets::{options, search_field};
use crate::decision::Decision;
use crate::engine::Snapshot;
use crate::host::api::options::Parameters;
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::host::store::DecisionQuery;
use crate::html;
use crate::metrics::Name;
use crate::policy::{EventKind, Kind, Policy};
use crate::views::{self, Entry, Search};

pub async fn view(api: &Api, parameters: &Parameters) -> Result<Markup, Refusal> {
    let snapshot = api.snapshot();
    let policies = &snapshot.policies;
    let mut filters = Filters::new(parameters, &["search", "kind", "name", "team", "event", "label", "to", "after"]);
    let (kind, event) = (filters.choice("kind", Kind::ALL), filters.get::<EventKind>("event"));
    let name = filters.text("name");
    let named: Vec<Policy> = Kind::ALL
        .into_iter()
        .filter(|&own| kind.is_none_or(|kind| kind == own))
        .filter_map(|kind| policies.find(kind, name))
        .collect();
    // A name that no policy decides under is searched for: it may be a part of one, or a rule that only votes.
    let is_decider = named.iter().any(|&policy| views::target_of(policies, policy).is_none());
    let typed = [filters.text("search"), if is_decider { "" } else { name }, &filters.labels().to_string()].join(" ");
    let search = filters.search(&typed);
    let query = DecisionQuery {
        name: is_decider.then(|| name.into()),
        team: filters.choice("team", policies.teams.iter()).map(ToString::to_string),
        event,
        to: filters.until("to"),
        after: filters.get("after"),
        newest_first: true,
        limit: links::PAGE,
        // What a rule asks of its target is that target's decision.
        kind: kind.filter(|&kind| kind != Kind::Rule),
        ..DecisionQuery::default()
    };
    let mut finder = Finder { snapshot: &snapshot, search: &search, lacking: BTreeMap::new() };
    let is_wanted = |decision: &Decision| {
        let comes_from_a_rule = || decision.kind == Kind::Rule || winning_rule(&snapshot, decision).is_some();
        (kind != Some(Kind::Rule) || comes_from_a_rule()) && finder.finds(decision)
    };
    let page = in_turn(|| api.host.history.search_decisions(&query, is_wanted)).await?;
    let after = |cursor: &str| links::changed("decisions", parameters, "after", cursor);
    Ok(html! {
        h1 { "Decisions" @if is_decider { span.muted { " of " } (name) } }
        form.bar {
            (search_field(typed.trim(), "Search names, labels, jobs, metrics and reasons"))
            input name="to" value=(filters.text("to")) aria-label="Until" placeholder="Until: 03:12, or 2h ago as 2h";
            select name="kind" aria-label="Kind" { (options(Kind::ALL, Some("all kinds"), kind.map_or("", Into::into))) }
            select name="event" aria-label="Event" {
                (options(EventKind::VARIANTS, Some("all events"), &filters.text("event").to_lowercase()))
            }
            @if !policies.teams.is_empty() {
                select name="team" aria-label="Team" {
                    (options(policies.teams.iter(), Some("all teams"), query.team.as_deref().unwrap_or_default()))
                }
            }
            @if is_decider { input type="hidden" name="name" value=(name); }
        }
        div #rows data-live {
            (filters.faults())
            // An empty table says that there are none, which only a search of the whole history can know.
            @if !page.decisions.is_empty() || (query.after.is_none() && page.stopped_at.is_none()) {
                (html::decisions(&page.decisions, links::policy))
            } @else if page.stopped_at.is_none() {
                p.muted { "No older decision matches." }
            }
            @if let Some(time) = page.stopped_at {
                p #stopped .card role="status" {
                    "The search has looked back as far as " (html::moment(time)) " UTC. Older decisions may match."
                }
            }
            nav.bar aria-label="Pages" {
                @if query.after.is_some() { a href=(after("")) { "Newest" } }
                @if let Some(next) = page.next {
                    a rel="next" href=(after(&next.to_string())) {
                        @if page.stopped_at.is_some() { "Search further back" } @else { "Older" }
                    }
                }
            }
            div #reach { @for reach in api.host.history.reach() { p.muted { (reach) } } }
        }
    })
}

/// A target's reason begins with the name of the rule whose vote won.
fn winning_rule<'a>(snapshot: &Snapshot, decision: &'a Decision) -> Option<&'a str> {
    let first_word = decision.reason.split([' ', '{']).next()?;
    (decision.kind == Kind::Target && snapshot.policies.find(Kind::Rule, first_word).is_some()).then_some(first_word)
}

struct Finder<'a> {
    snapshot: &'a Snapshot,
    search: &'a Search,
    /// The terms that a policy's definition and present health lack, for its decisions without labels and with them.
    lacking: BTreeMap<(Kind, Name, bool), Search>,
}

impl Finder<'_> {
    fn finds(&mut self, decision: &Decision) -> bool {
        let Finder { snapshot, search, .. } = *self;
        let has_labels = !decision.labels.is_empty();
        let of_policy = || {
            let policy = snapshot.policies.find(decision.kind, &decision.name);
            policy.map(|policy| Entry::new(snapshot, policy).of_decisions(has_labels)).unwrap_or_default()
        };
        let key = (decision.kind, decision.name.clone(), has_labels);
        let lacking = self.lacking.entry(key).or_insert_with(|| search.beyond(of_policy));
        lacking.finds(|| views::decision_text(decision, winning_rule(snapshot, decision)))
    }
}
