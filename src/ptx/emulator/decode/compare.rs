//! Comparison and selection.

use super::{
    Decoded, Decoder,
    bits::{AND, BITWISE, OR},
    float::single,
    form::{Form, Refusal, Ty},
};
use crate::{
    data::Format,
    lanes::{LaneFn, binary, ternary, unary},
    ptx::emulator::{
        code::{Flow, Guard, Reg},
        numeric::{Int, flush},
    },
};

/// What a comparison gives for each way that two values can stand.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
    /// `lo`, `ls`, `hi` and `hs`.
    unsigned: bool,
}

impl Relation {
    pub fn named(word: &str) -> Option<Self> {
        let (stem, unordered) = match word {
            "num" | "nan" => (word, word == "nan"),
            _ => word.strip_suffix('u').map_or((word, false), |stem| (stem, true)),
        };
        let (less, equal, greater) = match stem {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" | "lo" => (true, false, false),
            "le" | "ls" => (true, true, false),
            "gt" | "hi" => (false, false, true),
            "ge" | "hs" => (false, true, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return None,
        };
        Some(Self { less, equal, greater, unordered, unsigned: matches!(stem, "lo" | "ls" | "hi" | "hs") })
    }

    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> u64 {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        u64::from(less & self.less | equal & self.equal | greater & self.greater | unordered & self.unordered)
    }

    /// Compares the values that lie `shift` bits up.
    fn function(self, ty: Ty, ftz: bool, shift: u32) -> LaneFn {
        match ty.format() {
            Some(Format::F32) if !ftz => binary(move |a, b| self.holds(single(a), single(b))),
            Some(format) => {
                let value = move |bits: u64| {
                    let bits = bits >> shift & ty.int().mask;
                    format.decode(if ftz { flush(format, bits) } else { bits })
                };
                binary(move |a, b| self.holds(value(a), value(b)))
            }
            None => {
                let int = Int::new(ty.bits(), ty.is_signed() && !self.unsigned);
                binary(move |a, b| self.holds(int.key(a), int.key(b)))
            }
        }
    }
}

/// Two integers that differ in a defined bit are unequal, whatever their other bits hold.
const EQUALITY: Flow = Flow::Rule(|[a, b, ..], [in_a, in_b, ..]| {
    let undefined = in_a | in_b;
    // Bits above the highest undefined one may lie outside the type.
    let within = u64::MAX >> undefined.leading_zeros().min(63);
    u64::from((a ^ b) & !undefined & within == 0)
});
const LOW_HALF: Flow = Flow::Rule(|_, [in_a, in_b, ..]| u64::from((in_a | in_b) & 0xffff != 0));
const HIGH_HALF: Flow = Flow::Rule(|_, [in_a, in_b, ..]| u64::from((in_a | in_b) >> 16 != 0));

impl<'m> Decoder<'m> {
    /// `set` and `setp`.
    pub(super) fn comparison(&mut self, form: &mut Form<'m>) -> Decoded {
        let relation = form.claim(Relation::named).ok_or(Refusal::Form)?;
        let (ftz, logic) = (form.has("ftz"), form.one_of(&["and", "or", "xor"]));
        let result = if form.opcode == "set" { form.ty()? } else { Ty::Pred };
        let ty = form.ty()?;
        let sources = self.inputs(form, &[ty, ty, Ty::Pred][..2 + usize::from(logic.is_some())])?;
        let (first, second) = self.target_pair(form.operand(0)?)?;
        let flow = match ty.format() {
            None if relation.less == relation.greater => EQUALITY,
            _ if ty.is_packed() => LOW_HALF,
            _ => Flow::Whole,
        };
        if result == Ty::Pred && logic.is_none() && second.is_none() {
            self.compute(first, &sources, relation.function(ty, ftz, 0), flow);
            return Ok(());
        }

        self.pin_guard();
        let low = self.intermediate(1, &sources[..2], relation.function(ty, ftz, 0), flow);
        let high = match ty.is_packed() {
            true => self.intermediate(1, &sources[..2], relation.function(ty, ftz, 16), HIGH_HALF),
            false => self.intermediate(1, &[low], unary(|p| !p), BITWISE),
        };
        let [low, high] = [low, high].map(|outcome| self.combine(logic, outcome, sources.last()));
        let truth = result.format().map_or(u64::MAX, Format::one);
        match result {
            Ty::Pred => {
                self.copy(first, low);
                second.into_iter().for_each(|second| self.copy(second, high));
            }
            _ if ty.is_packed() => {
                let both = binary(move |low, high| ((low & 1) | (high & 1) << 16) * (truth & 0xffff));
                let halves = Flow::Rule(|_, [low, high, ..]| (low | high << 16) * 0xffff);
                self.compute(first, &[low, high], both, halves);
            }
            _ => self.compute(first, &[low], unary(move |outcome| (outcome & 1) * truth), Flow::Whole),
        }
        Ok(())
    }

    /// Keeps the guard as it is now, for an instruction of several steps that may overwrite it.
    fn pin_guard(&mut self) {
        if let Some(guard) = self.current.guard.take() {
            let predicate = self.temporary(1);
            self.copy(predicate, guard.predicate);
            self.current.guard = Some(Guard { predicate, ..guard });
        }
    }

    fn combine(&mut self, logic: Option<&str>, outcome: Reg, other: Option<&Reg>) -> Reg {
        let Some((logic, &other)) = logic.zip(other) else { return outcome };
        let (function, flow) = match logic {
            "and" => (binary(|a, b| a & b), AND),
            "or" => (binary(|a, b| a | b), OR),
            _ => (binary(|a, b| a ^ b), BITWISE),
        };
        self.intermediate(1, &[outcome, other], function, flow)
    }

    /// `selp` and `slct`.
    pub(super) fn selection(&mut self, form: &mut Form<'m>) -> Decoded {
        let ty = form.ty()?;
        let chooser = if form.opcode == "selp" { Ty::Pred } else { form.ty_among(&[Ty::S32, Ty::F32])? };
        let function = match chooser {
            Ty::Pred => ternary(|a, b, p| if p & 1 == 1 { a } else { b }),
            Ty::S32 => ternary(|a, b, c| if c as i32 >= 0 { a } else { b }),
            _ if form.has("ftz") => ternary(|a, b, c| if single(flush(Format::F32, c)) >= 0.0 { a } else { b }),
            _ => ternary(|a, b, c| if single(c) >= 0.0 { a } else { b }),
        };
        self.simple(form, &[ty, ty, chooser], function, Flow::Moves(2))
    }
}
