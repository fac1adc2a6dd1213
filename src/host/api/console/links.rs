//! Addresses within the console, and paging through a long list.

use maud::{Markup, html};
use url::form_urlencoded::Serializer;

use crate::formats::selectors;
use crate::host::api::options::Parameters;
use crate::metrics::Labels;
use crate::policy::Kind;
use crate::views::Page;

pub const PAGE: usize = 100;

pub fn address<'a>(view: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    format!("#{view}?{}", Serializer::new(String::new()).extend_pairs(given).finish())
}

/// The present address with one parameter changed, which starts again on the first page.
pub fn changed(view: &str, parameters: &Parameters, name: &str, value: &str) -> String {
    replaced(view, parameters, &[name, "page"], (name, value))
}

fn replaced(view: &str, parameters: &Parameters, dropped: &[&str], added: (&str, &str)) -> String {
    let all = parameters.iter().map(|(name, value)| (&**name, &**value));
    address(view, all.filter(|(name, _)| !dropped.contains(name)).chain([added]))
}

pub fn instance(kind: Kind, name: &str, labels: &Labels) -> String {
    let labels: Vec<String> = labels.iter().map(|(name, value)| label(name, value)).collect();
    address(kind.into(), labels.iter().map(|label| ("label", &**label)).chain([("name", name)]))
}

/// Bare, unless its own quotes would then be taken off when it is read.
fn label(name: &str, value: &str) -> String {
    if value.contains(['"', '\'', '`']) {
        format!("{}={}", selectors::string(name), selectors::string(value))
    } else {
        format!("{name}={value}")
    }
}

pub fn policy(kind: Kind, name: &str) -> Markup {
    html! { a href=(instance(kind, name, &Labels::default())) { (name) } }
}

/// Where a page lies in its list, and the links to its neighbours. `counter` is the parameter that has its number.
pub fn pager<T>(view: &str, parameters: &Parameters, counter: &str, page: &Page<T>) -> Markup {
    let Page { number, pages, skipped, total, .. } = *page;
    let to = |number: usize| replaced(view, parameters, &[counter], (counter, &number.to_string()));
    html! {
        nav.bar aria-label="Pages" {
            span.muted {
                @if total == 0 { "Nothing matches." } @else { (skipped + 1) "–" (skipped + page.rows.len()) " of " (total) }
            }
            @if number > 1 { a href=(to(1)) { "First" } a rel="prev" href=(to(number - 1)) { "Previous" } }
            @if number < pages { a rel="next" href=(to(number + 1)) { "Next" } a rel="last" href=(to(pages)) { "Last" } }
        }
    }
}
