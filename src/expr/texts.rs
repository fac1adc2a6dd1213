//! Operators on text. A label is text, so text that holds a number calculates as that number, except with `+`,
//! which could as well mean to join.

use std::any::TypeId;

use rhai::{Dynamic, FuncRegistration, ImmutableString, Module, NativeCallContext};

use super::numbers::{OPERATORS, Operator, as_number, held_number, number_in};
use super::ordering::order_of_texts;
use super::printing::text_of;
use super::sizes::{check_length, text_length};
use super::{Fallible, documented, meter, register_raw, type_of};
use crate::number;

/// The functions of one number that also take it as text.
const OF_A_NUMBER: [&str; 16] = [
    "-", "+", "abs", "sign", "floor", "ceil", "ceiling", "round", "sqrt", "exp", "ln", "log", "sin", "cos", "to_int",
    "to_float",
];

pub fn register(module: &mut Module) {
    let (text, any) = (type_of::<ImmutableString>(), type_of::<Dynamic>());
    for operator in OPERATORS {
        // Rhai has functions of its own for some pairs, and these must be replaced one by one.
        for other in [any, text, type_of::<char>(), type_of::<()>()] {
            register_operator(module, operator, [text, other]);
            register_operator(module, operator, [other, text]);
        }
    }
    documented("append", &["text: String", "value: ?", "()"], "Adds the value to the end, as text.")
        .with_purity(false)
        .set_into_module(module, |text: &mut ImmutableString, value: Dynamic| append(text, &value));
    for name in OF_A_NUMBER {
        FuncRegistration::new(name).set_into_module(
            module,
            move |context: NativeCallContext, text: ImmutableString| {
                context.call_native_fn::<Dynamic>(name, (number_in(&text.into())?,))
            },
        );
    }
    for name in ["min", "max"] {
        for types in [[text, any], [any, text], [text, text]] {
            register_raw(module, FuncRegistration::new(name), &types, on_two(move |a, b| extreme(name, a, b)));
        }
    }
}

/// Lets a function on text that takes these `types` take `n / 2` for a position or a count too. It is rounded down.
pub fn register_with_fractions(
    module: &mut Module,
    name: &str,
    types: &[TypeId],
    function: impl Fn(&mut [&mut Dynamic]) -> Fallible<Dynamic> + Clone + Send + Sync + 'static,
) {
    if types.first() != Some(&type_of::<ImmutableString>()) {
        return;
    }
    let mut variants = vec![types.to_vec()];
    for position in (0..types.len()).filter(|&position| types[position] == type_of::<i64>()) {
        for mut variant in variants.clone() {
            variant[position] = type_of::<f64>();
            variants.push(variant);
        }
    }
    for variant in &variants[1..] {
        let function = function.clone();
        register_raw(module, FuncRegistration::new(name), variant, move |arguments| {
            for argument in arguments.iter_mut().filter(|argument| argument.is_float()) {
                **argument = (number::round_down(as_number(argument)?) as i64).into();
            }
            function(arguments)
        });
    }
}

fn on_two(
    function: impl Fn(&mut Dynamic, &Dynamic) -> Fallible<Dynamic>,
) -> impl Fn(&mut [&mut Dynamic]) -> Fallible<Dynamic> {
    move |arguments| match arguments {
        [a, b] => function(a, b),
        _ => Err("expected two arguments".into()),
    }
}

fn register_operator(module: &mut Module, operator: Operator, types: [TypeId; 2]) {
    let plain = on_two(move |a, b| {
        let mut result = a.clone();
        assign(operator, &mut result, b).map(|()| result)
    });
    register_raw(module, FuncRegistration::new(operator.name), &types, plain);
    // Any other `+=` stays Rhai's, which pushes onto an array, and else falls back on `+`.
    if types[0] != type_of::<Dynamic>() {
        let assignment = on_two(move |a, b| assign(operator, a, b).map(Dynamic::from));
        register_raw(module, FuncRegistration::new(format!("{}=", operator.name)), &types, assignment);
    }
}

fn assign(operator: Operator, a: &mut Dynamic, b: &Dynamic) -> Fallible<()> {
    let is_number = |value: &Dynamic| value.is_int() || value.is_float() || held_number(value).is_some();
    let are_numbers = is_number(b) && is_number(a);
    *a = match operator.name {
        "+" if are_numbers => return add_or_join(),
        "+" => {
            let mut text = text_of(a)?;
            // With no other reference to it, it grows in place.
            *a = Dynamic::UNIT;
            let outcome = append(&mut text, b);
            *a = text.into();
            return outcome;
        }
        "-" if !are_numbers && a.is_string() && (b.is_string() || b.is_char()) => {
            meter::pay((text_length(a) + text_length(b)) / 8)?;
            text_of(a)?.replace(text_of(b)?.as_str(), "").into()
        }
        _ => operator.apply(&number_in(a)?, &number_in(b)?)?,
    };
    Ok(())
}

/// The error of a `+` that could mean either.
pub fn add_or_join<T>() -> Fallible<T> {
    let help = "to add, put `parse_float(…)` around the text; to join, write `${a}${b}` in backticks";
    Err(format!("`+` could add or join this text; {help}").into())
}

fn append(text: &mut ImmutableString, value: &Dynamic) -> Fallible<()> {
    let end = text_of(value)?;
    check_length(text.len() + end.len())?;
    meter::pay(end.len() / 1024)?;
    *text += end.as_str();
    Ok(())
}

fn extreme(name: &str, a: &Dynamic, b: &Dynamic) -> Fallible<Dynamic> {
    let (a, b, order) = if a.is_string() && b.is_string() && held_number(a).and(held_number(b)).is_none() {
        (a.clone(), b.clone(), order_of_texts(a, b))
    } else {
        (number_in(a)?, number_in(b)?, as_number(a)?.total_cmp(&as_number(b)?))
    };
    Ok(if order.is_le() == (name == "min") { a } else { b })
}
