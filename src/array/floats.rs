//! Float operations on blocks of lanes.

use super::{
    double_double, elementary,
    lanes::{BlockFn, binary, read, ternary, unary},
};
use crate::{ir::Op, lanes::for_each_processor};
use bytemuck::Pod;
use num_traits::Float;

/// A GPU has one f32 NaN. A script that looks at bits must find the same in what it expects.
#[inline]
pub(super) fn canonical(value: f32) -> u32 {
    if value.is_nan() { u32::MAX >> 1 } else { value.to_bits() }
}

/// Approximate operations go through f64, so that all but one result in millions is correctly rounded.
pub(super) fn single(op: Op) -> BlockFn {
    fn rounded(f: impl Fn(f64) -> f64 + Sync + 'static) -> BlockFn {
        unary(move |x: f32| canonical(f(x.into()) as f32))
    }
    fn periodic(near: impl Fn(f64) -> f64 + Sync + 'static, far: fn(f64) -> f64) -> BlockFn {
        let near = rounded(move |x| nan_unless(x.abs() <= elementary::MAX_ANGLE, near(x)));
        or_else(near, move |x: f32, _| canonical(far(x.into()) as f32))
    }
    match op {
        Op::Rsqrt => rounded(|x| 1.0 / x.sqrt()),
        Op::Exp => rounded(elementary::exp),
        Op::Exp2 => rounded(|x| elementary::exp(x * std::f64::consts::LN_2)),
        Op::Log => rounded(elementary::log),
        Op::Log2 => rounded(|x| elementary::log(x) * std::f64::consts::LOG2_E),
        Op::Tanh => rounded(elementary::tanh),
        Op::Sin => periodic(elementary::sin, f64::sin),
        Op::Cos => periodic(elementary::cos, f64::cos),
        Op::Tan => periodic(|x| elementary::sin(x) / elementary::cos(x), f64::tan),
        _ => operation(op, canonical),
    }
}

pub(super) fn double(op: Op) -> BlockFn {
    let is_positive_normal = |x: f64| (f64::MIN_POSITIVE..=f64::MAX).contains(&x);
    match op {
        Op::Exp => or_else(unary(double_double::exp), |x: f64, _| x.exp()),
        Op::Log => {
            or_else(unary(move |x| nan_unless(is_positive_normal(x), double_double::log(x))), |x: f64, _| x.ln())
        }
        Op::Tanh => unary(
            #[inline(always)]
            |x: f64| double_double::tanh(x),
        ),
        _ => operation(op, f64::to_bits),
    }
}

pub(super) fn single_pow() -> BlockFn {
    let ordinary = |base: f32, exponent: f32| {
        let (base, exponent) = (f64::from(base), f64::from(exponent));
        signed_power(base, exponent, elementary::exp(exponent * elementary::log(base.abs()))) as f32
    };
    or_else(binary(ordinary), |base: f32, exponent| canonical(general_pow(base.into(), exponent.into()) as f32))
}

pub(super) fn double_pow() -> BlockFn {
    let ordinary = binary(
        #[inline(always)]
        |base: f64, exponent| signed_power(base, exponent, double_double::pow(base.abs(), exponent)),
    );
    or_else(ordinary, general_pow)
}

/// Libraries differ on whether a signalling NaN is spared here, as a quiet one is.
fn general_pow(base: f64, exponent: f64) -> f64 {
    if base == 1.0 || exponent == 0.0 { 1.0 } else { base.powf(exponent) }
}

/// Gives the power of the base's magnitude its sign. It is NaN unless the base is a normal number.
#[inline(always)]
fn signed_power(base: f64, exponent: f64, magnitude: f64) -> f64 {
    let is_whole = |x: f64| x.trunc() == x;
    let is_normal = (base.abs() >= f64::MIN_POSITIVE) & (base.abs() <= f64::MAX);
    let power = if is_whole(0.5 * exponent) { magnitude } else { magnitude.copysign(base) };
    nan_unless(is_normal & ((base > 0.0) | is_whole(exponent)), power)
}

#[inline(always)]
fn nan_unless(holds: bool, value: f64) -> f64 {
    if holds { value } else { f64::NAN }
}

/// `vectorized` serves ordinary arguments, and gives NaN for the others. Those lanes go to `general` one by one, with
/// their first and last operands.
fn or_else<T: Float + Pod, R: Pod>(vectorized: BlockFn, general: impl Fn(T, T) -> R + Sync + 'static) -> BlockFn {
    Box::new(move |out, blocks| {
        vectorized(out, blocks);
        if has_nan::<T>(out) {
            let operands = read(blocks[0]).zip(read(blocks[blocks.len() - 1]));
            for (lane, (first, last)) in out.chunks_exact_mut(size_of::<T>()).zip(operands) {
                if bytemuck::pod_read_unaligned::<T>(lane).is_nan() {
                    lane.copy_from_slice(bytemuck::bytes_of(&general(first, last)));
                }
            }
        }
    })
}

