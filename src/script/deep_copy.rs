//! Deep copies of script values, so that tests share nothing.

use super::call::{Outcome, mistake};
use rhai::{Array, Dynamic, FnPtr, Map};
use rustc_hash::FxHashMap;

pub(super) const MAX_DEPTH: usize = 256;

/// The values directly inside an array, a map or a closure.
pub(super) fn for_each_child(value: &mut Dynamic, visit: &mut dyn FnMut(&mut Dynamic) -> Outcome<()>) -> Outcome<()> {
    if let Some(mut items) = value.write_lock::<Array>() {
        return items.iter_mut().try_for_each(visit);
    }
    if let Some(mut entries) = value.write_lock::<Map>() {
        return entries.values_mut().try_for_each(visit);
    }
    if let Some(mut closure) = value.write_lock::<FnPtr>() {
        return closure.iter_curry_mut().try_for_each(visit);
    }
    Ok(())
}

/// What tells one captured variable from another; `None` while a call holds it.
pub(super) fn cell_address(cell: &Dynamic) -> Option<usize> {
    cell.read_lock::<Dynamic>().map(|inner| std::ptr::from_ref(&*inner).addr())
}

/// Closures that shared a variable share its copy.
pub(super) fn deep_copy(value: &Dynamic) -> Outcome {
    copy_but_for(value, FxHashMap::default())
}

/// The same, but the variables that are `kept`, by their addresses, are shared with the original.
pub(super) fn copy_but_for(value: &Dynamic, mut kept: FxHashMap<usize, Dynamic>) -> Outcome {
    fn detach(value: &mut Dynamic, copies: &mut FxHashMap<usize, Dynamic>, depth: usize) -> Outcome<()> {
        if depth > MAX_DEPTH {
            return mistake(format!("a captured value is nested more than {MAX_DEPTH} deep"), "flatten it");
        }
        if !value.is_shared() {
            return for_each_child(value, &mut |child| detach(child, copies, depth + 1));
        }
        let Some(address) = cell_address(value) else {
            let fix = "declare the tests in a plain `for` loop";
            return mistake("a test captures a variable while a method is running on it", fix);
        };
        if let Some(copy) = copies.get(&address) {
            *value = copy.clone();
            return Ok(());
        }
        let (mut inner, is_constant) = (value.flatten_clone(), value.is_read_only());
        *value = Dynamic::UNIT.into_shared();
        copies.insert(address, value.clone());
        detach(&mut inner, copies, depth + 1)?;
        if let Some(mut cell) = value.write_lock::<Dynamic>() {
            *cell = if is_constant { inner.into_read_only() } else { inner };
        }
        Ok(())
    }
    let mut copy = value.clone();
    detach(&mut copy, &mut kept, 0).map(|()| copy)
}
