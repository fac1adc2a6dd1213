//! Plain arithmetic gives what Rhai gives.

use super::*;

const NAMES: [&str; 4] = ["a", "queue.depth", "whole", "flag"];

fn pick<'a>(random: &mut fastrand::Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

/// Mostly of the kind that is asked for.
fn expression(random: &mut fastrand::Rng, depth: u32, is_truth: bool) -> String {
    let is_truth = is_truth != (random.u8(..40) == 0);
    if depth == 0 {
        let numbers = "a a queue.depth whole whole 0 1 2 7 0.1 2.5 1e308 9007199254740993 9223372036854775807";
        return pick(random, if is_truth { "flag true false" } else { numbers }).into();
    }
    let [x, y, z, p, q] = [false, false, false, true, true].map(|is_truth| {
        let below = random.u32(..depth);
        expression(random, below, is_truth)
    });
    match (is_truth, random.u8(..10)) {
        (true, 0) => format!("!({p})"),
        (true, 1..4) => format!("({p}) {} ({q})", pick(random, "&& ||")),
        (true, _) => format!("({x}) {} ({y})", pick(random, "== != < <= > >=")),
        (false, 0) => format!("{}({x})", pick(random, "- abs floor ceil ceiling round sqrt exp ln log sin cos")),
        (false, 1) => format!("({x}).{}()", pick(random, "abs floor ceil round")),
        (false, 2) => format!("{}({x}, {y})", pick(random, "min max")),
        (false, 3) => format!("clamp({x}, {y}, {z})"),
        (false, 4) => format!("if ({p}) {{ {x} }} else if ({q}) {{ {y} }} else {{ {z} }}"),
        (false, _) => format!("({x}) {} ({y})", pick(random, "+ - * / % **")),
    }
}

fn plain_of(script: &Script) -> Option<Plain> {
    script.plain(&|variable| NAMES.iter().position(|name| rewrite::variable(name) == variable))
}

/// `of_type` gives the type of what the script gives.
fn by_rhai(script: &Script, of_type: &Script, inputs: [Scalar; 4]) -> Option<Scalar> {
    let mut scope = Scope::new(Time::default());
    for (name, input) in NAMES.into_iter().zip(inputs) {
        let json = match input {
            Scalar::Int(whole) => serde_json::json!(whole),
            Scalar::Float(number) => serde_json::json!(number),
            Scalar::Bool(holds) => serde_json::json!(holds),
        };
        scope.set(&rewrite::variable(name), &json);
    }
    let output = scope.run(script).ok()?;
    match scope.run(of_type).ok()?.json().as_str()? {
        "i64" => output.json().as_i64().map(Scalar::Int),
        "bool" => output.truth().ok().map(Scalar::Bool),
        _ => output.number().ok().map(Scalar::Float),
    }
}

#[test]
fn plain_arithmetic_agrees_with_rhai_to_the_last_bit() {
    let report = Report::default();
    let (mut random, sandbox) = (fastrand::Rng::with_seed(1), Sandbox::new(&[], &report));
    let (mut plain_ones, mut results) = (0, 0);
    for _ in 0..1_500 {
        let is_truth = random.bool();
        let text = expression(&mut random, 3, is_truth);
        let compile =
            |text: &str| sandbox.compile(text, &Span::new(&file("expression.rhai", text), 0..text.len()), &[], &report);
        let Some((script, of_type)) = compile(&text).zip(compile(&format!("type_of({text})"))) else { continue };
        let Some(plain) = plain_of(&script) else { continue };
        plain_ones += 1;
        for _ in 0..4 {
            let mut float = || Scalar::Float(random.choice([0.0, -0.0, 0.1 + 0.2, 0.3, -2.5, 7.0, 1e300]).unwrap());
            let inputs = [float(), float(), Scalar::Int(random.i64(0..9)), Scalar::Bool(random.bool())];
            let Some(result) = plain.run(&inputs) else { continue };
            assert_eq!(
                format!("{:?}", Some(result)),
                format!("{:?}", by_rhai(&script, &of_type, inputs)),
                "{text} of {inputs:?}"
            );
            results += 1;
        }
    }
    assert!(plain_ones > 1_300 && results > 3_000, "{plain_ones} were plain, and gave {results} results");
}

#[test]
fn what_is_more_than_arithmetic_is_left_to_rhai() {
    for text in ["let x = a; x", "a + berlin()", "middle([a])", "if flag { 1 }", "a + other", "\"1\" + a", "a; a"] {
        assert!(plain_of(&compile(LIBRARY, text).unwrap()).is_none(), "{text}");
    }
}
