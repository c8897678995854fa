//! Integer arithmetic, with and without the carry flag.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
};
use crate::{
    lanes::{LaneFn, binary, ternary, unary},
    ptx::emulator::{
        code::{Flow, Reg},
        numeric::Int,
    },
};

const S32: Int = Int::new(32, true);

/// Each half of a packed result depends only on the same half of the operands.
pub const HALVES: Flow = Flow::Rule(|_, undefined| {
    let any = undefined.iter().fold(0, |any, bits| any | bits);
    [0xffff, 0xffff_0000].into_iter().filter(|half| any & half != 0).sum()
});

/// Sums and low products carry only upward, so the bits below the lowest undefined one are sound.
const UPWARD: Flow = Flow::Rule(|_, undefined| {
    let any = undefined.iter().fold(0, |any, bits| any | bits);
    any | any.wrapping_neg()
});

/// A product with a defined zero is defined: kernels mask values this way.
const PRODUCT: Flow = Flow::Rule(|[a, b, ..], [in_a, in_b, in_c, _]| {
    let is_zero = |value: u64, undefined: u64| value == 0 && undefined == 0;
    let any = in_c | if is_zero(a, in_a) || is_zero(b, in_b) { 0 } else { in_a | in_b };
    any | any.wrapping_neg()
});

#[inline]
fn high_product(int: Int, a: u64, b: u64) -> u64 {
    match int.bits {
        64 => (int.value(a).wrapping_mul(int.value(b)) >> 64) as u64,
        bits => int.extend(a).wrapping_mul(int.extend(b)) >> bits,
    }
}

