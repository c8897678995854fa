//! Moves between registers and parameters, and between kinds of address.

use super::{Decoded, Decoder, Modifiers, Refusal, storage::Storage};
use crate::{
    lanes::Space,
    ptx::{
        Instruction, Operand,
        emulator::{
            address,
            code::{Fixed, Reg},
            numeric::Int,
            semantics::Operation,
        },
        isa::{Effect, Modifier as M, Opcode, Type},
    },
};

/// A kernel parameter's address may have been kept in 32 bits, which hold only its offset.
pub(super) const WIDEN_PARAM_ADDRESS: Operation = Operation::OrConstant(address::of_own_region(address::PARAMS));

impl Decoder<'_> {
    pub(super) fn mov(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let (to, from) = (instruction.operand(0)?, instruction.operand(1)?);
        if form.has(M::B128) {
            return self.wide_mov(to, from);
        }
        let (count, ty) = (form.vector_len(), form.ty()?);
        match (self.vector_len(to), self.vector_len(from)) {
            _ if count > 1 => {
                // A target may be one of the sources, so all are read first.
                let (targets, sources) = (self.targets(to, count)?, self.sources(from, ty, count)?);
                let held =
                    Vec::from_iter(sources.into_iter().map(|it| self.intermediate(ty.bits(), &[it], Operation::Copy)));
                targets.into_iter().zip(held).try_for_each(|(target, value)| self.copy(target, value?))
            }
            (parts @ (2 | 4), _) => {
                let (whole, int) = (self.source(from, ty)?, Int::new(ty.bits() / parts as u32, false));
                let mut targets = self.targets(to, parts)?.into_iter().zip(0..);
                targets.try_for_each(|(part, index)| {
                    self.compute(part, &[whole], Operation::Extract { shift: index * int.bits, int })
                })
            }
            (_, parts @ (2 | 4)) => {
                let (target, sources) = (self.target(to)?, self.sources(from, Type::B32, parts)?);
                self.compute(target, &sources, Operation::Join { parts, bits: ty.bits() / parts as u32 })
            }
            _ => {
                let (target, source) = (self.target(to)?, self.source(from, ty)?);
                self.copy(target, source)
            }
        }
    }

    fn wide_mov(&mut self, to: &Operand, from: &Operand) -> Decoded {
        let halves = match self.vector_len(from) {
            1 => self.halves(from)?,
            2 => self.sources(from, Type::B64, 2)?,
            _ => {
                let quarters = self.sources(from, Type::B32, 4)?;
                let join = |pair: &[Reg]| self.intermediate(64, pair, Operation::Join { parts: 2, bits: 32 });
                quarters.chunks(2).map(join).collect::<Decoded<_>>()?
            }
        };
        let targets = if self.vector_len(to) == 1 { self.halves(to)? } else { self.targets(to, self.vector_len(to))? };
        let (each, int) = (targets.len() / 2, Int::new(128 / targets.len() as u32, false));
        targets.into_iter().enumerate().try_for_each(|(index, target)| {
            self.compute(target, &[halves[index / each]], Operation::Extract { shift: (index % each) as u32 * 32, int })
        })
    }

    /// `cvta`, `isspacep`, `mapa` and `getctarank`.
    pub(super) fn address_conversion(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let mut sources = self.inputs(instruction)?;
        let operation = if let Opcode::Mapa | Opcode::Getctarank = instruction.opcode {
            form.rest();
            self.program.has_ranks = true;
            if instruction.opcode == Opcode::Mapa { Operation::InRank } else { Operation::RankOf }
        } else if instruction.opcode == Opcode::Isspacep && form.one_of(&[M::Shared, M::SharedCta]).is_some() {
            sources.extend([Fixed::Rank, Fixed::Ranks].map(|it| self.fixed(it)));
            Operation::IsInOwnShared
        } else if instruction.opcode == Opcode::Isspacep {
            Operation::IsIn(form.space().ok_or(Refusal::Form)?)
        } else {
            let named = form.one_of(&[M::Const, M::Param, M::ParamEntry]);
            let window = address::window(named.map(|_| Space::Global).or_else(|| form.space()).ok_or(Refusal::Form)?);
            form.require(M::U64)?;
            match (form.has(M::To), named) {
                (false, Some(M::Param | M::ParamEntry)) => WIDEN_PARAM_ADDRESS,
                (is_from_generic, _) => {
                    Operation::AddConstant(if is_from_generic { window.wrapping_neg() } else { window })
                }
            }
        };
        let target = self.target(instruction.operand(0)?)?;
        self.compute(target, &sources, operation)
    }

    /// Loads or stores a parameter that is named outright, and so needs no memory.
    pub(super) fn access_parameter(
        &mut self,
        effect: Effect,
        parameter: Storage,
        offset: i64,
        ty: Type,
        register: Reg,
    ) -> Decoded {
        let (first, len, rows) = match parameter {
            Storage::CallParam(rows) => (0, rows.iter().len() * 8, Some(rows)),
            Storage::KernelParam { start, len } => (start, len, None),
            Storage::Register(_) | Storage::Memory(..) => return Err(Refusal::Operands),
        };
        let size = ty.size();
        let start = usize::try_from(offset).ok().filter(|start| start % size == 0 && start + size <= len);
        let start = start.ok_or_else(|| {
            Refusal::Invalid(format!("a parameter of {len} bytes has no aligned {size} at byte {offset}"))
        })?;
        let (row, shift) = match rows.and_then(|rows| rows.iter().nth(start / 8)) {
            Some(row) => (row, start as u32 % 8 * 8),
            None => (self.fixed(Fixed::Param { offset: first + start, size }), 0),
        };
        match effect {
            Effect::Load => self.compute(register, &[row], Operation::Extract { shift, int: ty.into() }),
            _ if shift == 0 && ty.bits() >= row.bits => self.copy(row, register),
            _ => self.compute(row, &[row, register], Operation::Insert { shift, bits: ty.bits() }),
        }
    }
}
