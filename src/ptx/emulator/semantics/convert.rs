//! `cvt`, between every pair of types.

use super::{
    Propagation::{Packed, Pair},
    Semantics, binary,
    float::{single, single_bits},
    ternary, unary,
};
use crate::{
    data::{Exact, Format, Rounding},
    ptx::{
        emulator::{
            code::low_bits,
            modifiers::{Decoded, Modifiers, Refusal},
            numeric::{
                self, Int, default_nan, exact,
                minifloat::{Fp8, TF32, TF32_SHIFT},
                wide,
            },
        },
        isa::{Modifier as M, Type},
    },
};

pub fn semantics(form: &mut Modifiers) -> Decoded<Semantics> {
    let (to, from) = (form.ty()?, form.ty()?);
    if form.has(M::Pack) {
        return saturate_and_pack(form, to.into(), from.into());
    } else if fp8(to).or(fp8(from)).is_some() {
        return convert_fp8(form, to, from);
    }
    let (target, source) = (Int::from(to), Int::from(from));
    Ok(match (to.format(), from.format()) {
        _ if from.is_packed() => return Err(Refusal::Form),
        (Some(format), Some(Format::F32)) if to.is_packed() => {
            let how = FloatConversion::new(form, Format::F32, format);
            match how.is_plain() {
                true => binary(
                    #[inline(always)]
                    move |a, b| {
                        let [a, b] = [single(a).into(), single(b).into()];
                        wide::round(format, how.rounding, a) << 16 | wide::round(format, how.rounding, b)
                    },
                ),
                false => binary(move |a, b| how.apply(a) << 16 | how.apply(b)),
            }
            .with(Pair(16))
        }
        _ if to.is_packed() => return Err(Refusal::Form),
        (None, Some(Format::F32)) if to == Type::Tf32 => {
            let how = FloatConversion::new(form, Format::F32, TF32);
            unary(move |a| how.apply(a) << TF32_SHIFT)
        }
        (Some(to), Some(from)) => {
            let how = FloatConversion::new(form, from, to);
            let is_plain = how.whole.is_none() && !(how.ftz || how.sat);
            match (from, to) {
                (Format::BF16, Format::F32) if is_plain => unary(|a| a << 16),
                // These are in every kernel on halves, and in `expf`. A loop is quicker with its formats fixed.
                (Format::F16, Format::F32) if how.is_plain() => unary(|a| single_bits(Format::F16.widen(a) as f32)),
                (Format::F32, Format::F16) if how.is_plain() && how.rounding == Rounding::NearestEven => unary(
                    #[inline(always)]
                    |a| wide::round(Format::F16, Rounding::NearestEven, single(a).into()),
                ),
                (Format::F32, Format::F32) if how.sat && (FloatConversion { sat: false, ..how }).is_plain() => {
                    unary(|a| numeric::saturate(Format::F32, a & 0xffff_ffff))
                }
                _ if from == to && is_plain && to.fraction_bits >= Format::F32.fraction_bits => unary(|a| a),
                _ if from != Format::F64 && to != Format::F64 && !(how.ftz || how.relu || how.finite) => unary(
                    #[inline(always)]
                    move |a| how.apply_narrow(a),
                ),
                _ => unary(move |a| how.apply(a)),
            }
        }
        (Some(to), None) if from.is_integral() => int_to_float(form, source, to),
        (None, Some(from)) if to.is_integral() => float_to_int(form, from, target)?,
        _ if !(to.is_integral() && from.is_integral()) => return Err(Refusal::Form),
        _ if form.has(M::Sat) => unary(move |a| target.saturate(source.value(a))),
        _ => unary(move |a| target.extend(source.extend(a))).moving(1),
    })
}

/// A conversion from one float format to another, or to whole numbers of the same.
#[derive(Clone, Copy)]
struct FloatConversion {
    from: Format,
    to: Format,
    rounding: Rounding,
    whole: Option<Rounding>,
    ftz: bool,
    sat: bool,
    relu: bool,
    finite: bool,
}

impl FloatConversion {
    fn new(form: &mut Modifiers, from: Format, to: Format) -> Self {
        let away = (to == TF32 && form.has(M::Rna)).then_some(Rounding::NearestAway);
        let rounding = away.or_else(|| form.rounding()).unwrap_or(Rounding::NearestEven);
        let [ftz, sat, relu, finite] = [M::Ftz, M::Sat, M::Relu, M::Satfinite].map(|word| form.has(word));
        Self { from, to, rounding, whole: form.whole_rounding(), ftz, sat, relu, finite }
    }

    fn apply(self, bits: u64) -> u64 {
        let Self { from, to, .. } = self;
        let bits = bits & (from.sign() | (from.sign() - 1));
        // On the way to an f16, a subnormal still rounds away from zero.
        let value = from.decode(flushed(from, self.ftz && to != Format::F16, bits));
        let mut result = match self.whole {
            _ if value.is_nan() => self.nan(bits),
            None if self.ftz && to == Format::F32 => {
                numeric::flush_result(to, to.encode(value, self.rounding), || to.encode(2.0 * value, self.rounding))
            }
            Some(way) => to.encode(exact::to_whole(value, way), self.rounding),
            None => to.encode(value, self.rounding),
        };
        if self.finite && to.magnitude(result) == to.infinity() {
            result -= 1;
        }
        match flushed(to, self.ftz, result) {
            bits if self.sat => numeric::saturate(to, bits),
            bits if self.relu => numeric::relu(to, bits),
            bits => bits,
        }
    }