/// Applies `f` to both halves.
fn halves(f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> LaneFn {
    binary(move |a, b| f(a, b) & 0xffff | f(a >> 16, b >> 16) << 16)
}

fn extreme(ty: Ty, greater: bool, relu: bool) -> LaneFn {
    let int = ty.int();
    let pick = move |a, b| if (int.key(a) > int.key(b)) == greater { a } else { b };
    let clamped = move |a, b| if relu && int.value(pick(a, b)) < 0 { 0 } else { pick(a, b) };
    match (ty.is_packed(), relu) {
        (true, _) => halves(clamped),
        (false, true) => binary(clamped),
        (false, false) => binary(pick),
    }
}

/// Hardware answers a division by zero with all ones, for the remainder too.
fn divide(int: Int, remainder: bool) -> LaneFn {
    binary(move |a, b| match (int.extend(a), int.extend(b), int.is_signed(), remainder) {
        (_, 0, ..) => u64::MAX,
        (a, b, false, false) => a / b,
        (a, b, false, true) => a % b,
        (a, b, true, false) => (a as i64).wrapping_div(b as i64) as u64,
        (a, b, true, true) => (a as i64).wrapping_rem(b as i64) as u64,
    })
}

impl<'m> Decoder<'m> {
    pub(super) fn integer(&mut self, form: &mut Form<'m>) -> Decoded {
        use Ty::*;
        let ty = form.ty_among(&[U16, U32, U64, S16, S32, S64, U16x2, S16x2])?;
        let (int, sets_carry) = (ty.int(), form.has("cc"));
        if sets_carry || matches!(form.opcode, "addc" | "subc" | "madc") {
            return self.with_carry(form, ty, sets_carry);
        }
        let opcode = form.opcode;
        let (count, function, flow) = match opcode {
            "min" | "max" => {
                let function = extreme(ty, form.opcode == "max", ty.is_signed() && form.has("relu"));
                (2, function, if ty.is_packed() { HALVES } else { Flow::Whole })
            }
            "add" if ty.is_packed() => (2, halves(u64::wrapping_add), HALVES),
            _ if ty.is_packed() => return Err(Refusal::Form),
            "add" if ty == S32 && form.has("sat") => {
                (2, binary(move |a, b| int.saturate(int.value(a) + int.value(b))), Flow::Whole)
            }
            "sub" if ty == S32 && form.has("sat") => {
                (2, binary(move |a, b| int.saturate(int.value(a) - int.value(b))), Flow::Whole)
            }
            "add" => (2, binary(u64::wrapping_add), UPWARD),
            "sub" => (2, binary(u64::wrapping_sub), UPWARD),
            "neg" => (1, unary(u64::wrapping_neg), UPWARD),
            "abs" => (1, unary(move |a| (int.extend(a) as i64).unsigned_abs()), Flow::Whole),
            "div" | "rem" => (2, divide(int, form.opcode == "rem"), Flow::Whole),
            "sad" => (3, ternary(move |a, b, c| int.key(a).abs_diff(int.key(b)).wrapping_add(c)), Flow::Whole),
            _ => return self.multiply(form, ty),
        };
        self.simple(form, &[ty; 3][..count], function, flow)
    }

    fn multiply(&mut self, form: &mut Form<'m>, ty: Ty) -> Decoded {
        let part = form.one_of(&["lo", "hi", "wide"]).ok_or(Refusal::Form)?;
        let (int, adds, short) = (ty.int(), form.opcode.starts_with("mad"), form.opcode.ends_with("24"));
        let int24 = Int::new(24, ty.is_signed());
        let product24 = move |a, b| int24.extend(a).wrapping_mul(int24.extend(b));
        let saturates = adds && part == "hi" && ty == Ty::S32 && form.has("sat");
        let add = move |product: u64, c: u64| match saturates {
            true => S32.saturate(S32.value(product) + S32.value(c)),
            false => product.wrapping_add(c),
        };
        let (function, flow) = match (part, short) {
            ("lo", false) => (ternary(|a, b, c| a.wrapping_mul(b).wrapping_add(c)), PRODUCT),
            ("hi", false) => (ternary(move |a, b, c| add(high_product(int, a, b), c)), Flow::Whole),
            ("wide", false) if ty.bits() < 64 => {
                (ternary(move |a, b, c| int.extend(a).wrapping_mul(int.extend(b)).wrapping_add(c)), PRODUCT)
            }
            ("lo", true) => (ternary(move |a, b, c| product24(a, b).wrapping_add(c)), PRODUCT),
            ("hi", true) => (ternary(move |a, b, c| add(product24(a, b) >> 16, c)), Flow::Whole),
            _ => return Err(Refusal::Form),
        };
        let mut sources = self.inputs(form, &[ty; 3][..2 + usize::from(adds)])?;
        sources.resize(3, self.constant(0));
        let target = self.target(form.operand(0)?)?;
        self.compute(target, &sources, function, flow);
        Ok(())
    }

    fn carry_flag(&mut self) -> Reg {
        let carry = self.frame.carry.unwrap_or_else(|| self.new_register(1));
        *self.frame.carry.insert(carry)
    }

    /// The flag holds the adder's carry, so after a subtraction it is set when nothing was borrowed.
    fn with_carry(&mut self, form: &mut Form<'m>, ty: Ty, sets_carry: bool) -> Decoded {
        let (int, subtracts) = (ty.int(), form.opcode.starts_with("sub"));
        let mut sources = match form.opcode {
            _ if ty.is_packed() => return Err(Refusal::Form),
            "add" | "addc" | "sub" | "subc" => self.inputs(form, &[ty; 2])?,
            "mad" | "madc" => {
                let product = match form.one_of(&["lo", "hi"]).ok_or(Refusal::Form)? {
                    "lo" => binary(u64::wrapping_mul),
                    _ => binary(move |a, b| high_product(int, a, b)),
                };
                let inputs = self.inputs(form, &[ty; 3])?;
                vec![self.intermediate(ty.bits(), &inputs[..2], product, Flow::Whole), inputs[2]]
            }
            _ => return Err(Refusal::Form),
        };
        let carry = self.carry_flag();
        sources.push(if form.opcode.ends_with('c') { carry } else { self.constant(subtracts.into()) });
        let sum = move |a: u64, b: u64, carry: u64| {
            u128::from(a & int.mask) + u128::from(if subtracts { !b } else { b } & int.mask) + u128::from(carry & 1)
        };
        let result = self.intermediate(ty.bits(), &sources, ternary(move |a, b, c| sum(a, b, c) as u64), Flow::Whole);
        if sets_carry {
            self.compute(carry, &sources, ternary(move |a, b, c| (sum(a, b, c) >> int.bits) as u64), Flow::Whole);
        }
        let target = self.target(form.operand(0)?)?;
        self.copy(target, result);
        Ok(())
    }

    /// `dp4a` and `dp2a`.
    pub(super) fn dot_product(&mut self, form: &mut Form<'m>) -> Decoded {
        let (of_a, of_b) = (form.ty_among(&[Ty::U32, Ty::S32])?, form.ty_among(&[Ty::U32, Ty::S32])?);
        let (count, first) = match form.opcode {
            "dp4a" => (4, 0),
            _ => (2, if form.one_of(&["lo", "hi"]).ok_or(Refusal::Form)? == "hi" { 2 } else { 0 }),
        };
        let (wide, byte) = (Int::new(32 / count, of_a.is_signed()), Int::new(8, of_b.is_signed()));
        let function = ternary(move |a, b, c| {
            let term = |i: u32| wide.extend(a >> (i * wide.bits)).wrapping_mul(byte.extend(b >> ((first + i) * 8)));
            (0..count).map(term).fold(c, u64::wrapping_add)
        });
        self.simple(form, &[Ty::U32; 3], function, Flow::Whole)
    }
}
