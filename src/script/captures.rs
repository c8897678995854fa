//! The variables that a `when` or a loop may change: those that its closures captured.
//!
//! A body runs once, while the kernel is built. Comparing the captured variables before and after
//! it shows which of them need to become variables of the kernel.

use super::{
    call::{Outcome, mistake},
    convert::describe,
    deep_copy::{cell_address, for_each_child},
    recording::{Array, Lane},
};
use crate::data::{Tensor, Type};
use rhai::{Dynamic, FnPtr};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each variable, the plain values and lane values in it, however deep in arrays and maps.
/// `None` for one that a call in progress holds, and which therefore cannot change.
pub(super) type Snapshot = Vec<Option<Vec<Dynamic>>>;

/// Where a lane value lies in a [`Snapshot`].
pub(super) type Slot = (usize, usize);

/// By a variable's address: the variable, which keeps that address its own, and the type that each
/// of its values last had.
pub(super) type KnownTypes = FxHashMap<usize, (Dynamic, Vec<Option<Type>>)>;

#[derive(Clone)]
pub(super) struct Captured {
    cells: Vec<Dynamic>,
}

impl Captured {
    pub fn by(closures: &[&FnPtr]) -> Outcome<Self> {
        fn find(value: &mut Dynamic, found: &mut Vec<Dynamic>) -> Outcome<()> {
            if !value.is_shared() {
                return for_each_child(value, &mut |child| find(child, found));
            }
            found.push(value.clone());
            Ok(())
        }
        let (mut pending, mut cells, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        closures.iter().try_for_each(|&closure| find(&mut closure.clone().into(), &mut pending))?;
        while let Some(mut cell) = pending.pop() {
            if !cell_address(&cell).is_some_and(|address| seen.insert(address)) {
                continue;
            }
            if let Some(mut inner) = cell.write_lock::<Dynamic>() {
                find(&mut inner, &mut pending)?;
            }
            cells.push(cell);
        }
        Ok(Self { cells })
    }

    fn for_each_leaf(&self, cell: usize, visit: &mut dyn FnMut(&mut Dynamic)) -> Option<()> {
        fn descend(value: &mut Dynamic, visit: &mut dyn FnMut(&mut Dynamic)) -> Outcome<()> {
            if value.is_shared() {
                return Ok(());
            }
            if value.is_array() || value.is_map() {
                return for_each_child(value, &mut |child| descend(child, visit));
            }
            visit(value);
            Ok(())
        }
        descend(&mut *self.cells[cell].clone().write_lock::<Dynamic>()?, visit).ok()
    }

    pub fn snapshot(&self) -> Snapshot {
        let leaves = |cell| {
            let mut leaves = Vec::new();
            self.for_each_leaf(cell, &mut |leaf| leaves.push(leaf.clone())).map(|()| leaves)
        };
        (0..self.cells.len()).map(leaves).collect()
    }

    /// Makes a lane value of each literal that has replaced one, and adds these variables to `known`.
    pub fn restore_types(&self, known: &mut KnownTypes, typed: impl Fn(&Dynamic, Type) -> Option<Lane>) {
        for (index, cell) in self.cells.iter().enumerate() {
            let Some(address) = cell_address(cell) else { continue };
            let (_, types) = known.entry(address).or_insert_with(|| (cell.clone(), Vec::new()));
            let mut earlier = std::mem::take(types).into_iter();
            self.for_each_leaf(index, &mut |leaf| {
                if let Some(lane) = earlier.next().flatten().and_then(|ty| typed(leaf, ty)) {
                    *leaf = Dynamic::from(lane);
                }
                types.push(leaf.read_lock::<Lane>().map(|lane| lane.operand.ty()));
            });
        }
    }

    /// `lanes` must be in the order of their slots.
    pub fn write(&self, lanes: &[(Slot, Lane)]) {
        for run in lanes.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let (mut index, mut pending) = (0, run.iter().peekable());
            self.for_each_leaf(run[0].0.0, &mut |leaf| {
                if let Some((_, lane)) = pending.next_if(|((_, wanted), _)| *wanted == index) {
                    *leaf = Dynamic::from(*lane);
                }
                index += 1;
            });
        }
    }

    /// Each lane value of `before` that something else has replaced, with what that is.
    pub fn changes(&self, before: &Snapshot) -> Outcome<Vec<(Slot, Lane, Dynamic)>> {
        let mut changes = Vec::new();
        for (cell, pair) in before.iter().zip(self.snapshot()).enumerate() {
            let (Some(before), Some(after)) = pair else { continue };
            if before.len() != after.len() {
                let fix = "fill it before the body, with values such as `u32(0)`, and assign to its items";
                return mistake("an array or map grows or shrinks inside a body that runs lane by lane", fix);
            }
            for (leaf, (old, new)) in before.iter().zip(after).enumerate().filter(|(_, (old, new))| !is_same(old, new))
            {
                match old.read_lock::<Lane>() {
                    Some(lane) => changes.push(((cell, leaf), *lane, new)),
                    None => return plain_change(old, &new),
                }
            }
        }
        Ok(changes)
    }
}

pub(super) fn lanes_in(snapshot: &Snapshot) -> impl Iterator<Item = (Slot, Lane)> {
    let leaves =
        (0..).zip(snapshot).flat_map(|(cell, leaves)| (0..).map(move |leaf| (cell, leaf)).zip(leaves.iter().flatten()));
    leaves.filter_map(|(slot, value)| Some((slot, *value.read_lock::<Lane>()?)))
}

fn plain_change<T>(old: &Dynamic, new: &Dynamic) -> Outcome<T> {
    let ty = match new.read_lock::<Lane>() {
        Some(lane) => lane.operand.ty(),
        None if old.is_float() => Type::F32,
        None if old.is_bool() => Type::Bool,
        None => Type::U32,
    };
    let fix = match () {
        () if old.is_int() || old.is_float() || old.is_bool() => {
            format!("write `{ty}({old})` where the variable is given that value")
        }
        () if old.is_unit() => format!("write `{ty}(0)` where the variable is declared"),
        () => "only a lane's values can change there; to alternate between buffers, index one that holds both".into(),
    };
    mistake(format!("a variable that holds {} is changed inside a body that runs lane by lane", describe(old)), fix)
}

fn is_same(old: &Dynamic, new: &Dynamic) -> bool {
    fn equal<T: Clone + PartialEq + 'static>(old: &Dynamic, new: &Dynamic) -> Option<bool> {
        Some(*old.read_lock::<T>()? == *new.read_lock::<T>()?)
    }
    let ours = || {
        equal::<Lane>(old, new)
            .or_else(|| equal::<Array>(old, new))
            .or_else(|| equal::<Type>(old, new))
            .or_else(|| equal::<Tensor>(old, new))
    };
    old.type_id() == new.type_id()
        && equal::<rhai::INT>(old, new).or_else(ours).unwrap_or_else(|| format!("{old:?}") == format!("{new:?}"))
}
