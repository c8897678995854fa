//! Operands as rows: registers, constants, special registers, vectors and addresses.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
    symbols::Symbol,
};
use crate::{
    data::{Exact, Format, Rounding},
    lanes::{LaneFn, Space, binary, unary},
    ptx::{
        emulator::{
            address,
            code::{Address, Fixed, Flow, MULTIPROCESSORS, Op, Reg},
        },
        syntax::{Literal, Operand},
    },
};

pub fn literal_bits(literal: Literal, ty: Ty) -> u64 {
    let format = ty.format().filter(|_| !ty.is_packed());
    match (literal, format) {
        (Literal::Int(value), _) if ty == Ty::Pred => u64::from(value != 0),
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

/// Splits `v.x` into the name and the element that the suffix picks.
fn split_element(name: &str) -> (&str, Option<usize>) {
    match name.rsplit_once('.') {
        Some((stem, suffix)) if suffix.len() == 1 => (stem, "xyzw".find(suffix).or("rgba".find(suffix))),
        _ => (name, None),
    }
}

fn special(name: &str) -> Option<Fixed> {
    let workspace = address::of_own_region(address::GRID_WORKSPACE);
    Some(match split_element(name) {
        ("%tid", Some(axis @ 0..3)) => Fixed::Thread(axis),
        ("%ntid", Some(axis @ 0..3)) => Fixed::WorkgroupSize(axis),
        ("%ctaid", Some(axis @ 0..3)) => Fixed::Workgroup(axis),
        ("%nctaid", Some(axis @ 0..3)) => Fixed::GridSize(axis),
        ("%tid" | "%ntid" | "%ctaid" | "%nctaid", Some(_)) => Fixed::Constant(0),
        ("%laneid", None) => Fixed::Lane,
        ("%warpid", None) => Fixed::Warp,
        ("%nwarpid", None) => Fixed::Constant(64),
        ("%smid", None) => Fixed::Multiprocessor,
        ("%nsmid", None) => Fixed::Constant(MULTIPROCESSORS),
        ("%gridid", None) => Fixed::Constant(1),
        ("%lanemask_lt", None) => Fixed::LaneMask([true, false, false]),
        ("%lanemask_le", None) => Fixed::LaneMask([true, true, false]),
        ("%lanemask_eq", None) => Fixed::LaneMask([false, true, false]),
        ("%lanemask_ge", None) => Fixed::LaneMask([false, true, true]),
        ("%lanemask_gt", None) => Fixed::LaneMask([false, false, true]),
        ("%dynamic_smem_size", None) => Fixed::DynamicSharedBytes,
        ("%total_smem_size", None) => Fixed::TotalSharedBytes,
        // Where the driver tells cooperative groups to find the grid's barrier.
        ("%envreg1", None) => Fixed::Constant(workspace >> 32),
        ("%envreg2", None) => Fixed::Constant(workspace & 0xffff_ffff),
        ("WARP_SZ", None) => Fixed::Constant(32),
        _ => return None,
    })
}

fn is_uncovered_special(name: &str) -> bool {
    let stems =
        ["%cluster", "%ncluster", "%is_explicit", "%envreg", "%pm", "%reserved_smem", "%aggr_smem", "%current_graph"];
    stems.iter().any(|stem| name.starts_with(stem))
}

impl<'m> Decoder<'m> {
    pub(super) fn new_register(&mut self, bits: u32) -> Reg {
        self.frame.function.rows += 1;
        Reg { row: self.frame.function.rows as u32 - 1, bits, fixed: false }
    }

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
        let row = *self.fixed_rows.entry(value).or_insert_with(|| {
            self.program.fixed.push(value);
            self.program.fixed.len() as u32 - 1
        });
        Reg { row, bits: 64, fixed: true }
    }

    pub(super) fn constant(&mut self, bits: u64) -> Reg {
        self.fixed(Fixed::Constant(bits))
    }

    /// The value of a row that holds a constant.
    pub(super) fn known(&self, reg: Reg) -> Option<u64> {
        match self.program.fixed.get(reg.row as usize) {
            Some(&Fixed::Constant(value)) if reg.fixed => Some(value),
            _ => None,
        }
    }

    /// The rows of a register, or of the one element that its suffix picks.
    fn rows_of(&mut self, name: &'m str) -> Decoded<Vec<Reg>> {
        let (stem, element) = split_element(name);
        match (self.lookup(stem)?, element) {
            (Symbol::Register(rows), None) => Ok(rows),
            (Symbol::Register(rows), Some(element)) if element < rows.len() => Ok(vec![rows[element]]),
            _ => Err(Refusal::Invalid(format!("`{name}` is not a register"))),
        }
    }

    fn register(&mut self, name: &'m str) -> Decoded<Reg> {
        match self.rows_of(name)?[..] {
            [row] => Ok(row),
            _ => Err(Refusal::Operands),
        }
    }

    pub(super) fn read_register(&mut self, name: &'m str) -> Decoded<Reg> {
        let register = self.register(name)?;
        self.frame.read.insert(register.row);
        Ok(register)
    }

    pub(super) fn target(&mut self, operand: &'m Operand) -> Decoded<Reg> {
        match operand {
            Operand::Name(name) if name == "_" => Ok(self.temporary(64)),
            Operand::Name(name) => self.register(name),
            Operand::Vector(elements) if elements.len() == 1 => self.target(&elements[0]),
            _ => Err(Refusal::Operands),
        }
    }

    /// `d` or `d|p`.
    pub(super) fn target_pair(&mut self, operand: &'m Operand) -> Decoded<(Reg, Option<Reg>)> {
        match operand {
            Operand::Pair(first, second) => Ok((self.target(first)?, Some(self.target(second)?))),
            _ => Ok((self.target(operand)?, None)),
        }
    }

    /// `ty` says how to read a literal.
    pub(super) fn source(&mut self, operand: &'m Operand, ty: Ty) -> Decoded<Reg> {
        match operand {
            Operand::Number(literal) => Ok(self.constant(literal_bits(*literal, ty))),
            Operand::Name(name) => self.value_of(name, ty),
            Operand::Not(name) => {
                let predicate = self.read_register(name)?;
                Ok(self.intermediate(1, &[predicate], unary(|p| !p), Flow::Whole))
            }
            Operand::Offset(name, offset) => {
                let base = self.value_of(name, ty)?;
                Ok(self.displaced(base, *offset as u64))
            }
            Operand::Indexed(name, index) => {
                let (base, size) = (self.value_of(name, ty)?, self.element_size(name)?);
                let index = self.source(index, Ty::U64)?;
                let int = if index.bits == 64 { Ty::S64 } else { Ty::S32 }.int();
                let element = binary(move |base, index| base.wrapping_add(int.extend(index).wrapping_mul(size)));
                Ok(self.intermediate(64, &[base, index], element, Flow::Whole))
            }
            Operand::Vector(elements) if elements.len() == 1 => self.source(&elements[0], ty),
            _ => Err(Refusal::Operands),
        }
    }

    pub(super) fn displaced(&mut self, base: Reg, by: u64) -> Reg {
        match self.known(base) {
            Some(value) => self.constant(value.wrapping_add(by)),
            None => self.intermediate(base.bits, &[base], unary(move |a| a.wrapping_add(by)), Flow::Whole),
        }
    }

    /// A register's value, or the address of anything else.
    fn value_of(&mut self, name: &'m str, ty: Ty) -> Decoded<Reg> {
        let symbol = match self.lookup(split_element(name).0) {
            Err(Refusal::Invalid(why)) => return self.special_register(name).unwrap_or(Err(Refusal::Invalid(why))),
            symbol => symbol?,
        };
        let address = match symbol {
            Symbol::Register(_) => return self.read_register(name),
            Symbol::Memory(Space::Shared | Space::Local, address) => return Ok(address),
            Symbol::Memory(Space::Global, address) => address,
            Symbol::KernelParam(range) => self.constant(address::of_own_region(address::PARAMS) + range.start as u64),
            Symbol::Function(index) if self.is_callable(index) => {
                self.wanted.push(index);
                self.constant(address::of_function(index))
            }
            _ => return Err(Refusal::Feature(format!("code that takes the address of `{name}`"))),
        };
        if ty.bits() < 64 {
            return Err(Refusal::Feature(format!("code that keeps the address of `{name}` in {} bits", ty.bits())));
        }
        Ok(address)
    }

    fn special_register(&mut self, name: &str) -> Option<Decoded<Reg>> {
        let high = match name {
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => false,
            "%reserved_smem_offset_1" => return Some(Ok(self.reserved_shared())),
            "%clock_hi" | "%globaltimer_hi" => true,
            _ => {
                let refused =
                    || is_uncovered_special(name).then(|| Err(Refusal::Feature(format!("code that reads `{name}`"))));
                return special(name).map(|value| Ok(self.fixed(value))).or_else(refused);
            }
        };
        let time = self.temporary(64);
        self.emit(Op::Clock(time));
        Some(Ok(if high { self.intermediate(32, &[time], unary(|time| time >> 32), Flow::Whole) } else { time }))
    }

    /// The registers of `{a, b}`, of a vector register, or the one of a scalar.
    pub(super) fn targets(&mut self, operand: &'m Operand, count: usize) -> Decoded<Vec<Reg>> {
        let rows = match operand {
            Operand::Vector(elements) => elements.iter().map(|element| self.target(element)).collect::<Decoded<_>>()?,
            Operand::Name(name) if count > 1 => self.rows_of(name)?,
            _ => vec![self.target(operand)?],
        };
        if rows.len() == count { Ok(rows) } else { Err(Refusal::Operands) }
    }

    pub(super) fn sources(&mut self, operand: &'m Operand, ty: Ty, count: usize) -> Decoded<Vec<Reg>> {
        let rows: Vec<Reg> = match operand {
            Operand::Vector(elements) => {
                elements.iter().map(|element| self.source(element, ty)).collect::<Decoded<_>>()?
            }
            Operand::Name(name) if count > 1 => match special(&format!("{name}.x")) {
                Some(_) => ["x", "y", "z", "w"]
                    .iter()
                    .filter_map(|axis| Some(self.fixed(special(&format!("{name}.{axis}"))?)))
                    .collect(),
                None => self.rows_of(name)?,
            },
            _ => vec![self.source(operand, ty)?],
        };
        self.frame.read.extend(rows.iter().filter(|reg| !reg.fixed).map(|reg| reg.row));
        if rows.len() == count { Ok(rows) } else { Err(Refusal::Operands) }
    }

    /// The operands after the first, of these types.
    pub(super) fn inputs(&mut self, form: &Form<'m>, types: &[Ty]) -> Decoded<Vec<Reg>> {
        if form.operands.len() != types.len() + 1 {
            return Err(Refusal::Operands);
        }
        form.operands[1..].iter().zip(types).map(|(operand, &ty)| self.source(operand, ty)).collect()
    }

    /// An instruction that sets its first operand to a function of the others.
    pub(super) fn simple(&mut self, form: &Form<'m>, types: &[Ty], function: LaneFn, flow: Flow) -> Decoded {
        let sources = self.inputs(form, types)?;
        let target = self.target(form.operand(0)?)?;
        self.compute(target, &sources, function, flow);
        Ok(())
    }

    pub(super) fn address(&mut self, operand: &'m Operand, space: Option<Space>) -> Decoded<Address> {
        let (name, offset) = match operand {
            Operand::Address { base: Some(name), offset } => (name, *offset),
            Operand::Address { base: None, offset } => {
                return Ok(Address { base: self.constant(0), offset: *offset, space });
            }
            Operand::Indexed(name, _) => (name, 0),
            _ => return Err(Refusal::Operands),
        };
        let base = match operand {
            Operand::Indexed(..) => self.source(operand, Ty::U64)?,
            _ => self.value_of(name, Ty::U64)?,
        };
        let space = match self.lookup(split_element(name).0) {
            Ok(Symbol::Memory(home, _)) => space.or(Some(home)),
            _ => space,
        };
        Ok(Address { base, offset, space })
    }
}
