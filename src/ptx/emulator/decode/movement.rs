//! Moves between registers and parameters, and between kinds of address.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
    memory::space,
    symbols::Symbol,
};
use crate::{
    lanes::{Space, binary, quaternary, unary},
    ptx::{
        emulator::{
            address,
            code::{Fixed, Flow, Reg, low_bits},
        },
        syntax::Operand,
    },
};
use std::ops::Range;

/// A parameter that is named outright, and so needs no memory.
pub enum Parameter {
    Kernel(Range<usize>),
    Call(Vec<Reg>),
}

impl Parameter {
    /// Where an access starts, if it is aligned and lies inside.
    fn start(&self, offset: i64, size: usize) -> Decoded<usize> {
        let len = match self {
            Self::Kernel(range) => range.len(),
            Self::Call(rows) => rows.len() * 8,
        };
        let start = usize::try_from(offset).ok().filter(|start| start % size == 0 && start + size <= len);
        start.ok_or_else(|| {
            Refusal::Invalid(format!("a parameter of {len} bytes has no aligned {size} at byte {offset}"))
        })
    }
}

impl<'m> Decoder<'m> {
    pub(super) fn mov(&mut self, form: &mut Form<'m>) -> Decoded {
        let (count, ty, [to, from]) = (form.vector(), form.ty()?, form.exactly()?);
        match (self.elements(to), self.elements(from)) {
            _ if count > 1 => {
                let (targets, sources) = (self.targets(to, count)?, self.sources(from, ty, count)?);
                let held: Vec<Reg> = sources.iter().map(|_| self.temporary(ty.bits())).collect();
                held.iter().zip(&sources).chain(targets.iter().zip(&held)).for_each(|(&to, &from)| self.copy(to, from));
            }
            (parts @ (2 | 4), _) => {
                let (whole, bits) = (self.source(from, ty)?, ty.bits() / parts as u32);
                for (index, part) in self.targets(to, parts)?.into_iter().enumerate() {
                    let shift = index as u32 * bits;
                    self.compute(part, &[whole], unary(move |a| a >> shift & low_bits(bits)), Flow::Moves(1));
                }
            }
            (_, parts @ (2 | 4)) => {
                let bits = ty.bits() / parts as u32;
                let join = move |low: u64, high: u64| low & low_bits(bits) | high << bits;
                let function = match parts {
                    2 => binary(join),
                    _ => quaternary(move |[a, b, c, d]| join(a, join(b, join(c, d)))),
                };
                let (target, sources) = (self.target(to)?, self.sources(from, Ty::B32, parts)?);
                self.compute(target, &sources, function, Flow::Moves(4));
            }
            _ => {
                let (target, source) = (self.target(to)?, self.source(from, ty)?);
                self.copy(target, source);
            }
        }
        Ok(())
    }

    /// How many values an operand holds, be it a list in braces or a vector register.
    fn elements(&mut self, operand: &'m Operand) -> usize {
        match operand {
            Operand::Vector(parts) => parts.len(),
            Operand::Name(name) => match self.lookup(name) {
                Ok(Symbol::Register(rows)) => rows.len(),
                _ => 1,
            },
            _ => 1,
        }
    }

    /// `cvta` and `isspacep`.
    pub(super) fn address_conversion(&mut self, form: &mut Form<'m>) -> Decoded {
        if form.opcode == "isspacep" {
            // A launch without clusters makes each workgroup a cluster of its own.
            let space = space(form).or(form.has("shared::cluster").then_some(Space::Shared)).ok_or(Refusal::Form)?;
            let is_inside = unary(move |generic| u64::from(generic != 0 && address::space_of(generic) == space));
            return self.simple(form, &[Ty::U64], is_inside, Flow::Whole);
        }
        let is_global = form.one_of(&["const", "param", "param::entry"]).map(|_| Space::Global);
        let window = address::window(is_global.or_else(|| space(form)).ok_or(Refusal::Form)?);
        let by = if form.has("to") { window.wrapping_neg() } else { window };
        let ty = form.ty_among(&[Ty::U64])?;
        self.simple(form, &[ty], unary(move |address| address.wrapping_add(by)), Flow::Whole)
    }

    /// The parameter that an address operand names, and the offset into it.
    pub(super) fn parameter(&mut self, operand: &'m Operand) -> Decoded<Option<(Parameter, i64)>> {
        let Operand::Address { base: Some(name), offset } = operand else { return Ok(None) };
        Ok(match self.lookup(name)? {
            Symbol::KernelParam(range) => Some((Parameter::Kernel(range), *offset)),
            Symbol::CallParam(rows) => Some((Parameter::Call(rows), *offset)),
            _ => None,
        })
    }

    pub(super) fn read_parameter(&mut self, parameter: &Parameter, offset: i64, ty: Ty, target: Reg) -> Decoded {
        let start = parameter.start(offset, ty.size())?;
        let (row, shift) = match parameter {
            Parameter::Kernel(range) => (self.fixed(Fixed::Param { offset: range.start + start, size: ty.size() }), 0),
            Parameter::Call(rows) => (rows[start / 8], start % 8 * 8),
        };
        let int = ty.int();
        self.compute(target, &[row], unary(move |a| int.extend(a >> shift)), Flow::Moves(1));
        Ok(())
    }

    pub(super) fn write_parameter(&mut self, parameter: &Parameter, offset: i64, ty: Ty, value: Reg) -> Decoded {
        let Parameter::Call(rows) = parameter else {
            return Err(Refusal::Invalid("a kernel's parameters cannot be written".into()));
        };
        let start = parameter.start(offset, ty.size())?;
        let (row, shift) = (rows[start / 8], start % 8 * 8);
        if shift == 0 && ty.bits() >= row.bits {
            self.copy(row, value);
        } else {
            let mask = low_bits(ty.bits()) << shift;
            self.compute(row, &[row, value], binary(move |old, new| old & !mask | new << shift & mask), Flow::Moves(2));
        }
        Ok(())
    }
}
