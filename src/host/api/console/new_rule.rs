//! The "new rule" form. It changes nothing: files stay the only source of policy.

use maud::{Markup, html};

use super::draft::{Draft, SIDES};
use super::preview;
use super::turn::in_turn;
use super::widgets::options;
use crate::host::api::options::Parameters;
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::policy::{Kind, PolicySet, zone};

pub async fn view(api: &Api, parameters: &Parameters) -> Result<Markup, Refusal> {
    let running = api.host.loaded().policies.clone();
    let draft = in_turn(|| Draft::new(&running, parameters)).await;
    let verdict = if draft.has_a_side() {
        verdict(api, &running, &draft).await
    } else {
        html! { p.card.muted { "Give a threshold to add or to reduce, and the rule is checked as you type." } }
    };
    Ok(html! {
        h1 { "New rule" }
        p.muted {
            "The lists offer what the constraints permit. Nothing changes until you save the YAML in a policy file."
        }
        div.split data-still { (form(&draft)) div #verdict data-live aria-live="polite" { (verdict) } }
    })
}

async fn verdict(api: &Api, running: &PolicySet, draft: &Draft) -> Markup {
    let policies = match in_turn(|| draft.compile(running)).await {
        Ok(policies) => policies,
        // Diagnostics hide the secrets in the lines that they quote.
        Err(errors) => return html! { div.card.bad { h3 { "It would not load" } pre { (errors) } } },
    };
    let Some(policy) = policies.find(Kind::Rule, draft.name()) else {
        return html! { p.card.bad { "A policy file cannot hold this name as it is." } };
    };
    let current = preview::current(api, &policies, policy).await;
    html! {
        div.card {
            h3 { span.badge.fine { "valid" } " It loads with the running policies" }
            p { "Equilibrium zone: " code #zone { (zone(&policies.rules[policy.index])) } }
            @if !policies.warnings.0.is_empty() { pre { (policies.warnings) } }
        }
        div #current .card { h3 { "Current value" } (current) }
        div.card {
            h3 { "The YAML to save" }
            pre #yaml { (draft.yaml()) }
            button type="button" data-save={ (draft.name()) ".yaml" } { "Download" }
        }
    }
}

fn form(draft: &Draft) -> Markup {
    let text = |label: &str, name: &str, example: &str| {
        html! {
            label { (label) input name=(name) value=(draft.get(name)) placeholder=(example) autocapitalize="off"; }
        }
    };
    let list = |label: &str, name: &str, blank: Option<&str>| {
        let choices = draft.choices.get(name).into_iter().flatten();
        html! {
            label { (label) select id=(name) name=(name) data-live { (options(choices, blank, draft.get(name))) } }
        }
    };
    html! {
        form autocomplete="off" spellcheck="false" {
            fieldset {
                legend { "Rule" }
                (text("Name", "name", "new-rule"))
                (text("Description", "description", ""))
                (list("Target", "target", Some("none")))
            }
            fieldset {
                legend { "Reading" }
                (list("Activity", "activity", Some("any")))
                (list("Metric", "metric", None))
                (text("Or another metric", "pushed", ""))
                (list("Function", "function", None))
                (text("Window", "window", "5m"))
                (text("Every", "every", "1m"))
                (text("Provider", "provider", ""))
                (text("Label matchers", "matchers", "env=\"prod\""))
                (list("Aggregate", "aggregate", Some("none")))
                (text("By labels", "by", ""))
            }
            @for (side, _) in SIDES {
                @let name = |key: &str| format!("{side}.{key}");
                fieldset {
                    legend { "When to " (side) }
                    (list("Operator", &name("operator"), None))
                    (text("Threshold", &name("threshold"), "never"))
                    (list("Times a parameter", &name("parameter"), Some("none")))
                    (text("Margin", &name("margin"), "+2 or -5%"))
                    (text("Frequency", &name("frequency"), "1"))
                    (text("Step", &name("step"), "1"))
                    (text("Only when", &name("when"), ""))
                }
            }
            button { "Check again" }
        }
    }
}
