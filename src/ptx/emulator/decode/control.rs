//! Branches, calls, and the functions that the driver supplies.

use super::{Decoded, Decoder, Modifiers, Refusal, storage::Storage};
use crate::ptx::{
    Instruction, Operand, Symbol,
    emulator::code::{Allocation, Call, Callee, Op, Reg},
    isa::{Effect, Modifier as M, Opcode, Type},
    module::Body,
};

impl Decoder<'_> {
    pub(super) fn control(&mut self, instruction: &Instruction, form: &mut Modifiers, body: &Body) -> Decoded {
        form.has(M::Uni);
        let first_label = self.frame.first_label;
        let mut labels = body.branch_targets(self.current.index).map(|label| first_label + label);
        let op = match instruction.effect {
            _ if instruction.opcode == Opcode::Call => self.call(&instruction.operands)?,
            Effect::Branch if form.has(M::Idx) => {
                Op::JumpTable(self.source(instruction.operand(0)?, Type::U32)?, labels.collect())
            }
            Effect::Branch => Op::Jump(labels.next().ok_or(Refusal::Operands)?),
            Effect::Return => {
                self.leave_function();
                return Ok(());
            }
            Effect::Exit => Op::Exit,
            _ => Op::Trap,
        };
        self.emit(op);
        Ok(())
    }

    pub(super) fn leave_function(&mut self) {
        if let Some(saved) = self.frame.saved_stack {
            self.emit(Op::Allocation(Allocation::RestoreStack(saved)));
        }
        self.emit(if self.frame.is_entry { Op::Exit } else { Op::Return });
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub(super) fn stack(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let (ty, first) = (form.ty()?, instruction.operand(0)?);
        let allocation = match instruction.opcode {
            Opcode::Stacksave => Allocation::SaveStack(self.target(first)?),
            Opcode::Stackrestore => Allocation::RestoreStack(self.source(first, ty)?),
            _ => {
                let align = instruction.operands.get(2).map_or(Ok(8), Operand::integer)?.max(8) as u64;
                Allocation::Alloca {
                    target: self.target(first)?,
                    size: self.source(instruction.operand(1)?, ty)?,
                    align,
                }
            }
        };
        self.emit(Op::Allocation(allocation));
        Ok(())
    }

    fn call(&mut self, operands: &[Operand]) -> Decoded<Op> {
        let (results, callee, rest) = match operands {
            [Operand::List(results), Operand::Name(callee), rest @ ..] => (&results[..], callee, rest),
            [Operand::Name(callee), rest @ ..] => (&[][..], callee, rest),
            _ => return Err(Refusal::Operands),
        };
        let module = self.module;
        let direct = if let Symbol::Function(index) = callee.symbol { Some(index) } else { None };
        let mut types = direct.into_iter().flat_map(|index| &module.functions[index].params).map(|&id| module[id].ty);
        let given = if let Some(Operand::List(arguments)) = rest.first() { &arguments[..] } else { &[] };
        let arguments =
            self.rows(given, |decoder, argument| decoder.source(argument, types.next().unwrap_or(Type::B64)))?;
        self.frame.read.extend(arguments.iter().filter(|reg| !reg.fixed).map(|reg| reg.row));
        let results = self.rows(results, Self::target)?;
        Ok(match (direct, module.name(callee), &arguments[..]) {
            (None, ..) => Op::Call(Call { callee: Callee::Indirect(self.value_of(callee, 64)?), arguments, results }),
            (Some(index), ..) if self.is_callable(index) => {
                self.wanted.push(index);
                Op::Call(Call { callee: Callee::Direct(index), arguments, results })
            }
            (_, "vprintf", &[format, arguments]) => {
                Op::Print([format, arguments], results.first().copied().unwrap_or_else(|| self.temporary(32)))
            }
            (_, "malloc", &[size]) => Op::Allocation(Allocation::Malloc {
                target: results.first().copied().unwrap_or_else(|| self.temporary(64)),
                size,
            }),
            (_, "free", &[address]) => Op::Allocation(Allocation::Free(address)),
            (_, "__assertfail", &[message, ..]) => Op::AssertionFailed(message),
            (_, name, _) => {
                return Err(Refusal::Feature(format!("a call to `{name}`, which the module does not define")));
            }
        })
    }

    /// The rows of a call's arguments or results. `scalar` gives the row of one that is no parameter or vector.
    fn rows(
        &mut self,
        operands: &[Operand],
        mut scalar: impl FnMut(&mut Self, &Operand) -> Decoded<Reg>,
    ) -> Decoded<Vec<Reg>> {
        let mut all = Vec::new();
        for operand in operands {
            let single = scalar(self, operand);
            match (operand.name(), self.storage_of(operand)?) {
                (Some(name), Some(Storage::CallParam(rows) | Storage::Register(rows))) if name.element.is_none() => {
                    all.extend(rows.iter())
                }
                _ => all.push(single?),
            }
        }
        Ok(all)
    }
}
