//! Integer arithmetic.

use super::{
    Propagation::{self, Product, Upward},
    Semantics, binary, ternary, unary,
};
use crate::ptx::{
    emulator::{
        modifiers::{Decoded, Modifiers, Refusal},
        numeric::Int,
    },
    isa::{Modifier as M, Opcode, Type},
};

pub fn semantics(opcode: Opcode, form: &mut Modifiers) -> Decoded<Semantics> {
    let ty = form.ty()?;
    let int = Int::from(ty);
    Ok(match opcode {
        Opcode::Min | Opcode::Max => extreme(ty, opcode == Opcode::Max, form.has(M::Relu)),
        Opcode::Add if ty.is_packed() => halves(u64::wrapping_add),
        Opcode::Add if form.has(M::Sat) => binary(move |a, b| int.saturate(int.value(a) + int.value(b))),
        Opcode::Sub if form.has(M::Sat) => binary(move |a, b| int.saturate(int.value(a) - int.value(b))),
        Opcode::Add => binary(u64::wrapping_add).with(Upward),
        Opcode::Sub => binary(u64::wrapping_sub).with(Upward),
        Opcode::Neg => unary(u64::wrapping_neg).with(Upward),
        Opcode::Abs => unary(move |a| (int.extend(a) as i64).unsigned_abs()),
        Opcode::Div | Opcode::Rem => divide(int, opcode == Opcode::Rem),
        Opcode::Sad => ternary(move |a, b, c| int.key(a).abs_diff(int.key(b)).wrapping_add(c)),
        Opcode::Mul | Opcode::Mad | Opcode::Mul24 | Opcode::Mad24 => multiply(opcode, form, int)?,
        Opcode::Dp4a => dot_product(ty, form.ty()?, 4, 0),
        Opcode::Dp2a => dot_product(ty, form.ty()?, 2, form.choose(&[(M::Lo, 0), (M::Hi, 2)])?),
        _ => return Err(Refusal::Form),
    })
}

/// Applies `f` to both halves.
fn halves(f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Semantics {
    binary(move |a, b| f(a, b) & 0xffff | f(a >> 16, b >> 16) << 16).with(Propagation::HALVES)
}

fn extreme(ty: Type, greater: bool, relu: bool) -> Semantics {
    let int = Int::from(ty);
    let pick = move |a, b| if (int.key(a) > int.key(b)) == greater { a } else { b };
    let clamped = move |a, b| if relu && int.value(pick(a, b)) < 0 { 0 } else { pick(a, b) };
    match (ty.is_packed(), relu) {
        (true, _) => halves(clamped),
        (false, true) => binary(clamped),
        (false, false) => binary(pick),
    }
}

/// Hardware answers a division by zero with all ones, for the remainder too.
fn divide(int: Int, remainder: bool) -> Semantics {
    binary(move |a, b| match (int.extend(a), int.extend(b), int.is_signed(), remainder) {
        (_, 0, ..) => u64::MAX,
        (a, b, false, false) => a / b,
        (a, b, false, true) => a % b,
        (a, b, true, false) => (a as i64).wrapping_div(b as i64) as u64,
        (a, b, true, true) => (a as i64).wrapping_rem(b as i64) as u64,
    })
}

fn multiply(opcode: Opcode, form: &mut Modifiers, int: Int) -> Decoded<Semantics> {
    fn plus_addend(opcode: Opcode, product: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Semantics {
        match opcode {
            Opcode::Mad | Opcode::Mad24 => ternary(move |a, b, c| product(a, b).wrapping_add(c)),
            _ => binary(product),
        }
    }
    let is_short = matches!(opcode, Opcode::Mul24 | Opcode::Mad24);
    let (int, high_shift) = if is_short { (Int::new(24, int.is_signed()), 16) } else { (int, int.bits) };
    let wide = move |a, b| int.extend(a).wrapping_mul(int.extend(b));
    let high = move |a, b| match int.bits {
        64 => (int.value(a).wrapping_mul(int.value(b)) >> 64) as u64,
        _ => wide(a, b) >> high_shift,
    };
    let s32 = Int::from(Type::S32);
    Ok(match form.one_of(&[M::Lo, M::Hi, M::Wide]).ok_or(Refusal::Form)? {
        M::Hi if form.has(M::Sat) => ternary(move |a, b, c| s32.saturate(s32.value(high(a, b)) + s32.value(c))),
        M::Hi => plus_addend(opcode, high),
        M::Lo if !is_short => plus_addend(opcode, u64::wrapping_mul).with(Product),
        _ => plus_addend(opcode, wide).with(Product),
    })
}

/// Of the `count` parts of the first source, and the bytes of the second from `first` on.
fn dot_product(of_a: Type, of_b: Type, count: u32, first: u32) -> Semantics {
    let (wide, byte) = (Int::new(32 / count, of_a.is_signed()), Int::new(8, of_b.is_signed()));
    ternary(move |a, b, c| {
        let term = |i: u32| wide.extend(a >> (i * wide.bits)).wrapping_mul(byte.extend(b >> ((first + i) * 8)));
        (0..count).map(term).fold(c, u64::wrapping_add)
    })
}