    fn is_plain(self) -> bool {
        self.whole.is_none() && !(self.ftz || self.sat || self.relu || self.finite)
    }

    /// The same with no branch, between formats narrower than f64, and with no modifier but a rounding and `.sat`.
    #[inline(always)]
    fn apply_narrow(self, bits: u64) -> u64 {
        let value = self.from.widen(bits);
        let whole = exact::to_whole(value, self.whole.unwrap_or(self.rounding));
        let result = wide::round(self.to, self.rounding, if self.whole.is_some() { whole } else { value });
        if self.sat { numeric::saturate(self.to, result) } else { result }
    }

    /// A NaN keeps its sign and what fits of its payload on the way to or from a double.
    fn nan(self, bits: u64) -> u64 {
        let Self { from, to, .. } = self;
        // `.rna` is integer arithmetic, which takes a NaN for an infinity.
        if self.rounding == Rounding::NearestAway {
            return (bits >> TF32_SHIFT) - u64::from(self.finite);
        }
        if from != Format::F64 && to != Format::F64 {
            return default_nan(to);
        }
        let bits = if self.ftz && from == Format::F32 { default_nan(from) } else { bits };
        let payload = (bits & low_bits(from.fraction_bits)) << (52 - from.fraction_bits) >> (52 - to.fraction_bits);
        payload | to.quiet_nan() | if bits & from.sign() == 0 { 0 } else { to.sign() }
    }
}

/// In a conversion, `.ftz` concerns single precision alone.
fn flushed(format: Format, ftz: bool, bits: u64) -> u64 {
    if ftz && format == Format::F32 { numeric::flush(format, bits) } else { bits }
}

fn int_to_float(form: &mut Modifiers, from: Int, to: Format) -> Semantics {
    // No integer is subnormal.
    form.has(M::Ftz);
    let (rounding, sat) = (form.rounding().unwrap_or(Rounding::NearestEven), form.has(M::Sat));
    if to == Format::F32 && rounding == Rounding::NearestEven && from.bits < 64 && !sat {
        return unary(move |a| single_bits(from.extend(a) as i64 as f32));
    }
    unary(move |a| {
        let bits = to.round(Exact::from(from.value(a)), rounding);
        if sat { numeric::saturate(to, bits) } else { bits }
    })
}

fn float_to_int(form: &mut Modifiers, from: Format, to: Int) -> Decoded<Semantics> {
    // These conversions saturate whether asked to or not.
    form.has(M::Sat);
    let (rounding, ftz) = (form.whole_rounding().ok_or(Refusal::Form)?, form.has(M::Ftz));
    let nan = if from == Format::F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
    if from == Format::F32 && to.bits < 64 && !ftz {
        let [least, most] = [i128::MIN, i128::MAX].map(|it| to.extend(to.saturate(it)) as i64 as f64);
        // The sum holds a whole number in its low bits.
        let shift = 2f64.powi(52) + 2f64.powi(51);
        return Ok(unary(
            #[inline(always)]
            move |a| match exact::to_whole(single(a).into(), rounding) {
                whole if whole.is_nan() => 0,
                whole => (whole.max(least).min(most) + shift).to_bits().wrapping_sub(shift.to_bits()),
            },
        ));
    }
    Ok(unary(move |a| match from.decode(flushed(from, ftz, a)) {
        value if value.is_nan() => nan,
        value => to.saturate(exact::to_whole(value, rounding) as i128),
    }))
}

fn fp8(ty: Type) -> Option<Fp8> {
    match ty {
        Type::E4m3x2 => Some(Fp8::E4M3),
        Type::E5m2x2 => Some(Fp8::E5M2),
        _ => None,
    }
}

fn convert_fp8(form: &mut Modifiers, to: Type, from: Type) -> Decoded<Semantics> {
    form.require(M::Rn)?;
    let relu = form.has(M::Relu);
    let clamp = move |value: f64| if relu && !value.is_nan() && value.is_sign_negative() { 0.0 } else { value };
    let Some(kind) = fp8(to) else {
        let kind = fp8(from).filter(|_| to == Type::F16x2).ok_or(Refusal::Form)?;
        let widen = move |bits: u64| match clamp(kind.decode(bits)) {
            value if value.is_nan() => default_nan(Format::F16),
            value => Format::F16.encode(value, Rounding::NearestEven),
        };
        return Ok(unary(move |a| widen(a >> 8) << 16 | widen(a)).with(Packed { from: 8, to: 16 }));
    };
    form.require(M::Satfinite)?;
    let pack = move |high: f64, low: f64| kind.encode(clamp(high)) << 8 | kind.encode(clamp(low));
    match from {
        Type::F32 => Ok(binary(move |a, b| pack(single(a).into(), single(b).into())).with(Pair(8))),
        Type::F16x2 => {
            Ok(unary(move |a| pack(Format::F16.decode(a >> 16), Format::F16.decode(a)))
                .with(Packed { from: 16, to: 8 }))
        }
        _ => Err(Refusal::Form),
    }
}

/// `cvt.pack`.
fn saturate_and_pack(form: &mut Modifiers, to: Int, from: Int) -> Decoded<Semantics> {
    form.require(M::Sat)?;
    let field = move |a: u64| to.saturate(from.value(a)) & to.mask;
    let pair = move |a, b| field(a) << to.bits | field(b);
    Ok(if form.has(M::B32) {
        ternary(move |a, b, c| c << (2 * to.bits) | pair(a, b))
    } else {
        binary(pair).with(Pair(16))
    })
}
