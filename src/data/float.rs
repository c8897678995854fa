//! Binary floating-point formats, and correct rounding into them in every direction.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

/// The number `±mantissa · 2^exponent`.
///
/// A longer number may be cut short if its last kept bit is set when any dropped bit was, and
/// lies at least two places below the last place of the format that it is rounded to.
#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub negative: bool,
    pub mantissa: u128,
    pub exponent: i32,
}

impl From<i128> for Exact {
    fn from(value: i128) -> Self {
        Self { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }
    }
}

/// An IEEE-style layout: a sign, an exponent and a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    /// Without infinities the greatest exponent holds numbers too, and only all ones is NaN.
    pub has_infinity: bool,
}

impl Format {
    pub const F16: Self = Self::new(5, 10);
    pub const BF16: Self = Self::new(8, 7);
    pub const F32: Self = Self::new(8, 23);
    pub const F64: Self = Self::new(11, 52);
    pub const E4M3: Self = Self { has_infinity: false, ..Self::new(4, 3) };
    pub const E5M2: Self = Self::new(5, 2);

    pub const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self { exponent_bits, fraction_bits, has_infinity: true }
    }

    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub const fn min_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    /// What follows the greatest number, and what an overflow gives. It is NaN where there is no infinity.
    pub const fn infinity(self) -> u64 {
        self.sign() - if self.has_infinity { self.min_normal() } else { 1 }
    }

    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    pub const fn quiet_nan(self) -> u64 {
        self.infinity() | (self.min_normal() / 2)
    }

    pub const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    pub const fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) >= self.infinity() + self.has_infinity as u64
    }

    pub const fn is_finite(self, bits: u64) -> bool {
        self.magnitude(bits) < self.infinity()
    }

    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the last place of a subnormal.
    const fn least_exponent(self) -> i32 {
        1 - self.bias() - self.fraction_bits as i32
    }

    /// The value of finite `bits`.
    pub fn exact(self, bits: u64) -> Exact {
        let (mantissa, field) = self.split(bits);
        let exponent = self.least_exponent() + field as i32 - 1;
        Exact { negative: bits & self.sign() != 0, mantissa: mantissa.into(), exponent }
    }

    pub fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.mantissa == 0 {
            return sign;
        }
        let top = value.exponent + value.mantissa.ilog2() as i32;
        let last_place = (top - self.fraction_bits as i32).max(self.least_exponent());
        let (kept, half, rest) = match last_place - value.exponent {
            dropped @ ..=0 => (value.mantissa << -dropped, false, false),
            dropped @ 1..=128 => {
                let with_half = value.mantissa >> (dropped - 1);
                (with_half >> 1, with_half & 1 == 1, with_half << (dropped - 1) != value.mantissa)
            }
            _ => (0, false, true),
        };
        let outward = match rounding {
            Rounding::NearestEven | Rounding::NearestAway => true,
            Rounding::TowardZero => false,
            Rounding::Down => value.negative,
            Rounding::Up => !value.negative,
        };
        let carry = match rounding {
            Rounding::NearestEven => half && (rest || kept & 1 == 1),
            Rounding::NearestAway => half,
            _ => outward && (half || rest),
        };
        // The hidden bit adds one to the exponent field, and so does a carry out of the fraction.
        let field = (last_place - self.least_exponent()) as u128;
        let magnitude = (field << self.fraction_bits) + kept + u128::from(carry);
        let limit = self.infinity() - u64::from(!outward);
        sign | magnitude.min(limit.into()) as u64
    }

    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::NearestEven) => (value as f32).to_bits().into(),
            _ => self.narrow(value, rounding),
        }
    }

    /// [`Self::encode`] for any format but f64, with no branch, so that a loop of it takes vectors. A NaN loses its payload.
    #[inline(always)]
    pub fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        let (bits, is_negative) = (Self::F64.magnitude(value.to_bits()), value.is_sign_negative());
        let mantissa = bits & (Self::F64.min_normal() - 1) | u64::from(bits >> 52 != 0) << 52;
        // The exponent field less one, as the hidden bit adds that.
        let field = (bits >> 52) as i64 - 1024 + i64::from(self.bias());
        let dropped = (i64::from(52 - self.fraction_bits) - field.min(0)).min(63);
        let is_nearest = matches!(rounding, Rounding::NearestEven | Rounding::NearestAway);
        let is_outward = (rounding == Rounding::Down) & is_negative | (rounding == Rounding::Up) & !is_negative;
        let tie_goes_down = (rounding == Rounding::NearestEven) & (mantissa >> dropped & 1 == 0);
        let half = (1 << (dropped - 1)) - u64::from(tie_goes_down);
        let increment = if is_nearest { half } else { (u64::from(is_outward) << dropped).saturating_sub(1) };
        let magnitude = ((field.max(0) as u64) << self.fraction_bits) + ((mantissa + increment) >> dropped);
        let limit = self.infinity() - u64::from(!(is_nearest | is_outward | (bits == Self::F64.infinity())));
        let magnitude = if value.is_nan() { self.quiet_nan() } else { magnitude.min(limit) };
        magnitude | if is_negative { self.sign() } else { 0 }
    }

    /// Never rounds: an f64 holds every value of every format.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => self.widen(bits),
        }
    }

    /// [`Self::decode`] for any format but f64, with no branch. A NaN loses its payload.
    #[inline(always)]
    pub fn widen(self, bits: u64) -> f64 {
        let (mantissa, field) = self.split(bits);
        let scale = f64::from_bits(field.wrapping_add((self.least_exponent() + 1022) as u64) << 52);
        let beyond = if self.is_nan(bits) { f64::NAN } else { f64::INFINITY };
        let magnitude = if self.is_finite(bits) { f64::from(mantissa as i32) * scale } else { beyond };
        f64::from_bits(magnitude.to_bits() | u64::from(bits & self.sign() != 0) << 63)
    }

    /// The mantissa with its hidden bit, and the exponent field, which counts as 1 for a subnormal.
    #[inline(always)]
    pub fn split(self, bits: u64) -> (u64, u64) {
        let field = (self.magnitude(bits) >> self.fraction_bits).max(1);
        (self.magnitude(bits) - ((field - 1) << self.fraction_bits), field)
    }
}

