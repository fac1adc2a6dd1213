use super::{START, replay, replay_with, seen};
use crate::support::{Folder, assert_has};

const JOINED: [&str; 3] = ["00:00 queue=a 12", "00:01 queue=a 15", "00:01 queue=b 4"];

fn column(cells: &[&str]) -> String {
    let rows = cells.iter().enumerate().map(|(minute, cell)| format!("2026-01-05 00:0{minute}:00,\"{cell}\"\r\n"));
    format!("\"Time\",\"waiting\"\r\n{}", rows.collect::<String>())
}

#[track_caller]
fn values(cells: &[&str], arguments: &str) -> Vec<f64> {
    seen(replay(column(cells), arguments)).iter().map(|line| line[6..].parse().unwrap()).collect()
}

#[test]
fn series_joined_by_time_are_read_under_any_legend() {
    for (a, b, data) in [
        (r#"waiting{queue=""a""}"#, r#"waiting{queue=""b""}"#, "d"),
        (r#"{__name__=""waiting"", queue=""a""}"#, r#"{__name__=""waiting"", queue=""b""}"#, "d"),
        (r#"{queue=""a""}"#, r#"{queue=""b""}"#, "waiting=d"),
        (r#"depth{queue=""a""}"#, r#"depth{queue=""b""}"#, "waiting=d"),
        ("jobs.mean {queue: a}", "jobs.mean {queue: b}", "waiting=d"),
        ("a", "b", "waiting{queue=*}=d"),
    ] {
        let file = format!("\u{feff}\"Time\",\"{a}\",\"{b}\"\r\n{START}000,12,undefined\r\n{}000,15,4\r\n", START + 60);
        assert_eq!(seen(replay(file, data)), JOINED, "{a}");
    }
    let codes = "\"Time\",\"200\",\"5xx\"\n2026-01-05 00:00:00,12,3\n";
    assert_eq!(seen(replay(codes, "waiting{code=*}=d")), ["00:00 code=200 12", "00:00 code=5xx 3"]);
    assert_has(&replay(codes, "waiting=d").fault(), &["`200`, `5xx`", "--data 'waiting{queue=*}=FILE'"]);
    let query = "\"Time\",\"sum(rate(done{queue=\"\"a\"\"}[5m]))\"\n2026-01-05 00:00:00,12\n";
    assert_eq!(seen(replay(query, "waiting=d")), ["00:00 12"]);
    assert_has(&replay("Time,{queue=a}\n0,1\n", "d").fault(), &["--data NAME=FILE"]);
}

#[test]
fn both_forms_for_excel_are_read() {
    let rows = "\"Time\"|\"waiting{queue=\"\"a\"\"}\"|\"waiting{queue=\"\"b\"\"}\"\r\n2026-01-05 00:00:00|12|\r\n2026-01-05 00:01:00|15|4";
    assert_eq!(seen(replay(format!("\u{feff}sep=;\r\n{}", rows.replace('|', ";")), "d")), JOINED);
    let utf16: Vec<u8> =
        format!("\u{feff}{}", rows.replace('|', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(seen(replay(utf16, "d")), JOINED);
}

#[test]
fn tables_and_series_as_rows_are_read() {
    for (header, a, b, data) in [
        ("Time,__name__,queue,Value #A", "waiting,a", "waiting,b", "d"),
        ("Time,Metric,Value", "{queue=a}", "{queue=b}", "waiting=d"),
        ("Time,Series,Value", "waiting{queue=a}", "waiting{queue=b}", "d"),
    ] {
        let file = format!("{header}\n2026-01-05 00:01,{a},15\n2026-01-05 00:01,{b},4\n2026-01-05 00:00,{a},12\n");
        assert_eq!(seen(replay(file, data)), JOINED, "{header}");
    }
}

#[test]
fn a_value_with_a_unit_is_read_as_shown_with_one_note() {
    assert_eq!(values(&["12.5%", "0%", "100%"], "d"), [12.5, 0.0, 100.0]);
    assert_eq!(values(&["250 ms", "0 s", "900 ms"], "d"), [250.0, 0.0, 900.0]);
    assert_eq!(values(&["999", "1.10 K", "-2.5 Mil", "1 Bil"], "d"), [999.0, 1100.0, -2.5e6, 1e9]);
    assert_eq!(values(&["950 req/s", "1.20K req/s"], "d"), [950.0, 1200.0]);
    assert_eq!(values(&["$950", "-$1.2K"], "d"), [950.0, -1200.0]);
    assert_eq!(values(&["900 B", "1.50 KiB", "2 MiB"], "d"), [900.0, 1536.0, 2_097_152.0]);
    assert_eq!(values(&["300 K"], "d --unit K"), [300.0]);
    let notes = replay(column(&["12.5%", "15%"]), "d").stderr;
    assert_eq!(notes, "warning: values with a unit are read as shown: `12.5%` is 12.5\n");
    assert_eq!(replay(column(&["900 ms", "2 s"]), "d --unit s").stderr, "");
}

#[test]
fn a_point_that_may_set_thousands_apart_is_not_guessed_at() {
    assert_has(&replay(column(&["1.200", "950"]), "d").fault(), &["1.200", "--decimal"]);
    assert_eq!(values(&["1.200", "950"], "d --decimal comma"), [1200.0, 950.0]);
    assert_eq!(values(&["1.200", "950", "0.5"], "d"), [1.2, 950.0, 0.5]);
    assert_eq!(values(&["1.200", "0", "3.000"], "d"), [1.2, 0.0, 3.0]);
    assert_eq!(values(&["1.234", "950"], "d"), [1.234, 950.0]);
}

#[test]
fn scaled_units_need_the_one_that_the_policies_mean() {
    let times = ["900 ms", "1.10 s", "2 mins"];
    assert_has(&replay(column(&times), "d").fault(), &["`waiting`", "`900 ms`", "`1.10 s`", "--unit s"]);
    assert_eq!(values(&times, "d --unit ms"), [900.0, 1100.0, 120_000.0]);
    assert_eq!(values(&times, "d --unit B --unit s"), [0.9, 1.1, 120.0]);
    assert_has(&replay(column(&["512 MiB", "1.5 GiB"]), "d").fault(), &["--unit B"]);
    assert_eq!(values(&["512 MiB"], "d --unit GiB"), [0.5]);
    assert_has(&replay(column(&["12", "1O"]), "d").fault(), &["d:3: `1O` is not a number", "`waiting`"]);
    assert_has(&replay(column(&["12%", "3 s"]), "d").fault(), &["d:3: `3 s` is not in the unit of `12%`"]);
}

#[test]
fn a_metric_has_one_unit_over_all_its_columns_and_files() {
    let columns = "Time,waiting{queue=a},waiting{queue=b},other\n2026-01-05 00:00,900 ms,2 s,1 GiB\n";
    assert_has(&replay(columns, "d").fault(), &["--unit s"]);
    let sum = "rules: {r: {metric: waiting, aggregate: sum, add: {above: 0}}}";
    assert_eq!(seen(replay_with(sum, columns, "d --unit ms")), ["00:00 2900"]);
    let folder = Folder::with(&[("policies/p.yaml", sum), ("a", &column(&["12%"])), ("b", &column(&["", "0.5"]))]);
    assert_has(&folder.trimtab(&["replay", "--data", "a", "b"]).fault(), &["plain numbers, `12%`"]);
}

#[test]
fn words_and_bare_prefixes_are_no_units() {
    assert_has(&replay(column(&["503 Service Unavailable"]), "d").fault(), &["is not a number"]);
    assert_has(&replay(column(&["500m"]), "d").fault(), &["`500m`", "--unit m", "cores"]);
    assert_has(&replay(column(&["500m", "2"]), "d").fault(), &["--unit cores"]);
    assert_eq!(values(&["500m", "2"], "d --unit cores"), [0.5, 2.0]);
}

#[test]
fn a_unit_that_is_asked_for_converts_or_is_refused() {
    for (cell, unit, value) in [
        ("90 min", "h", 1.5),
        ("2 h", "s", 7200.0),
        ("5m", "s", 300.0),
        ("500m", "m", 500.0),
        ("2 s", "msec", 2000.0),
        ("512Mi", "B", 536_870_912.0),
        ("900 Mb/s", "B/s", 112_500_000.0),
        ("7", "m", 7.0),
    ] {
        assert_eq!(values(&[cell], &format!("d --unit {unit}")), [value], "{cell}");
    }
    for (cells, unit) in [(&["2 s"][..], "banana"), (&["2"], "banana"), (&["2%"], "s"), (&["2 s", "9 ms"], "B")] {
        let fault = replay(column(cells), &format!("d --unit {unit}")).fault();
        assert!(fault.contains(&format!("--unit {unit} ")) && !fault.contains("say which"), "{fault}");
    }
    assert_has(&replay(column(&["2"]), "d --unit ms").stderr, &["--unit ms converted nothing"]);
}

#[test]
fn the_note_on_units_has_every_metric() {
    let policy = "metrics: {all: {expr: a + b + c + d + f + g}}\nrules: {r: {metric: all, add: {above: 0}}}";
    let outcome = replay_with(policy, "time,a,b,c,d,f,g\n2026-01-05 00:00,1%,2%,3%,4%,5%,6%\n", "d");
    assert_has(&outcome.stderr, &["`1%` is 1", "`6%` is 6"]);
}

#[test]
fn any_legend_but_a_row_number_is_a_series_under_a_wildcard() {
    let file = "id,time,value,b\n1,2026-01-05 00:00,12,3\n2,2026-01-05 00:01,,\n";
    assert_eq!(seen(replay(file, "waiting{queue=*}=d"))[..2], ["00:00 queue=b 3", "00:00 queue=value 12"]);
    assert_has(&replay(file, "waiting{queue=*}=d").stderr, &["`id` was ignored"]);
}
