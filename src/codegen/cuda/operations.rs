//! Operations and conversions as C++ expressions, none of which is ever undefined.

use super::is_half;
use crate::{
    data::{Number, Scalar, Type},
    ir::{Op, float_only, integer_only},
};

pub(super) fn constant(scalar: Scalar) -> String {
    match (scalar.ty, scalar.number()) {
        (Type::Bool, truth) => truth.to_string(),
        (ty @ (Type::F32 | Type::F64), Number::Float(value)) if value.is_finite() => format!("{ty}({value:?})"),
        (ty @ (Type::F32 | Type::F64), _) => bitcast(ty, &format!("{}({})", ty.unsigned(), scalar.hex())),
        (ty, Number::Int(value)) if value.abs() < 1 << 16 => format!("{ty}({value})"),
        (ty, _) => format!("{ty}({})", scalar.hex()),
    }
}

/// Only this can make an f64 NaN that NVRTC would fold wrongly.
pub(super) fn bitcast(to: Type, value: &str) -> String {
    if to == Type::F64 {
        format!("bitcast<f64>(opaque64(bitcast<u64>({value})))")
    } else {
        format!("bitcast<{to}>({value})")
    }
}

pub(super) fn operation(op: Op, ty: Type, ftz: bool, operands: &[String]) -> String {
    if !ty.is_float() {
        use Op::*;
        // NVRTC would make `min.s16` and `max.s16` of these, which the assembler joins wrongly with a comparison.
        let orders = matches!(op, Lt | Le | Gt | Ge | Min | Max | Abs | AbsDiff | Sign | SaturatingAdd | SaturatingSub);
        let [a, b] = [&operands[0], &operands[operands.len() - 1]].map(|it| {
            if orders && ty.is_int() && ty.width() < 32 { format!("i32(opaque32({it}))") } else { it.clone() }
        });
        let result = integer(op, ty, &a, &b);
        return if is_16_bit_int(op.result(ty)) { format!("opaque32({result})") } else { result };
    }
    let operands: Vec<String> = operands.iter().map(|operand| unpack(ty, ftz, operand)).collect();
    let result = match op {
        Op::Fma if is_half(ty) => format!("odd_fma({})", operands.join(", ")),
        _ => float(op, if ty == Type::F64 { ty } else { Type::F32 }, &operands),
    };
    pack(op.result(ty), ftz, &result)
}

pub(super) fn cast(from: Type, to: Type, ftz: bool, value: &str) -> String {
    if from == to {
        return value.into();
    }
    let value = unpack(from, ftz, value);
    let converted = match to {
        Type::Bool => format!("{value} != 0"),
        Type::F16 | Type::BF16 => match from {
            Type::F16 | Type::BF16 | Type::F32 => value,
            Type::F64 | Type::U64 => format!("odd({value})"),
            _ => format!("odd(i64({value}))"),
        },
        _ if to.is_int() && from.is_float() => {
            let [low, high] = limits(to);
            format!(
                "{value} != {value} ? {to}(0) : {value} <= f64({low}) ? {low} : {value} >= f64({high}) ? {high} : {to}({value})"
            )
        }
        _ if is_16_bit_int(to) => format!("opaque32({value})"),
        _ => format!("{to}({value})"),
    };
    pack(to, ftz, &converted)
}

fn is_16_bit_int(ty: Type) -> bool {
    matches!(ty, Type::I16 | Type::U16)
}

/// An operand as C++ computes with it.
fn unpack(ty: Type, ftz: bool, value: &str) -> String {
    match ty {
        Type::F16 | Type::BF16 => format!("from_{ty}({value})"),
        Type::F32 if ftz => format!("flush({value})"),
        _ => value.into(),
    }
}

fn pack(ty: Type, ftz: bool, value: &str) -> String {
    if is_half(ty) { format!("to_{ty}({value})") } else { unpack(ty, ftz, value) }
}

fn limits(ty: Type) -> [String; 2] {
    let (low, high) = ty.int_range().unwrap_or_default();
    [low, high].map(|limit| constant(Scalar::from_bits(ty, limit as u64)))
}

fn symbol(op: Op) -> &'static str {
    op.info().names[1]
}

