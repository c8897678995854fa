//! Float operations, computed in f64 and rounded to the operands' format.
//!
//! Rounding twice is harmless for `+ - * /` and `sqrt`, as an f64 has more than twice the digits
//! of the shorter formats. `fma` is the exception, and rounds to odd in between.

use crate::{
    data::{Format, Rounding, Type},
    ir::Op,
    lanes::{LaneFn, binary, ternary, unary},
};

/// How a lane's bits become a number, and a result becomes bits.
trait Codec: Copy + Send + Sync + 'static {
    fn get(self, bits: u64) -> f64;
    fn put(self, value: f64) -> u64;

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
    ($ty:expr, $ftz:expr, |$codec:ident| $body:expr) => {
        match ($ty, $ftz) {
            (Type::F64, _) => {
                let $codec = Double;
                $body
            }
            (Type::F32, false) => {
                let $codec = Single::<false>;
                $body
            }
            (Type::F32, true) => {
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

pub(super) fn operation(op: Op, ty: Type, ftz: bool) -> LaneFn {
    with_codec!(ty, ftz, |codec| operation_in(codec, op, ty))
}

fn operation_in<C: Codec>(codec: C, op: Op, ty: Type) -> LaneFn {
    macro_rules! number {
        (|$a:ident| $body:expr) => {
            unary(move |a| {
                let $a = codec.get(a);
                codec.put($body)
            })
        };
        (|$a:ident, $b:ident| $body:expr) => {
            binary(move |a, b| {
                let ($a, $b) = (codec.get(a), codec.get(b));
                codec.put($body)
            })
        };
    }
    macro_rules! truth {
        (|$a:ident| $body:expr) => {
            unary(move |a| {
                let $a = codec.get(a);
                $body.into()
            })
        };
        (|$a:ident, $b:ident| $body:expr) => {
            binary(move |a, b| {
                let ($a, $b) = (codec.get(a), codec.get(b));
                $body.into()
            })
        };
    }
    // `pxfm` rounds correctly, which the standard library's functions do not promise.
    let rounded = |single: fn(f32) -> f32, double: fn(f64) -> f64| match ty {
        Type::F32 => number!(|a| single(a as f32).into()),
        _ => number!(|a| double(a)),
    };
    match op {
        Op::Add => number!(|a, b| a + b),
        Op::Sub => number!(|a, b| a - b),
        Op::Mul => number!(|a, b| a * b),
        Op::Div => number!(|a, b| a / b),
        Op::Rem => number!(|a, b| a % b),
        Op::Min => number!(|a, b| if b.is_nan() || a < b || a == b && a.is_sign_negative() { a } else { b }),
        Op::Max => number!(|a, b| if b.is_nan() || a > b || a == b && a.is_sign_positive() { a } else { b }),
        Op::Neg => number!(|a| -a),
        Op::Abs => number!(|a| a.abs()),
        Op::Sign => number!(|a| if a == 0.0 { a } else { a.signum() }),
        Op::Eq => truth!(|a, b| a == b),
        Op::Ne => truth!(|a, b| a != b),
        Op::Lt => truth!(|a, b| a < b),
        Op::Le => truth!(|a, b| a <= b),
        Op::Gt => truth!(|a, b| a > b),
        Op::Ge => truth!(|a, b| a >= b),
        Op::IsNan => truth!(|a| a.is_nan()),
        Op::IsInf => truth!(|a| a.is_infinite()),
        Op::IsFinite => truth!(|a| a.is_finite()),
        Op::Floor => number!(|a| a.floor()),
        Op::Ceil => number!(|a| a.ceil()),
        Op::Trunc => number!(|a| a.trunc()),
        Op::Round => number!(|a| a.round()),
        Op::RoundEven => number!(|a| a.round_ties_even()),
        Op::Fma => ternary(move |a, b, c| codec.fma(a, b, c)),
        Op::Sqrt => number!(|a| a.sqrt()),
        Op::Recip => number!(|a| 1.0 / a),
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

pub(super) fn cast(from: Type, to: Type, ftz: bool) -> LaneFn {
    with_codec!(from, ftz, |source| match to.int_range() {
        _ if to == Type::Bool => unary(move |bits| (source.get(bits) != 0.0).into()),
        // Rust's casts saturate, and turn NaN into 0.
        _ if to == Type::U64 => unary(move |bits| source.get(bits) as u64),
        Some((min, max)) =>
            unary(move |bits| (source.get(bits) as i64).clamp(min as i64, max as i64) as u64 & to.mask()),
        None => with_codec!(to, ftz, |target| unary(move |bits| target.put(source.get(bits)))),
    })
}
