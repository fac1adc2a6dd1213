//! The route table.

use maud::{Markup, html};

use super::links;
use super::turn::in_turn;
use crate::engine::{Route, Routes};
use crate::host::api::options::{Options, Parameters};
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::html;

pub async fn view(api: &Api, parameters: &Parameters) -> Result<Markup, Refusal> {
    let given = Options::new(parameters, &["search", "page"])?;
    let (search, page) = (given.text("search").unwrap_or_default(), given.get("page")?);
    let mut routes = Vec::from_iter(in_turn(|| Routes::table(&api.host.loaded().policies)).await);
    routes.retain(|route| links::finds(search, || format!("{} {} {}", route.metric, route.policy, route.stream)));
    let (routes, pager) = links::paged("routes", parameters, page, &routes);
    let rows = html! {
        @for Route { metric, kind, policy, stream } in routes {
            tr {
                td { code { (metric) } } td { span.muted { (kind) } " " (links::policy(*kind, policy)) } td { (stream) }
            }
        }
    };
    Ok(html! {
        h1 { "Routes" }
        p.muted { "A sample goes once to each stream that reads its metric. A defined metric is listed as its inputs." }
        form.bar {
            input type="search" name="search" value=(search) aria-label="Search"
                placeholder="Search metrics, policies and streams";
        }
        div #rows data-live { (html::table(&["Metric", "Policy", "Stream"], rows)) (pager) }
    })
}
