//! Sums and extremes along an axis. Floats are summed in f64 and rounded once, and integers in 64 bits.

use super::{
    Result,
    cast::{cast, native},
    elementwise::{operate, operation},
    lanes::{build, read, with_integer, with_native, write},
    layout::along_last,
};
use crate::{
    data::{DataError, Number, Tensor, Type},
    ir::Op,
    lanes::for_each_processor,
};
use bytemuck::Pod;
use num_traits::AsPrimitive;
use std::any::TypeId;

/// A row is folded into this many partial results side by side, which fill the processor's vectors.
const PARTS: usize = 32;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Extreme {
    Min,
    Max,
}

/// How many lanes lie along the axis, and how far apart.
fn extent_and_stride(tensor: &Tensor, axis: usize) -> (usize, usize) {
    (tensor.shape()[axis], tensor.shape()[axis + 1..].iter().product())
}

for_each_processor! {
    /// Folds along an axis that is not empty. `join` combines what `lift` makes of the lanes, in any order.
    fn fold<T: Pod, A: Pod, L: Fn(T) -> A, J: Fn(A, A) -> A>(out: &mut [u8], lanes: &[u8], (extent, stride): (usize, usize), lift: L, join: J) {
        let is_float = [TypeId::of::<f32>(), TypeId::of::<f64>()].contains(&TypeId::of::<A>());
        // Two rows in turn, since updating one in place would make `max` a slow conditional store.
        let (mut totals, mut next) = (vec![A::zeroed(); stride], vec![A::zeroed(); stride]);
        for (out, block) in out.chunks_mut(stride * size_of::<A>()).zip(lanes.chunks(extent * stride * size_of::<T>())) {
            if stride == 1 && (extent < PARTS || !is_float) {
                // The compiler may reorder integers by itself.
                write(out, read(block).map(&lift).reduce(&join).into_iter());
            } else if stride == 1 {
                let mut rows = block.chunks_exact(PARTS * size_of::<T>());
                let mut parts = [A::zeroed(); PARTS];
                parts.iter_mut().zip(read(rows.next().unwrap_or_default())).for_each(|(part, lane)| *part = lift(lane));
                for row in &mut rows {
                    parts.iter_mut().zip(read(row)).for_each(|(part, lane)| *part = join(*part, lift(lane)));
                }
                write(out, parts.into_iter().chain(read(rows.remainder()).map(&lift)).reduce(&join).into_iter());
            } else {
                let mut rows = block.chunks_exact(stride * size_of::<T>());
                totals.iter_mut().zip(read(rows.next().unwrap_or_default())).for_each(|(total, lane)| *total = lift(lane));
                for row in rows {
                    for ((next, &total), lane) in next.iter_mut().zip(&totals).zip(read(row)) { *next = join(total, lift(lane)); }
                    std::mem::swap(&mut totals, &mut next);
                }
                write(out, totals.iter().copied());
            }
        }
    }

    /// The first place in the row of a lane that equals `wanted`, or like it is NaN.
    fn position<T: Pod + PartialEq>(row: &[u8], wanted: T) -> usize {
        let is_wanted = |lane: T| (lane == wanted) | is_nan(lane);
        let mut parts = row.chunks(PARTS * size_of::<T>());
        let skipped = parts.position(|part| read(part).fold(false, |any, lane| any | is_wanted(lane))).unwrap_or(0) * PARTS;
        skipped + read(&row[skipped * size_of::<T>()..]).position(is_wanted).unwrap_or(0)
    }
}

#[inline(always)]
#[expect(clippy::eq_op, reason = "this is the test for NaN that integers pass too")]
fn is_nan<T: PartialEq>(lane: T) -> bool {
    lane != lane
}

/// The type in which lanes of `ty` are summed.
fn widest(ty: Type) -> Type {
    match ty {
        _ if ty.is_float() => Type::F64,
        _ if ty.is_signed() || ty == Type::Bool => Type::I64,
        _ => Type::U64,
    }
}

/// Floats go back to their own type, and integers stay wide.
fn finished(sums: &Tensor, ty: Type) -> Result {
    cast(sums, if ty.is_float() { ty } else { sums.ty() })
}

fn wide_sum(tensor: &Tensor, axis: usize, wide: Type) -> Result {
    let (lanes, along) = (native(tensor)?, extent_and_stride(tensor, axis));
    build(wide, &tensor.shape().with(axis, 1), |out| match wide {
        _ if along.0 == 0 => {}
        Type::F64 => with_native!(lanes.ty(), |T| fold(out, lanes.bytes(), along, T::as_, |a: f64, b| a + b)),
        _ => with_integer!(lanes.ty(), |T| fold(out, lanes.bytes(), along, T::as_, i64::wrapping_add), ()),
    })
}

pub fn sum(tensor: &Tensor, axis: usize) -> Result {
    finished(&wide_sum(tensor, axis, widest(tensor.ty()))?, tensor.ty())
}

