//! What would otherwise be misread in silence.

use super::{EACH_SAMPLE, START, replay, replay_with, seen};
use crate::support::{Folder, assert_has};

const ONE_SERIES: [&str; 3] = ["00:00 12", "00:01 15", "00:02 15"];
const SUM: &str = "rules: {r: {metric: waiting, aggregate: sum, add: {above: 0}}}";

/// A row for each minute.
fn beside(name: &str, cells: [&str; 3]) -> String {
    let row = |minute: usize| format!("{},{},{}\n", START + 60 * minute as i64, cells[minute], [12, 15, 15][minute]);
    format!("timestamp,{name},value\n{}", (0..3).map(row).collect::<String>())
}

#[test]
fn a_second_time_or_a_measurement_is_no_label() {
    for (name, cells) in [
        ("local", ["05.01.2026 01:00", "05.01.2026 01:01", "05.01.2026 01:02"]),
        ("when", ["Mon Jan 5 1:00 CET", "Mon Jan 5 1:01 CET", "Mon Jan 5 1:02 CET"]),
        ("clock", ["01:00:00", "01:01:00", "01:02:00"]),
        ("millis", ["1767571200000", "1767571260000", "1767571320000"]),
        ("row", ["1", "2", "3"]),
        ("max", ["13.5", "17.25", "17.25"]),
        ("share", ["10%", "20%", "30%"]),
    ] {
        let outcome = replay(beside(name, cells), "waiting=d");
        assert_has(&outcome.stderr, &[&format!("the column `{name}` was ignored")]);
        assert_eq!(seen(outcome), ONE_SERIES, "{name}");
    }
}

#[test]
fn numbers_that_tell_rows_of_one_time_apart_are_a_label() {
    let data = "time,partition,port,value,offset\n0,0,80,120,7\n0,1,81,3,9\n60,0,80,100,17\n60,1,81,5,19\n";
    let data = data.replace("\n0,", "\n2026-01-05 00:00,").replace("\n60,", "\n2026-01-05 00:01,");
    assert_eq!(seen(replay_with(SUM, &data, "waiting=d")), ["00:00 123", "00:01 105"]);
    assert_eq!(seen(replay(&data, "waiting=d"))[0], "00:00 partition=0 port=80 120");
}

#[test]
fn a_column_that_may_be_either_is_refused_until_the_user_says() {
    let data = format!("{}{},5,9\n", beside("count", ["5", "4", "5"]), START + 180);
    assert_has(&replay(&data, "waiting=d").fault(), &["d:3: the column `count`", "--label count", "--ignore count"]);
    assert_eq!(seen(replay(&data, "waiting=d --ignore count"))[..3], ONE_SERIES);
    assert_eq!(seen(replay(&data, "waiting=d --label count"))[1], "00:01 count=4 15");

    assert_has(&replay(beside("My note", ["", "restarted", ""]), "waiting=d").fault(), &["--ignore 'My note'"]);
    let ids: String = (0..20).map(|n| format!("{},req-{n},1\n", START + 60 * n)).collect();
    assert_has(&replay(format!("time,id,value\n{ids}"), "waiting=d").fault(), &["--ignore id"]);
    let errors = "time,partition,errors,value\n0,0,0,1\n0,1,1,1\n60,0,1,1\n60,1,1,1\n";
    assert_has(&replay(errors, "waiting=d").fault(), &["the column `errors`"]);
}

#[test]
fn a_part_of_the_time_is_no_label() {
    for (name, first, second) in [("hour", "0", "1"), ("Uhrzeit", "00:00", "01:00")] {
        let rows = ["05", "06"].map(|day| format!("2026-01-{day},{first},1\n2026-01-{day},{second},2\n"));
        let outcome = replay(format!("date,{name},value\n{}", rows.concat()), "waiting=d");
        assert_has(&outcome.fault(), &[&format!("d:3: the column `{name}` holds a part of the time")]);
    }
}

#[test]
fn text_that_never_tells_rows_apart_is_a_label_with_a_note() {
    let outcome = replay(beside("host", ["10.0.0.1:9100", "10.0.0.2:9100", "10.0.0.1:9100"]), "waiting=d");
    assert_has(&outcome.stderr, &["the column `host` is taken as a label", "--ignore"]);
    assert_eq!(seen(outcome)[1], "00:01 host=10.0.0.2:9100 15");
}