for_each_processor! {
    fn has_nan<T: Float + Pod>(lanes: &[u8]) -> bool {
        read::<T>(lanes).fold(false, |any, lane| any | lane.is_nan())
    }
}

/// For f64 lanes that came from short floats, and whose results will be rounded to those.
pub(super) fn for_short(op: Op) -> BlockFn {
    // The product is exact. An inexact sum is made odd, which leaves the later rounding as if it were the only one.
    let fused = |a: f64, b: f64, c: f64| {
        let (large, small) = if (a * b).abs() < c.abs() { (c, a * b) } else { (a * b, c) };
        let sum = large + small;
        let rest = small - (sum - large);
        let is_rounded_outward = (rest < 0.0) != (sum < 0.0);
        if rest.abs() > 0.0 { f64::from_bits((sum.to_bits() - u64::from(is_rounded_outward)) | 1) } else { sum }
    };
    if op == Op::Fma { ternary(fused) } else { double(op) }
}

/// `done` gives a result's bits.
fn operation<T: Float + Pod + Into<f64>, Bits: Pod>(
    op: Op,
    done: impl Fn(T) -> Bits + Copy + Sync + 'static,
) -> BlockFn {
    macro_rules! each {
        (|$a:ident| $value:expr) => {
            unary(move |$a: T| done($value))
        };
        (|$a:ident, $b:ident| $value:expr) => {
            binary(move |$a: T, $b: T| done($value))
        };
    }
    let library = |f: fn(f64) -> f64| each!(|a| T::from(f(a.into())).unwrap_or(T::nan()));
    // Equal operands can only differ in the sign of zero.
    let is_below = |a: T, b: T| (a < b) | (a == b) & a.is_sign_negative();
    match op {
        Op::Add => each!(|a, b| a + b),
        Op::Sub => each!(|a, b| a - b),
        Op::Mul => each!(|a, b| a * b),
        Op::Div => each!(|a, b| a / b),
        Op::Rem => each!(|a, b| a % b),
        Op::Min => each!(|a, b| if a.is_nan() | is_below(b, a) { b } else { a }),
        Op::Max => each!(|a, b| if a.is_nan() | is_below(a, b) { b } else { a }),
        Op::Neg => each!(|a| -a),
        Op::Abs => each!(|a| a.abs()),
        Op::Sign => each!(|a| if a.abs() > T::zero() { T::one().copysign(a) } else { a }),
        Op::Eq => binary(|a: T, b| u32::from(a == b)),
        Op::Ne => binary(|a: T, b| u32::from(a != b)),
        Op::Lt => binary(|a: T, b| u32::from(a < b)),
        Op::Le => binary(|a: T, b| u32::from(a <= b)),
        Op::Gt => binary(|a: T, b| u32::from(a > b)),
        Op::Ge => binary(|a: T, b| u32::from(a >= b)),
        Op::IsNan => unary(|a: T| u32::from(a.is_nan())),
        Op::IsInf => unary(|a: T| u32::from(a.is_infinite())),
        Op::IsFinite => unary(|a: T| u32::from(a.is_finite())),
        Op::Floor => each!(|a| a.floor()),
        Op::Ceil => each!(|a| a.ceil()),
        Op::Trunc => each!(|a| a.trunc()),
        Op::Round => each!(|a| a.round()),
        Op::RoundEven => each!(|a| T::from(a.into().round_ties_even()).unwrap_or(a)),
        Op::Fma => ternary(move |a: T, b, c| bytemuck::cast::<Bits, T>(done(a.mul_add(b, c)))),
        Op::Sqrt => each!(|a| a.sqrt()),
        Op::Recip => each!(|a| a.recip()),
        Op::Rsqrt => unary(rsqrt),
        Op::Exp => library(f64::exp),
        Op::Exp2 => library(f64::exp2),
        Op::Log => library(f64::ln),
        Op::Log2 => library(f64::log2),
        Op::Sin => library(f64::sin),
        Op::Cos => library(f64::cos),
        Op::Tan => library(f64::tan),
        Op::Asin => library(f64::asin),
        Op::Acos => library(f64::acos),
        Op::Atan => library(f64::atan),
        Op::Sinh => library(f64::sinh),
        Op::Cosh => library(f64::cosh),
        Op::Tanh => library(f64::tanh),
        Op::Erf => library(libm::erf),
        crate::ir::integer_only!() => unreachable!("`{op}` on floats has been refused"),
    }
}

/// One step of Newton's method takes back the two roundings of `1 / sqrt(x)`.
#[inline]
fn rsqrt(x: f64) -> f64 {
    let first = 1.0 / x.sqrt();
    let root = x * first;
    let error = (-root).mul_add(first, 1.0) - x.mul_add(first, -root) * first;
    if error.is_finite() { (0.5 * first).mul_add(error, first) } else { first }
}
