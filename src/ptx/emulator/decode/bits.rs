//! Logic, shifts and bit fields.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
};
use crate::{
    lanes::{LaneFn, binary, quaternary, ternary, unary},
    ptx::{
        emulator::{
            code::{Flow, low_bits},
            numeric::Int,
        },
        syntax::Operand,
    },
};

const WORD: u64 = 0xffff_ffff;

/// A defined zero decides an `and`, and a defined one an `or`.
pub const AND: Flow = Flow::Rule(|[a, b, ..], [in_a, in_b, ..]| in_a & in_b | in_a & b | in_b & a);
pub const OR: Flow = Flow::Rule(|[a, b, ..], [in_a, in_b, ..]| in_a & in_b | in_a & !b | in_b & !a);
pub const BITWISE: Flow = Flow::Rule(|_, [in_a, in_b, ..]| in_a | in_b);

/// A bit is undefined if some choice of the undefined inputs changes it.
const LOOKUP: Flow = Flow::Rule(|[a, b, c, table], undefined| {
    let flipped = |choice: u64, input: usize| undefined[input] & (choice >> input & 1).wrapping_neg();
    let with = |choice| look_up([a ^ flipped(choice, 0), b ^ flipped(choice, 1), c ^ flipped(choice, 2), table]);
    (1..8).fold(0, |changed, choice| changed | with(0) ^ with(choice))
});

#[inline]
fn look_up([a, b, c, table]: [u64; 4]) -> u64 {
    let pick = |value: u64, set: u64| if set == 0 { !value } else { value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
}

fn shift_right(int: Int) -> LaneFn {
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
fn permute_mode(word: &str) -> Option<[u64; 4]> {
    Some(match word {
        "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
        "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
        "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
        "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
        "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
        "rc16" => [0x1010, 0x3232, 0x1010, 0x3232],
        _ => return None,
    })
}

fn clamps(form: &mut Form) -> Decoded<bool> {
    Ok(form.one_of(&["clamp", "wrap"]).ok_or(Refusal::Form)? == "clamp")
}

impl<'m> Decoder<'m> {
    pub(super) fn bits(&mut self, form: &mut Form<'m>) -> Decoded {
        let ty = form.ty()?;
        let int = ty.int();
        let (count, function, flow) = match form.opcode {
            _ if !ty.is_integer() && ty != Ty::Pred => return Err(Refusal::Form),
            "and" => (2, binary(|a, b| a & b), AND),
            "or" => (2, binary(|a, b| a | b), OR),
            "xor" => (2, binary(|a, b| a ^ b), BITWISE),
            "not" => (1, unary(|a| !a), BITWISE),
            "cnot" => (1, unary(move |a| u64::from(a & int.mask == 0)), Flow::Whole),
            "lop3" if matches!(form.operand(0)?, Operand::Pair(..)) => return self.lookup_with_predicate(form),
            "lop3" => (4, quaternary(look_up), LOOKUP),
            "shl" => (2, binary(|a, by| if by & WORD < 64 { a << (by & 63) } else { 0 }), Flow::Moves(1)),
            "shr" => (2, shift_right(int), Flow::Moves(1)),
            "shf" => {
                let (left, clamps) = (form.one_of(&["l", "r"]).ok_or(Refusal::Form)? == "l", clamps(form)?);
                let funnel = move |low: u64, high: u64, by| match (high << 32 | low & WORD, limited(by, clamps)) {
                    (both, by) if left => both << by >> 32,
                    (both, by) => both >> by,
                };
                (3, ternary(funnel), Flow::Moves(2))
            }
            "popc" => (1, unary(move |a| (a & int.mask).count_ones().into()), Flow::Whole),
            "clz" => (1, unary(move |a| ((a & int.mask).leading_zeros() + int.bits - 64).into()), Flow::Whole),
            "bfind" => {
                let as_shift = form.has("shiftamt");
                (1, unary(move |a| find_top(int, as_shift, a)), Flow::Whole)
            }
            "fns" => (3, ternary(find_nth), Flow::Whole),
            "brev" => (1, unary(move |a| a.reverse_bits() >> (64 - int.bits)), Flow::Moves(1)),
            "bfe" => (3, ternary(move |a, start, len| extract(int, a, start, len)), Flow::Moves(1)),
            "bfi" => (4, quaternary(move |operands| insert(int, operands)), Flow::Moves(2)),
            "szext" => {
                let clamps = clamps(form)?;
                (2, binary(move |a, len| extract(int, a, 0, limited(len, clamps).into())), Flow::Moves(1))
            }
            "bmsk" => {
                let clamps = clamps(form)?;
                (2, binary(move |start, len| low_bits(limited(len, clamps)) << limited(start, clamps)), Flow::Whole)
            }
            "prmt" => match form.claim(permute_mode) {
                Some(mode) => (3, ternary(move |a, b, c| permute(a, b, mode[c as usize & 3])), Flow::Moves(2)),
                None => (3, ternary(permute), Flow::Moves(2)),
            },
            _ => return Err(Refusal::Form),
        };
        self.simple(form, &[ty; 4][..count], function, flow)
    }

    /// `lop3.or d|p` and `lop3.and d|p`.
    fn lookup_with_predicate(&mut self, form: &mut Form<'m>) -> Decoded {
        let is_or = form.one_of(&["or", "and"]).ok_or(Refusal::Form)? == "or";
        let sources = self.inputs(form, &[Ty::B32, Ty::B32, Ty::B32, Ty::B32, Ty::Pred])?;
        let (target, Some(predicate)) = self.target_pair(form.operand(0)?)? else { return Err(Refusal::Operands) };
        self.compute(target, &sources[..4], quaternary(look_up), LOOKUP);
        let combine =
            binary(move |d, q| if is_or { u64::from(d & WORD != 0) | q } else { u64::from(d & WORD != 0) & q });
        self.compute(predicate, &[target, sources[4]], combine, Flow::Whole);
        Ok(())
    }
}
