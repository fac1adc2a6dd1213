use crate::browser::Browser;
use crate::console::MARKUP;
use crate::support::{Folder, assert_has};

const START: u32 = 1_767_571_200;

/// Replays rows of `(minute, queue, value)`, and opens the report.
fn report(policy: &str, rows: impl Iterator<Item = (u32, String, u32)>) -> (Folder, Browser) {
    let rows: String =
        rows.map(|(minute, queue, value)| format!("{},{queue},{value}\n", START + minute * 60)).collect();
    let folder = Folder::with(&[("policies/p.yaml", policy), ("data.csv", &format!("time,queue,value\n{rows}"))]);
    folder.trimtab(&["replay", "--data", "jobs=data.csv", "--report", "report.html"]).success();
    let browser = Browser::start();
    browser.open(&format!("file://{}", folder.path("report.html").display()));
    (folder, browser)
}

#[test]
fn a_month_keeps_its_spike_its_gap_and_its_zone_in_a_small_page() {
    let policy = "
rules: {load: {metric: jobs, add: {margin: '*2', above: 120}, reduce: {margin: -10, below: 10}, target: fleet}}
targets: {fleet: {min: 1, max: 5}}";
    let value = |minute| match minute {
        100 => 0,
        10_800 => 100,
        _ => 30 + minute % 20,
    };
    let minutes = (0..43_200).filter(|minute| !(21_600..21_630).contains(minute));
    let (folder, browser) = report(policy, minutes.map(|minute| (minute, MARKUP.into(), value(minute))));
    assert!(folder.read("report.html").len() < 100_000);
    assert_has(&browser.text(), &["rule load", "target fleet", "20 ≤ value ≤ 60", "add 1 → 2", MARKUP]);
    assert!(browser.texts("img, script").is_empty());

    let ([.., hundred, zero], [.., top, bottom]) = (browser.place("path.main"), browser.place("path.zone"));
    assert_eq!([bottom, top].map(|y| (100.0 * (zero - y) / (zero - hundred)).round()), [20.0, 60.0]);
    let [left, right, ..] = browser.place("path.gap");
    assert!(0.49 < left && left < right && right < 0.51, "{left} {right}");
    assert_eq!(browser.texts("circle.up").len(), 2);

    browser.assert_follows_the_colour_scheme();
    browser.become_a_phone();
    browser.assert_fits_a_phone();
    browser.assert_kept_to(&format!("file://{}", folder.path("report.html").display()));
}

#[test]
fn what_is_beyond_the_caps_is_folded_or_named() {
    let rules: String = (0..70).map(|n| format!("  r{n:02}: {{metric: jobs, add: {{above: 900}}}}\n")).collect();
    let rows = (0..5).flat_map(|minute| (0..200).map(move |queue| (minute, format!("q{queue:03}"), queue * 5)));
    let (_folder, browser) = report(&format!("rules:\n{rules}"), rows);
    assert_has(&browser.text(), &["The first 60 of 70 policies", "The first and the last 100 of 6650", "rule r69"]);
    let captions = browser.texts("section:first-of-type figcaption b");
    assert_eq!(captions, ["{queue=\"q000\"}", "{queue=\"q001\"}", "All other instances, lowest to highest"]);
    assert_eq!(browser.texts("section:first-of-type .y").last().unwrap(), "1k");
    assert_eq!([browser.texts("figure").len(), browser.texts("tbody tr").len()], [180, 200]);
}
