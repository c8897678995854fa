//! The warp-wide matrix instructions.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
    memory::space,
};
use crate::{
    data::{Format, Rounding},
    ptx::{
        emulator::{
            code::{Matrix, Op, Reg},
            fragment::{BitProduct, Element, Fragment, Product, Role},
            numeric::{minifloat::Fp8, tensor_core::Order},
        },
        syntax::Operand,
    },
};

const F16: Element = Element::Float(Format::F16);

fn element(word: &str) -> Option<Element> {
    Some(match word {
        "f16" => F16,
        "bf16" => Element::Float(Format::BF16),
        "f32" => Element::Float(Format::F32),
        "f64" => Element::Float(Format::F64),
        "tf32" => Element::Tf32,
        "e4m3" => Element::Fp8(Fp8::E4M3),
        "e5m2" => Element::Fp8(Fp8::E5M2),
        "s32" | "s8" | "u8" | "s4" | "u4" | "b1" => {
            Element::Int { bits: word[1..].parse().ok()?, signed: word.starts_with('s') }
        }
        _ => return None,
    })
}

/// Reads `m16n8k16`.
fn shape(word: &str) -> Option<[usize; 3]> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let shape: [usize; 3] = [m.parse().ok()?, n.parse().ok()?, k.parse().ok()?];
    let is_known = shape[..2].iter().all(|extent| [8, 16, 32].contains(extent));
    (is_known && shape[2].is_power_of_two() && (4..=256).contains(&shape[2])).then_some(shape)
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

impl<'m> Decoder<'m> {
    pub(super) fn matrix(&mut self, form: &mut Form<'m>) -> Decoded {
        form.require("sync")?;
        form.has("aligned");
        let matrix = match form.opcode {
            "mma" => self.multiply_matrices(form, false)?,
            "wmma" => match form.one_of(&["load", "store", "mma"]).ok_or(Refusal::Form)? {
                "mma" => self.multiply_matrices(form, true)?,
                action => self.tile(form, action == "store")?,
            },
            _ => self.eight_by_eight(form)?,
        };
        self.emit(Op::Matrix(matrix));
        Ok(())
    }

    fn fragment_registers(
        &mut self,
        operand: &'m Operand,
        count: usize,
        element: Element,
        is_read: bool,
    ) -> Decoded<Vec<Reg>> {
        let ty = if element.bits() == 64 { Ty::B64 } else { Ty::B32 };
        if is_read { self.sources(operand, ty, count) } else { self.targets(operand, count) }
    }

    fn eight_by_eight(&mut self, form: &mut Form<'m>) -> Decoded<Matrix> {
        form.require("m8n8")?;
        form.require("b16")?;
        let (transposed, [first, second]) = (form.has("trans"), form.exactly()?);
        if form.opcode == "movmatrix" {
            return Ok(Matrix::Transpose { target: self.target(first)?, source: self.source(second, Ty::B32)? });
        }
        let count = form.one_of(&["x1", "x2", "x4"]).and_then(|word| word[1..].parse().ok()).ok_or(Refusal::Form)?;
        let (store, space) = (form.opcode == "stmatrix", space(form));
        let (place, data) = if store { (first, second) } else { (second, first) };
        let registers = self.fragment_registers(data, count, F16, store)?;
        Ok(Matrix::Rows { store, address: self.address(place, space)?, transposed, registers })
    }

    fn tile(&mut self, form: &mut Form<'m>, store: bool) -> Decoded<Matrix> {
        let role = match form.one_of(&["a", "b", "c", "d"]).ok_or(Refusal::Form)? {
            "a" => Role::A,
            "b" => Role::B,
            _ => Role::Accumulator,
        };
        let column_major = form.one_of(&["row", "col"]).ok_or(Refusal::Form)? == "col";
        let (shape, element) = form.claim(shape).zip(form.claim(element)).ok_or(Refusal::Form)?;
        let (fragment, space) = (fragment(role, shape, element, true)?, space(form));
        let (place, data) =
            if store { (form.operand(0)?, form.operand(1)?) } else { (form.operand(1)?, form.operand(0)?) };
        let registers = self.fragment_registers(data, register_count(role, &fragment, true), element, store)?;
        let stride = match form.operands.get(2) {
            Some(stride) => self.source(stride, Ty::U32)?,
            None => self.constant(if column_major { fragment.rows } else { fragment.columns } as u64),
        };
        Ok(Matrix::Tile { store, address: self.address(place, space)?, stride, column_major, fragment, registers })
    }

    fn multiply_matrices(&mut self, form: &mut Form<'m>, is_wmma: bool) -> Decoded<Matrix> {
        let layouts = [(); 2].map(|()| form.one_of(&["row", "col"]));
        let shape = form.claim(shape).ok_or(Refusal::Form)?;
        let [of_d, of_a, of_b, of_c] = match std::iter::from_fn(|| form.claim(element)).collect::<Vec<_>>()[..] {
            [of_d, of_c] if is_wmma => [of_d, F16, F16, of_c],
            [of_d, of_a, of_b, of_c] => [of_d, of_a, of_b, of_c],
            _ => return Err(Refusal::Form),
        };
        let mut bit_product = None;
        if of_a.bits() == 1 {
            form.require("popc")?;
            bit_product =
                form.one_of(&["and", "xor"]).map(|word| if word == "and" { BitProduct::And } else { BitProduct::Xor });
        }
        let roles = [(Role::A, of_a), (Role::B, of_b), (Role::Accumulator, of_c), (Role::Accumulator, of_d)];
        let has_octets = !is_wmma && shape == [8, 8, 4] && [of_a, of_b] == [F16; 2];
        let [a, b, c, d] = roles.map(|(role, element)| match layouts {
            _ if has_octets && [16, 32].contains(&element.bits()) => {
                Ok(Fragment::of_octets(role, element, layouts[usize::from(role == Role::B)] == Some("col")))
            }
            _ if has_octets => Err(Refusal::Form),
            _ if is_wmma => fragment(role, shape, element, true),
            [Some("row"), Some("col")] => fragment(role, shape, element, false),
            _ => Err(Refusal::Form),
        });
        let fragments = [a?, b?, c?, d?];
        let [d, a, b, c] = form.exactly()?;
        let mut registers: [Vec<Reg>; 4] = Default::default();
        for (index, operand) in [a, b, c, d].into_iter().enumerate() {
            let ((role, element), fragment) = (roles[index], &fragments[index]);
            registers[index] =
                self.fragment_registers(operand, register_count(role, fragment, is_wmma), element, index < 3)?;
        }
        let product = Product {
            fragments,
            saturates: matches!(of_d, Element::Int { .. }) && form.has("satfinite"),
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
        Ok(Matrix::Multiply { product: Box::new(product), registers })
    }
}
