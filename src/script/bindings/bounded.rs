//! Replacements for those of Rhai's functions that could take any amount of memory or time in one step.

use crate::{
    base::Limit,
    script::call::{ANY, Api, Call, Outcome, mistake, value},
};
use rhai::{FLOAT, INT, ImmutableString};
use std::any::TypeId;

/// A lack of memory is noticed only between steps, so one step must not ask for too much.
pub(super) fn require_room(count: usize, bytes_each: usize) -> Outcome<()> {
    match [Limit::Tensor, Limit::Memory].into_iter().find(|limit| !limit.allows(count.saturating_mul(bytes_each))) {
        Some(limit) => {
            mistake(format!("{count} items are past {} on {limit} size", limit.describe()), limit.fix("use fewer"))
        }
        None => Ok(()),
    }
}

pub(super) fn bind(api: &mut Api) {
    let int = TypeId::of::<INT>();
    // Rhai's own `pad` and `blob` ask for any amount at once.
    api.changing_method::<rhai::Array>("pad", [int, ANY], |call, items| {
        let len = call.arg::<INT>(1)?.max(0) as usize;
        require_room(len, size_of::<rhai::Dynamic>())?;
        while items.len() < len {
            items.push(call.args[2].clone());
            call.require_time()?;
        }
        Ok(())
    });
    for filler in [TypeId::of::<char>(), TypeId::of::<ImmutableString>()] {
        api.changing_method::<ImmutableString>("pad", [int, filler], |call, text| {
            let (len, filler) = (call.arg::<INT>(1)?.max(0) as usize, call.args[2].to_string());
            require_room(len, size_of::<char>())?;
            let missing = len.saturating_sub(text.chars().count());
            text.make_mut().extend(filler.chars().cycle().take(missing));
            Ok(())
        });
    }
    let no_blobs = |_: &Call| mistake("Rhai's blobs are not supported", "use a tensor of U8");
    api.overloads("blob", "", [vec![], vec![int], vec![int, int]], no_blobs);
    api.overloads("to_blob", "", [vec![TypeId::of::<ImmutableString>()]], no_blobs);
    // Rhai's own cannot be stopped when the test's time runs out.
    api.overloads("sleep", "sleep(seconds)", [vec![int], vec![TypeId::of::<FLOAT>()]], |call| {
        let (started, seconds) = (std::time::Instant::now(), call.arg::<f64>(0)?);
        while started.elapsed().as_secs_f64() < seconds {
            call.require_time()?;
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        value(())
    });
}
