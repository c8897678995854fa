//! Float arithmetic in every format. Nothing is ever fused that the PTX does not fuse itself.
//!
//! An approximate instruction gives the exact result, rounded: that lies within the bound that PTX
//! documents, but need not be the hardware's own answer.

use super::{Propagation, Semantics, binary, ternary, unary};
use crate::{
    data::{Format, Rounding},
    lanes,
    ptx::{
        emulator::{
            modifiers::{Decoded, Modifiers, Refusal},
            numeric::{self, default_nan, exact, nan_from, wide},
        },
        isa::{Modifier as M, Opcode},
    },
};

const NEAREST: Rounding = Rounding::NearestEven;

pub fn semantics(opcode: Opcode, form: &mut Modifiers) -> Decoded<Semantics> {
    let ty = form.ty()?;
    let format = ty.format().ok_or(Refusal::Form)?;
    let how = ValueModifiers { format, packed: ty.is_packed(), ftz: form.has(M::Ftz), sat: false, relu: false };
    let with_sign = move |a: u64, sign: u64| match format.is_nan(a) {
        true if format == Format::F64 => a | format.quiet_nan(),
        true => default_nan(format),
        false => format.magnitude(a) | sign & format.sign(),
    };
    let semantics = match opcode {
        Opcode::Abs => how.lift(1, move |a, _, _| with_sign(a, 0)),
        Opcode::Neg if format == Format::F32 && !how.ftz => unary(|a| single_bits(-single(a))),
        Opcode::Neg => how.lift(1, move |a, _, _| with_sign(a, !a)),
        Opcode::Copysign => binary(move |sign, a| format.magnitude(a) | sign & format.sign()),
        Opcode::Testp => classify(form, format)?,
        Opcode::Min | Opcode::Max => extreme(opcode, form, how)?,
        Opcode::Div if form.has(M::Full) => how.approximate(2, |a, b| a / b),
        _ if form.has(M::Approx) => approximate(opcode, how)?,
        _ => rounded(opcode, form, how)?,
    };
    Ok(if how.packed { semantics.with(Propagation::HALVES) } else { semantics })
}

/// What is done to every operand and to the result.
#[derive(Clone, Copy)]
struct ValueModifiers {
    format: Format,
    packed: bool,
    ftz: bool,
    sat: bool,
    relu: bool,
}

impl ValueModifiers {
    #[inline(always)]
    fn input(self, bits: u64) -> u64 {
        let bits = bits & (self.format.sign() | (self.format.sign() - 1));
        if self.ftz { numeric::flush(self.format, bits) } else { bits }
    }

    #[inline(always)]
    fn output(self, bits: u64) -> u64 {
        match if self.ftz { numeric::flush(self.format, bits) } else { bits } {
            bits if self.sat => numeric::saturate(self.format, bits),
            bits if self.relu => numeric::relu(self.format, bits),
            bits => bits,
        }
    }

