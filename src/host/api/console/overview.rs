//! Everything at a glance, trouble first.

use maud::{Markup, html};

use super::catalog::Rolls;
use super::filters::Filters;
use super::links;
use super::turn::in_turn;
use super::widgets::{badge, options, search_field};
use crate::engine::Snapshot;
use crate::host::api::options::Parameters;
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::host::api::status;
use crate::html;
use crate::policy::Kind;
use crate::views::{self, Entry, FoundIn, Health, Page, Row, Search};

const HEALTHS: [Health; 5] = [Health::Trouble, Health::Unknown, Health::Partial, Health::Busy, Health::Fine];

/// A row that a search has found.
struct Found {
    row: Row,
    found_in: FoundIn,
}

pub async fn view(api: &Api, parameters: &Parameters) -> Result<Markup, Refusal> {
    let mut filters = Filters::new(parameters, &["search", "kind", "health", "team", "page"]);
    let (kind, health) = (filters.choice("kind", Kind::ALL), filters.choice("health", HEALTHS));
    let (typed, page, snapshot) = (filters.text("search"), filters.page("page"), api.snapshot());
    let (search, policies) = (filters.search(typed), &snapshot.policies);
    let errors = api.trigger.errors.borrow().clone();
    let render = || {
        let teams = views::teams(policies, &errors);
        let team = filters.choice("team", teams.iter().map(|team| &*team.name));
        let mut rows = views::status(&snapshot);
        rows.retain(|row| kind.is_none_or(|kind| row.kind == kind));
        rows.retain(|row| team.is_none() || row.team.as_deref() == team);
        let rolls = Rolls::new(api, &snapshot);
        let mut found: Vec<Found> = rows.into_iter().filter_map(|row| find(&search, row, &snapshot, &rolls)).collect();
        let tiles = HEALTHS.map(|tile| (tile, found.iter().filter(|found| found.row.health == tile).count()));
        found.retain(|found| health.is_none_or(|health| found.row.health == health));
        let page = Page::of(&found, links::PAGE, page, |found| line(found, typed));
        html! {
            h1 { "Overview" }
            div #troubles data-live {
                @if let Some(errors) = errors.get(&None) {
                    (failure("The last reload failed, so the last good policies keep running", errors))
                }
                @for shown in teams.iter().filter(|other| team.is_none_or(|team| *other.name == *team)) {
                    @if let Some(errors) = &shown.reload_errors { (failure(&shown.fate(), errors)) }
                }
                (troubles(api))
            }
            div #tiles .tiles data-live {
                @for (tile, count) in tiles {
                    @let (name, is_chosen) = (tile.to_string(), health == Some(tile));
                    @let address = links::changed("overview", parameters, "health", if is_chosen { "" } else { &name });
                    a class={ "tile " (if count > 0 { &name } else { "grey" }) } href=(address)
                        aria-current=[is_chosen.then_some("true")] { b { (count) } (name) }
                }
            }
            form.bar {
                (search_field(typed, "Search names, labels, metrics and states"))
                select name="kind" aria-label="Kind" { (options(Kind::ALL, Some("all kinds"), kind.map_or("", Into::into))) }
                @if !teams.is_empty() {
                    @let names = teams.iter().map(|team| &team.name);
                    select name="team" aria-label="Team" { (options(names, Some("all teams"), team.unwrap_or_default())) }
                }
                input type="hidden" name="health" value=[health];
            }
            div #rows data-live {
                (filters.faults())
                (html::table(&["State", "Kind", "Name", "Now"], html! { @for line in &page.rows { (line) } }))
                (links::pager("overview", parameters, "page", &page))
            }
        }
    };
    Ok(in_turn(render).await)
}

fn find(search: &Search, row: Row, snapshot: &Snapshot, rolls: &Rolls) -> Option<Found> {
    let found_in = match snapshot.policies.find(row.kind, &row.name) {
        Some(policy) => Entry::new(snapshot, policy).find(search, || rolls.of(policy))?,
        // A pool that was removed has a row for as long as it has jobs, but no page.
        None if search.finds(|| format!("{} {} {} {}", row.kind, row.name, row.health, row.summary)) => FoundIn::Policy,
        None => return None,
    };
    Some(Found { row, found_in })
}

fn line(Found { row, found_in }: &Found, typed: &str) -> Markup {
    html! {
        tr {
            td.tight { (badge(row.health)) }
            td.tight.muted { (row.kind) }
            td {
                (links::policy(row.kind, &row.name))
                @if row.instances > 1 { span.muted { " × " (row.instances) } }
                @if *found_in == FoundIn::Instance && (row.instances > 1 || row.kind == Kind::Pool) {
                    " · " a href=(links::address(row.kind.into(), [("name", &*row.name), ("search", typed)])) { "matches" }
                }
            }
            td.wide { (row.summary) }
        }
    }
}

fn failure(fate: &str, errors: &str) -> Markup {
    html! { div.card.bad { h3 { (fate) } pre { (errors) } } }
}

/// Those of the host itself.
fn troubles(api: &Api) -> Markup {
    let status = status::of_the_host(api);
    html! {
        @if let Some(reason) = &status.store_error {
            div.card.bad { h3 { "The state cannot be stored, so nothing is sent" } (reason) }
        }
        @if let Some(jump) = &status.clock_jump { p.card.bad { "Check the clock: " (jump) } }
        @for trouble in status.delivery_troubles() { p.card.bad { (trouble) } }
    }
}
