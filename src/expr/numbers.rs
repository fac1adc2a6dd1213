//! Numbers as an operator expects them: `22 / 31` is a fraction, and nonsense fails instead of being `false`.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use rhai::{Dynamic, FuncRegistration, Module};

use super::ordering::{compare_as_text, order_of_texts};
use super::{Fallible, documented, register_raw, type_of};
use crate::number;

/// In bytes. A longer text is not even read, since every comparison of texts asks.
const LONGEST_NUMBER: usize = 64;

/// The number in a text, such as a label's value.
pub fn held_number(value: &Dynamic) -> Option<f64> {
    spelt_number(&value.as_immutable_string_ref().ok()?)
}

/// Takes `-1`, `0.5` and `1e+06`, but not `1.`, `.5` or `inf`, which are more likely a part of some other text.
pub fn spelt_number(text: &str) -> Option<f64> {
    let starts_with_a_digit = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if text.len() > LONGEST_NUMBER || !unsigned.split('.').all(starts_with_a_digit) {
        return None;
    }
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// As [`as_number`], but an integer stays one.
pub fn number_in(value: &Dynamic) -> Fallible<Dynamic> {
    let number = as_number(value)?;
    let whole = value.as_int().ok().or_else(|| value.as_immutable_string_ref().ok()?.parse().ok());
    Ok(whole.map_or(number.into(), Dynamic::from_int))
}

/// A finite number of either kind, or the one that a text holds.
pub fn as_number(value: &Dynamic) -> Fallible<f64> {
    match value.as_float().or_else(|_| value.as_int().map(|int| int as f64)) {
        Ok(number) => finite(number),
        Err(_) => held_number(value).ok_or_else(|| format!("expected a number, not {}", kind_of(value)).into()),
    }
}

pub fn finite(number: f64) -> Fallible<f64> {
    if number.is_finite() { Ok(number) } else { Err("a calculation gave no finite number".into()) }
}

pub fn kind_of(value: &Dynamic) -> &'static str {
    if value.is_unit() {
        "()"
    } else if value.is_int() || value.is_float() {
        "a number"
    } else if value.is_string() || value.is_char() {
        "text"
    } else if value.is_bool() {
        "true or false"
    } else if value.is_array() {
        "an array"
    } else if value.is_map() {
        "a map"
    } else {
        "a value of another kind"
    }
}

/// Registers a function of two numbers for each pairing of kinds in which one is a float.
macro_rules! with_floats {
    ($module:expr, $name:expr, $function:expr) => {{
        let function = $function;
        FuncRegistration::new($name).set_into_module($module, move |a: f64, b: f64| function(a, b));
        FuncRegistration::new($name).set_into_module($module, move |a: i64, b: f64| function(a as f64, b));
        FuncRegistration::new($name).set_into_module($module, move |a: f64, b: i64| function(a, b as f64));
    }};
}

pub fn register(module: &mut Module) {
    comparisons(module);
    arithmetic(module);
    shifts(module);
    ranges(module);
    mathematics(module);
}

type Test = fn(Ordering) -> bool;

pub const COMPARISONS: [(&str, Test); 6] = [
    ("==", Ordering::is_eq),
    ("!=", Ordering::is_ne),
    ("<", Ordering::is_lt),
    ("<=", Ordering::is_le),
    (">", Ordering::is_gt),
    (">=", Ordering::is_ge),
];

