//! A kernel's arrays, elements, atomics, barriers and tiles.

use crate::{
    base::Location,
    data::{Extents, Type},
    ir::{Action, AtomicOp, Expr, Tile},
    lanes::Space,
    script::{
        call::{ANY, Api, Call, INDEX_GET, INDEX_SET, Outcome, value},
        convert::from_script,
        recording::Array,
    },
};
use rhai::{Dynamic, INT};
use std::any::TypeId;
use strum::VariantArray;

/// A tile as the script gave it, checked against the kernel that uses it.
#[derive(Clone, Copy)]
pub(super) struct ScriptTile {
    array: Array,
    tile: Tile,
}

from_script! { ScriptTile, "a `tile(…)`"; }

pub(super) fn bind(api: &mut Api) {
    for (space, owner) in [(Space::Shared, "workgroup"), (Space::Local, "thread")] {
        api.about(format!("An array for each {owner}, which is undefined at first."));
        api.function(&format!("{space}_array(TYPE, len) -> Buffer"), move |call| {
            let at = call.at();
            let memory = call.recording()?.builder.array(
                space,
                variable_at(&at),
                call.arg(0)?,
                call.arg::<Extents>(1)?.lanes(),
                &at,
            );
            call.array(memory)
        });
    }
    let array = TypeId::of::<Array>();
    api.about("The number of its elements, as a plain number.");
    for usage in ["len(buffer) -> int", "get$len(buffer)"] {
        api.method::<Array>(usage, |call| value(call.arg::<Array>(0)?.len as INT));
    }
    api.about("The type of its elements.");
    api.method::<Array>("element_type(buffer) -> Type", |call| value(call.arg::<Array>(0)?.ty));
    api.overloads(INDEX_GET, "buffer[index]", [vec![array, ANY]], |call| call.define(Expr::Load(call.element()?.0)));
    api.overloads(INDEX_SET, "buffer[index] = value", [vec![array, ANY, ANY]], |call| {
        let (element, ty) = call.element()?;
        call.act(Action::Store(element, call.operand(&call.args[2], ty)?))
    });

    for &op in AtomicOp::VARIANTS {
        let operands = ["", ", value", ", expected, value"][op.arity()];
        let types: Vec<String> =
            Type::SCRIPTED.iter().filter(|&&ty| op.accepts(ty)).map(|ty| ty.constant_name()).collect();
        api.about(format!("{} atomically, and gives the old value. For {}.", about_atomic(op), types.join(", ")));
        api.function(&format!("{op}(buffer, index{operands}) -> Value"), move |call| atomic(call, op));
    }
    api.about("The same as `atomic_compare_exchange`.");
    api.function("atomic_cas(buffer, index, expected, value) -> Value", |call| atomic(call, AtomicOp::CompareExchange));
    api.about("The same as `atomic_exchange`.");
    api.function("atomic_exch(buffer, index, value) -> Value", |call| atomic(call, AtomicOp::Exchange));
    api.about("Stores the value atomically, and gives nothing.");
    api.function("atomic_store(buffer, index, value)", |call| atomic(call, AtomicOp::Exchange).map(|_| Dynamic::UNIT));
    api.about("Waits for every thread of the workgroup, and orders their accesses. All must reach the same call.");
    api.function("barrier()", |call| call.act(Action::Barrier));
    api.about("As `barrier`, for the whole grid, which must fit on the GPU at once.");
    api.function("grid_barrier()", |call| call.act(Action::GridBarrier));

    api.about("16 rows of 16 elements in a buffer or a shared array, for `mma`.");
    api.function("tile(buffer, start, row_stride) -> Tile", |call| {
        value(ScriptTile { array: call.arg(0)?, tile: Tile { start: call.element()?.0, stride: call.arg(2)? } })
    });
    api.about(
        "Adds the product of the F16 tiles `a` and `b` to the F32 tile `sum`, on tensor cores. A whole warp calls \
         it.",
    );
    api.function("mma(sum, a, b)", |call| {
        let tile =
            |index| call.arg(index).and_then(|it: ScriptTile| call.require_own_array(it.array).map(|()| it.tile));
        call.act(Action::Mma { sum: tile(0)?, a: tile(1)?, b: tile(2)? })
    });
}

/// The name in `let name = …`, where `at` lies in the value, on the same line.
fn variable_at(at: &Location) -> Option<String> {
    let line = at.source.text.lines().nth((at.line as usize).checked_sub(1)?)?;
    let before: String = line.chars().take((at.column as usize).checked_sub(1)?).collect();
    let (_, declaration) = before.rsplit(';').next()?.rsplit_once("let ")?;
    declaration.split_once('=').map(|(name, _)| name.trim().into())
}

fn atomic(call: &Call, op: AtomicOp) -> Outcome {
    let (element, ty) = call.element()?;
    let operands = call.args[2..].iter().map(|given| call.operand(given, ty)).collect::<Outcome<_>>()?;
    call.define(Expr::Atomic(op, element, operands))
}

fn about_atomic(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Add => "Adds to the element",
        AtomicOp::Sub => "Subtracts from the element",
        AtomicOp::Min => "Keeps the smaller of the two",
        AtomicOp::Max => "Keeps the larger of the two",
        AtomicOp::And => "Stores `old & value`",
        AtomicOp::Or => "Stores `old | value`",
        AtomicOp::Xor => "Stores `old ^ value`",
        AtomicOp::Nand => "Stores `!(old & value)`",
        AtomicOp::Exchange => "Stores the value",
        AtomicOp::CompareExchange => "Stores the value if the element is `expected`,",
        AtomicOp::Load => "Reads the element",
    }
}
