//! Integer operations, in Rust's own type of each width.

use crate::{
    data::{Rounding, Type},
    ir::Op,
    lanes::{LaneFn, binary, unary},
};

macro_rules! operation_on {
    ($op:expr, $int:ty, $unsigned:ty, $wide:ty) => {{
        fn one(f: impl Fn($int) -> $int + Send + Sync + 'static) -> LaneFn {
            unary(move |a| f(a as $int) as $unsigned as u64)
        }
        fn two(f: impl Fn($int, $int) -> $int + Send + Sync + 'static) -> LaneFn {
            binary(move |a, b| f(a as $int, b as $int) as $unsigned as u64)
        }
        fn test(f: impl Fn($int, $int) -> bool + Send + Sync + 'static) -> LaneFn {
            binary(move |a, b| f(a as $int, b as $int).into())
        }
        match $op {
            Op::Add => two(<$int>::wrapping_add),
            Op::Sub => two(<$int>::wrapping_sub),
            Op::Mul => two(<$int>::wrapping_mul),
            Op::Div => two(|a, b| if b == 0 { !0 } else { a.wrapping_div(b) }),
            Op::Rem => two(|a, b| if b == 0 { !0 } else { a.wrapping_rem(b) }),
            Op::Min => two(Ord::min),
            Op::Max => two(Ord::max),
            Op::Neg => one(<$int>::wrapping_neg),
            Op::Abs => one(|a| a.abs_diff(0) as $int),
            Op::Sign => one(|a| a.cmp(&0) as $int),
            Op::AbsDiff => two(|a, b| a.abs_diff(b) as $int),
            Op::MulHigh => two(|a, b| ((<$wide>::from(a) * <$wide>::from(b)) >> <$int>::BITS) as $int),
            Op::SaturatingAdd => two(<$int>::saturating_add),
            Op::SaturatingSub => two(<$int>::saturating_sub),
            Op::SaturatingMul => two(<$int>::saturating_mul),
            Op::And => two(|a, b| a & b),
            Op::Or => two(|a, b| a | b),
            Op::Xor => two(|a, b| a ^ b),
            Op::Not => one(|a| !a),
            Op::Shl => two(|a, count| a.wrapping_shl(count as u32)),
            Op::Shr => two(|a, count| a.wrapping_shr(count as u32)),
            Op::RotateLeft => two(|a, count| a.rotate_left(count as u32)),
            Op::RotateRight => two(|a, count| a.rotate_right(count as u32)),
            Op::Popcount => one(|a| a.count_ones() as $int),
            Op::Clz => one(|a| a.leading_zeros() as $int),
            Op::Ctz => one(|a| a.trailing_zeros() as $int),
            Op::ReverseBits => one(<$int>::reverse_bits),
            Op::Unpack4Low => one(|a| a & 15),
            Op::Unpack4High => one(|a| a >> 4 & 15),
            Op::Unpack8Low => one(|a| a.to_le_bytes()[0] as $int),
            Op::Unpack8High => one(|a| a.to_be_bytes()[0] as $int),
            Op::Eq => test(|a, b| a == b),
            Op::Ne => test(|a, b| a != b),
            Op::Lt => test(|a, b| a < b),
            Op::Le => test(|a, b| a <= b),
            Op::Gt => test(|a, b| a > b),
            Op::Ge => test(|a, b| a >= b),
            crate::ir::float_only!() => unreachable!("validation refuses `{}` on integers", $op),
        }
    }};
}

pub(super) fn operation(op: Op, ty: Type) -> LaneFn {
    match (ty.size(), ty.is_signed()) {
        (1, false) => operation_on!(op, u8, u8, u16),
        (1, true) => operation_on!(op, i8, u8, i16),
        (2, false) => operation_on!(op, u16, u16, u32),
        (2, true) => operation_on!(op, i16, u16, i32),
        (4, false) => operation_on!(op, u32, u32, u64),
        (4, true) => operation_on!(op, i32, u32, i64),
        (_, false) => operation_on!(op, u64, u64, u128),
        (_, true) => operation_on!(op, i64, u64, i128),
    }
}

/// From a bool or an integer.
pub(super) fn cast(from: Type, to: Type) -> LaneFn {
    let unused_bits = if from.is_signed() { 64 - from.width() } else { 0 };
    let signed = move |bits: u64| (bits << unused_bits) as i64 >> unused_bits;
    match to.format() {
        None if to == Type::Bool => unary(|bits| (bits != 0).into()),
        None => unary(move |bits| signed(bits) as u64 & to.mask()),
        Some(_) if to == Type::F32 && from != Type::U64 => unary(move |bits| (signed(bits) as f32).to_bits().into()),
        Some(format) => unary(move |bits| {
            let value = if from == Type::U64 { i128::from(bits) } else { signed(bits).into() };
            format.round(value.into(), Rounding::NearestEven)
        }),
    }
}
