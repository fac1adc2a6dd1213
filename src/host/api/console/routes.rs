//! The route table.

use maud::{Markup, html};

use super::catalog::Rolls;
use super::filters::Filters;
use super::links;
use super::turn::in_turn;
use super::widgets::search_field;
use crate::engine::{Route, Routes, Snapshot};
use crate::host::api::options::Parameters;
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::html;
use crate::views::{Entry, Page, Search};

pub async fn view(api: &Api, parameters: &Parameters) -> Result<Markup, Refusal> {
    let mut filters = Filters::new(parameters, &["search", "page"]);
    let (typed, page) = (filters.text("search"), filters.page("page"));
    let (search, snapshot) = (filters.search(typed), api.snapshot());
    let routes = in_turn(|| {
        let rolls = Rolls::new(api, &snapshot);
        let all = Routes::table(&snapshot.policies).into_iter();
        Vec::from_iter(all.filter(|route| search.is_empty() || finds(&search, route, &snapshot, &rolls)))
    })
    .await;
    let page = Page::of(&routes, links::PAGE, page, |route| route);
    let rows = html! {
        @for Route { metric, kind, policy, stream } in &page.rows {
            tr {
                td { code { (metric) } } td { span.muted { (kind) } " " (links::policy(*kind, policy)) } td { (stream) }
            }
        }
    };
    Ok(html! {
        h1 { "Routes" }
        p.muted { "A sample goes once to each stream that reads its metric. A defined metric is listed as its inputs." }
        form.bar { (search_field(typed, "Search metrics, policies, labels and streams")) }
        div #rows data-live {
            (filters.faults())
            (html::table(&["Metric", "Policy", "Stream"], rows))
            (links::pager("routes", parameters, "page", &page))
        }
    })
}

fn finds(search: &Search, route: &Route, snapshot: &Snapshot, rolls: &Rolls) -> bool {
    let Route { metric, kind, policy: name, stream } = route;
    let Some(policy) = snapshot.policies.find(*kind, name) else { return false };
    let lacking = search.beyond(|| format!("{metric} {stream}"));
    Entry::of_route(snapshot, policy, metric).find(&lacking, || rolls.of(policy)).is_some()
}
