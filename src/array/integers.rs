//! Operations on blocks of integers and bools.

use super::lanes::{BlockFn, binary, unary, with_integer};
use crate::{data::Type, ir::Op};
use bytemuck::Pod;
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingSub};

pub(super) fn operation(op: Op, ty: Type) -> BlockFn {
    match (op, ty) {
        (Op::Not, Type::Bool) => unary(|truth: u32| u32::from(truth == 0)),
        _ => with_integer!(ty, |T| operation_on::<T>(op), unreachable!("{ty} is no integer")),
    }
}

/// The exponents are not negative.
pub(super) fn pow(ty: Type) -> BlockFn {
    fn power<T: Integer>(base: T, exponent: T) -> T
    where
        i128: AsPrimitive<T>,
    {
        let bits = (0..T::WIDTH - exponent.leading_zeros()).rev();
        bits.fold(T::one(), |power, bit| {
            let square = power.wrapping_mul(&power);
            if exponent.unsigned_shr(bit) & T::one() == T::one() { square.wrapping_mul(&base) } else { square }
        })
    }
    with_integer!(ty, |T| binary(power::<T>), unreachable!("{ty} is no integer"))
}

trait Integer: PrimInt + Pod + WrappingAdd + WrappingSub + WrappingMul + AsPrimitive<i128> + Sync {
    const WIDTH: u32 = size_of::<Self>() as u32 * 8;
}

impl<T: PrimInt + Pod + WrappingAdd + WrappingSub + WrappingMul + AsPrimitive<i128> + Sync> Integer for T {}

fn operation_on<T: Integer>(op: Op) -> BlockFn
where
    i128: AsPrimitive<T>,
{
    // The rarer operations are worked out exactly, and then cut to the type.
    let exactly = |f: fn(i128, i128) -> i128| binary(move |a: T, b: T| f(a.as_(), b.as_()).as_());
    let saturating = |f: fn(i128, i128) -> i128| {
        binary(move |a: T, b: T| f(a.as_(), b.as_()).clamp(T::min_value().as_(), T::max_value().as_()).as_())
    };
    let field = |lowest: u32, mask: i128| unary(move |a: T| a.unsigned_shr(lowest) & mask.as_());
    let (count, number) = (|b: T| AsPrimitive::<i128>::as_(b) as u32 % T::WIDTH, |n: u32| i128::from(n).as_());
    let negated = |a: T| T::zero().wrapping_sub(&a);
    match op {
        Op::Add => binary(|a: T, b| a.wrapping_add(&b)),
        Op::Sub => binary(|a: T, b| a.wrapping_sub(&b)),
        Op::Mul => binary(|a: T, b| a.wrapping_mul(&b)),
        Op::Div => binary(|a: T, b| a.checked_div(&b).unwrap_or(if b.is_zero() { !b } else { a })),
        Op::Rem => binary(|a: T, b| match a.checked_div(&b) {
            Some(quotient) => a - quotient * b,
            None => !b,
        }),
        Op::Min => binary(T::min),
        Op::Max => binary(T::max),
        Op::Neg => unary(negated),
        Op::Abs => unary(move |a: T| if a < T::zero() { negated(a) } else { a }),
        Op::Sign => unary(|a: T| if a < T::zero() { !T::zero() } else { a.min(T::one()) }),
        Op::AbsDiff => binary(|a: T, b| a.max(b).wrapping_sub(&a.min(b))),
        Op::MulHigh => exactly(|a, b| a.wrapping_mul(b) >> T::WIDTH),
        Op::SaturatingAdd => saturating(|a, b| a + b),
        Op::SaturatingSub => saturating(|a, b| a - b),
        Op::SaturatingMul => saturating(i128::saturating_mul),
        Op::And => binary(|a: T, b| a & b),
        Op::Or => binary(|a: T, b| a | b),
        Op::Xor => binary(|a: T, b| a ^ b),
        Op::Not => unary(|a: T| !a),
        Op::Shl => binary(move |a: T, b| a << count(b) as usize),
        Op::Shr => binary(move |a: T, b| a >> count(b) as usize),
        Op::RotateLeft => binary(move |a: T, b| a.rotate_left(count(b))),
        Op::RotateRight => binary(move |a: T, b| a.rotate_right(count(b))),
        Op::Popcount => unary(move |a: T| number(a.count_ones())),
        Op::Clz => unary(move |a: T| number(a.leading_zeros())),
        Op::Ctz => unary(move |a: T| number(a.trailing_zeros())),
        Op::ReverseBits => unary(T::reverse_bits),
        Op::Unpack4Low => field(0, 0xf),
        Op::Unpack4High => field(4, 0xf),
        Op::Unpack8Low => field(0, 0xff),
        Op::Unpack8High => field(T::WIDTH - 8, 0xff),
        Op::Eq => binary(|a: T, b| u32::from(a == b)),
        Op::Ne => binary(|a: T, b| u32::from(a != b)),
        Op::Lt => binary(|a: T, b| u32::from(a < b)),
        Op::Le => binary(|a: T, b| u32::from(a <= b)),
        Op::Gt => binary(|a: T, b| u32::from(a > b)),
        Op::Ge => binary(|a: T, b| u32::from(a >= b)),
        crate::ir::float_only!() => unreachable!("`{op}` on integers has been refused"),
    }
}