fn integer(op: Op, ty: Type, a: &str, b: &str) -> String {
    let (width, bits) = (ty.width(), ty.unsigned());
    // Unsigned and at least as wide as `int`, so that it wraps.
    let (wrapping, long) = if width == 64 { (Type::U64, "ll") } else { (Type::U32, "") };
    let count = format!("({b} & {})", width - 1);
    let [low, high] = limits(ty);
    let padding = wrapping.width() - width;
    // NVRTC makes an `abs` of any choice between a number and what it can tell is that number's negative.
    let opaque = |value: String| format!("opaque{}({value})", wrapping.width());
    let minus = |a: &str, b: &str| opaque(format!("{wrapping}({a}) - {wrapping}({b})"));
    // NVRTC would make `max.s32` of a choice by this, and the assembler loses a negation when it joins two of those.
    let order = |op| {
        let plain = format!("{a} {} {b}", symbol(op));
        if ty.is_signed() && width <= 32 { format!("opaque32({plain})") } else { plain }
    };
    match op {
        Op::Eq | Op::Ne | Op::And | Op::Or | Op::Xor => format!("{a} {} {b}", symbol(op)),
        Op::Lt | Op::Le | Op::Gt | Op::Ge => order(op),
        Op::Sub => minus(a, b),
        Op::Mul => opaque(format!("{wrapping}({a}) * {wrapping}({b})")),
        Op::Add if ty == wrapping => format!("{a} + {b}"),
        Op::Add => format!("{wrapping}({a}) + {wrapping}({b})"),
        Op::Div if ty == Type::I16 => format!("quotient<i32>({a}, {b})"),
        Op::Div if ty.is_signed() => opaque(format!("quotient({a}, {b})")),
        Op::Div => format!("quotient({a}, {b})"),
        Op::Rem => format!("rest({a}, {b})"),
        Op::Min => format!("{} ? {a} : {b}", order(Op::Lt)),
        Op::Max => format!("{} ? {a} : {b}", order(Op::Gt)),
        Op::Neg => minus("0", a),
        Op::Abs => format!("{a} > 0 ? {wrapping}({a}) : {}", minus("0", a)),
        Op::Sign => format!("{a} > 0 ? 1 : {a} == 0 ? 0 : -1"),
        Op::AbsDiff => format!("{a} > {b} ? {} : {}", minus(a, b), minus(b, a)),
        Op::MulHigh => match ty {
            Type::U64 => format!("__umul64hi({a}, {b})"),
            Type::I64 => format!("__mul64hi({a}, {b})"),
            _ => format!("u64({a}) * u64({b}) >> {width}"),
        },
        Op::SaturatingAdd if ty.is_signed() => {
            format!("{b} > 0 ? ({a} > {high} - {b} ? {high} : {a} + {b}) : ({a} < {low} - {b} ? {low} : {a} + {b})")
        }
        Op::SaturatingSub if ty.is_signed() => {
            format!("{b} < 0 ? ({a} > {high} + {b} ? {high} : {a} - {b}) : ({a} < {low} + {b} ? {low} : {a} - {b})")
        }
        Op::SaturatingAdd => format!("{a} > {high} - {b} ? {high} : {a} + {b}"),
        Op::SaturatingSub => format!("{a} < {b} ? 0 : {a} - {b}"),
        Op::SaturatingMul => match ty {
            Type::U64 => format!("__umul64hi({a}, {b}) != 0 ? {high} : {a} * {b}"),
            Type::I64 => format!(
                "__mul64hi({a}, {b}) == i64(u64({a}) * u64({b})) >> 63 ? {a} * {b} : ({a} ^ {b}) < 0 ? {low} : {high}"
            ),
            _ if ty.is_signed() => format!("clamped(i64({a}) * {b}, {low}, {high})"),
            _ => format!("clamped(u64({a}) * {b}, {low}, {high})"),
        },
        Op::Not if ty == Type::Bool => format!("!{a}"),
        Op::Not => opaque(format!("~{a}")),
        Op::Shl => format!("{wrapping}({a}) << {count}"),
        Op::Shr => format!("{a} >> {count}"),
        Op::RotateLeft | Op::RotateRight => {
            let (there, back) = if op == Op::RotateLeft { ("<<", ">>") } else { (">>", "<<") };
            format!(
                "{wrapping}({bits}({a})) {there} {count} | {wrapping}({bits}({a})) {back} (({width} - {count}) & {})",
                width - 1
            )
        }
        Op::Popcount => format!("__popc{long}({bits}({a}))"),
        Op::Clz => format!("__clz{long}({bits}({a})) - {padding}"),
        Op::Ctz => format!("{a} == 0 ? {width} : __ffs{long}({a}) - 1"),
        Op::ReverseBits => format!("__brev{long}({a}) >> {padding}"),
        Op::Unpack4Low => format!("{a} & 15"),
        Op::Unpack4High => format!("{a} >> 4 & 15"),
        Op::Unpack8Low => format!("{a} & 255"),
        Op::Unpack8High => format!("{a} >> {} & 255", width - 8),
        float_only!() => unreachable!("validation refuses `{op}` on integers"),
    }
}

/// On f32 or f64.
fn float(op: Op, ty: Type, operands: &[String]) -> String {
    let (a, b) = (&operands[0], &operands[operands.len() - 1]);
    let call =
        |function: &str| format!("{function}{}({})", if ty == Type::F32 { "f" } else { "" }, operands.join(", "));
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Eq | Op::Ne => format!("{a} {} {b}", symbol(op)),
        // NVRTC would make a `min` of `x < 0 ? x : 0`, which keeps the sign of -0.
        Op::Lt | Op::Le | Op::Gt | Op::Ge => format!("opaque32({a} {} {b})", symbol(op)),
        Op::Min => format!("lesser({a}, {b})"),
        Op::Max => format!("greater({a}, {b})"),
        Op::Neg => format!("-{a}"),
        Op::Sign => format!("{a} > 0 ? {ty}(1) : {a} < 0 ? {ty}(-1) : {a}"),
        Op::Recip => format!("1 / {a}"),
        Op::IsNan => format!("isnan({a})"),
        Op::IsInf => format!("isinf({a})"),
        Op::IsFinite => format!("isfinite({a})"),
        Op::Rem => call("fmod"),
        Op::Abs if ty == Type::F32 => format!("bitcast<f32>(opaque32(bitcast<u32>(fabsf({a}))) & 0x7fffffff)"),
        Op::Abs => call("fabs"),
        Op::RoundEven => call("rint"),
        Op::Floor
        | Op::Ceil
        | Op::Trunc
        | Op::Round
        | Op::Fma
        | Op::Sqrt
        | Op::Rsqrt
        | Op::Exp
        | Op::Exp2
        | Op::Log
        | Op::Log2
        | Op::Sin
        | Op::Cos
        | Op::Tan
        | Op::Asin
        | Op::Acos
        | Op::Atan
        | Op::Sinh
        | Op::Cosh
        | Op::Tanh
        | Op::Erf => call(op.name()),
        integer_only!() => unreachable!("validation refuses `{op}` on floats"),
    }
}
