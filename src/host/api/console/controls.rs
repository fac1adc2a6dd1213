//! The buttons that steer the host. Each only says what to ask; the script asks for a confirmation, and calls the API.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded::Serializer;

use crate::control::{InForce, Terms, Verb};
use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Kind, Mode, Policy};
use crate::views;

pub struct Button<'a> {
    pub text: &'a str,
    pub question: String,
    /// What will come of it.
    pub effect: &'a str,
    pub method: &'a str,
    /// Below `api/v1/`, with the parameters that are not asked for.
    pub path: String,
    /// The fields of the dialog that it needs, besides the reason. One that ends in `?` may stay empty.
    pub fields: &'a str,
}

impl maud::Render for Button<'_> {
    fn render(&self) -> Markup {
        let Button { text, question, effect, method, path, fields } = self;
        html! {
            button.quiet type="button" data-control=(path) data-method=(method) data-question=(question)
                data-effect=(effect) data-fields=(fields) { (text) }
        }
    }
}

/// It is part of the shell, so no refresh takes it away.
pub fn dialog() -> Markup {
    html! {
        dialog #confirm { form {
            h2 #question {}
            p #effect .muted {}
            label { "Size" input name="size" type="number" min="0" step="1"; }
            label { "For" input name="for" placeholder="such as 30m or 2h" autocomplete="off"; }
            label { "Label of the series" input name="label" placeholder="such as pod=web-3" autocomplete="off"; }
            label { "Reason" input name="reason" maxlength="200" placeholder="optional"; }
            label { "Administrator's token" input name="token" type="password" pattern="[ -~]+" autocomplete="off"; }
            p #sending .muted role="status" hidden { "Sent, and waiting for the host. Closing this does not take it back." }
            p #refusal .card.bad role="alert" hidden {}
            div.bar { button #confirmed {} button #cancelled .quiet type="button" { "Cancel" } }
        } }
    }
}

/// The controls in force on a policy, and those that it takes. `labels` are those of the instances on the page.
pub fn of_policy(snapshot: &Snapshot, policy: Policy, labels: &Labels) -> Markup {
    let in_force = views::controls(snapshot, policy);
    let buttons = Buttons { policy };
    html! {
        @for control @ InForce { terms, words, .. } in in_force.iter().filter(|own| own.terms.labels.agrees_with(labels)) {
            div.card.up.bar {
                span.grow { b { (terms.labels) } (if terms.labels.is_empty() { "It is " } else { " is " }) (words) "." }
                (buttons.end(control))
            }
        }
        div.bar {
            @match policy.kind {
                Kind::Target => (buttons.for_target(snapshot, labels)),
                Kind::Alert | Kind::Watchdog => (buttons.silence(labels)),
                Kind::Rule | Kind::Pool | Kind::Share => {},
            }
            @if policy.kind.ticks() { (buttons.forget(labels)) }
        }
    }
}

struct Buttons<'a> {
    policy: Policy<'a>,
}

impl Buttons<'_> {
    fn path(&self, verb: &str, labels: &Labels) -> String {
        let Policy { kind, common, .. } = self.policy;
        let name = utf8_percent_encode(&common.name, NON_ALPHANUMERIC);
        let pairs = labels.iter().map(|(name, value)| ("label", Labels::pack([(name, value)]).to_string()));
        let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
        match verb {
            "pause" | "set" | "resume" => format!("targets/{name}/{verb}?{query}"),
            _ => format!("{verb}/{kind}/{name}?{query}"),
        }
    }

    fn subject(&self, labels: &Labels) -> String {
        format!("{} {}{labels}", self.policy.kind, self.policy.common.name)
    }

    fn for_target(&self, snapshot: &Snapshot, labels: &Labels) -> Markup {
        let (target, state) = (&snapshot.policies.targets[self.policy.index], &snapshot.targets[self.policy.index]);
        let (labels, all) = (&labels.keep(&target.by), &Labels::default());
        let count = state.capacities.keys().filter(|own| labels.is_subset_of(own)).count();
        let which = if count > 1 { format!("each of the {count} capacities of ") } else { String::new() };
        let set = Button {
            text: "Set size",
            question: format!("Set {which}{}?", self.subject(labels)),
            effect: "The size is sent at once, and holds whatever the rules and limits say.",
            method: "POST",
            path: self.path("set", labels),
            fields: "size for",
        };
        let pause = Button {
            text: "Pause",
            question: format!("Pause all of {}?", self.subject(all)),
            effect: "It neither adds nor reduces. Without a time, that lasts until it is resumed.",
            method: "POST",
            path: self.path("pause", all),
            fields: "for?",
        };
        html! { @if target.mode == Mode::Active { (set) } (pause) }
    }

    fn silence(&self, labels: &Labels) -> Button<'static> {
        Button {
            text: "Silence",
            question: format!("Silence {}?", self.subject(labels)),
            effect: "Its receivers hear of no new trouble. What still fires at the end is sent then.",
            method: "POST",
            path: self.path("silence", labels),
            fields: "for",
        }
    }

    fn forget(&self, labels: &Labels) -> Button<'static> {
        Button {
            text: "Forget a series",
            question: format!("Forget silent series of {}?", self.subject(labels)),
            effect: "No policy waits for them any longer, so a reduce or a resolve may follow at once.",
            method: "POST",
            path: self.path("forget", labels),
            fields: "label?",
        }
    }

    fn end(&self, InForce { verb, terms: Terms { labels, .. }, .. }: &InForce) -> Button<'static> {
        let resume = |only: &str| format!("{}&only={only}", self.path("resume", labels));
        let (text, path, effect) = match verb {
            Verb::Pause => ("Resume", resume("pause"), "Its pause ends. A size that was set stays."),
            Verb::Set(_) => {
                ("Release", resume("set"), "Every size that was set for it ends, and its limits apply at once.")
            }
            Verb::Silence | Verb::Resume(_) | Verb::Unsilence => (
                "Unsilence",
                self.path("unsilence", labels),
                "Its silences end. What still fires is sent at once, unless a wider silence covers it.",
            ),
        };
        Button { text, question: format!("{text} {}?", self.subject(labels)), effect, method: "POST", path, fields: "" }
    }
}
