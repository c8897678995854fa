//! Float operations, computed in f64 and rounded to the operands' format.
//!
//! Rounding twice is harmless for `+ - * /` and `sqrt`, as an f64 has more than twice the digits
//! of the shorter formats. `fma` is the exception, and rounds to odd in between.

use super::Subnormals;
use crate::{
    data::{Format, Rounding, Type},
    ir::Op,
    lanes::{LaneFn, binary, ternary, unary},
};

/// How a lane's bits become a number, and a result becomes bits.
trait Codec: Copy + Send + Sync + 'static {
    fn get(self, bits: u64) -> f64;
    fn put(self, value: f64) -> u64;

    /// The product of two halves is exact in f64, and Knuth's TwoSum gives what the addition has lost.
    fn fma(self, a: u64, b: u64, c: u64) -> u64 {
        let (product, addend) = (self.get(a) * self.get(b), self.get(c));
        let sum = product + addend;
        let part = sum - product;
        let lost = (product - (sum - part)) + (addend - part);
        let is_even = sum.to_bits() & 1 == 0;
        self.put(if is_even && lost > 0.0 {
            sum.next_up()
        } else if is_even && lost < 0.0 {
            sum.next_down()
        } else {
            sum
        })
    }
}

#[derive(Clone, Copy)]
struct Half(Format);

#[derive(Clone, Copy)]
struct Single<const FTZ: bool>;

#[derive(Clone, Copy)]
struct Double;

impl Codec for Half {
    fn get(self, bits: u64) -> f64 {
        self.0.decode(bits)
    }

    fn put(self, value: f64) -> u64 {
        if value.is_nan() { 0x7fff } else { self.0.encode(value, Rounding::NearestEven) }
    }
}

impl<const FTZ: bool> Single<FTZ> {
    #[inline]
    fn flushed(value: f32) -> f32 {
        if FTZ && value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
    }

    #[inline]
    fn bits(value: f32) -> u64 {
        (if value.is_nan() { 0x7fff_ffff } else { Self::flushed(value).to_bits() }).into()
    }
}

impl<const FTZ: bool> Codec for Single<FTZ> {
    #[inline]
    fn get(self, bits: u64) -> f64 {
        Self::flushed(f32::from_bits(bits as u32)).into()
    }

    #[inline]
    fn put(self, value: f64) -> u64 {
        Self::bits(value as f32)
    }

    #[inline]
    fn fma(self, a: u64, b: u64, c: u64) -> u64 {
        let [a, b, c] = [a, b, c].map(|bits| Self::flushed(f32::from_bits(bits as u32)));
        Self::bits(a.mul_add(b, c))
    }
}

impl Codec for Double {
    #[inline]
    fn get(self, bits: u64) -> f64 {
        f64::from_bits(bits)
    }

    #[inline]
    fn put(self, value: f64) -> u64 {
        value.to_bits()
    }

    #[inline]
    fn fma(self, a: u64, b: u64, c: u64) -> u64 {
        self.put(self.get(a).mul_add(self.get(b), self.get(c)))
    }
}

macro_rules! with_codec {
    ($ty:expr, $subnormals:expr, |$codec:ident| $body:expr) => {
        match ($ty, $subnormals) {
            (Type::F64, _) => {
                let $codec = Double;
                $body
            }
            (Type::F32, Subnormals::Keep) => {
                let $codec = Single::<false>;
                $body
            }
            (Type::F32, Subnormals::Flush) => {
                let $codec = Single::<true>;
                $body
            }
            (half, _) => {
                let $codec = Half(if half == Type::F16 { Format::F16 } else { Format::BF16 });
                $body
            }
        }
    };
}

pub(super) fn operation(op: Op, ty: Type, subnormals: Subnormals) -> LaneFn {
    with_codec!(ty, subnormals, |codec| operation_in(codec, op, ty))
}

fn one(codec: impl Codec, f: impl Fn(f64) -> f64 + Send + Sync + 'static) -> LaneFn {
    unary(move |a| codec.put(f(codec.get(a))))
}

