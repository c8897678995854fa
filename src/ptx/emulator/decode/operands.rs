//! Operands as rows: registers, constants, special registers, vectors and addresses.

use super::{Decoded, Decoder, Refusal, compute::like, storage::Storage};
use crate::{
    data::{Exact, Format, Rounding},
    lanes::Space,
    ptx::{
        Instruction, Operand, Symbol,
        emulator::{
            address,
            code::{Address, Fixed, MULTIPROCESSORS, Op, Reg},
            numeric::Int,
            semantics::Operation,
        },
        isa::{Family, Modifier as M, Opcode, Special, Type},
        module::Reference,
        syntax::Literal,
    },
};

pub fn literal_bits(literal: Literal, ty: Type) -> u64 {
    let format = ty.format().filter(|_| !ty.is_packed());
    match (literal, format) {
        (Literal::Int(value), _) if ty == Type::Pred => u64::from(value != 0),
        (Literal::Int(value), Some(format @ (Format::F32 | Format::F64))) => {
            format.round(Exact::from(i128::from(value)), Rounding::NearestEven)
        }
        (Literal::Int(value), _) => value as u64,
        (Literal::Single(bits), None | Some(Format::F32)) => bits.into(),
        (Literal::Single(bits), Some(format)) => format.encode(f32::from_bits(bits).into(), Rounding::NearestEven),
        (Literal::Double(bits), None) if ty.bits() == 64 => bits,
        (Literal::Double(bits), _) => format.unwrap_or(Format::F32).encode(f64::from_bits(bits), Rounding::NearestEven),
    }
}

/// For a special register whose value no instruction changes.
fn fixed_value(special: Special, axis: usize) -> Option<Fixed> {
    Some(match special {
        _ if special.is_vector() && axis > 2 => Fixed::Constant(0),
        Special::Tid => Fixed::Thread(axis),
        Special::Ntid => Fixed::WorkgroupSize(axis),
        Special::Ctaid => Fixed::Workgroup(axis),
        Special::Nctaid => Fixed::GridSize(axis),
        Special::Clusterid => Fixed::Cluster(axis),
        Special::Nclusterid => Fixed::Clusters(axis),
        Special::ClusterCtaid => Fixed::PlaceInCluster(axis),
        Special::ClusterNctaid => Fixed::ClusterExtent(axis),
        Special::ClusterCtarank => Fixed::Rank,
        Special::ClusterNctarank => Fixed::Ranks,
        Special::IsExplicitCluster => Fixed::IsExplicitCluster,
        Special::Laneid => Fixed::Lane,
        Special::Warpid => Fixed::Warp,
        Special::Nwarpid => Fixed::Constant(64),
        Special::Smid => Fixed::Multiprocessor,
        Special::Nsmid => Fixed::Constant(MULTIPROCESSORS),
        Special::Gridid => Fixed::Constant(1),
        Special::LanemaskLt => Fixed::LaneMask([true, false, false]),
        Special::LanemaskLe => Fixed::LaneMask([true, true, false]),
        Special::LanemaskEq => Fixed::LaneMask([false, true, false]),
        Special::LanemaskGe => Fixed::LaneMask([false, true, true]),
        Special::LanemaskGt => Fixed::LaneMask([false, false, true]),
        Special::DynamicSmemSize => Fixed::DynamicSharedBytes,
        Special::TotalSmemSize => Fixed::TotalSharedBytes,
        Special::Envreg(1) => Fixed::GridBarrier { shift: 32 },
        Special::Envreg(2) => Fixed::GridBarrier { shift: 0 },
        _ => return None,
    })
}

