//! Running scripts: variables in, a checked result or a readable reason out.

use std::cell::Cell;

use rhai::{Dynamic, Engine, EvalAltResult};

use super::numbers::{as_number, kind_of};
use super::uncertain::{Path, bounds_of};
use super::{ROOMY, Sandbox, Script, TIGHT, calendar};
use crate::number::Bounds;
use crate::time::Time;

/// Of a script whose comparisons are not all decided.
const MOST_PATHS: usize = 256;

thread_local! {
    /// Operations left to the evaluation under way. Rhai's own count forgets those of closures.
    static FUEL: Cell<u64> = const { Cell::new(0) };
}

/// Counts one operation, and gives a token that ends the script if there was none left.
pub(super) fn spend() -> Option<Dynamic> {
    let Some(left) = FUEL.get().checked_sub(1) else { return Some(Dynamic::UNIT) };
    FUEL.set(left);
    None
}

/// Counts native work as so many operations.
pub(super) fn charge(operations: u64) {
    FUEL.set(FUEL.get().saturating_sub(operations));
}

/// The variables of one evaluation.
pub struct Scope<'a> {
    sandbox: &'a Sandbox,
    engine: &'a Engine,
    variables: rhai::Scope<'static>,
    now: Time,
    limit: u64,
    /// A limit on operations below the usual one.
    pub allowance: u64,
    pub used: u64,
}

/// What a script gave.
#[derive(Clone, Debug)]
pub struct Output(Dynamic);

impl<'a> Scope<'a> {
    pub fn new(sandbox: &'a Sandbox, now: Time) -> Scope<'a> {
        Scope {
            sandbox,
            engine: &sandbox.tight,
            variables: rhai::Scope::new(),
            now,
            limit: TIGHT.operations,
            allowance: u64::MAX,
            used: 0,
        }
    }

    pub fn set(&mut self, variable: &str, value: impl Into<Output>) {
        self.variables.push_constant_dynamic(variable, value.into().0);
    }

    /// Sets a number that may be anywhere within bounds. What is run on it must be [explored](Scope::explore).
    pub fn set_within(&mut self, variable: &str, bounds: Bounds) {
        match bounds.exact() {
            Some(number) => self.set(variable, number),
            None => {
                self.engine = &self.sandbox.uncertain;
                self.set(variable, Output(Dynamic::from(bounds)));
            }
        }
    }

    /// All that `run` can give, over the numbers within the bounds that were set.
    pub fn explore(&mut self, run: impl Fn(&mut Scope) -> Result<Output, String>) -> Result<Vec<Output>, String> {
        let given = self.variables.len();
        let mut outputs = Vec::new();
        let mut next = Some(Path::FIRST);
        while let Some(path) = next {
            if outputs.len() == MOST_PATHS {
                return Err("too much of it is uncertain".into());
            }
            self.variables.rewind(given);
            let (output, untried) = path.follow(|| run(self));
            outputs.push(output?);
            next = untried;
        }
        Ok(outputs)
    }

    /// Sets an array that the script may sort or change.
    pub fn set_array(&mut self, variable: &str, values: &[f64]) {
        if values.len() > TIGHT.elements / 2 {
            self.engine = &self.sandbox.roomy;
            self.limit = ROOMY.operations;
        }
        self.variables.push_dynamic(variable, Dynamic::from_array(values.iter().map(|&value| value.into()).collect()));
    }

    pub fn number(&self, variable: &str) -> Option<f64> {
        as_number(self.variables.get(variable)?).ok()
    }

    pub fn run(&mut self, script: &Script) -> Result<Output, String> {
        calendar::TICK.set(self.now);
        let given = self.variables.len();
        let fuel = self.limit.min(self.allowance).saturating_sub(self.used);
        FUEL.set(fuel);
        let result = self.engine.eval_ast_with_scope(&mut self.variables, &script.ast);
        self.variables.rewind(given);
        self.used += fuel - FUEL.get();
        // The fuel is asked before the result, since `sort` swallows the error of a closure that ran out.
        if FUEL.get() > 0 {
            result.map(Output).map_err(|error| describe(*error))
        } else if self.allowance < self.limit {
            Err("its stream's time for scripts is used up".into())
        } else {
            Err("the script exceeded its limit on operations".into())
        }
    }
}

fn describe(mut error: EvalAltResult) -> String {
    match error {
        EvalAltResult::ErrorInFunctionCall(name, _, inner, _) => {
            // Only the innermost function is named, and a closure has no name to tell.
            let inner = describe(*inner);
            if inner.ends_with("())") || name.contains('$') { inner } else { format!("{inner} (in {name}())") }
        }
        EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => thrown.to_string().chars().take(500).collect(),
        EvalAltResult::ErrorStackOverflow(_) => "the script exceeded its limit on nested calls".into(),
        EvalAltResult::ErrorDataTooLarge(what, _) => {
            format!("the script exceeded its limit on size: {}", what.to_lowercase())
        }
        _ => error.clear_position().to_string(),
    }
}

impl Output {
    pub fn number(&self) -> Result<f64, String> {
        as_number(&self.0).map_err(|error| describe(*error))
    }

    pub fn bounds(&self) -> Result<Bounds, String> {
        let bounds = bounds_of(&self.0).map_err(|error| describe(*error))?;
        Ok(if bounds.low <= bounds.high { bounds } else { Bounds::ANY })
    }

    pub fn truth(&self) -> Result<bool, String> {
        self.0.as_bool().map_err(|_| format!("expected true or false, not {}", kind_of(&self.0)))
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.0.is_unit() { f.write_str("()") } else { self.0.fmt(f) }
    }
}

impl From<f64> for Output {
    fn from(number: f64) -> Output {
        Output(number.into())
    }
}

impl From<u32> for Output {
    fn from(count: u32) -> Output {
        Output(i64::from(count).into())
    }
}

impl From<&serde_json::Value> for Output {
    fn from(json: &serde_json::Value) -> Output {
        use serde_json::Value;
        Output(match json {
            Value::Null => Dynamic::UNIT,
            Value::Bool(truth) => (*truth).into(),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Dynamic::from)
            }
            Value::String(text) => text.into(),
            Value::Array(items) => Dynamic::from_array(items.iter().map(|item| Output::from(item).0).collect()),
            Value::Object(map) => {
                Dynamic::from_map(map.iter().map(|(key, item)| (key.into(), Output::from(item).0)).collect())
            }
        })
    }
}