#[test]
fn a_column_that_a_policy_reads_is_a_metric_beside_the_value() {
    let policy = "metrics: {each: {expr: waiting / workers}}\nrules: {r: {metric: each, add: {above: 0}}}";
    let outcome = replay_with(policy, beside("workers", ["2", "3", "5"]), "waiting=d");
    assert_eq!(seen(outcome), ["00:00 6", "00:01 5", "00:02 3"]);
}

#[test]
fn rows_of_one_time_name_the_column_that_tells_them_apart() {
    for second in ["3", "120"] {
        let data = format!("Time,partition,waiting\n2026-01-05 00:00,0,120\n2026-01-05 00:00,1,{second}\n");
        assert_has(&replay_with(SUM, &data, "d").fault(), &["d:3:", "--label partition"]);
        let sum = 120 + second.parse::<u32>().unwrap();
        assert_eq!(seen(replay_with(SUM, &data, "d --label partition")), [format!("00:00 {sum}")]);
    }
    let twice = "time,waiting,other\n2026-01-05 00:00,1,2\n2026-01-05 00:00,1,2\n";
    assert_eq!(seen(replay(twice, "d")), ["00:00 1"]);
}

#[test]
fn series_that_nothing_tells_apart_are_refused() {
    let series = |value| (0..3).map(|n| format!("{},{value}\n", START + 60 * n)).collect::<String>();
    let both = format!("time,waiting\n{}{}", series(120), series(3));
    assert_has(&replay(both, "d").fault(), &["d: 3 samples of waiting would replace", "`kind: event`"]);

    let [a, b] = [120, 3].map(|value| format!("time,value\n{}", series(value)));
    let folder = Folder::with(&[("policies/p.yaml", SUM), ("a", &a), ("b", &b)]);
    let replay = |a, b| folder.trimtab(&["replay", "--format", "json", "--data", a, b]);
    assert_has(&replay("waiting=a", "waiting=b").fault(), &["b: 3 samples", "'waiting{host=a}=FILE'"]);
    assert_eq!(seen(replay("waiting{host=a}=a", "waiting{host=\"b\"}=b"))[0], "00:00 123");
    let equal = replay("waiting=a", "waiting=a");
    assert_has(&equal.stderr, &["equal samples of one time count once"]);
    assert_eq!(seen(equal)[0], "00:00 120");
}

#[test]
fn a_rare_repeat_counts_with_a_warning() {
    let rows: String =
        (0..300).chain([1, 2]).enumerate().map(|(row, n)| format!("{},{row},{row}\n", START + 60 * n)).collect();
    let outcome = replay_with(EACH_SAMPLE, format!("time,waiting,other\n{rows}"), "d");
    assert_has(
        &outcome.stderr,
        &["2 samples replaced another of the same time, first in waiting at 2026-01-05T00:01:00Z"],
    );
    assert_eq!(seen(outcome)[..4], ["00:00 0", "00:01 300", "00:02 301", "00:03 3"]);
}

#[test]
fn digits_are_a_date_where_they_can_be_nothing_else() {
    for (first, second, expected) in [
        ("202601050000", "202601050001", "00:01 2"),
        ("20260105000000", "20260105000100", "00:01 2"),
        ("2026010500", "2026010501", "01:00 2"),
        ("1767571200000000000", "1767571260000000000", "00:01 2"),
    ] {
        assert_eq!(seen(replay(format!("time,waiting\n{first},1\n{second},2\n"), "d")), ["00:00 1", expected]);
    }
    assert_eq!(seen(replay("date,waiting\n20260105,1\n", "d")), ["00:00 1"]);
    assert_eq!(seen(replay("time,waiting\n202601050100,1\n", "d --timezone Europe/Berlin")), ["00:00 1"]);
    assert_has(&replay("time,waiting\n1.76757E+12,1\n", "d").fault(), &["has rounded the time `1.76757E+12`"]);
    assert_has(&replay("date,time,waiting\n20260105,0930,1\n", "d").fault(), &["`0930` beside a date"]);
}

#[test]
fn only_values_that_are_read_show_the_decimal_mark() {
    let wide = "time,waiting,note\n2026-01-05 00:00,\"1,200\",\"3,5 stars\"\n2026-01-05 00:01,\"1,300\",\n";
    let long = "time,metric,value\n2026-01-05 00:00,waiting,\"1,200\"\n2026-01-05 00:00,note,\"3,5 stars\"\n";
    let german = "time\twaiting\n05.01.2026 00:00\t1.200\n05.01.2026 00:01\t950\n";
    for (file, arguments) in [(wide, "d"), (wide, "waiting=d"), (long, "d"), (german, "d")] {
        assert_has(&replay(file, arguments).fault(), &["is ambiguous", "--decimal"]);
    }
    assert_eq!(seen(replay(wide, "d --decimal point"))[0], "00:00 1200");
    assert_eq!(seen(replay(german, "d --decimal comma"))[0], "00:00 1200");
    let shown = "time\twaiting\tnote\n2026-01-05 00:00\t1.200\t\n2026-01-05 00:01\t3,5\t\n";
    assert_eq!(seen(replay(shown, "d"))[0], "00:00 1200");
    assert_eq!(seen(replay(shown.replace("3,5\t", "3.000\t3,5"), "d"))[0], "00:00 1.2");
}

