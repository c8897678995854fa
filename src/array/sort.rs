//! Sorts along an axis, in ascending order with NaNs last.

use super::{
    Result,
    cast::native,
    lanes::{build, read, with_bits, with_native, write},
    layout::along_last,
};
use crate::data::{Tensor, Type};
use bytemuck::Pod;
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingSub};

/// From this length on, a radix sort of narrow keys is the faster.
const MIN_RADIX_ROW: usize = 256;

/// -0 comes before +0, so that two tensors of the same lanes sort alike.
pub fn sorted(tensor: &Tensor, axis: usize) -> Result {
    along_last(tensor, axis, |rows| {
        let row_len = tensor.shape()[axis];
        build(rows.ty(), &rows.shape(), |out| with_bits!(rows.ty(), |T| sort_rows::<T>(out, rows, row_len)))
    })
}

/// Sorts unsigned keys that are in the lanes' order, and from which the lanes can be had back.
fn sort_rows<T: PrimInt + Pod + WrappingAdd + WrappingSub + radsort::Key>(out: &mut [u8], rows: &Tensor, row_len: usize)
where
    u64: AsPrimitive<T>,
{
    let (ty, top) = (rows.ty(), !(T::max_value() >> 1));
    let flipped = if ty.is_signed() || ty.is_float() { top } else { T::zero() };
    // A negative float's order is that of its bits reversed. That puts its NaNs first, so all keys are moved down.
    let (reversed, nans) = match ty.format() {
        Some(format) => (!top, (format.sign() - format.infinity() - u64::from(format.has_infinity)).as_()),
        None => (T::zero(), T::zero()),
    };
    let order = |bits: T| if bits & top == top { bits ^ reversed } else { bits };
    let mut keys = Vec::new();
    for (out, row) in out.chunks_mut(row_len * ty.size()).zip(rows.bytes().chunks(row_len * ty.size())) {
        keys.extend(read(row).map(|bits| (order(bits) ^ flipped).wrapping_sub(&nans)));
        if row_len >= MIN_RADIX_ROW && ty.size() <= 4 {
            radsort::sort(&mut keys)
        } else {
            keys.sort_unstable()
        }
        write(out, keys.drain(..).map(|key| order(key.wrapping_add(&nans) ^ flipped)));
    }
}

/// The places, as I64, from which the sorted lanes come. Equal lanes keep their order.
pub fn argsort(tensor: &Tensor, axis: usize) -> Result {
    fn sort_places<T: Pod>(out: &mut [u8], rows: &[u8], row_len: usize, key: impl Fn(T) -> u64) {
        let mut keys = Vec::new();
        for (out, row) in out.chunks_mut(row_len * size_of::<u64>()).zip(rows.chunks(row_len * size_of::<T>())) {
            keys.extend(read(row).zip(0..).map(|(lane, place): (T, u128)| u128::from(key(lane)) << 64 | place));
            keys.sort_unstable();
            write(out, keys.drain(..).map(|key| key as u64));
        }
    }
    let of_float = |lane: f64| match (lane + 0.0).to_bits() {
        _ if lane.is_nan() => u64::MAX,
        bits if lane < 0.0 => !bits,
        bits => bits | 1 << 63,
    };
    along_last(&native(tensor)?, axis, |rows| {
        let (ty, row_len) = (rows.ty(), tensor.shape()[axis]);
        let sign = u64::from(ty.is_signed()) << 63;
        build(Type::I64, &rows.shape(), |out| {
            with_native!(ty, |T| sort_places(out, rows.bytes(), row_len, |lane: T| match ty.is_float() {
                true => of_float(lane.as_()),
                false => AsPrimitive::<u64>::as_(lane) ^ sign,
            }))
        })
    })
}
