//! What people expect of Rhai's arrays, ranges and conversions, and Rhai lacks.

use super::bounded::require_room;
use crate::script::{
    call::{ANY, Api, Call, Outcome, Stop, mistake, value},
    convert::to_plain,
    recording::Lane,
};
use rhai::{Array, Dynamic, INT};
use std::{
    any::TypeId,
    ops::{Range, RangeInclusive},
};

pub(super) fn bind(api: &mut Api) {
    for (name, join) in [("min", "min"), ("max", "max"), ("sum", "+")] {
        api.overloads(name, &format!("array.{name}()"), [vec![TypeId::of::<Array>()]], move |call| {
            let items: Vec<Dynamic> = call.arg(0)?;
            // As for a tensor, a NaN must not slip under a bound on the largest error.
            let is_nan = |item: &&Dynamic| item.as_float().is_ok_and(f64::is_nan);
            match (items.iter().find(is_nan), items.split_first()) {
                (Some(nan), _) => Ok(nan.clone()),
                (_, Some((first, rest))) => rest.iter().try_fold(first.clone(), |total, item| {
                    call.context.call_native_fn(join, (total, item.clone())).map_err(Stop::Rhai)
                }),
                (_, None) if name == "sum" => Ok(Dynamic::ZERO),
                (_, None) => mistake(format!("an empty array has no `{name}`"), "check its length first"),
            }
        });
    }
    for name in ["to_int", "to_float"] {
        api.overloads(name, "", [vec![TypeId::of::<Lane>()]], |call| {
            call.context.call_native_fn(call.name(), (to_plain(&call.args[0])?,)).map_err(Stop::Rhai)
        });
    }
    for range in [TypeId::of::<Range<INT>>(), TypeId::of::<RangeInclusive<INT>>()] {
        api.overloads("to_array", "(a..b).to_array()", [vec![range]], |call| value(numbers(call)?));
        for (name, others) in
            [("map", 1), ("filter", 1), ("all", 1), ("some", 1), ("reduce", 1), ("reduce", 2), ("sum", 0)]
        {
            api.overloads(name, &format!("(a..b).{name}(…)"), [[vec![range], vec![ANY; others]].concat()], |call| {
                let mut args = [&[numbers(call)?.into()], &call.args[1..]].concat();
                call.context.call_native_fn_raw(call.name(), true, &mut Vec::from_iter(&mut args)).map_err(Stop::Rhai)
            });
        }
    }
}

fn numbers(call: &Call) -> Outcome<Array> {
    let range: Range<INT> = call.arg(0)?;
    require_room(range.size_hint().0, size_of::<Dynamic>())?;
    Ok(range.map(Dynamic::from).collect())
}
