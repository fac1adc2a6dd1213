//! Native statistics over arrays, some thirty times quicker than the same loop in a script.

use rhai::{Array, Dynamic, FnPtr, FuncRegistration, Module, NativeCallContext};

use super::numbers::{as_number, finite};
use super::{Fallible, documented};
use crate::metrics::{mean, percentile};

pub fn register(module: &mut Module) {
    fractions(module);
    sorting(module);
    statistics(module);
}

fn sorting(module: &mut Module) {
    let by_comparer =
        |name, result, description| documented(name, &["array: Array", "comparer: FnPtr", result], description);
    for name in ["sort", "sort_by"] {
        let description =
            "Sorts: `comparer` gives a number above 0, or false, if its first argument belongs after the second.";
        let sort = |context: NativeCallContext, array: &mut Array, comparer: FnPtr| -> Fallible<()> {
            *array = merge_sort(&context, array.clone(), &comparer)?;
            Ok(())
        };
        by_comparer(name, "()", description).with_purity(false).set_into_module(module, sort);
    }
    for name in ["order", "order_by"] {
        by_comparer(name, "Array", "A copy, sorted as by `sort`.")
            .set_into_module(module, |context: NativeCallContext, array: Array, comparer: FnPtr| {
                merge_sort(&context, array, &comparer)
            });
    }
}

fn statistics(module: &mut Module) {
    type Statistic = fn(&mut [f64]) -> Option<f64>;
    let statistics: [(&str, Statistic, &str); 6] = [
        ("sum", |values| Some(values.iter().fold(0.0, |sum, value| sum + value)), "The sum; 0 for an empty array."),
        ("mean", |values| mean(values.iter().copied()), "The arithmetic mean."),
        ("median", |values| percentile(values, 50.0), "The 50th percentile."),
        ("min", |values| values.iter().copied().reduce(f64::min), "The smallest number."),
        ("max", |values| values.iter().copied().reduce(f64::max), "The largest number."),
        ("stddev", stddev, "The population standard deviation."),
    ];
    for (name, statistic, description) in statistics {
        documented(name, &["values: Array", "float"], description)
            .set_into_module(module, move |array: &mut Array| apply(name, array, statistic));
    }
    documented(
        "percentile",
        &["values: Array", "p: number", "float"],
        "The `p`th percentile (0 to 100), interpolated.",
    )
    .set_into_module(module, |array: &mut Array, p: Dynamic| match as_number(&p)? {
        p @ 0.0..=100.0 => apply("percentile", array, |values| percentile(values, p)),
        p => Err(format!("a percentile is from 0 to 100, not {p}").into()),
    });
}

/// Rhai's own takes only a whole number from the comparison, and silently ignores `|a, b| a - b`.
fn merge_sort(context: &NativeCallContext, mut array: Array, comparer: &FnPtr) -> Fallible<Array> {
    if array.len() < 2 {
        return Ok(array);
    }
    let mut right = merge_sort(context, array.split_off(array.len() / 2), comparer)?.into_iter().peekable();
    let mut merged = Array::new();
    for item in merge_sort(context, array, comparer)? {
        while let Some(other) = right.peek() {
            let order: Dynamic = comparer.call_within_context(context, (item.clone(), other.clone()))?;
            let item_comes_first = match order.as_bool() {
                Ok(truth) => truth,
                Err(_) => as_number(&order)? <= 0.0,
            };
            if item_comes_first {
                break;
            }
            merged.extend(right.next());
        }
        merged.push(item);
    }
    merged.extend(right);
    Ok(merged)
}

/// Lets Rhai's functions that take a position or a count take `n / 2` too.
fn fractions(module: &mut Module) {
    let whole = |x: &Dynamic| as_number(x).map(|x| Dynamic::from(crate::number::round_down(x) as i64));
    for name in ["get", "extract", "remove", "truncate", "chop", "split"] {
        FuncRegistration::new(name).with_purity(matches!(name, "get" | "extract")).set_into_module(
            module,
            move |context: NativeCallContext, array: &mut Array, at: f64| {
                let mut subject = Dynamic::from_array(std::mem::take(array));
                let result = whole(&at.into())
                    .and_then(|mut at| context.call_native_fn_raw(name, true, &mut [&mut subject, &mut at]));
                *array = subject.into_array().unwrap_or_default();
                result
            },
        );
    }
    FuncRegistration::new("extract").set_into_module(
        module,
        move |context: NativeCallContext, array: Array, start: Dynamic, count: Dynamic| {
            context.call_native_fn::<Dynamic>("extract", (array, whole(&start)?, whole(&count)?))
        },
    );
    FuncRegistration::new("range").set_into_module(
        module,
        move |context: NativeCallContext, start: Dynamic, end: Dynamic| {
            context.call_native_fn::<Dynamic>("..", (as_number(&start)?, as_number(&end)?))
        },
    );
}

fn apply(name: &str, array: &Array, statistic: impl Fn(&mut [f64]) -> Option<f64>) -> Fallible<f64> {
    super::scope::charge(array.len() as u64 / 8);
    let mut values = array.iter().map(as_number).collect::<Fallible<Vec<_>>>()?;
    finite(statistic(&mut values).ok_or_else(|| format!("an empty array has no {name}"))?)
}

fn stddev(values: &mut [f64]) -> Option<f64> {
    let centre = mean(values.iter().copied())?;
    mean(values.iter().map(|value| (value - centre).powi(2))).map(f64::sqrt)
}
