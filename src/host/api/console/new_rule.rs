//! The "new rule" form. It changes nothing: files stay the only source of policy.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use maud::{Markup, html};
use tokio::sync::Mutex;
use tokio::task::block_in_place;

use super::destination::Destination;
use super::draft::{Draft, SIDES};
use super::preview;
use super::turn::in_turn;
use super::verdict::{Accepted, Verdict, Verdicts};
use super::widgets::options;
use crate::host::api::options::Parameters;
use crate::host::api::refusal::Refusal;
use crate::host::api::state::Api;
use crate::loader::Files;
use crate::policy::{PolicySet, zone};

/// A form that has not asked for so long is taken to be closed.
const CLOSED_AFTER: Duration = Duration::from_secs(120);

/// Each is refreshed on its own, so that a new value takes no button from under the pointer.
#[derive(Default)]
struct Cards {
    check: Markup,
    current: Markup,
    file: Markup,
}

pub async fn view(api: &Api, parameters: &Parameters) -> Result<Markup, Refusal> {
    let running = api.host.loaded().policies.clone();
    let draft = in_turn(|| Draft::new(&running, parameters)).await;
    let Cards { check, current, file } = cards(api, &running, &draft).await;
    let has_failed = api.trigger.errors.borrow().contains_key(&None);
    let remarks = draft.remarks();
    Ok(html! {
        h1 { "New rule" }
        p.muted {
            "The lists offer what the constraints permit. Nothing changes until you save the YAML in a policy file."
        }
        div #reload data-live {
            @if has_failed {
                div.card.bad {
                    h3 { "The last reload failed" }
                    "The lists are those of the last good policies, and no new file loads until "
                    a href="#overview" { "the errors" } " are mended."
                }
            }
        }
        div.split {
            (form(&draft))
            div #verdict {
                div #check data-live aria-live="polite" {
                    @if !remarks.is_empty() { div #remarks .card.caution { @for remark in remarks { p { (remark) } } } }
                    (check)
                }
                div #current data-live { (current) }
                div #file data-live { (file) }
            }
        }
    })
}

async fn cards(api: &Api, running: &Arc<PolicySet>, draft: &Draft) -> Cards {
    if !draft.has_a_side() {
        let check =
            html! { p.card.muted { "Give a threshold to add or to reduce, and the rule is checked as you type." } };
        return Cards { check, ..Cards::default() };
    }
    let (paths, yaml) = (&api.trigger.paths, draft.yaml());
    // Out of turn, so that a disk that hangs holds up no other page.
    let files = block_in_place(|| paths.read());
    let destination = block_in_place(|| Destination::find(paths, &files, draft.name(), &yaml));
    match &*verdict(running, files, draft, &destination).await {
        Ok(accepted) => Cards {
            check: html! { @if !destination.is_saved { (end_of_rollback(api)) } (acceptance(accepted)) },
            current: html! {
                div.card { h3 { "Current value" } (preview::current(api, &accepted.policies, accepted.index).await) }
            },
            file: download(&yaml, &destination),
        },
        // Diagnostics hide the secrets in the lines that they quote.
        Err(errors) => {
            Cards { check: html! { div.card.bad { h3 { "It would not load" } pre { (errors) } } }, ..Cards::default() }
        }
    }
}

async fn verdict(running: &Arc<PolicySet>, files: Files, draft: &Draft, destination: &Destination) -> Arc<Verdict> {
    static VERDICTS: LazyLock<Mutex<Verdicts>> = LazyLock::new(Mutex::default);
    let mut verdicts = VERDICTS.lock().await;
    let verdict = in_turn(|| verdicts.on(running, files, draft, destination)).await;
    tokio::spawn(async {
        tokio::time::sleep(CLOSED_AFTER).await;
        VERDICTS.lock().await.forget_unused(CLOSED_AFTER);
    });
    verdict
}

/// The new file is a change to the administrator's files, and any such change ends their rollback.
fn end_of_rollback(api: &Api) -> Markup {
    let rollbacks = api.trigger.rollbacks.borrow();
    html! {
        @if rollbacks.iter().any(|rollback| rollback.team.is_none() && rollback.is_in_force) {
            div.card.caution {
                h3 { span.badge.unknown { "warning" } " Saving it ends the rollback" }
                "The host would load all files as they are on disk, and with them "
                a href="#changes" { "the edit that was rolled back" } ". Mend or revert that edit first."
            }
        }
    }
}

fn acceptance(Accepted { policies, index, warnings, failing_teams }: &Accepted) -> Markup {
    html! {
        div.card.caution[!warnings.0.is_empty()] {
            @if warnings.0.is_empty() {
                h3 { span.badge.fine { "valid" } " It loads with the other policies" }
            } @else {
                h3 { span.badge.unknown { "warning" } " It loads, but may not do what you mean" }
                pre { (warnings) }
            }
            p { "Equilibrium zone: " code #zone { (zone(&policies.rules[*index])) } }
            @for team in failing_teams {
                p.muted { "The files of team " b { (team) } " have errors, which do not hold up this rule." }
            }
        }
    }
}

fn download(yaml: &str, destination: &Destination) -> Markup {
    let path = html! { code #path { (destination.path()) } };
    html! {
        div.card {
            h3 { @if destination.is_saved { "It is saved" } @else { "The YAML to save" } }
            pre #yaml { (yaml) }
            @if destination.is_saved {
                p { "This is the text of " (path) "." }
            } @else {
                p {
                    "Save it as " (path)
                    @if destination.folder.is_some() { ", and the host loads it." }
                    @else { ". This host reads no folder, so restart it with that file among its paths." }
                }
                button type="button" data-save=(destination.file_name) { "Download" }
            }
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
        let (list, chosen) = (draft.lists.get(name), draft.get(name));
        html! {
            label {
                (label)
                select id=(name) name=(name) data-live {
                    @if let Some(objection) = list.and_then(|list| list.objection) {
                        option.objected value=(chosen) selected { (chosen) " (" (objection) ")" }
                    }
                    (options(list.iter().flat_map(|list| &list.offered), blank, chosen))
                }
            }
        }
    };
    html! {
        form #draft autocomplete="off" spellcheck="false" {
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
                (text("Or another metric", "pushed", "any name"))
                (list("Function", "function", Some(&format!("auto: {}", draft.automatic_function))))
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