fn two(codec: impl Codec, f: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> LaneFn {
    binary(move |a, b| codec.put(f(codec.get(a), codec.get(b))))
}

fn classify(codec: impl Codec, f: impl Fn(f64) -> bool + Send + Sync + 'static) -> LaneFn {
    unary(move |a| f(codec.get(a)).into())
}

fn compare(codec: impl Codec, f: impl Fn(f64, f64) -> bool + Send + Sync + 'static) -> LaneFn {
    binary(move |a, b| f(codec.get(a), codec.get(b)).into())
}

fn operation_in(codec: impl Codec, op: Op, ty: Type) -> LaneFn {
    // `pxfm` rounds correctly, which the standard library's functions do not promise.
    let rounded = |single: fn(f32) -> f32, double: fn(f64) -> f64| match ty {
        Type::F32 => one(codec, move |a| single(a as f32).into()),
        _ => one(codec, double),
    };
    match op {
        Op::Add => two(codec, |a, b| a + b),
        Op::Sub => two(codec, |a, b| a - b),
        Op::Mul => two(codec, |a, b| a * b),
        Op::Div => two(codec, |a, b| a / b),
        Op::Rem => two(codec, |a, b| a % b),
        Op::Min => two(codec, |a, b| if b.is_nan() || a < b || a == b && a.is_sign_negative() { a } else { b }),
        Op::Max => two(codec, |a, b| if b.is_nan() || a > b || a == b && a.is_sign_positive() { a } else { b }),
        Op::Neg => one(codec, |a| -a),
        Op::Abs => one(codec, |a| a.abs()),
        Op::Sign => one(codec, |a| if a == 0.0 { a } else { a.signum() }),
        Op::Eq => compare(codec, |a, b| a == b),
        Op::Ne => compare(codec, |a, b| a != b),
        Op::Lt => compare(codec, |a, b| a < b),
        Op::Le => compare(codec, |a, b| a <= b),
        Op::Gt => compare(codec, |a, b| a > b),
        Op::Ge => compare(codec, |a, b| a >= b),
        Op::IsNan => classify(codec, |a| a.is_nan()),
        Op::IsInf => classify(codec, |a| a.is_infinite()),
        Op::IsFinite => classify(codec, |a| a.is_finite()),
        Op::Floor => one(codec, |a| a.floor()),
        Op::Ceil => one(codec, |a| a.ceil()),
        Op::Trunc => one(codec, |a| a.trunc()),
        Op::Round => one(codec, |a| a.round()),
        Op::RoundEven => one(codec, |a| a.round_ties_even()),
        Op::Fma => ternary(move |a, b, c| codec.fma(a, b, c)),
        Op::Sqrt => one(codec, |a| a.sqrt()),
        Op::Recip => one(codec, |a| 1.0 / a),
        Op::Rsqrt => rounded(pxfm::f_rsqrtf, pxfm::f_rsqrt),
        Op::Exp => rounded(pxfm::f_expf, pxfm::f_exp),
        Op::Exp2 => rounded(pxfm::f_exp2f, pxfm::f_exp2),
        Op::Log => rounded(pxfm::f_logf, pxfm::f_log),
        Op::Log2 => rounded(pxfm::f_log2f, pxfm::f_log2),
        Op::Sin => rounded(pxfm::f_sinf, pxfm::f_sin),
        Op::Cos => rounded(pxfm::f_cosf, pxfm::f_cos),
        Op::Tan => rounded(pxfm::f_tanf, pxfm::f_tan),
        Op::Asin => rounded(pxfm::f_asinf, pxfm::f_asin),
        Op::Acos => rounded(pxfm::f_acosf, pxfm::f_acos),
        Op::Atan => rounded(pxfm::f_atanf, pxfm::f_atan),
        Op::Sinh => rounded(pxfm::f_sinhf, pxfm::f_sinh),
        Op::Cosh => rounded(pxfm::f_coshf, pxfm::f_cosh),
        Op::Tanh => rounded(pxfm::f_tanhf, pxfm::f_tanh),
        Op::Erf => rounded(pxfm::f_erff, pxfm::f_erf),
        crate::ir::integer_only!() => unreachable!("validation refuses `{op}` on floats"),
    }
}

pub(super) fn cast(from: Type, to: Type, subnormals: Subnormals) -> LaneFn {
    with_codec!(from, subnormals, |source| match to.int_range() {
        _ if to == Type::Bool => unary(move |bits| (source.get(bits) != 0.0).into()),
        // Rust's casts saturate, and turn NaN into 0.
        _ if to == Type::U64 => unary(move |bits| source.get(bits) as u64),
        Some((min, max)) =>
            unary(move |bits| (source.get(bits) as i64).clamp(min as i64, max as i64) as u64 & to.mask()),
        None => with_codec!(to, subnormals, |target| unary(move |bits| target.put(source.get(bits)))),
    })
}