/// That of integers is F64.
pub fn mean(tensor: &Tensor, axis: usize) -> Result {
    let count = Tensor::from_bits(Type::F64, &[(tensor.shape()[axis] as f64).to_bits()])?;
    finished(&operate(Op::Div, &[wide_sum(tensor, axis, Type::F64)?, count])?, tensor.ty())
}

/// The sum of all lanes. That of integers is exact. The floats of a flat tensor are added from the first to the last, as
/// a script's own loop would add them.
pub fn total(tensor: &Tensor) -> Result<Number> {
    let last = tensor.shape().len() - 1;
    let lanes = if last > 0 && tensor.ty().is_float() { wide_sum(tensor, last, Type::F64)? } else { native(tensor)? };
    let floats = || with_native!(lanes.ty(), |T| read::<T>(lanes.bytes()).map(AsPrimitive::<f64>::as_).sum());
    Ok(with_integer!(
        lanes.ty(),
        |T| Number::Int(read::<T>(lanes.bytes()).map(i128::from).sum()),
        Number::Float(floats())
    ))
}

pub fn cumsum(tensor: &Tensor, axis: usize) -> Result {
    fn scan<A: Pod>(out: &mut [u8], lanes: &[u8], (extent, stride): (usize, usize), add: impl Fn(A, A) -> A) {
        let row = stride * size_of::<A>();
        for (out, block) in out.chunks_mut(extent * row).zip(lanes.chunks(extent * row)) {
            out[..row].copy_from_slice(&block[..row]);
            if stride == 1 {
                let mut total: A = bytemuck::pod_read_unaligned(&block[..row]);
                write(&mut out[row..], read(&block[row..]).map(|lane| (total = add(total, lane), total).1));
                continue;
            }
            for start in (row..block.len()).step_by(row) {
                let (before, out) = out[start - row..].split_at_mut(row);
                write(out, read(before).zip(read(&block[start..])).map(|(total, lane)| add(total, lane)));
            }
        }
    }
    let (lanes, along) = (cast(tensor, widest(tensor.ty()))?, extent_and_stride(tensor, axis));
    let sums = build(lanes.ty(), &tensor.shape(), |out| match lanes.ty() {
        Type::F64 => scan(out, lanes.bytes(), along, |a: f64, b| a + b),
        _ => scan(out, lanes.bytes(), along, i64::wrapping_add),
    })?;
    finished(&sums, tensor.ty())
}

/// It is NaN if any lane is, so that a bound on the largest error cannot hold for one.
pub fn extreme(which: Extreme, tensor: &Tensor, axis: usize) -> Result {
    let (lanes, along) = (native(tensor)?, extent_and_stride(tensor, axis));
    if along.0 == 0 {
        return Err(DataError::malformed(format!("an empty tensor has no `{which}`"), "check its length first"));
    }
    let found = build(lanes.ty(), &tensor.shape().with(axis, 1), |out| {
        with_native!(lanes.ty(), |T| match which {
            Extreme::Min => fold(out, lanes.bytes(), along, |x: T| x, |a, b| if (b < a) | is_nan(b) { b } else { a }),
            Extreme::Max => fold(out, lanes.bytes(), along, |x: T| x, |a, b| if (b > a) | is_nan(b) { b } else { a }),
        })
    })?;
    cast(&found, tensor.ty())
}

/// The first place of the extreme, as I64.
pub fn arg_extreme(which: Extreme, tensor: &Tensor, axis: usize) -> Result {
    along_last(&native(tensor)?, axis, |rows| {
        let last = rows.shape().len() - 1;
        let (found, row_bytes) = (extreme(which, rows, last)?, rows.shape()[last] * rows.ty().size());
        build(Type::I64, &found.shape(), |out| {
            let each = rows.bytes().chunks(row_bytes);
            with_native!(rows.ty(), |T| write(
                out,
                each.zip(read::<T>(found.bytes())).map(|(row, it)| position(row, it) as u64)
            ))
        })
    })
}

/// Every step of folding each row of `row_len` from the left, in the tensor's own type.
pub fn fold_rows(op: Op, tensor: &Tensor, row_len: usize) -> Result {
    // This refuses a type that the operation does not take.
    operate(op, &[tensor.slice(0..0), tensor.slice(0..0)])?;
    let (step, size, lanes) = (operation(op, tensor.ty()), tensor.ty().size(), cast(tensor, tensor.ty())?);
    build(tensor.ty(), &tensor.shape(), |out| {
        for (out, row) in out.chunks_mut(row_len * size).zip(lanes.bytes().chunks(row_len * size)) {
            out[..size].copy_from_slice(&row[..size]);
            for start in (size..row.len()).step_by(size) {
                let (total, next) = out[start - size..][..2 * size].split_at_mut(size);
                step(next, &[total, &row[start..][..size]]);
            }
        }
    })
}
