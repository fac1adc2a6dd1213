//! The reloads with their diffs, and the way back.

use maud::{Markup, html};
use url::form_urlencoded::Serializer;

use super::controls::Button;
use super::filters::Filters;
use super::links;
use crate::host::api::options::Parameters;
use crate::host::api::state::Api;
use crate::html;
use crate::loader::Owner;
use crate::node::{Revision, RevisionCause};
use crate::views::{Page, RolledBack};

const PAGE: usize = 10;

pub fn view(api: &Api, parameters: &Parameters) -> Markup {
    let mut filters = Filters::new(parameters, &["page"]);
    let page = filters.page("page");
    let (revisions, undo) = api.host.with_node(|node| (node.logbook().revisions(), node.logbook().undo.clone()));
    let is_change = |revision: &Revision| revision.cause != RevisionCause::Rollback && revision.changes_a_definition();
    let last_change = revisions.iter().find(|revision| is_change(revision)).map(|revision| revision.time);
    let can_undo = !undo.last.iter().any(|owner| undo.rollbacks.has(owner));
    let hash = revisions.first().map(|newest| &*newest.hash);
    let page = Page::of(&revisions, PAGE, page, |revision| {
        card(revision, hash.filter(|_| can_undo && Some(revision.time) == last_change))
    });
    html! {
        h1 { "Changes" }
        div #changes data-live {
            (filters.faults())
            @if !api.trigger.errors.borrow().is_empty() {
                p.card.bad { "An edit has failed to load, and is not listed here. The " a href="#overview" { "overview" } " has its errors." }
            }
            @for card in &page.rows { (card) }
            (links::pager("changes", parameters, "page", &page))
        }
    }
}

/// One that can be rolled back comes with the `hash` of the policies in force, so that no later change is taken for it.
fn card(revision: &Revision, hash: Option<&str>) -> Markup {
    let roll_back = Button {
        text: "Roll back",
        question: format!("Roll back the change of {}?", revision.time),
        effect: "The policies of before it run, until the files next change. The files stay as they are.",
        method: "POST",
        path: format!("rollback?hash={}", hash.unwrap_or_default()),
        fields: "",
    };
    html! {
        div.card {
            div.bar {
                span.grow { b { (html::moment(revision.time)) } " " (revision.summary()) }
                @if hash.is_some() { (roll_back) }
            }
            @if !revision.diff.is_empty() {
                pre.diff { @for line in revision.diff.lines() { span class=[tone(line)] { (line) "\n" } } }
            }
        }
    }
}

fn tone(line: &str) -> Option<&'static str> {
    if ["--- ", "+++ ", "@@ "].iter().any(|head| line.starts_with(head)) {
        return Some("muted");
    }
    match line.chars().next()? {
        '+' => Some("added"),
        '-' => Some("removed"),
        _ => None,
    }
}

/// They stand above every view.
pub fn rollbacks(api: &Api) -> Markup {
    html! {
        div #rollbacks data-live {
            @for rollback @ RolledBack { team, .. } in &*api.trigger.rollbacks.borrow() {
                div.card.up.bar { span.grow { (rollback) } (roll_forward(team)) }
            }
        }
    }
}

fn roll_forward(owner: &Owner) -> Button<'static> {
    let query = Serializer::new(String::new()).append_pair("team", owner.as_deref().unwrap_or_default()).finish();
    Button {
        text: "End the rollback",
        question: "Run the files again?".into(),
        effect: "The change that was rolled back is loaded once more.",
        method: "DELETE",
        path: format!("rollback?{query}"),
        fields: "",
    }
}
