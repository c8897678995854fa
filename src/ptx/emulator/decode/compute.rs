//! Instructions that compute from registers. Those with several results become several operations.

use super::{Decoded, Decoder, Modifiers, Refusal};
use crate::{
    data::Format,
    ptx::{
        Instruction, Operand,
        emulator::{
            code::{Guard, Reg},
            numeric::Int,
            semantics::Operation,
        },
        isa::{Family, Modifier as M, Opcode, Type},
    },
};

/// The simple instruction that a step of a larger one amounts to.
pub(super) fn like(family: Family, opcode: Opcode, modifiers: &[M]) -> Operation {
    Operation::Instruction(family, opcode, modifiers.to_vec())
}

/// Claims `.and`, `.or` or `.xor`, which combine a result with a last predicate.
fn logic(form: &mut Modifiers) -> Option<Operation> {
    let opcode = form.choose(&[(M::And, Opcode::And), (M::Or, Opcode::Or), (M::Xor, Opcode::Xor)]).ok()?;
    Some(like(Family::Bits, opcode, &[M::Pred]))
}

impl Decoder<'_> {
    pub(super) fn computation(&mut self, instruction: &Instruction, form: &mut Modifiers, family: Family) -> Decoded {
        let (sources, (target, predicate)) = (self.inputs(instruction)?, self.target_pair(instruction.operand(0)?)?);
        match (predicate, &sources[..]) {
            // `lop3.or d|p` also tells whether its result is not zero.
            (Some(predicate), [lookup @ .., other]) => {
                let (logic, zero) = (logic(form).ok_or(Refusal::Form)?, self.constant(0));
                self.compute(target, lookup, Operation::Instruction(family, instruction.opcode, form.rest()))?;
                let is_set =
                    self.intermediate(1, &[target, zero], like(Family::Compare, Opcode::Setp, &[M::Ne, M::B32]))?;
                self.compute(predicate, &[is_set, *other], logic)
            }
            _ => self.compute(target, &sources, Operation::Instruction(family, instruction.opcode, form.rest())),
        }
    }

    /// `set` and `setp`.
    pub(super) fn comparison(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let (sources, (first, second)) = (&self.inputs(instruction)?[..], self.target_pair(instruction.operand(0)?)?);
        let (logic, result) = (logic(form), if instruction.opcode == Opcode::Set { form.ty()? } else { Type::Pred });
        let compare = Operation::Instruction(Family::Compare, Opcode::Setp, form.rest());
        let &[a, b, ..] = sources else { return Err(Refusal::Operands) };
        if (result, &logic, second) == (Type::Pred, &None, None) {
            return self.compute(first, sources, compare);
        }
        self.pin_guard()?;
        // The second outcome is that of the high halves, or else the opposite of the first.
        let (is_packed, low) =
            (instruction.ty().is_some_and(Type::is_packed), self.intermediate(1, &[a, b], compare.clone())?);
        let high = if is_packed {
            let [a, b] = [a, b]
                .map(|it| self.intermediate(16, &[it], Operation::Extract { shift: 16, int: Int::new(16, false) }));
            self.intermediate(1, &[a?, b?], compare)?
        } else {
            self.intermediate(1, &[low], like(Family::Bits, Opcode::Not, &[M::Pred]))?
        };
        let mut finish = |outcome: Reg| {
            let outcome = match (&logic, sources.get(2)) {
                (Some(logic), Some(&other)) => self.intermediate(1, &[outcome, other], logic.clone())?,
                _ => outcome,
            };
            self.select(result.bits(), outcome, [result.format().map_or(u64::MAX, Format::one), 0])
        };
        let (low, high) = (finish(low)?, finish(high)?);
        match second {
            Some(second) => self.copy(first, low).and_then(|()| self.copy(second, high)),
            None if is_packed && result != Type::Pred => {
                self.compute(first, &[low, high], Operation::Join { parts: 2, bits: 16 })
            }
            None => self.copy(first, low),
        }
    }

    pub(super) fn select(&mut self, bits: u32, condition: Reg, [then, otherwise]: [u64; 2]) -> Decoded<Reg> {
        let sources = [self.constant(then), self.constant(otherwise), condition];
        self.intermediate(bits, &sources, like(Family::Select, Opcode::Selp, &[M::B32]))
    }

    /// Keeps the guard as it is now, for an instruction of several steps that may overwrite it.
    fn pin_guard(&mut self) -> Decoded {
        if let Some(guard) = self.current.guard.take() {
            let predicate = self.intermediate(1, &[guard.predicate], Operation::Copy)?;
            self.current.guard = Some(Guard { predicate, ..guard });
        }
        Ok(())
    }

    /// The flag holds the adder's carry, so after a subtraction it is set when nothing was borrowed.
    pub(super) fn with_carry(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let (ty, sets_carry, subtracts) =
            (form.ty()?, form.has(M::Cc), matches!(instruction.opcode, Opcode::Sub | Opcode::Subc));
        let mut terms = self.inputs(instruction)?;
        if let (Some(half), &[a, b, addend]) = (form.one_of(&[M::Lo, M::Hi]), &terms[..]) {
            terms = vec![
                self.intermediate(ty.bits(), &[a, b], like(Family::Integer, Opcode::Mul, &[half, ty.into()]))?,
                addend,
            ];
        }
        let carry = self.frame.carry.unwrap_or_else(|| self.new_register(1));
        self.frame.carry = Some(carry);
        let reads_carry = matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc);
        terms.push(if reads_carry { carry } else { self.constant(subtracts.into()) });
        let add = |shift| Operation::AddWithCarry { bits: ty.bits(), subtracts, shift };
        let (sum, target) = (self.intermediate(ty.bits(), &terms, add(0))?, self.target(instruction.operand(0)?)?);
        if sets_carry {
            self.compute(carry, &terms, add(ty.bits()))?;
        }
        self.copy(target, sum)
    }

    pub(super) fn video(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let selector =
            |index: usize| instruction.operands.get(index).and_then(Operand::name)?.selector.as_deref().cloned();
        if selector(3).is_some() {
            return Err(Refusal::Operands);
        }
        let (mut sources, target) = (self.inputs(instruction)?, self.target(instruction.operand(0)?)?);
        sources.resize(3, self.constant(0));
        self.compute(
            target,
            &sources,
            Operation::Video(instruction.opcode, form.rest(), [0, 1, 2].map(selector).into()),
        )
    }
}
