//! The warp-wide matrix instructions.

use super::{Decoded, Decoder, Modifiers, Refusal};
use crate::{
    data::{Format, Rounding},
    ptx::{
        Instruction, Operand,
        emulator::{
            code::{Matrix, Op, Reg},
            fragment::{BitProduct, Element, Fragment, Product, Role},
            numeric::{minifloat::Fp8, tensor_core::Order},
            sparsity::Sparsity,
        },
        isa::{Modifier as M, Opcode, Type},
    },
};

const F16: Element = Element::Float(Format::F16);

pub fn element(word: M) -> Option<Element> {
    Some(match word.ty()? {
        Type::Tf32 => Element::Tf32,
        Type::E4m3 => Element::Fp8(Fp8::E4M3),
        Type::E5m2 => Element::Fp8(Fp8::E5M2),
        ty @ (Type::S32 | Type::S8 | Type::U8 | Type::S4 | Type::U4 | Type::B1) => {
            Element::Int { bits: ty.bits(), signed: ty.is_signed() }
        }
        ty => Element::Float(ty.format()?),
    })
}

/// Refuses a shape whose lines are too short to give four lanes a register each.
fn fragment(role: Role, shape: [usize; 3], element: Element, is_wmma: bool) -> Decoded<Fragment> {
    let fits = match role {
        Role::Accumulator => element.bits() >= 16,
        Role::A | Role::B => shape[2] * element.bits() as usize >= 128,
    };
    if fits { Ok(Fragment::new(role, shape, element, is_wmma)) } else { Err(Refusal::Form) }
}

fn register_count(role: Role, fragment: &Fragment, is_wmma: bool) -> usize {
    if is_wmma && role != Role::Accumulator && fragment.element == F16 { 8 } else { fragment.registers() }
}

