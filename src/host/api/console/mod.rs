//! The web console. The shell holds no data and needs no token; its script fetches each view as HTML, with the token.

mod catalog;
mod changes;
mod choices;
mod controls;
mod destination;
mod draft;
mod filters;
mod history;
mod links;
mod new_rule;
mod overview;
mod past;
mod policy;
mod preview;
mod routes;
mod turn;
mod verdict;
mod widgets;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use maud::{Markup, html};

use super::options::Parameters;
use super::refusal::Refusal;
use super::state::Api;
use crate::html;

const NOTHING_FROM_OUTSIDE: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn shell() -> Router<Api> {
    Router::new()
        .route("/", get(async || serve("text/html", page())))
        .route("/console/style.css", get(async || serve("text/css", html::STYLE)))
        .route("/console/script.js", get(async || serve("text/javascript", include_str!("script.js"))))
        .route("/console/form.css", get(async || serve("text/css", include_str!("form.css"))))
        .route("/console/form.js", get(async || serve("text/javascript", include_str!("form.js"))))
        .route("/console/controls.js", get(async || serve("text/javascript", include_str!("controls.js"))))
}

pub fn views() -> Router<Api> {
    Router::new().route("/console/views/{view}", get(view))
}

/// It shows the text of policies, which is for the administrator alone.
pub fn changes() -> Router<Api> {
    let view = async |State(api): State<Api>, parameters: Parameters| framed(&api, changes::view(&api, &parameters));
    Router::new().route("/console/views/changes", get(view))
}

async fn view(
    State(api): State<Api>,
    Path(view): Path<String>,
    parameters: Parameters,
) -> Result<impl IntoResponse, Refusal> {
    let markup = match &*view {
        "overview" => overview::view(&api, &parameters).await,
        "decisions" => history::view(&api, &parameters).await,
        "routes" => routes::view(&api, &parameters).await,
        "new" => new_rule::view(&api, &parameters).await,
        kind => match kind.parse() {
            Ok(kind) => policy::view(&api, kind, &parameters).await,
            Err(_) => Err(Refusal::missing("there is no such page")),
        },
    };
    Ok(framed(&api, markup?))
}

fn framed(api: &Api, view: Markup) -> impl IntoResponse + use<> {
    serve("text/html", html! { (changes::rollbacks(api)) (view) }.into_string())
}

fn serve<T: IntoResponse>(media: &str, body: T) -> impl IntoResponse + use<T> {
    let fixed = [
        (header::CONTENT_SECURITY_POLICY, NOTHING_FROM_OUTSIDE),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (fixed, [(header::CONTENT_TYPE, format!("{media}; charset=utf-8"))], body)
}

fn page() -> String {
    let head = html! {
        link rel="stylesheet" href="console/style.css";
        link rel="stylesheet" href="console/form.css";
        script defer src="console/script.js" {}
        script type="module" src="console/form.js" {}
        script type="module" src="console/controls.js" {}
    };
    let body = html! {
        header { nav {
            b { "Trimtab" }
            a href="#overview" { "Overview" }
            a href="#decisions" { "Decisions" }
            a href="#changes" { "Changes" }
            a href="#routes" { "Routes" }
            a href="#new" { "New rule" }
        } }
        main {
            noscript { p.card.bad { "The console needs JavaScript. " code { "trimtab status" } " does not." } }
            p #problem .card.bad role="alert" hidden {}
            p #outcome .card.down role="status" hidden {}
            form #login hidden {
                h1 { "This host needs a token" }
                p.muted { "One from its token file or its push token file. It is kept until this tab closes." }
                div.bar {
                    input type="password" name="token" aria-label="Token" required pattern="[ -~]+" autocomplete="off";
                    button { "Sign in" }
                }
            }
            div #view {}
        }
        p #age hidden {}
        (controls::dialog())
    };
    html::document("Trimtab", head, body)
}