#[test]
fn numbers_that_recur_as_a_label_does_get_a_warning() {
    let file = |name, cells: [u8; 4]| {
        let rows = [0, 10, 50, 60].into_iter().zip(cells).zip([60, 70, 60, 70]);
        let rows: String = rows.map(|((second, cell), value)| format!("{},{cell},{value}\n", START + second)).collect();
        format!("time,{name},waiting\n{rows}")
    };
    for (name, cells) in [("lane", [1, 2, 1, 2]), ("shard", [1, 2, 2, 1])] {
        assert_has(&replay_with(SUM, file(name, cells), "d").stderr, &[&format!("--label {name}")]);
    }
    assert_eq!(seen(replay_with(SUM, file("shard", [1, 2, 1, 2]), "d --label shard"))[1], "00:01 130");
    for cells in [[4, 4, 5, 5], [3, 9, 4, 1], [2, 2, 2, 2], [0, 1, 0, 0]] {
        assert_eq!(replay_with(SUM, file("workers", cells), "d").stderr, "");
    }
}

#[test]
fn columns_are_judged_however_late_they_begin() {
    let padding = "x".repeat(1000);
    let head = |end| (1..2200).map(|n| format!("{},{padding},1{end}\n", START - n)).collect::<String>();
    let lower = format!("time,metric,value,max\n{START},waiting,12,13\n{},waiting,15,17\n", START + 60);
    let outcome = replay(format!("time,metric,value\n{}{lower}", head("")), "d");
    assert_eq!(seen(outcome), ["00:00 12", "00:01 15"]);
    let late = format!("{START},waiting,12,\n{},waiting,15,restarted\n{},waiting,15,ok\n", START + 60, START + 120);
    assert_has(&replay(format!("time,metric,value,note\n{}{late}", head(",")), "d").fault(), &["--ignore note"]);
}

#[test]
fn a_given_name_or_label_replaces_none_of_the_file() {
    let hosts = "time,host,value\n2026-01-05 00:00,a,1\n2026-01-05 00:01,b,2\n";
    assert_has(&replay(hosts, "waiting{host=x}=d").fault(), &["the label `host` already", "another name"]);
    assert_eq!(seen(replay(hosts, "waiting{site=x}=d"))[0], "00:00 host=a site=x 1");
    let rows = |cell| format!("time,waiting,row\n{START},{cell},1\n{},{cell},2\n", START + 60);
    assert_has(&replay(rows("n/a"), "waiting=d").fault(), &["`n/a` is not a number"]);
    let beside_value = beside("waiting", ["n/a", "5", "n/a"]);
    assert_has(&replay(beside_value, "waiting=d").fault(), &["`waiting` could be any of", "--ignore"]);
    assert_has(&replay(rows(""), "waiting=d").fault(), &["never saw waiting"]);
}

#[test]
fn a_column_of_units_belongs_to_the_values() {
    let file = "time,value,unit\n2026-01-05 00:00,900,ms\n2026-01-05 00:01,1.2,s\n";
    assert_has(&replay_with(SUM, file, "waiting=d").fault(), &["--unit s"]);
    assert_eq!(seen(replay_with(SUM, file, "waiting=d --unit ms")), ["00:00 900", "00:01 1200"]);
    let wide = file.replace("value", "waiting");
    for arguments in ["d --unit ms", "waiting=d --unit ms"] {
        assert_eq!(seen(replay_with(SUM, &wide, arguments)), ["00:00 900", "00:01 1200"]);
    }
    assert_has(&replay(wide.replace("unit", "unit,other"), "d").fault(), &["--ignore unit"]);
    assert_eq!(seen(replay("time,value,unit\n2026-01-05 00:00,900,ms\n", "waiting=d --unit s")), ["00:00 0.9"]);
    let services = "time,value,unit\n2026-01-05 00:00,1,cron\n2026-01-05 00:00,2,ssh\n";
    assert_eq!(seen(replay(services, "waiting=d")), ["00:00 unit=cron 1", "00:00 unit=ssh 2"]);
}
