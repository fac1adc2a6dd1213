//! Puts a price on the natives that work without allocating, by wrapping them.
//!
//! A function is picked by the types that it takes, so one that a later Rhai adds for text is covered too. Those that
//! call a closure or compare items need no wrapping, since each such call is a step.

use std::sync::Arc;

use rhai::{Array, Dynamic, Engine, FnPtr, FuncMetadata, FuncRegistration, ImmutableString, Module, NativeCallContext};

use super::sizes::{check_length, pay_for_moved, text_length};
use super::{Fallible, meter, register_raw, texts, type_of};

/// The functions on arrays that shift items or take them out.
const MOVING: [&str; 9] = ["chop", "drain", "insert", "remove", "retain", "reverse", "shift", "splice", "split"];

/// For the second search for the function.
const COST_OF_WRAPPING: usize = 2;

/// What is done in the time of one operation.
#[derive(Clone, Copy)]
enum Rate {
    Bytes(usize),
    Items(usize),
    All,
}

fn rate(function: &FuncMetadata) -> Option<Rate> {
    let (name, types) = (function.name.as_str(), &function.param_types);
    let takes_text = types.contains(&type_of::<ImmutableString>());
    if types.contains(&type_of::<FnPtr>()) {
        return None;
    }
    if types.first() == Some(&type_of::<Array>()) {
        // Text is the name of a function to call here.
        let is_moving = MOVING.contains(&name) && !takes_text;
        return if name == "pop" { Some(Rate::All) } else { is_moving.then_some(Rate::Items(64)) };
    }
    match name.trim_start_matches("get$") {
        _ if !takes_text => None,
        "is_empty" | "bytes" | "print" | "debug" | "to_string" => None,
        "len" | "starts_with" | "ends_with" => Some(Rate::Bytes(512)),
        _ => Some(Rate::Bytes(16)),
    }
}

/// Replaces each function of the module that needs it by one that charges first.
pub fn wrap(module: &mut Module) {
    // Rhai hands out no function, so the plain ones are reached through an engine of their own.
    let mut plain = Engine::new_raw();
    plain.set_max_strings_interned(0).register_global_module(module.clone().into());
    let plain = Arc::new(plain);
    for function in plain.collect_fn_metadata(None, |info| Some(info.metadata.clone()), true) {
        let Some(rate) = rate(&function) else { continue };
        let entry = FuncRegistration::new(function.name.clone())
            .with_params_info(function.params_info.iter().chain([&function.return_type]))
            .with_comments(&function.comments);
        let (plain, name) = (plain.clone(), function.name.clone());
        let priced = move |arguments: &mut [&mut Dynamic]| {
            meter::pay(COST_OF_WRAPPING + cost(rate, arguments))?;
            check_growth(&name, arguments)?;
            let result = call(&plain, &name, arguments)?;
            check_length(text_length(&result))?;
            check_length(arguments.first().map_or(0, |subject| text_length(subject)))?;
            pay_for_moved(&result).map(|()| result)
        };
        texts::register_with_fractions(module, &function.name, &function.param_types, priced.clone());
        register_raw(module, entry, &function.param_types, priced);
    }
}

fn cost(rate: Rate, arguments: &[&mut Dynamic]) -> usize {
    match rate {
        Rate::Bytes(bytes) => arguments.iter().map(|argument| text_length(argument)).sum::<usize>() / bytes,
        Rate::Items(items) => {
            arguments.first().and_then(|array| array.as_array_ref().ok()).map_or(0, |array| array.len() / items)
        }
        Rate::All => 0,
    }
}

fn call(engine: &Engine, name: &str, arguments: &mut [&mut Dynamic]) -> Fallible<Dynamic> {
    let state = engine.new_global_runtime_state();
    NativeCallContext::from((engine, name, None, &state, rhai::Position::NONE))
        .call_native_fn_raw(name, true, arguments)
}

/// These two could make a text of any length before its length is checked.
fn check_growth(name: &str, arguments: &[&mut Dynamic]) -> Fallible<()> {
    match (name, arguments) {
        ("pad", [_, length, _]) => {
            let length = length.as_int().unwrap_or(0).try_into().unwrap_or(0);
            check_length(length)?;
            meter::pay(length / 16)
        }
        ("replace", [text, old, new]) => {
            let (text, old) = (text.to_string(), old.to_string());
            let matches = text.matches(&old).count();
            meter::pay(matches / 4)?;
            check_length(text.len() - matches * old.len() + matches * text_length(new))
        }
        _ => Ok(()),
    }
}
