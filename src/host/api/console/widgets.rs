//! Small pieces of several views.

use maud::{Markup, html};

use crate::views::Health;

pub fn badge(health: Health) -> Markup {
    html! { span class={ "badge " (health) } { (health) } }
}

/// The options of a `select`. The empty one is shown as `blank`.
pub fn options(choices: impl IntoIterator<Item = impl ToString>, blank: Option<&str>, chosen: &str) -> Markup {
    html! {
        @if let Some(blank) = blank { option value="" { (blank) } }
        @for choice in choices {
            @let choice = choice.to_string();
            option value=(choice) selected[choice == chosen] { (choice) }
        }
    }
}

pub fn search_field(typed: &str, hint: &str) -> Markup {
    html! { input type="search" name="search" value=(typed) aria-label="Search" placeholder=(hint); }
}