fn comparisons(module: &mut Module) {
    for (name, test) in COMPARISONS {
        with_floats!(module, name, move |a, b| -> Fallible<bool> { Ok(test(number::compare(finite(a)?, finite(b)?))) });
        FuncRegistration::new(name).set_into_module(module, move |a: i64, b: i64| test(a.cmp(&b)));
        let equality = matches!(name, "==" | "!=");
        FuncRegistration::new(name).set_into_module(module, move |a: Dynamic, b: Dynamic| -> Fallible<bool> {
            let (kind_a, kind_b) = (kind_of(&a), kind_of(&b));
            if equality && (a.is_unit() || b.is_unit()) {
                Ok(test(a.is_unit().cmp(&b.is_unit())))
            } else if equality && kind_a == kind_b && (kind_a == "text" || a.is_bool()) {
                // Two labels are equal only as texts, so that `1.10` is not `1.1`.
                Ok(test(compare_as_text(&a, &b)))
            } else if kind_a == "text" && kind_b == "text" {
                // A year is no number beside a date: `"2024-01-05" < "2025"`.
                let are_numbers = held_number(&a).and(held_number(&b)).is_some();
                Ok(test(if are_numbers { order_of_texts(&a, &b) } else { compare_as_text(&a, &b) }))
            } else if let (Ok(a), Ok(b)) = (as_number(&a), as_number(&b)) {
                Ok(test(number::compare(a, b)))
            } else {
                Err(format!("cannot compare {kind_a} with {kind_b}").into())
            }
        });
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub name: &'static str,
    pub on_floats: fn(f64, f64) -> Fallible<f64>,
    pub exact: fn(i64, i64) -> Option<i64>,
}

pub static OPERATORS: [Operator; 6] = [
    Operator { name: "+", on_floats: |a, b| finite(a + b), exact: i64::checked_add },
    Operator { name: "-", on_floats: |a, b| finite(a - b), exact: i64::checked_sub },
    Operator { name: "*", on_floats: |a, b| finite(a * b), exact: i64::checked_mul },
    Operator { name: "/", on_floats: divide, exact: |_, _| None },
    Operator { name: "%", on_floats: |a, b| divide(a, b).map(|_| a % b), exact: i64::checked_rem },
    Operator { name: "**", on_floats: power, exact: |a, b| a.checked_pow(b.try_into().ok()?) },
];

impl Operator {
    /// Two integers give an integer where there is an exact one, and else a float.
    pub fn apply(self, a: &Dynamic, b: &Dynamic) -> Fallible<Dynamic> {
        match a.as_int().ok().zip(b.as_int().ok()).and_then(|(a, b)| (self.exact)(a, b)) {
            Some(whole) => Ok(whole.into()),
            None => (self.on_floats)(as_number(a)?, as_number(b)?).map(Dynamic::from),
        }
    }
}

fn divide(a: f64, b: f64) -> Fallible<f64> {
    if b == 0.0 { Err("division by zero".into()) } else { finite(a / finite(b)?) }
}

fn power(a: f64, b: f64) -> Fallible<f64> {
    finite(finite(a)?.powf(finite(b)?))
}

fn arithmetic(module: &mut Module) {
    for operator in OPERATORS {
        let name = operator.name;
        with_floats!(module, name, operator.on_floats);
        FuncRegistration::new(name).set_into_module(module, move |a: i64, b: i64| operator.apply(&a.into(), &b.into()));
        let assignment = move |arguments: &mut [&mut Dynamic]| {
            if let [a, b] = arguments {
                **a = operator.apply(a, b)?;
            }
            Ok(Dynamic::UNIT)
        };
        let (int, float) = (type_of::<i64>(), type_of::<f64>());
        for types in [[int, int], [int, float], [float, int], [float, float]] {
            register_raw(module, FuncRegistration::new(format!("{name}=")), &types, assignment);
        }
    }
}

/// Rhai's own would drop the bits that do not fit.
fn shifts(module: &mut Module) {
    fn left(x: i64, by: i64) -> Fallible<i64> {
        let factor = u32::try_from(by).ok().and_then(|by| 2_i64.checked_pow(by));
        factor.and_then(|factor| x.checked_mul(factor)).ok_or_else(|| format!("{x} << {by} is out of range").into())
    }
    fn right(x: i64, by: i64) -> Fallible<i64> {
        if by < 0 { Err(format!("{x} >> {by} is out of range").into()) } else { Ok(x >> by.min(63)) }
    }
    for (name, shift) in [("<<", left as fn(i64, i64) -> Fallible<i64>), (">>", right)] {
        FuncRegistration::new(name).set_into_module(module, shift);
        let assignment = FuncRegistration::new(format!("{name}=")).with_purity(false);
        assignment.set_into_module(module, move |x: &mut i64, by: i64| shift(*x, by).map(|shifted| *x = shifted));
    }
}

/// A range with a fraction at either end.
#[derive(Clone)]
pub struct Interval {
    pub start: f64,
    pub end: f64,
    pub inclusive: bool,
}

impl Interval {
    fn contains(&self, x: f64) -> Fallible<bool> {
        if self.start > self.end {
            return Err(format!("the range {}..{} runs backwards, so nothing is in it", self.start, self.end).into());
        }
        let (from_start, to_end) = (number::compare(finite(x)?, self.start), number::compare(x, self.end));
        Ok(from_start.is_ge() && (to_end.is_lt() || (self.inclusive && to_end.is_eq())))
    }
}

/// The whole numbers in it.
impl IntoIterator for Interval {
    type Item = i64;
    type IntoIter = Range<i64>;

    fn into_iter(self) -> Range<i64> {
        let end = if self.inclusive { self.end.floor() + 1.0 } else { self.end.ceil() };
        self.start.ceil() as i64..end as i64
    }
}

fn ranges(module: &mut Module) {
    module.set_iterable::<Interval>();
    for (name, inclusive) in [("..", false), ("..=", true)] {
        with_floats!(module, name, move |start, end| -> Fallible<Dynamic> {
            Ok(match number::whole(finite(start)?).zip(number::whole(finite(end)?)) {
                Some((start, end)) if inclusive => Dynamic::from(start as i64..=end as i64),
                Some((start, end)) => Dynamic::from(start as i64..end as i64),
                None => Dynamic::from(Interval { start, end, inclusive }),
            })
        });
    }
    let contains = || documented("contains", &["range: range", "x: number", "bool"], "Whether `x in range`.");
    contains().set_into_module(module, |range: Interval, x: Dynamic| range.contains(as_number(&x)?));
    let within = |start: i64, end: i64, inclusive, x: f64| {
        Interval { start: start as f64, end: end as f64, inclusive }.contains(x)
    };
    contains().set_into_module(module, move |range: Range<i64>, x: Dynamic| {
        within(range.start, range.end, false, as_number(&x)?)
    });
    contains()
        .set_into_module(module, move |range: Range<i64>, x: i64| within(range.start, range.end, false, x as f64));
    contains().set_into_module(module, move |range: RangeInclusive<i64>, x: Dynamic| {
        within(*range.start(), *range.end(), true, as_number(&x)?)
    });
    contains().set_into_module(module, move |range: RangeInclusive<i64>, x: i64| {
        within(*range.start(), *range.end(), true, x as f64)
    });
}

type Function = fn(f64) -> f64;

/// Those of one number, each with its description.
pub const FUNCTIONS: [(&str, Function, &str); 10] = [
    ("floor", number::round_down, "Rounds down."),
    ("ceil", number::round_up, "Rounds up."),
    ("ceiling", number::round_up, "Rounds up."),
    ("round", f64::round, "Rounds to the nearest whole number."),
    ("sqrt", f64::sqrt, "The square root."),
    ("exp", f64::exp, "e to the power of `x`."),
    ("ln", f64::ln, "The natural logarithm."),
    ("log", f64::log10, "The logarithm to base 10."),
    ("sin", f64::sin, "The sine of `x` radians."),
    ("cos", f64::cos, "The cosine of `x` radians."),
];

pub fn clamp(x: f64, low: f64, high: f64) -> f64 {
    x.min(high).max(low)
}

fn mathematics(module: &mut Module) {
    // Rhai's own versions would let a NaN vanish.
    with_floats!(module, "min", |a, b| -> Fallible<f64> { Ok(finite(a)?.min(finite(b)?)) });
    with_floats!(module, "max", |a, b| -> Fallible<f64> { Ok(finite(a)?.max(finite(b)?)) });
    documented("clamp", &["x: number", "low: number", "high: number", "float"], "`x`, moved into `low..=high`.")
        .set_into_module(module, |x: Dynamic, low: Dynamic, high: Dynamic| -> Fallible<f64> {
            Ok(clamp(as_number(&x)?, as_number(&low)?, as_number(&high)?))
        });
    documented("log", &["x: number", "base: number", "float"], "The logarithm to a base.")
        .set_into_module(module, |x: Dynamic, base: Dynamic| finite(as_number(&x)?.log(as_number(&base)?)));
    for (name, function, description) in FUNCTIONS {
        let entry = || documented(name, &["x: number", "float"], description);
        entry().set_into_module(module, move |x: f64| finite(function(finite(x)?)));
        entry().set_into_module(module, move |x: i64| finite(function(x as f64)));
    }
    documented("to_int", &["x: float", "int"], "The number without its fraction.").set_into_module(module, to_int);
    documented("to_int", &["x: int", "int"], "The number itself.").set_into_module(module, |x: i64| x);
    documented("to_float", &["x: float", "float"], "The number itself.").set_into_module(module, |x: f64| x);
}

/// Like `floor` and `ceil`, it ignores the noise of a calculation.
pub fn toward_zero(x: f64) -> f64 {
    if x < 0.0 { number::round_up(x) } else { number::round_down(x) }
}

fn to_int(x: f64) -> Fallible<i64> {
    let whole = toward_zero(finite(x)?);
    if whole.abs() < i64::MAX as f64 { Ok(whole as i64) } else { Err("this number is too large for an integer".into()) }
}
