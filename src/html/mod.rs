//! What the console and the report share: plots, tables and a style sheet. Maud escapes all text that goes in.

mod axes;
mod chart;
mod figure;
mod plot;
mod svg;

pub use chart::Chart;
pub use figure::Figure;
use maud::{DOCTYPE, Markup, html};

use crate::decision::{Decision, Detail};
use crate::policy::{Kind, Policy, PolicySet, Share, zone};
use crate::time::Time;

pub const STYLE: &str = include_str!("style.css");

pub fn document(title: &str, head: Markup, body: Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                // Or the browser would ask for one.
                link rel="icon" href="data:,";
                (head)
            }
            body { (body) }
        }
    };
    document.into_string()
}

pub fn moment(time: Time) -> Markup {
    html! { time datetime=(time.timestamp()) { (time.timestamp().strftime("%Y-%m-%d %H:%M:%S")) } }
}

/// What a policy is for, and for a rule what it reads and where it rests.
pub fn purpose(policies: &PolicySet, Policy { kind, index, common }: Policy) -> Markup {
    html! {
        @if let Some(description) = &common.notes().description { p { (description) } }
        @if let Some(rule) = policies.rules.get(index).filter(|_| kind == Kind::Rule) {
            p.muted {
                "Reads " code { (policies[rule.reading]) } " every " (common.every) ". "
                @if rule.track.is_some() { "Goal: " } @else { "Equilibrium zone: " } code { (zone(rule)) }
            }
        }
    }
}

/// A table that becomes a list on a narrow screen.
pub fn table(heads: &[&str], rows: Markup) -> Markup {
    html! { table { thead { tr { @for head in heads { th { (head) } } } } tbody { (rows) } } }
}

/// `name` says how a policy's name is shown.
pub fn decisions<'a>(decisions: impl IntoIterator<Item = &'a Decision>, name: impl Fn(Kind, &str) -> Markup) -> Markup {
    let rows = html! {
        @for decision in decisions {
            tr {
                td.tight { (moment(decision.time)) }
                td { span.muted { (decision.kind) } " " (name(decision.kind, &decision.name)) " " (decision.labels) }
                td {
                    span class={ "event " (svg::tone(decision.event)) } { (decision.event) } (decision.detail)
                    @if let Detail::Ticket { group: Some(group), .. } = &decision.detail {
                        span.muted { " " (Share::LABEL) "=" (format!("{group:?}")) }
                    }
                }
                td.wide.muted { (decision.reason) }
            }
        }
    };
    if rows.0.is_empty() {
        return html! { p.muted { "No decisions." } };
    }
    table(&["Time (UTC)", "Policy", "Decision", "Why"], rows)
}
