//! `cvt`, between every pair of types.

use super::{
    Decoded, Decoder,
    float::{single, single_bits},
    form::{Form, Refusal, Ty},
};
use crate::{
    data::{Exact, Format, Rounding},
    lanes::{LaneFn, binary, ternary, unary},
    ptx::emulator::{
        code::{Flow, low_bits},
        numeric::{
            self, Int, default_nan, exact,
            minifloat::{Fp8, TF32, TF32_SHIFT},
        },
    },
};

/// The first operand makes the high half of the result, and the second the low half.
const PAIR: Flow = Flow::Rule(|_, [high, low, ..]| u64::from(high != 0) * 0xffff_0000 + u64::from(low != 0) * 0xffff);
const BYTE_PAIR: Flow = Flow::Rule(|_, [high, low, ..]| u64::from(high != 0) * 0xff00 + u64::from(low != 0) * 0xff);

/// A conversion from one float format to another, or to whole numbers of the same.
#[derive(Clone, Copy)]
struct Refloat {
    from: Format,
    to: Format,
    rounding: Rounding,
    whole: Option<Rounding>,
    ftz: bool,
    sat: bool,
    relu: bool,
    finite: bool,
}

impl Refloat {
    fn new(form: &mut Form, from: Format, to: Format) -> Self {
        let away = (to == TF32 && form.has("rna")).then_some(Rounding::NearestAway);
        let rounding = away.or_else(|| form.rounding()).unwrap_or(Rounding::NearestEven);
        let [ftz, sat, relu, finite] = ["ftz", "sat", "relu", "satfinite"].map(|word| form.has(word));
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

fn int_to_float(form: &mut Form, from: Int, to: Format) -> LaneFn {
    // No integer is subnormal.
    form.has("ftz");
    let (rounding, sat) = (form.rounding().unwrap_or(Rounding::NearestEven), form.has("sat"));
    if to == Format::F32 && rounding == Rounding::NearestEven && from.bits < 64 && !sat {
        return unary(move |a| single_bits(from.extend(a) as i64 as f32));
    }
    unary(move |a| {
        let bits = to.round(Exact::from(from.value(a)), rounding);
        if sat { numeric::saturate(to, bits) } else { bits }
    })
}

fn float_to_int(form: &mut Form, from: Format, to: Int) -> Decoded<LaneFn> {
    // These conversions saturate whether asked to or not.
    form.has("sat");
    let (rounding, ftz) = (form.whole_rounding().ok_or(Refusal::Form)?, form.has("ftz"));
    let nan = if from == Format::F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
    Ok(unary(move |a| match from.decode(flushed(from, ftz, a)) {
        value if value.is_nan() => nan,
        value => to.saturate(exact::to_whole(value, rounding) as i128),
    }))
}

fn fp8(ty: Ty) -> Option<Fp8> {
    match ty {
        Ty::E4m3x2 => Some(Fp8::E4M3),
        Ty::E5m2x2 => Some(Fp8::E5M2),
        _ => None,
    }
}

impl<'m> Decoder<'m> {
    pub(super) fn convert(&mut self, form: &mut Form<'m>) -> Decoded {
        if form.has("pack") {
            return self.saturate_and_pack(form);
        }
        let (to, from) = (form.ty()?, form.ty()?);
        if fp8(to).or(fp8(from)).is_some() {
            return self.convert_fp8(form, to, from);
        }
        let (narrow, wide) = (to.int(), from.int());
        let function = match (to.format(), from.format()) {
            _ if from.is_packed() => return Err(Refusal::Form),
            (Some(format), Some(Format::F32)) if to.is_packed() => {
                let how = Refloat::new(form, Format::F32, format);
                return self.simple(form, &[from; 2], binary(move |a, b| how.apply(a) << 16 | how.apply(b)), PAIR);
            }
            _ if to.is_packed() => return Err(Refusal::Form),
            (None, Some(Format::F32)) if to == Ty::Tf32 => {
                let how = Refloat::new(form, Format::F32, TF32);
                unary(move |a| how.apply(a) << TF32_SHIFT)
            }
            (Some(to), Some(from)) => {
                let how = Refloat::new(form, from, to);
                let is_plain = how.whole.is_none() && !(how.ftz || how.sat);
                match (from, to) {
                    (Format::BF16, Format::F32) if is_plain => unary(|a| a << 16),
                    _ if from == to && is_plain && to.fraction_bits >= Format::F32.fraction_bits => unary(|a| a),
                    _ => unary(move |a| how.apply(a)),
                }
            }
            (Some(to), None) if from.is_integer() => int_to_float(form, wide, to),
            (None, Some(from)) if to.is_integer() => float_to_int(form, from, narrow)?,
            _ if !(to.is_integer() && from.is_integer()) => return Err(Refusal::Form),
            _ if form.has("sat") => unary(move |a| narrow.saturate(wide.value(a))),
            _ => return self.simple(form, &[from], unary(move |a| narrow.extend(wide.extend(a))), Flow::Moves(1)),
        };
        self.simple(form, &[from], function, Flow::Whole)
    }

    fn convert_fp8(&mut self, form: &mut Form<'m>, to: Ty, from: Ty) -> Decoded {
        form.require("rn")?;
        let relu = form.has("relu");
        let clamp = move |value: f64| if relu && !value.is_nan() && value.is_sign_negative() { 0.0 } else { value };
        let Some(kind) = fp8(to) else {
            let kind = fp8(from).filter(|_| to == Ty::F16x2).ok_or(Refusal::Form)?;
            let widen = move |bits: u64| match clamp(kind.decode(bits)) {
                value if value.is_nan() => default_nan(Format::F16),
                value => Format::F16.encode(value, Rounding::NearestEven),
            };
            let halves = Flow::Rule(|_, [bits, ..]| {
                u64::from(bits & 0xff00 != 0) * 0xffff_0000 + u64::from(bits & 0xff != 0) * 0xffff
            });
            return self.simple(form, &[from], unary(move |a| widen(a >> 8) << 16 | widen(a)), halves);
        };
        form.require("satfinite")?;
        let pack = move |high: f64, low: f64| kind.encode(clamp(high)) << 8 | kind.encode(clamp(low));
        match from {
            Ty::F32 => {
                self.simple(form, &[from; 2], binary(move |a, b| pack(single(a).into(), single(b).into())), BYTE_PAIR)
            }
            Ty::F16x2 => {
                let bytes = Flow::Rule(|_, [bits, ..]| {
                    u64::from(bits >> 16 != 0) * 0xff00 + u64::from(bits & 0xffff != 0) * 0xff
                });
                self.simple(
                    form,
                    &[from],
                    unary(move |a| pack(Format::F16.decode(a >> 16), Format::F16.decode(a))),
                    bytes,
                )
            }
            _ => Err(Refusal::Form),
        }
    }

    /// `cvt.pack`.
    fn saturate_and_pack(&mut self, form: &mut Form<'m>) -> Decoded {
        let narrow = |word: &str| {
            let bits = word.strip_prefix(['u', 's'])?.parse().ok().filter(|bits| [2, 4, 8, 16].contains(bits))?;
            Some(Int::new(bits, word.starts_with('s')))
        };
        let to = form.claim(narrow).ok_or(Refusal::Form)?;
        form.require("sat")?;
        let from = form.ty_among(&[Ty::S32])?.int();
        let field = move |a: u64| to.saturate(from.value(a)) & to.mask;
        let pair = move |a, b| field(a) << to.bits | field(b);
        if to.bits == 16 {
            return self.simple(form, &[Ty::S32; 2], binary(pair), PAIR);
        }
        form.require("b32")?;
        self.simple(form, &[Ty::S32; 3], ternary(move |a, b, c| c << (2 * to.bits) | pair(a, b)), Flow::Whole)
    }
}