impl Decoder<'_> {
    pub(super) fn matrix(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        while form.one_of(&[M::Sync, M::Aligned]).is_some() {}
        let matrix = match (instruction.opcode, form.one_of(&[M::Load, M::Store, M::Mma])) {
            (Opcode::Mma, _) | (_, Some(M::Mma)) => self.multiply_matrices(instruction, form)?,
            (Opcode::Wmma, action) => self.tile(instruction, form, action == Some(M::Store))?,
            _ => self.eight_by_eight(instruction, form)?,
        };
        self.emit(Op::Matrix(matrix));
        Ok(())
    }

    pub(super) fn registers(
        &mut self,
        operand: &Operand,
        count: usize,
        element: Element,
        is_read: bool,
    ) -> Decoded<Vec<Reg>> {
        let ty = if element.bits() == 64 { Type::B64 } else { Type::B32 };
        if is_read { self.sources(operand, ty, count) } else { self.targets(operand, count) }
    }

    fn eight_by_eight(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded<Matrix> {
        form.require(M::M8n8)?;
        form.require(M::B16)?;
        let (transposed, first, second) = (form.has(M::Trans), instruction.operand(0)?, instruction.operand(1)?);
        if instruction.opcode == Opcode::Movmatrix {
            return Ok(Matrix::Transpose { target: self.target(first)?, source: self.source(second, Type::B32)? });
        }
        let count = form.choose(&[(M::X1, 1), (M::X2, 2), (M::X4, 4)])?;
        let (store, space) = (instruction.opcode == Opcode::Stmatrix, form.space());
        let (place, data) = if store { (first, second) } else { (second, first) };
        let registers = self.registers(data, count, F16, store)?;
        Ok(Matrix::Rows { store, address: self.address(place, space)?, transposed, registers })
    }

    fn tile(&mut self, instruction: &Instruction, form: &mut Modifiers, store: bool) -> Decoded<Matrix> {
        let role =
            form.choose(&[(M::A, Role::A), (M::B, Role::B), (M::C, Role::Accumulator), (M::D, Role::Accumulator)])?;
        let column_major = form.choose(&[(M::Row, false), (M::Col, true)])?;
        let (shape, element) = form.claim(M::shape).zip(form.claim(element)).ok_or(Refusal::Form)?;
        let (fragment, space) = (fragment(role, shape, element, true)?, form.space());
        let (place, data) = (instruction.operand((!store).into())?, instruction.operand(store.into())?);
        let registers = self.registers(data, register_count(role, &fragment, true), element, store)?;
        let stride = match instruction.operands.get(2) {
            Some(stride) => self.source(stride, Type::U32)?,
            None => self.constant(if column_major { fragment.rows } else { fragment.columns } as u64),
        };
        Ok(Matrix::Tile { store, address: self.address(place, space)?, stride, column_major, fragment, registers })
    }

    fn multiply_matrices(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded<Matrix> {
        let is_wmma = instruction.opcode == Opcode::Wmma;
        let sparse = form.one_of(&[M::Sp, M::SpOrderedMetadata]);
        let layouts = [(); 2].map(|()| form.one_of(&[M::Row, M::Col]));
        let shape = form.claim(M::shape).ok_or(Refusal::Form)?;
        let [of_d, of_a, of_b, of_c] = match std::iter::from_fn(|| form.claim(element)).collect::<Vec<_>>()[..] {
            [of_d, of_c] if is_wmma => [of_d, F16, F16, of_c],
            [of_d, of_a, of_b, of_c] => [of_d, of_a, of_b, of_c],
            _ => return Err(Refusal::Form),
        };
        let bit_product = form
            .has(M::Popc)
            .then(|| form.choose(&[(M::And, BitProduct::And), (M::Xor, BitProduct::Xor)]))
            .transpose()?;
        let roles = [(Role::A, of_a), (Role::B, of_b), (Role::Accumulator, of_c), (Role::Accumulator, of_d)];
        let has_octets = !is_wmma && shape == [8, 8, 4] && [of_a, of_b] == [F16; 2];
        let [a, b, c, d] = roles.map(|(role, element)| match layouts {
            _ if has_octets && [16, 32].contains(&element.bits()) => {
                Ok(Fragment::of_octets(role, element, layouts[usize::from(role == Role::B)] == Some(M::Col)))
            }
            _ if has_octets => Err(Refusal::Form),
            _ if is_wmma => fragment(role, shape, element, true),
            _ if role == Role::A && sparse.is_some() => {
                fragment(role, [shape[0], shape[1], shape[2] / 2], element, false)
            }
            [Some(M::Row), Some(M::Col)] => fragment(role, shape, element, false),
            _ => Err(Refusal::Form),
        });
        let fragments = [a?, b?, c?, d?];
        let [d, a, b, c, rest @ ..] = &instruction.operands[..] else { return Err(Refusal::Form) };
        let sparsity = sparse.map(|it| self.sparsity(rest, &fragments[0], it == M::SpOrderedMetadata)).transpose()?;
        let mut registers: [Vec<Reg>; 4] = Default::default();
        for (index, operand) in [a, b, c, d].into_iter().enumerate() {
            let ((role, element), fragment) = (roles[index], &fragments[index]);
            registers[index] = self.registers(operand, register_count(role, fragment, is_wmma), element, index < 3)?;
        }
        let product = Product {
            fragments,
            saturates: matches!(of_d, Element::Int { .. }) && form.has(M::Satfinite),
            rounding: if of_d.bits() == 64 { form.rounding() } else { None }.unwrap_or(Rounding::NearestEven),
            bit_product,
            order: match of_a {
                _ if has_octets => Order::Scalar,
                Element::Fp8(_) => Order::Widened,
                Element::Tf32 if is_wmma => Order::Passes(4),
                Element::Tf32 => Order::Passes(8),
                _ => Order::Passes(16),
            },
        };
        Ok(Matrix::Multiply { product: Box::new(product), registers, sparsity })
    }

    /// `operands` begin with the metadata and its selector.
    pub(super) fn sparsity(&mut self, operands: &[Operand], a: &Fragment, is_ordered: bool) -> Decoded<Sparsity> {
        let [metadata, selector, ..] = operands else { return Err(Refusal::Operands) };
        let (metadata, selector) = (self.source(metadata, Type::B32)?, selector.integer()? as usize);
        let sparsity = Sparsity { metadata, selector, is_ordered, element_bits: a.element.bits(), held: a.columns };
        match 4 / sparsity.lanes_used() {
            choices if selector < choices => Ok(sparsity),
            choices => Err(Refusal::Invalid(format!("its sparsity selector must be below {choices}"))),
        }
    }
}
