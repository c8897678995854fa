//! Arithmetic on one lane's bits, as NVIDIA's hardware does it. Knows nothing of PTX's syntax.

pub mod exact;
pub mod minifloat;
pub mod tensor_core;
pub mod tile;
pub mod wide;

use super::code::low_bits;
use crate::{data::Format, ptx::isa::Type};

/// An integer type, as a way to read the low bits of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub bits: u32,
    pub mask: u64,
    /// The sign bit, or zero for an unsigned type.
    sign: u64,
}

impl From<Type> for Int {
    /// For a packed type, that of each half.
    fn from(ty: Type) -> Self {
        Self::new(if ty.is_packed() { 16 } else { ty.bits() }, ty.is_signed())
    }
}

impl Int {
    pub const fn new(bits: u32, signed: bool) -> Self {
        Self { bits, mask: low_bits(bits), sign: (signed as u64) << (bits - 1) }
    }

    pub fn is_signed(self) -> bool {
        self.sign != 0
    }

    /// A number that compares, unsigned, as the value does.
    #[inline]
    pub fn key(self, lane: u64) -> u64 {
        (lane & self.mask) ^ self.sign
    }

    #[inline]
    pub fn extend(self, lane: u64) -> u64 {
        self.key(lane).wrapping_sub(self.sign)
    }

    #[inline]
    pub fn value(self, lane: u64) -> i128 {
        i128::from(self.key(lane)) - i128::from(self.sign)
    }

    #[inline]
    pub fn saturate(self, value: i128) -> u64 {
        value.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign)) as u64
    }
}

/// A subnormal becomes the zero of its sign.
#[inline(always)]
pub fn flush(format: Format, bits: u64) -> u64 {
    if format.magnitude(bits) < format.min_normal() { bits & format.sign() } else { bits }
}

/// Flushes a result that is below the normal numbers when rounded to full precision, even if the
/// coarser rounding of subnormals lifted it. `doubled` is the rounding of twice the exact result.
#[inline(always)]
pub fn flush_result(format: Format, bits: u64, doubled: impl FnOnce() -> u64) -> u64 {
    let least = format.min_normal();
    let was_lifted = format.magnitude(bits) == least && format.magnitude(doubled()) < 2 * least;
    if was_lifted { bits & format.sign() } else { flush(format, bits) }
}

/// The NaN that an invalid operation gives.
pub const fn default_nan(format: Format) -> u64 {
    if format.fraction_bits == Format::F64.fraction_bits {
        format.sign() | format.quiet_nan()
    } else {
        format.sign() - 1
    }
}

/// The NaN that an operation on `operands` gives. Only doubles keep a payload.
pub fn nan_from(format: Format, operands: &[u64]) -> u64 {
    match operands.iter().find(|&&bits| format == Format::F64 && format.is_nan(bits)) {
        Some(bits) => bits | format.quiet_nan(),
        None => default_nan(format),
    }
}

/// The lesser or greater of two floats: a number wins over a NaN, and -0 is below +0.
#[inline(always)]
pub fn extreme(format: Format, greater: bool, a: u64, b: u64) -> u64 {
    let key = |bits: u64| if bits & format.sign() == 0 { bits as i64 } else { -1 - format.magnitude(bits) as i64 };
    let picked = if format.is_nan(b) | !format.is_nan(a) & ((key(a) > key(b)) == greater) { a } else { b };
    let nan = if format == Format::F64 { b | format.quiet_nan() } else { default_nan(format) };
    if format.is_nan(picked) { nan } else { picked }
}

/// Clamps to `[0, 1]`, and a NaN to 0.
#[inline(always)]
pub fn saturate(format: Format, bits: u64) -> u64 {
    if format.is_nan(bits) || bits & format.sign() != 0 { 0 } else { bits.min(format.one()) }
}

/// Clamps to zero from below.
#[inline(always)]
pub fn relu(format: Format, bits: u64) -> u64 {
    match format.is_nan(bits) {
        true => default_nan(format),
        false if bits & format.sign() != 0 => 0,
        false => bits,
    }
}
