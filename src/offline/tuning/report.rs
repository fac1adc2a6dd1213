//! The outcome as one page of HTML that needs nothing else.

use maud::{Markup, PreEscaped, html};

use super::choice::{Choice, Verdict};
use super::tables::Rows;
use super::{plot, tables, words};
use crate::html;
use crate::offline::report::NOTHING_FROM_OUTSIDE;

const STYLE: &str = ".trade-off { padding-bottom: 46px; } .trade-off .plot { height: 320px; } \
                     .trade-off circle.grey { opacity: 0.5; } p.card { white-space: pre-wrap; }";

pub fn report(choice: &Choice, diff: Option<&str>) -> String {
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(NOTHING_FROM_OUTSIDE);
        style { (PreEscaped(html::STYLE)) (PreEscaped(STYLE)) }
    };
    let holds = choice.verdict != Verdict::NoneMeetsGoal && choice.trials.meets_goals(&choice.best.later);
    let body = html! {
        header { nav { b { "Trimtab" } a href="#trade-off" { "Trade-off" } a href="#later" { "Later part" } } }
        main {
            h1 { "Tuning" }
            p.muted { (words::preamble(choice).join(" ")) }
            div.card.down[holds].bad[!holds] { @for sentence in words::conclusions(choice) { p { (sentence) } } }
            @for warning in words::warnings(choice) { p.card.bad { "Warning: " (warning) } }
            @if let Some(diff) = diff { div.card { (coloured(diff)) } }
            h2 #trade-off { "Trade-off" }
            (plot::plot(choice, "Demand served in the earlier part", |trial| &trial.earlier))
            (table(&tables::trade_off(choice)))
            h2 #later { "Later part" }
            (plot::plot(choice, "Demand served in the later part", |trial| &trial.later))
            (table(&tables::later_part(choice)))
        }
    };
    html::document("Trimtab tuning", head, body)
}

fn table(table: &Rows) -> Markup {
    let Some((heads, rows)) = table.split_first() else { return Markup::default() };
    let heads: Vec<&str> = heads.iter().map(String::as_str).collect();
    html::table(&heads, html! { @for row in rows { tr { @for cell in row { td { (cell) } } } } })
}

fn coloured(diff: &str) -> Markup {
    html! {
        pre.diff {
            @for line in diff.lines() { span.added[line.starts_with('+')].removed[line.starts_with('-')] { (line) "\n" } }
        }
    }
}
