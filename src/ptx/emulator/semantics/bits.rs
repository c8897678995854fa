//! Logic, shifts and bit fields.

use super::{Propagation, Semantics, binary, quaternary, ternary, unary};
use crate::ptx::{
    emulator::{
        code::low_bits,
        modifiers::{Decoded, Modifiers, Refusal},
        numeric::Int,
    },
    isa::{Modifier as M, Opcode},
};

const WORD: u64 = 0xffff_ffff;

pub fn semantics(opcode: Opcode, form: &mut Modifiers) -> Decoded<Semantics> {
    let (int, clamps) = (Int::from(form.ty()?), form.one_of(&[M::Clamp, M::Wrap]) == Some(M::Clamp));
    Ok(match opcode {
        Opcode::And => binary(|a, b| a & b).with(Propagation::And),
        Opcode::Or => binary(|a, b| a | b).with(Propagation::Or),
        Opcode::Xor => binary(|a, b| a ^ b).with(Propagation::Bitwise),
        Opcode::Not => unary(|a| !a).with(Propagation::Bitwise),
        Opcode::Cnot => unary(move |a| u64::from(a & int.mask == 0)),
        Opcode::Lop3 => quaternary(look_up).with(Propagation::Lookup),
        Opcode::Shl => binary(|a, by| if by & WORD < 64 { a << (by & 63) } else { 0 }).moving(1),
        Opcode::Shr => shift_right(int).moving(1),
        Opcode::Shf => {
            let left = form.choose(&[(M::L, true), (M::R, false)])?;
            let funnel = move |low: u64, high: u64, by| match (high << 32 | low & WORD, limited(by, clamps)) {
                (both, by) if left => both << by >> 32,
                (both, by) => both >> by,
            };
            ternary(funnel).moving(2)
        }
        Opcode::Popc => unary(move |a| (a & int.mask).count_ones().into()),
        Opcode::Clz => unary(move |a| ((a & int.mask).leading_zeros() + int.bits - 64).into()),
        Opcode::Bfind => {
            let as_shift = form.has(M::Shiftamt);
            unary(move |a| find_top(int, as_shift, a))
        }
        Opcode::Fns => ternary(find_nth),
        Opcode::Brev => unary(move |a| a.reverse_bits() >> (64 - int.bits)).moving(1),
        Opcode::Bfe => ternary(move |a, start, len| extract(int, a, start, len)).moving(1),
        Opcode::Bfi => quaternary(move |operands| insert(int, operands)).moving(2),
        Opcode::Szext => binary(move |a, len| extract(int, a, 0, limited(len, clamps).into())).moving(1),
        Opcode::Bmsk => binary(move |start, len| low_bits(limited(len, clamps)) << limited(start, clamps)),
        Opcode::Prmt => match form.claim(permute_mode) {
            Some(mode) => ternary(move |a, b, c| permute(a, b, mode[c as usize & 3])).moving(2),
            None => ternary(permute).moving(2),
        },
        _ => return Err(Refusal::Form),
    })
}

#[inline]
pub fn look_up([a, b, c, table]: [u64; 4]) -> u64 {
    let pick = |value: u64, set: u64| if set == 0 { !value } else { value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
}

fn shift_right(int: Int) -> Semantics {
    match int.is_signed() {
        true => binary(move |a, by| (int.extend(a) as i64 >> (by & WORD).min(63)) as u64),
        false => binary(move |a, by| if by & WORD < 64 { (a & int.mask) >> (by & 63) } else { 0 }),
    }
}

/// A count of bits as `.clamp` or `.wrap` limits it.
fn limited(count: u64, clamps: bool) -> u32 {
    if clamps { (count as u32).min(32) } else { count as u32 & 31 }
}

/// Of a 32-bit field's position or length only the low byte counts.
fn field_number(int: Int, number: u64) -> u32 {
    if int.bits == 32 { number as u32 & 0xff } else { (number as u32).min(0xff) }
}

fn extract(int: Int, a: u64, start: u64, len: u64) -> u64 {
    let (start, len) = (field_number(int, start), field_number(int, len));
    let field = (int.value(a) >> start.min(127)) as u64;
    if len == 0 { 0 } else { Int::new(len.min(64), int.is_signed()).extend(field) }
}

fn insert(int: Int, [field, base, start, len]: [u64; 4]) -> u64 {
    let start = field_number(int, start);
    let mask = low_bits(field_number(int, len)).unbounded_shl(start);
    base & !mask | field.unbounded_shl(start) & mask
}

fn find_top(int: Int, as_shift: bool, a: u64) -> u64 {
    let value = if int.value(a) < 0 { !int.extend(a) } else { int.extend(a) };
    value.checked_ilog2().map_or(WORD, |top| u64::from(if as_shift { int.bits - 1 - top } else { top }))
}

fn find_nth(mask: u64, base: u64, offset: u64) -> u64 {
    let (base, offset, is_set) = (base & WORD, offset as i32, |bit: &u64| mask >> bit & 1 == 1);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(WORD)
}

#[inline]
fn permute(a: u64, b: u64, selectors: u64) -> u64 {
    let bytes = a & WORD | b << 32;
    (0..4).fold(0, |result, place| {
        let selector = selectors >> (place * 4);
        let byte = bytes >> ((selector & 7) * 8) & 0xff;
        result | if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff } << (place * 8)
    })
}

/// The selectors that each of `prmt`'s modes has for the four values of its last operand.
fn permute_mode(word: M) -> Option<[u64; 4]> {
    Some(match word {
        M::F4e => [0x3210, 0x4321, 0x5432, 0x6543],
        M::B4e => [0x5670, 0x6701, 0x7012, 0x0123],
        M::Rc8 => [0x0000, 0x1111, 0x2222, 0x3333],
        M::Ecl => [0x3210, 0x3211, 0x3222, 0x3333],
        M::Ecr => [0x0000, 0x1110, 0x2210, 0x3210],
        M::Rc16 => [0x1010, 0x3232, 0x1010, 0x3232],
        _ => return None,
    })
}