    /// A function of rows from a function of one value's operands.
    fn lift(self, arity: usize, f: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Semantics {
        let function = lanes::halves(
            arity,
            self.packed,
            #[inline(always)]
            move |a, b, c| self.output(f(self.input(a), self.input(b), self.input(c))),
        );
        Semantics::new(arity, function)
    }

    /// The same, for a function whose result doubles with its first and third operands.
    fn scaling(self, count: usize, f: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Semantics {
        let (format, ftz) = (self.format, self.ftz);
        let twice = move |bits| exact::add(format, NEAREST, bits, bits);
        self.lift(count, move |a, b, c| match f(a, b, c) {
            bits if ftz => numeric::flush_result(format, bits, || f(twice(a), b, twice(c))),
            bits => bits,
        })
    }

    /// A sum, a product or both, in a format narrower than f64. Each is `a * b + c` with some operands fixed.
    fn narrow(self, opcode: Opcode, way: Rounding) -> Semantics {
        let (format, is_fused) = (self.format, matches!(opcode, Opcode::Fma | Opcode::Mad));
        // The zero that leaves any product as it is.
        let zero = if way == Rounding::Down { 0.0 } else { -0.0 };
        self.lift(
            2 + usize::from(is_fused),
            #[inline(always)]
            move |a, b, c| {
                let (a, b) = (format.widen(a), format.widen(b));
                let (product, addend) = match opcode {
                    Opcode::Add => (a, b),
                    Opcode::Sub => (a, -b),
                    Opcode::Mul => (a * b, zero),
                    _ => (a * b, format.widen(c)),
                };
                let bits = wide::sum(format, way, product, addend);
                match self.ftz {
                    true => numeric::flush_result(
                        format,
                        bits,
                        #[inline(always)]
                        || wide::sum(format, way, 2.0 * product, 2.0 * addend),
                    ),
                    false => bits,
                }
            },
        )
    }

    /// The same, for a function of real numbers.
    fn approximate(self, count: usize, f: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Semantics {
        let format = self.format;
        if format == Format::F32 {
            let single = move |a, b, _| single_bits(f(single(a).into(), single(b).into()) as f32);
            return self.lift(count, single);
        }
        self.lift(count, move |a, b, _| match f(format.decode(a), format.decode(b)) {
            value if value.is_nan() => nan_from(format, &[a]),
            value => format.encode(value, NEAREST),
        })
    }
}

#[inline]
pub fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

#[inline]
pub fn single_bits(value: f32) -> u64 {
    if value.is_nan() { default_nan(Format::F32) } else { value.to_bits().into() }
}

/// The commonest forms, in the processor's own vector arithmetic.
fn native(opcode: Opcode, format: Format) -> Option<Semantics> {
    let double = f64::from_bits;
    let keep = |value: f64, nan: &dyn Fn() -> u64| if value.is_nan() { nan() } else { value.to_bits() };
    Some(match (format, opcode) {
        (Format::F32, Opcode::Add) => binary(|a, b| single_bits(single(a) + single(b))),
        (Format::F32, Opcode::Sub) => binary(|a, b| single_bits(single(a) - single(b))),
        (Format::F32, Opcode::Mul) => binary(|a, b| single_bits(single(a) * single(b))),
        (Format::F32, Opcode::Div) => binary(|a, b| single_bits(single(a) / single(b))),
        (Format::F32, Opcode::Sqrt) => unary(|a| single_bits(single(a).sqrt())),
        (Format::F32, Opcode::Fma | Opcode::Mad) => {
            ternary(|a, b, c| single_bits(single(a).mul_add(single(b), single(c))))
        }
        (Format::F64, Opcode::Add) => {
            binary(move |a, b| keep(double(a) + double(b), &|| exact::add(format, NEAREST, a, b)))
        }
        (Format::F64, Opcode::Sub) => {
            binary(move |a, b| keep(double(a) - double(b), &|| exact::sub(format, NEAREST, a, b)))
        }
        (Format::F64, Opcode::Mul) => {
            binary(move |a, b| keep(double(a) * double(b), &|| exact::mul(format, NEAREST, a, b)))
        }
        (Format::F64, Opcode::Div) => {
            binary(move |a, b| keep(double(a) / double(b), &|| exact::div(format, NEAREST, a, b)))
        }
        (Format::F64, Opcode::Fma | Opcode::Mad) => ternary(move |a, b, c| {
            keep(double(a).mul_add(double(b), double(c)), &|| exact::fma(format, NEAREST, a, b, c))
        }),
        _ => return None,
    })
}

fn rounded(opcode: Opcode, form: &mut Modifiers, mut how: ValueModifiers) -> Decoded<Semantics> {
    let (format, way) = (how.format, form.rounding().unwrap_or(NEAREST));
    // The assembler lets these through, though the ISA has no such form, and a GPU then computes something else.
    if format == Format::BF16 && way != NEAREST {
        return Err(Refusal::Form);
    }
    (how.sat, how.relu) = (form.has(M::Sat), form.has(M::Relu));
    let is_bare = !(how.ftz || how.sat || how.relu);
    let function = match opcode {
        // CUDA's `expf` has one that rounds down.
        Opcode::Fma if format == Format::F32 && is_bare => ternary(
            #[inline(always)]
            move |a, b, c| wide::sum(Format::F32, way, f64::from(single(a)) * f64::from(single(b)), single(c).into()),
        ),
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Fma | Opcode::Mad if format != Format::F64 => {
            how.narrow(opcode, way)
        }
        Opcode::Add => how.lift(2, move |a, b, _| exact::add(format, way, a, b)),
        Opcode::Sub => how.lift(2, move |a, b, _| exact::sub(format, way, a, b)),
        Opcode::Mul => how.scaling(2, move |a, b, _| exact::mul(format, way, a, b)),
        Opcode::Div => how.scaling(2, move |a, b, _| exact::div(format, way, a, b)),
        Opcode::Fma | Opcode::Mad => how.scaling(3, move |a, b, c| exact::fma(format, way, a, b, c)),
        Opcode::Rcp => how.lift(1, move |a, _, _| exact::div(format, way, format.one(), a)),
        Opcode::Sqrt => how.lift(1, move |a, _, _| exact::sqrt(format, way, a)),
        _ => return Err(Refusal::Form),
    };
    Ok(native(opcode, format).filter(|_| is_bare && way == NEAREST).unwrap_or(function))
}

fn approximate(opcode: Opcode, how: ValueModifiers) -> Decoded<Semantics> {
    let function: fn(f64, f64) -> f64 = match opcode {
        // The divisor's reciprocal comes first, and is flushed to zero if it is subnormal.
        Opcode::Div => {
            return Ok(how.approximate(2, |a, b| if b.abs() > 2f64.powi(126) { a * (0.0 / b.signum()) } else { a / b }));
        }
        Opcode::Rcp => |a, _| a.recip(),
        Opcode::Sqrt => |a, _| a.sqrt(),
        Opcode::Rsqrt => |a, _| a.sqrt().recip(),
        Opcode::Sin => |a, _| a.sin(),
        Opcode::Cos => |a, _| a.cos(),
        Opcode::Lg2 => |a, _| a.log2(),
        // The hardware truncates these, which among subnormals is further from the nearest than the bound allows.
        Opcode::Ex2 if how.format == Format::F16 => |a, _| match a.exp2() {
            tiny if tiny < 2f64.powi(-14) => (tiny * 2f64.powi(24)).floor() / 2f64.powi(24),
            normal => normal,
        },
        Opcode::Ex2 => |a, _| a.exp2(),
        Opcode::Tanh => |a, _| a.tanh(),
        _ => return Err(Refusal::Form),
    };
    if how.format != Format::F64 || !how.ftz {
        return Ok(how.approximate(1, function));
    }
    // These two read and write only the high word of a double.
    let high = |bits: u64| bits >> 32 << 32;
    let coarse = move |a, _, _| match function(f64::from_bits(numeric::flush(Format::F64, high(a))), 0.0) {
        value if value.is_nan() => high(u64::MAX >> 1),
        value => high(value.to_bits()),
    };
    Ok(how.lift(1, coarse))
}

fn extreme(opcode: Opcode, form: &mut Modifiers, how: ValueModifiers) -> Decoded<Semantics> {
    let (format, greater, keeps_nan, xor_sign) =
        (how.format, opcode == Opcode::Max, form.has(M::NaN), form.has(M::Xorsign));
    if xor_sign {
        form.require(M::Abs)?;
    }
    if format == Format::F32 && !(how.ftz || keeps_nan || xor_sign) {
        return Ok(binary(move |a, b| numeric::extreme(Format::F32, greater, a & 0xffff_ffff, b & 0xffff_ffff)));
    }
    Ok(how.lift(2, move |a, b, _| match (format.is_nan(a), format.is_nan(b)) {
        (true, true) => nan_from(format, &[b, a]),
        (true, _) | (_, true) if keeps_nan => default_nan(format),
        _ if xor_sign => {
            numeric::extreme(format, greater, format.magnitude(a), format.magnitude(b)) | (a ^ b) & format.sign()
        }
        _ => numeric::extreme(format, greater, a, b),
    }))
}

fn classify(form: &mut Modifiers, format: Format) -> Decoded<Semantics> {
    let (normal, infinity) = (format.min_normal(), format.infinity());
    // The least magnitude, the first beyond, and whether the zeros count too. PTX counts them as normal.
    let (least, end, with_zero) = form.choose(&[
        (M::Finite, (0, infinity, true)),
        (M::Infinite, (infinity, infinity + 1, false)),
        (M::Number, (0, infinity + 1, true)),
        (M::Notanumber, (infinity + 1, format.sign(), false)),
        (M::Normal, (normal, infinity, true)),
        (M::Subnormal, (1, normal, false)),
    ])?;
    Ok(unary(move |a| u64::from((least..end).contains(&format.magnitude(a)) || with_zero && format.magnitude(a) == 0)))
}