#[cfg(test)]
mod tests {
    use super::{Rounding::*, *};
    use crate::data::Rng;

    #[test]
    fn rounds_to_f32_as_the_processor_does() {
        let mut rng = Rng::new(1);
        for _ in 0..100_000 {
            let value =
                (((rng.bits() >> 11) as f64 / (1u64 << 53) as f64) - 0.5) * 2f64.powi((rng.bits() % 300) as i32 - 160);
            let exact = Format::F64.exact(value.to_bits());
            assert_eq!(Format::F32.round(exact, NearestEven), u64::from((value as f32).to_bits()));
            let [down, up] = [Down, Up].map(|way| f32::from_bits(Format::F32.round(exact, way) as u32));
            assert!(f64::from(down) <= value && value <= f64::from(up));
            assert!(down == up || down.next_up() == up);
        }
    }

    #[test]
    fn narrowing_with_no_branch_rounds_as_exact_arithmetic_does() {
        let mut rng = Rng::new(2);
        for _ in 0..20_000 {
            // Few bits, or a run of ones, make ties and carries likely.
            let fraction = (rng.bits() >> 12 << (rng.bits() % 53)).wrapping_sub(rng.bits() % 2) & ((1 << 52) - 1);
            let spread = [24, 160, 1023][rng.bits() as usize % 3];
            let bits = rng.bits() << 63 | (1023 - spread + rng.bits() % (2 * spread)) << 52 | fraction;
            for format in [Format::F16, Format::BF16, Format::F32, Format::E4M3, Format::E5M2, Format::new(8, 10)] {
                for way in [NearestEven, NearestAway, TowardZero, Down, Up] {
                    let exact = format.round(Format::F64.exact(bits), way);
                    assert_eq!(format.narrow(f64::from_bits(bits), way), exact, "{bits:#x} {format:?} {way:?}");
                }
            }
        }
        assert_eq!(Format::F16.narrow(f64::NEG_INFINITY, TowardZero), 0xfc00);
    }

    #[test]
    fn every_half_survives_a_round_trip() {
        for format in [Format::F16, Format::BF16] {
            for bits in (0..=0xffff).filter(|&bits| !format.is_nan(bits)) {
                assert_eq!(format.encode(format.decode(bits), TowardZero), bits);
            }
        }
    }

    #[test]
    fn near_ties_round_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(Format::F16.encode(tie, NearestEven), 0x3c00);
        assert_eq!(Format::F16.encode(tie, NearestAway), 0x3c01);
        assert_eq!(Format::F16.encode(tie.next_up(), NearestEven), 0x3c01);
        assert_eq!(Format::F16.encode(65520.0, NearestEven), 0x7c00);
        assert_eq!(Format::F16.encode(1e9, TowardZero), 0x7bff);
    }
}
