mod limits;
mod plain;
mod rewriting;
mod texts;

use super::*;
use crate::metrics::Labels;
use crate::time::Time;

const LIBRARY: &str = "
fn middle(values) { values[values.len() / 2] }
fn above(values, limit) { values.filter(|v| v > limit).len() }
fn deep(n) { deep(n + 1) }
fn berlin() { hour(\"Europe/Berlin\") }
";

fn file(name: &str, text: &str) -> Arc<SourceFile> {
    SourceFile::new(name, text)
}

fn compile(library: &str, text: &str) -> Result<Script, String> {
    let report = Report::default();
    let sandbox = Sandbox::new(&[file("lib.rhai", library)], &report);
    let span = Span::new(&file("expression.rhai", text), 0..text.len());
    match sandbox.compile(text, &span, &["values", "labels"], &report) {
        Some(script) if !report.has_errors() => Ok(script),
        _ => Err(report.finish().to_string()),
    }
}

/// Runs on Monday 2026-01-05 at 07:00 UTC, with `values` of 10, 40, 20 and every metric 2.
fn run(text: &str) -> Result<f64, String> {
    let text = text.to_string();
    let evaluate = move || {
        let script = compile(LIBRARY, &text)?;
        let mut scope = Scope::new(Time::from_seconds(1_767_596_400.0));
        script.mentions.iter().for_each(|mention| scope.set(&mention.variable, 2.0));
        scope.set_array("values", &[10.0, 40.0, 20.0]);
        scope.set("labels", &Labels::new([("cost", "9000"), ("few", "10"), ("queue", "mail")]).unwrap());
        let output = scope.run(&script).map_err(|failure| failure.to_string())?;
        output.truth().map(f64::from).or_else(|_| output.number())
    };
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(evaluate).unwrap().join().unwrap()
}

#[test]
fn numbers_behave_as_an_operator_expects() {
    for (text, expected) in [
        ("22 / 31", 22.0 / 31.0),
        ("let x = 3; x /= 2; x", 1.5),
        ("let x = 1; x += 0.5; x *= 2; x", 3.0),
        ("2 ** -1", 0.5),
        ("4000000000 * 4000000000", 1.6e19),
        ("1e-20 > 0.0", 1.0),
        ("0.1 + 0.2 == 0.3", 1.0),
        ("m == 2", 1.0),
        ("m != ()", 1.0),
        ("() == ()", 1.0),
        (r#""a" < "b" && "a" == 'a' && true != false"#, 1.0),
        ("m in 1..3 && m in 1.5..=2 && !(m in 0..2) && m in [1, 2]", 1.0),
        ("let n = 0; for i in 0..m { n += 1 } n", 2.0),
        ("switch m { 1 => 10, 2 => 20, _ => 0 }", 20.0),
        ("switch m { 2.0 => 20, _ => 0 }", 20.0),
        ("switch m { 1 | 2 => 20, 3.0 => 30, _ => 0 }", 20.0),
        ("let n = 0; for i in 0..3 / 2 { n += 1 } for i in range(0, m) { n += 1 } n", 4.0),
        ("floor(3) + sqrt(4) + ceil(0.1 * 30) + max(m, 1)", 10.0),
        ("clamp(9, 1, m)", 2.0),
        ("to_int((0.1 + 0.7) * 10) + to_int(-1.5)", 7.0),
    ] {
        assert_eq!(run(text), Ok(expected), "{text}");
    }
}

#[test]
fn arrays_have_statistics_and_take_fractional_indexes() {
    for (text, expected) in [
        ("values.sum()", 70.0),
        ("values.max() - values.min()", 30.0),
        ("[1, 2].mean()", 1.5),
        ("[2, 4, 4, 4, 5, 5, 7, 9].stddev()", 2.0),
        ("values.percentile(75)", 30.0),
        ("values.filter(|v| v > values.mean()).sum()", 40.0),
        ("values.sort(|a, b| b - a); values[0] + values[1] * 2", 80.0),
        ("values.order(|a, b| a <= b)[1]", 20.0),
        ("values.get(3 / 2) + values.extract(3 / 2).sum() + values.extract(0, m).sum()", 150.0),
        ("values.sort(); values[values.len() / 2]", 20.0),
        ("let half = 3 / 2; [[1, 2], [3, 4]][half][half]", 4.0),
        ("values[-1] + #{a: [5]}[\"a\"][0]", 25.0),
        ("middle(values) + above(values, 15)", 42.0),
        ("values.filter(|v| v > m * 10).len()", 1.0),
        ("let own = [1]; values.map(|v| a.b * a.c + own.len).sum()", 15.0),
        ("values.sort(|a, b| if (a * b) % 3 > 1 { 1 } else { -1 }); values.len", 3.0),
    ] {
        assert_eq!(run(text), Ok(expected), "{text}");
    }
}

#[test]
fn a_position_in_a_text_may_come_from_a_division() {
    for (call, expected) in [
        ("s = s.sub_string(6 / 2)", "def"),
        ("s = s.sub_string(1, 6 / 2)", "bcd"),
        ("s = s.sub_string(3 / 2, 4 / 2)", "bc"),
        ("s.crop(4 / 2, 2)", "cd"),
        ("s.truncate(s.len / 2)", "abc"),
        ("s.pad(16 / 2, '.')", "abcdef.."),
        ("s.set(2 / 2, 'x')", "axcdef"),
        ("s = `${s.get(4 / 2)}${s.index_of('e', 4 / 2)}`", "c4"),
        ("s = s.split(6 / 2)[1]", "def"),
        ("s.pop(4 / 2)", "abcd"),
        ("let half = 6 / 2; s.truncate(half); s += type_of(half)", "abcf64"),
    ] {
        assert_eq!(
            run(&format!("let s = \"abcdef\"; {call}; if s == {expected:?} {{ 1 }} else {{ 0 }}")),
            Ok(1.0),
            "{call}"
        );
    }
    assert!(run("let s = \"a\"; s.pad(1e18 / 2, 'x'); 1").is_err());
}

#[test]
fn the_time_is_the_ticks() {
    assert_eq!(run(r#"berlin() * 10 + weekday("UTC")"#), Ok(81.0));
    assert_eq!(run(r#"weekday("Pacific/Honolulu")"#), Ok(7.0));
    assert!(compile(LIBRARY, "berlin()").unwrap().reads_time);
    assert!(!compile(LIBRARY, "middle([1])").unwrap().reads_time);
}

#[test]
fn nonsense_and_excess_fail() {
    for (text, reason) in [
        ("1 / 0", "division by zero"),
        ("if m / 0.0 > 1 { 1 } else { 0 }", "division by zero"),
        ("let x = 1.0; x /= 0; 1", "division by zero"),
        ("23 in 22..6", "runs backwards"),
        ("let a = []; a.pad(9000, 1.0); for i in 0..9000 { a.sum() } 1", "limit on operations"),
        ("m % 0", "division by zero"),
        ("max(sqrt(-1), 1)", "no finite number"),
        (r#"m > "ten""#, "cannot compare a number with text"),
        ("1 == labels.queue", "cannot compare a number with text"),
        ("() > 1", "cannot compare () with a number"),
        ("#{a: 1}.b", "Property not found: b"),
        ("[].mean()", "an empty array has no mean"),
        ("values.percentile(101)", "from 0 to 100"),
        (r#""ten""#, "expected a number, not text"),
        ("loop {}", "limit on operations"),
        ("loop { try { loop {} } catch {} }", "limit on operations"),
        ("let a = []; a.pad(999, 0); a.map(|x| a.map(|y| a.map(|z| 1).len).len).len", "limit on operations"),
        ("deep(0)", "limit on nested calls"),
        (r#"let s = "x"; loop { s += s }"#, "limit on size"),
        ("let a = [1]; loop { a += a }", "limit on memory"),
        ("let a = []; a.pad(1000000000, 0); 1", "limit on"),
        (r#"Fn("sleep").call(9)"#, "not found"),
    ] {
        let error = run(text).unwrap_err();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn a_label_that_holds_a_number_compares_as_one() {
    for text in [
        "labels.cost > 500 && 500 < labels.cost && labels.cost == 9000 && labels.cost != 9000.5",
        r#"labels.cost == "9000" && labels.cost != "9000.0" && labels.cost.len() == 4"#,
        "labels.few < labels.cost && labels.few in 5..20 && labels.few in [5, 10] && labels.few in 9.5..=10",
        "let cost = labels.cost; cost >= 9000 && parse_float(cost) * 2 == 18000",
    ] {
        assert_eq!(run(text), Ok(1.0), "{text}");
    }
    assert_eq!(run("labels.cost"), Ok(9000.0));
}

#[test]
fn a_switch_takes_a_label_as_its_cases_are_written() {
    for text in [
        "switch labels.few { 5 => 0, 10 => 1, _ => 0 }",
        "switch labels.few { 5..20 => 1, _ => 0 }",
        r#"switch labels.few { "none" => 0, 10 => 1, _ => 0 }"#,
        r#"switch labels.few { "5" | "10" => 1, _ => 0 }"#,
        r#"switch labels.queue { 10 => 0, "mail" => 1, _ => 0 }"#,
    ] {
        assert_eq!(run(text), Ok(1.0), "{text}");
    }
}

#[test]
fn a_whole_number_is_written_without_a_point() {
    let text = r#"`${m} ${[m, 0.5]} ${m / 4}` == "2 [2, 0.5] 0.5" && m.to_string() == "2" && "x" + m == "x2""#;
    assert_eq!(run(text), Ok(1.0));
}

#[test]
fn a_failure_names_its_file_and_line() {
    for (text, ending) in [
        ("let a = 1;\nlet b = 0;\na / b", "division by zero, at expression.rhai:3"),
        ("1;\nmiddle([])", "(in middle()), at lib.rhai:2"),
        ("above([1], \"x\")", "(in above()), at lib.rhai:3"),
        ("1;\n`a ${1 / 0}`;\nlet b = 2;\nlet c = 3;\n1", "at expression.rhai:2"),
        ("max(m, ())", "write `VALUE ?? 0`, at expression.rhai:1"),
        ("[1].map(|x|\n  x / 0)", "at expression.rhai:2"),
        ("\n\nloop {}", "limit on operations, at expression.rhai:3"),
    ] {
        let error = run(text).unwrap_err();
        assert!(error.ends_with(ending), "{text}: {error}");
    }
}

#[test]
fn brackets_settle_a_minus_before_a_power() {
    assert_eq!(run("(-m) ** 2 + -(m ** 2) * 10 + (-3) ** 2 + (1 - m) ** 2 + 2 ** -1 + (-(m)) ** 2"), Ok(-21.5));
    assert_eq!(run("(-m + 5) ** 2 - m ** 2 -2 ** 2"), Ok(1.0));
}

#[test]
fn prints_reach_whoever_listens() {
    let script = compile("", r#"print(`a ${1 + 1}`); debug("b"); 1"#).unwrap();
    let (_, printed) = with_prints(|| Scope::new(Time::default()).run(&script));
    assert_eq!(printed.lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>(), ["a 2", "\"b\""]);
}

#[test]
fn a_large_window_has_room() {
    let script = compile("", "let n = 0; for v in values { n += v } n / values.len()").unwrap();
    let mut scope = Scope::new(Time::default());
    scope.set_array("values", &vec![3.0; 60_000]);
    assert_eq!(scope.run(&script).unwrap().number(), Ok(3.0));
}

#[test]
fn what_must_fail_fails_at_load() {
    for (library, text, message) in [
        ("", "if false { flor(1) } else { 1 }", "did you mean `floor`?"),
        ("", "values.maen()", "did you mean `mean`?"),
        ("", "values.map(|v| flor(v))", "unknown function `flor`"),
        ("", "loop { break flor(1) }", "unknown function `flor`"),
        ("", "values.percentile()", "takes 1 argument(s), not 0"),
        ("", "10 * 1024^3", "write `**`"),
        ("", "let x = 2; x ^= 3; x", "write `**`"),
        ("fn f(x) { x ^ 2 }", "1", "write `**`"),
        ("", "-m ** 2", "`-(m ** …)`"),
        ("", "3 * -2 ** 2", "needs brackets"),
        ("", "-1.5 ** 2", "needs brackets"),
        ("", "-(m + 1) ** 2", "needs brackets"),
        ("", "-(3) ** 2", "needs brackets"),
        ("", "-values.max() ** 2", "needs brackets"),
        ("fn ceil(x) { x }", "1", "`ceil` would replace a built-in"),
        ("", "fn max(a, b) { a } 1", "`max` would replace a built-in"),
        ("fn mean() { 1 }", "values.mean()", "not the built-in method"),
        ("", "m = 5", "compare with `==`"),
        ("", "sleep(1)", "no clock"),
        ("", r#"eval("1")"#, "cannot load code"),
        ("", r#"import "x""#, "cannot load code"),
        ("", r#"hour("Europe/Berln")"#, "did you mean `Europe/Berlin`?"),
        (LIBRARY, "values.middle()", "`middle` is not a method"),
        ("fn f() {\n  flor(1)\n}", "1", "lib.rhai:2:3"),
        ("fn f() { backlog }", "1", "unknown variable `backlog`"),
        ("const X = 1;", "1", "holds only functions"),
    ] {
        let error = compile(library, text).unwrap_err();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn only_undeclared_names_are_mentions() {
    let text =
        "let a = queue.depth.floor(); for b in values { a += b } values.len + [a].map(|c| c * d)[0] + queue.depth";
    let names: Vec<String> = compile("", text).unwrap().mentions.into_iter().map(|mention| mention.name).collect();
    assert_eq!(names, ["queue.depth", "values", "d"]);
    assert_eq!(run("queue.depth * queue + values[queue.depth]"), Ok(24.0));
}

#[test]
fn a_fingerprint_follows_meaning() {
    let of = |library, text| compile(library, text).unwrap().fingerprint;
    let base = of("fn f(x) { g(x) } fn g(x) { x + 1 }", "f(m)");
    assert_eq!(base, of("fn other() { 2 }\nfn g(x) {\n  x+1 // one more\n}\nfn f(x) { g(x) }", " f( m ) // note"));
    assert_ne!(base, of("fn f(x) { g(x) } fn g(x) { x + 2 }", "f(m)"));
    let through_closure = |library| of(library, "f([m])");
    assert_ne!(
        through_closure("fn f(a) { a.map(|x| g(x)) } fn g(x) { 1 }"),
        through_closure("fn f(a) { a.map(|x| g(x)) } fn g(x) { 2 }")
    );
}

#[test]
fn the_catalog_lists_every_function() {
    let listed = definitions();
    for name in catalog::ARITIES.keys() {
        assert!(listed.contains(&format!("fn {name}(")), "{name}");
    }
    assert!(!listed.contains("fn sleep"));
}
