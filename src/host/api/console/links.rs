//! Addresses within the console, and paging through a long list.

use maud::{Markup, html};
use url::form_urlencoded::Serializer;

use crate::host::api::options::Parameters;
use crate::metrics::Labels;
use crate::policy::Kind;

pub const PAGE: usize = 100;

pub fn address<'a>(view: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    format!("#{view}?{}", Serializer::new(String::new()).extend_pairs(given).finish())
}

/// The present address with one parameter changed, which starts again on the first page.
pub fn changed(view: &str, parameters: &Parameters, name: &str, value: &str) -> String {
    let kept =
        parameters.iter().map(|(name, value)| (&**name, &**value)).filter(|(own, _)| ![name, "page"].contains(own));
    address(view, kept.chain([(name, value)]))
}

pub fn instance(kind: Kind, name: &str, labels: &Labels) -> String {
    let labels: Vec<String> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    address(kind.into(), labels.iter().map(|label| ("label", &**label)).chain([("name", name)]))
}

pub fn policy(kind: Kind, name: &str) -> Markup {
    html! { a href=(instance(kind, name, &Labels::default())) { (name) } }
}

/// Whether the text has every word of a search, in any letter case.
pub fn finds(search: &str, text: impl FnOnce() -> String) -> bool {
    if search.is_empty() {
        return true;
    }
    let text = text().to_lowercase();
    search.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

/// One page of the rows, counted from 1, and the links to its neighbours.
pub fn paged<'a, T>(view: &str, parameters: &Parameters, page: Option<usize>, rows: &'a [T]) -> (&'a [T], Markup) {
    let pages = rows.len().div_ceil(PAGE).max(1);
    let page = page.unwrap_or(1).clamp(1, pages);
    let (first, end) = ((page - 1) * PAGE, rows.len().min(page * PAGE));
    let to = |page: usize| changed(view, parameters, "page", &page.to_string());
    let pager = html! {
        nav.bar aria-label="Pages" {
            span.muted {
                @if rows.is_empty() { "Nothing matches." } @else { (first + 1) "–" (end) " of " (rows.len()) }
            }
            @if page > 1 { a href=(to(1)) { "First" } a rel="prev" href=(to(page - 1)) { "Previous" } }
            @if page < pages { a rel="next" href=(to(page + 1)) { "Next" } a rel="last" href=(to(pages)) { "Last" } }
        }
    };
    (&rows[first..end], pager)
}
