//! A tensor's bytes as Rust's numbers, and the loops over them.
//!
//! The bytes have no alignment, so each number is read and written by value, which compiles to vector moves.

use super::Result;
use crate::{
    data::{Extents, Tensor, Type},
    lanes::for_each_processor,
};
use bytemuck::Pod;

/// Lanes that are worked on at once, so that they stay in the processor's first cache.
pub const BLOCK: usize = 1024;

/// Fills a block of results from a block of each operand.
pub type BlockFn = Box<dyn Fn(&mut [u8], &[&[u8]]) + Sync>;

/// Evaluates `$body` with `$T` as the Rust type of a bool's word or an integer, or else `$other`.
macro_rules! with_integer {
    ($ty:expr, |$T:ident| $body:expr, $other:expr) => {
        $crate::array::lanes::with_integer!(@ $ty, $T, $body, $other,
            Bool u32, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64)
    };
    (@ $ty:expr, $T:ident, $body:expr, $other:expr, $($name:ident $native:ty),*) => {
        match $ty {
            $($crate::data::Type::$name => { type $T = $native; $body })*
            _ => $other,
        }
    };
}

/// The same for every type that Rust has. The short floats must have been widened.
macro_rules! with_native {
    ($ty:expr, |$T:ident| $body:expr) => {
        $crate::array::lanes::with_integer!($ty, |$T| $body, {
            $crate::array::lanes::with_integer!(@ $ty, $T, $body, { type $T = f64; $body }, F32 f32)
        })
    };
}

/// Evaluates `$body` with `$T` as the unsigned integer that is as wide as the type.
macro_rules! with_bits {
    ($ty:expr, |$T:ident| $body:expr) => {
        $crate::array::lanes::with_integer!(@ $ty.unsigned(), $T, $body, { type $T = u64; $body }, U8 u8, U16 u16, U32 u32)
    };
}

pub(super) use {with_bits, with_integer, with_native};

/// A float that Rust has no type for.
pub fn is_short_float(ty: Type) -> bool {
    ty.is_float() && ty.size() < 4
}

#[inline(always)]
pub fn read<T: Pod>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> + Clone {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

#[inline(always)]
pub fn write<T: Pod>(bytes: &mut [u8], values: impl Iterator<Item = T>) {
    for (lane, value) in bytes.chunks_exact_mut(size_of::<T>()).zip(values) {
        lane.copy_from_slice(bytemuck::bytes_of(&value));
    }
}

/// A tensor whose bytes, zeros at first, `fill` writes. It is not called if there are none.
pub fn build(ty: Type, shape: &Extents, fill: impl FnOnce(&mut [u8])) -> Result {
    let mut bytes = vec![0; Tensor::byte_len(ty, shape.lanes())?];
    if !bytes.is_empty() {
        fill(&mut bytes);
    }
    Tensor::from_bytes(ty, bytes)?.shaped(shape)
}

// A large `f` is compiled for the chosen processor only if it is called right here, and is `#[inline(always)]`.
for_each_processor! {
    fn map1<A: Pod, R: Pod, F: Fn(A) -> R>(out: &mut [u8], a: &[u8], f: &F) {
        for (lane, a) in out.chunks_exact_mut(size_of::<R>()).zip(read(a)) {
            lane.copy_from_slice(bytemuck::bytes_of(&(*f)(a)));
        }
    }

    fn map2<A: Pod, R: Pod, F: Fn(A, A) -> R>(out: &mut [u8], a: &[u8], b: &[u8], f: &F) {
        for ((lane, a), b) in out.chunks_exact_mut(size_of::<R>()).zip(read(a)).zip(read(b)) {
            lane.copy_from_slice(bytemuck::bytes_of(&(*f)(a, b)));
        }
    }

    fn map3<A: Pod, B: Pod, F: Fn(A, B, B) -> B>(out: &mut [u8], a: &[u8], b: &[u8], c: &[u8], f: &F) {
        write(out, read(a).zip(read(b)).zip(read(c)).map(|((a, b), c)| f(a, b, c)));
    }
}

pub fn unary<A: Pod, R: Pod>(f: impl Fn(A) -> R + Sync + 'static) -> BlockFn {
    Box::new(move |out, blocks| map1(out, blocks[0], &f))
}

pub fn binary<A: Pod, R: Pod>(f: impl Fn(A, A) -> R + Sync + 'static) -> BlockFn {
    Box::new(move |out, blocks| map2(out, blocks[0], blocks[1], &f))
}

pub fn ternary<A: Pod, B: Pod>(f: impl Fn(A, B, B) -> B + Sync + 'static) -> BlockFn {
    Box::new(move |out, blocks| map3(out, blocks[0], blocks[1], blocks[2], &f))
}
