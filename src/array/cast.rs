//! Converts lanes between types, by the rules of a kernel's `cast`.

use super::{
    Result,
    elementary::WHOLE,
    elementwise::apply,
    floats::canonical,
    lanes::{BLOCK, BlockFn, is_short_float, unary, with_bits, with_integer, with_native},
};
use crate::data::{Format, Tensor, Type};
use num_traits::{AsPrimitive, Bounded};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: i32 = f64::MAX_EXP - 1;

pub fn cast(tensor: &Tensor, to: Type) -> Result {
    if tensor.ty() == to && to != Type::Bool {
        return Ok(tensor.clone());
    }
    apply(&converter(tensor.ty(), to), to, &[tensor])
}

/// The same values in a type that Rust has. Any word but 0 is a true bool, and becomes 1.
pub(super) fn native(tensor: &Tensor) -> Result {
    cast(tensor, if is_short_float(tensor.ty()) { Type::F32 } else { tensor.ty() })
}

pub(super) fn converter(from: Type, to: Type) -> BlockFn {
    match (from, to, from.format(), to.format()) {
        (_, Type::F64, Some(format), _) if is_short_float(from) => {
            with_bits!(from, |T| unary(move |bits: T| widen(format, bits.as_())))
        }
        (Type::F64, _, _, Some(format)) if is_short_float(to) => {
            with_bits!(to, |T| unary(move |x| -> T { narrow(format, x).as_() }))
        }
        (Type::I64, ..) if is_short_float(to) => {
            then(unary(|x: i64| sticky(x.unsigned_abs()).copysign(x as f64)), from, to)
        }
        (Type::U64, ..) if is_short_float(to) => then(unary(sticky), from, to),
        _ if is_short_float(from) || is_short_float(to) => then(converter(from, Type::F64), from, to),
        (_, Type::Bool, ..) => with_native!(from, |A| unary(|a: A| u32::from(a != A::default()))),
        (Type::Bool, ..) => with_native!(to, |B| unary(|a: u32| -> B { u8::from(a != 0).as_() })),
        (_, Type::F32, ..) => with_native!(from, |A| unary(|a: A| canonical(a.as_()))),
        (Type::F32, ..) if to.is_int() && to.size() <= 4 => {
            with_integer!(to, |B| unary(|a: f32| truncated::<B>(a.into())), unreachable!("{to} is an integer"))
        }
        (Type::F64, ..) if to.is_int() && to.size() <= 4 => {
            with_integer!(to, |B| unary(truncated::<B>), unreachable!("{to} is an integer"))
        }
        // Rust's `as` wraps integers, and makes a float an integer by truncating and saturating, with NaN as 0.
        _ => with_native!(from, |A| with_integer!(to, |B| unary::<A, B>(A::as_), unary::<A, f64>(A::as_))),
    }
}

/// Converts to `to` the f64 lanes that `first` makes of lanes of `from`.
fn then(first: BlockFn, from: Type, to: Type) -> BlockFn {
    let second = converter(Type::F64, to);
    Box::new(move |out, blocks| {
        let wide = &mut [0; BLOCK * 8][..blocks[0].len() / from.size() * 8];
        first(wide, blocks);
        second(out, &[wide]);
    })
}

/// What `as` gives for an integer of up to 32 bits, in a form that is vectorized.
#[inline]
fn truncated<T: Bounded + AsPrimitive<f64>>(value: f64) -> T
where
    u64: AsPrimitive<T>,
{
    let within = if value.is_nan() { 0.0 } else { value.clamp(T::min_value().as_(), T::max_value().as_()) };
    (within.trunc() + WHOLE).to_bits().as_()
}

/// Rounds to odd, so that a later rounding to a short float is the only one that counts.
fn sticky(int: u64) -> f64 {
    (if int >> 53 == 0 { int } else { (int | ((int & 0x7ff) + 0x7ff)) & !0x7ff }) as f64
}

/// The bits of 2 to this power.
#[inline]
fn power_of_two(exponent: i32) -> u64 {
    ((BIAS + exponent) as u64) << FRACTION_BITS
}

#[inline]
fn widen(format: Format, bits: u64) -> f64 {
    let (magnitude, least_normal) = (bits & (format.sign() - 1), power_of_two(1 - format.bias()));
    let placed = magnitude << (FRACTION_BITS - format.fraction_bits);
    let value = match magnitude {
        _ if magnitude < format.min_normal() => f64::from_bits(least_normal + placed) - f64::from_bits(least_normal),
        _ if magnitude < format.infinity() => f64::from_bits(power_of_two(-format.bias()) + placed),
        _ if magnitude == format.infinity() && format.has_infinity => f64::INFINITY,
        _ => f64::NAN,
    };
    if bits == magnitude { value } else { -value }
}

/// Adds a number so large that the sum's last place is the format's, and so has the processor round to nearest.
#[inline]
fn narrow(format: Format, value: f64) -> u64 {
    let (dropped, least_normal) = (FRACTION_BITS - format.fraction_bits, power_of_two(1 - format.bias()));
    let magnitude = value.abs().min(f64::from_bits(power_of_two(format.bias() + 2)));
    let binade = magnitude.max(f64::from_bits(least_normal)).to_bits() & f64::INFINITY.to_bits();
    let large = binade + (u64::from(dropped) << FRACTION_BITS);
    let steps = (magnitude + f64::from_bits(large)).to_bits() - large;
    let bits = (((binade - least_normal) >> dropped) + steps).min(format.infinity());
    match value {
        _ if value.is_nan() => format.sign() - 1,
        _ if value.is_sign_negative() => bits | format.sign(),
        _ => bits,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Rounding;

    #[test]
    fn short_floats_round_as_the_exact_method_does_at_every_value_and_tie() {
        for format in [Format::F16, Format::BF16, Format::E4M3, Format::E5M2] {
            for bits in 0..format.infinity() {
                let value = widen(format, bits);
                assert_eq!([value, widen(format, bits | format.sign())], [format.decode(bits), -value]);
                let tie = value + (value - widen(format, bits.max(1) - 1)) / 2.0;
                for near in [value, tie.next_down(), tie, tie.next_up(), -tie, value * 1.75, value * 1e9] {
                    assert_eq!(
                        narrow(format, near),
                        format.encode(near, Rounding::NearestEven),
                        "{near} in {format:?}"
                    );
                }
            }
        }
    }
}
