//! Replacements for Rhai's array searches, which take anything but `true` as `false`, even a lane's value.

use crate::script::{
    call::{ANY, Api, Call, Outcome, Stop, mistake, value},
    convert::describe,
    recording::Lane,
};
use rhai::{Array, Dynamic, FnPtr, INT};
use std::any::TypeId;

pub(super) fn bind(api: &mut Api) {
    let array = TypeId::of::<Array>();
    let signatures = [vec![array, TypeId::of::<FnPtr>()], vec![array, ANY]];
    let mut search = |name: &str, body: fn(&Call) -> Outcome| {
        api.overloads(name, &format!("array.{name}(…)"), signatures.clone(), body)
    };
    search("contains", |call| value(first_giving(call, true)?.is_some()));
    search("some", |call| value(first_giving(call, true)?.is_some()));
    search("all", |call| value(first_giving(call, false)?.is_none()));
    search("index_of", |call| value(first_giving(call, true)?.map_or(-1, |(index, _)| index as INT)));
    search("find", |call| Ok(first_giving(call, true)?.map(|(_, item)| item).unwrap_or_default()));
    search("filter", |call| {
        let kept = |(index, item)| matches(call, index, &item).map(|holds| holds.then_some(item)).transpose();
        value(call.arg::<Vec<Dynamic>>(0)?.into_iter().enumerate().filter_map(kept).collect::<Outcome<Array>>()?)
    });
    for (symbol, when_equal) in [("==", true), ("!=", false)] {
        api.overloads(symbol, "", [vec![array; 2]], move |call| {
            let (left, right): (Array, Array) = (call.arg(0)?, call.arg(1)?);
            let same = |all: bool, (a, b)| Ok::<_, Stop>(all && equal(call, a, b)?);
            value(left.iter().zip(&right).try_fold(left.len() == right.len(), same)? == when_equal)
        });
    }
}

/// The first item for which the predicate gives `wanted`, and its index.
fn first_giving(call: &Call, wanted: bool) -> Outcome<Option<(usize, Dynamic)>> {
    for (index, item) in call.args[0].as_array_ref().iter().flat_map(|items| items.iter()).enumerate() {
        if matches(call, index, item)? == wanted {
            return Ok(Some((index, item.clone())));
        }
    }
    Ok(None)
}

/// The second argument is a closure that judges an item, or the value to look for.
fn matches(call: &Call, index: usize, item: &Dynamic) -> Outcome<bool> {
    let name = call.context.fn_name();
    if matches!(name, "contains" | "index_of") && !call.args[1].is_fnptr() {
        return equal(call, item, &call.args[1]);
    }
    let (predicate, index) = (call.arg::<FnPtr>(1)?, [(index as INT).into()]);
    let answer = predicate.call_raw_with_extra_args(name, call.context, Some(&mut item.clone()), [], index, Some(0));
    truth(answer.map_err(Stop::Rhai)?)
}

/// An array may hold values of many kinds, and those of two kinds just differ.
fn equal(call: &Call, a: &Dynamic, b: &Dynamic) -> Outcome<bool> {
    let (a, b) = (a.flatten_clone(), b.flatten_clone());
    let is_number = |given: &Dynamic| given.is_int() || given.is_float() || given.is::<Lane>();
    if a.type_id() != b.type_id() && !(is_number(&a) && is_number(&b)) {
        return Ok(false);
    }
    truth(call.context.call_native_fn("==", (a, b)).map_err(Stop::Rhai)?)
}

fn truth(answer: Dynamic) -> Outcome<bool> {
    answer.as_bool().or_else(|_| {
        mistake(
            format!("searching a Rhai array needs true or false, not {}", describe(&answer)),
            "on a kernel's values, join the conditions yourself, as in `(i == 1) | (i == 2)`",
        )
    })
}