impl Decoder<'_> {
    /// A register that lasts until the end of the instruction.
    pub(super) fn temporary(&mut self, bits: u32) -> Reg {
        if self.current.temporaries == self.frame.temporaries.len() {
            let register = self.new_register(64);
            self.frame.temporaries.push(register);
        }
        self.current.temporaries += 1;
        Reg { bits, ..self.frame.temporaries[self.current.temporaries - 1] }
    }

    pub(super) fn fixed(&mut self, value: Fixed) -> Reg {
        let row = *self.placed.fixed_rows.entry(value).or_insert_with(|| {
            self.program.fixed.push(value);
            self.program.fixed.len() as u32 - 1
        });
        Reg { row, bits: 64, fixed: true }
    }

    pub(super) fn constant(&mut self, bits: u64) -> Reg {
        self.fixed(Fixed::Constant(bits))
    }

    /// `None` unless the operand is based on a variable.
    pub(super) fn storage_of(&mut self, operand: &Operand) -> Decoded<Option<Storage>> {
        let Some(&Reference { symbol: Symbol::Variable(id, number), .. }) = operand.base() else { return Ok(None) };
        self.storage(id, number).map(Some)
    }

    /// The row of a register, or of the element that its suffix picks. `None` for anything else.
    fn register(&mut self, name: &Reference) -> Decoded<Option<Reg>> {
        let Symbol::Variable(id, number) = name.symbol else { return Ok(None) };
        let Storage::Register(rows) = self.storage(id, number)? else { return Ok(None) };
        let element = name.element.or((rows.iter().len() == 1).then_some(0)).ok_or(Refusal::Operands)?;
        let missing = || Refusal::Invalid(format!("`{}` is not a register", self.module.name(name)));
        rows.iter().nth(element).map(Some).ok_or_else(missing)
    }

    pub(super) fn target(&mut self, operand: &Operand) -> Decoded<Reg> {
        match operand {
            Operand::Name(Reference { symbol: Symbol::Sink, .. }) => Ok(self.temporary(64)),
            Operand::Name(name) => self.register(name)?.ok_or(Refusal::Operands),
            Operand::Vector(elements) if elements.len() == 1 => self.target(&elements[0]),
            _ => Err(Refusal::Operands),
        }
    }

    /// `d` or `d|p`.
    pub(super) fn target_pair(&mut self, operand: &Operand) -> Decoded<(Reg, Option<Reg>)> {
        match operand {
            Operand::Pair(first, second) => Ok((self.target(first)?, Some(self.target(second)?))),
            _ => Ok((self.target(operand)?, None)),
        }
    }

    /// `ty` says how to read a literal.
    pub(super) fn source(&mut self, operand: &Operand, ty: Type) -> Decoded<Reg> {
        match operand {
            Operand::Number(literal) => Ok(self.constant(literal_bits(*literal, ty))),
            Operand::Name(name) => self.value_of(name, ty.bits()),
            Operand::Not(name) => {
                let predicate = self.value_of(name, 1)?;
                self.intermediate(1, &[predicate], like(Family::Bits, Opcode::Not, &[M::Pred]))
            }
            Operand::Offset(name, offset) => {
                let base = self.value_of(name, ty.bits())?;
                match self.program.fixed.get(base.row as usize) {
                    Some(&Fixed::Constant(known)) if base.fixed => {
                        Ok(self.constant(known.wrapping_add_signed(*offset)))
                    }
                    _ => self.intermediate(base.bits, &[base], Operation::AddConstant(*offset as u64)),
                }
            }
            Operand::Indexed(name @ Reference { symbol: Symbol::Variable(id, _), .. }, index)
                if !self.module[*id].dimensions.is_empty() =>
            {
                let size = self.constant(self.module[*id].ty.size() as u64 * u64::from(self.module[*id].vector));
                let (base, index) = (self.value_of(name, ty.bits())?, self.source(index, Type::U64)?);
                let form = if index.bits == 64 { [M::Lo, M::S64] } else { [M::Wide, M::S32] };
                self.intermediate(64, &[index, size, base], like(Family::Integer, Opcode::Mad, &form))
            }
            Operand::Vector(elements) if elements.len() == 1 => self.source(&elements[0], ty),
            _ => Err(Refusal::Operands),
        }
    }

    /// A register's value, or the address of anything else, which is to be kept in so many bits.
    pub(super) fn value_of(&mut self, name: &Reference, bits: u32) -> Decoded<Reg> {
        if let Some(register) = self.register(name)? {
            self.frame.read.insert(register.row);
            return Ok(register);
        }
        let (text, refuse) = (self.module.name(name), |what| Err(Refusal::Feature(format!("code that {what}"))));
        let address = match name.symbol {
            Symbol::Special(special) => {
                return self
                    .special(special, name.element.unwrap_or(0))
                    .unwrap_or_else(|| refuse(format!("reads `{text}`")));
            }
            Symbol::Variable(id, number) => match self.storage(id, number)? {
                Storage::Memory(Space::Shared | Space::Local, address) => return Ok(address),
                Storage::Memory(Space::Global, address) => Some(address),
                Storage::KernelParam { start, .. } if bits < 64 => return Ok(self.constant(start as u64)),
                Storage::KernelParam { start, .. } => {
                    Some(self.constant(address::of_own_region(address::PARAMS) + start as u64))
                }
                Storage::Register(_) | Storage::CallParam(_) => None,
            },
            Symbol::Function(index) if self.is_callable(index) => {
                self.wanted.push(index);
                Some(self.constant(address::of_function(self.program.first_function + index)))
            }
            Symbol::Function(index) if self.module.functions[index].is_entry => {
                return refuse(format!(
                    "takes the address of the kernel `{}`, as for a launch from the device",
                    super::label(text)
                ));
            }
            Symbol::Sink => return Err(Refusal::Operands),
            _ => None,
        };
        match address {
            Some(address) if bits >= 64 => Ok(address),
            Some(_) => refuse(format!("keeps the address of `{text}` in {bits} bits")),
            None => refuse(format!("takes the address of `{text}`")),
        }
    }

    /// `None` for one that the emulator lacks.
    fn special(&mut self, special: Special, axis: usize) -> Option<Decoded<Reg>> {
        let shift = match special {
            Special::Clock | Special::Clock64 | Special::Globaltimer | Special::GlobaltimerLo => 0,
            Special::ClockHi | Special::GlobaltimerHi => 32,
            Special::ReservedSmemOffset(1) => return Some(Ok(self.reserved_shared())),
            _ => return fixed_value(special, axis).map(|value| Ok(self.fixed(value))),
        };
        let time = self.temporary(64);
        self.emit(Op::Clock(time));
        Some(self.intermediate(64, &[time], Operation::Extract { shift, int: Int::new(64, false) }))
    }

    /// The registers of `{a, b}`, of a vector register, or the one of a scalar.
    pub(super) fn targets(&mut self, operand: &Operand, count: usize) -> Decoded<Vec<Reg>> {
        self.elements(operand, count)?.iter().map(|element| self.target(element)).collect()
    }

    pub(super) fn sources(&mut self, operand: &Operand, ty: Type, count: usize) -> Decoded<Vec<Reg>> {
        self.elements(operand, count)?.iter().map(|element| self.source(element, ty)).collect()
    }

    /// The two rows of a `.b128` register, the low one first.
    pub(super) fn halves(&mut self, operand: &Operand) -> Decoded<Vec<Reg>> {
        match self.storage_of(operand)? {
            Some(Storage::Register(rows)) if rows.iter().len() == 2 => {
                self.frame.read.extend(rows.iter().map(|it| it.row));
                Ok(rows.iter().collect())
            }
            _ => Err(Refusal::Operands),
        }
    }

    /// The two parts of `[handle, {x, y}]`.
    pub(super) fn coordinates<'o>(&mut self, operand: &'o Operand, ty: Type) -> Decoded<(&'o Operand, Vec<Reg>)> {
        let Operand::List(parts) = operand else { return Err(Refusal::Operands) };
        let [handle, coordinates] = &parts[..] else { return Err(Refusal::Operands) };
        Ok((handle, self.sources(coordinates, ty, self.vector_len(coordinates))?))
    }

    /// How many values an operand holds, be it a list in braces or a vector register.
    pub(super) fn vector_len(&self, operand: &Operand) -> usize {
        match *operand {
            Operand::Vector(ref parts) => parts.len(),
            Operand::Name(Reference { symbol: Symbol::Variable(id, _), element: None, .. })
                if self.module[id].space == crate::ptx::isa::StateSpace::Reg =>
            {
                self.module[id].vector as usize
            }
            Operand::Name(Reference { symbol: Symbol::Special(special), element: None, .. }) if special.is_vector() => {
                4
            }
            _ => 1,
        }
    }

    fn elements(&self, operand: &Operand, count: usize) -> Decoded<Vec<Operand>> {
        Ok(match operand {
            _ if self.vector_len(operand) != count => return Err(Refusal::Operands),
            Operand::Vector(elements) => elements.clone(),
            Operand::Name(name) if count > 1 => {
                (0..count).map(|it| Operand::Name(Reference { element: Some(it), ..name.clone() })).collect()
            }
            _ => vec![operand.clone()],
        })
    }

    /// The operands after the first.
    pub(super) fn inputs(&mut self, instruction: &Instruction) -> Decoded<Vec<Reg>> {
        let operands = instruction.operands.iter().zip(&instruction.operand_types).skip(1);
        operands.map(|(operand, &ty)| self.source(operand, ty)).collect()
    }

    pub(super) fn address(&mut self, operand: &Operand, space: Option<Space>) -> Decoded<Address> {
        let is_cluster_wide = self.current.is_cluster_wide;
        let (name, base, offset) = match *operand {
            Operand::Address { base: None, offset } => {
                return Ok(Address { base: self.constant(0), offset, space, is_cluster_wide });
            }
            Operand::Address { base: Some(ref name), offset } => (name, self.value_of(name, 64)?, offset),
            Operand::Indexed(ref name, _) => (name, self.source(operand, Type::U64)?, 0),
            _ => return Err(Refusal::Operands),
        };
        let storage = self.storage_of(&Operand::Name(name.clone()))?;
        let home = if let Some(Storage::Memory(home, _)) = storage { Some(home) } else { None };
        Ok(Address { base, offset, space: space.or(home), is_cluster_wide })
    }
}
