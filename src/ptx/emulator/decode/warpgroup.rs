//! `wgmma` and `setmaxnreg`.

use super::{Decoded, Decoder, Modifiers, Refusal, matrix::element};
use crate::{
    data::Rounding,
    ptx::{
        Instruction, Operand,
        emulator::{
            code::{Op, OperandA, SharedMatrix, Wgmma, WgmmaProduct},
            fragment::{BitProduct, Element, Fragment, Product, Role},
            numeric::tensor_core::Order,
        },
        isa::{Modifier as M, Opcode, Type, form::warpgroup_shape},
    },
};

/// Of A and D, for one warp.
const ROWS: usize = 16;

impl Decoder<'_> {
    pub(super) fn warpgroup(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        while form.one_of(&[M::Sync, M::Aligned]).is_some() {}
        if instruction.opcode == Opcode::Setmaxnreg {
            form.rest();
            self.emit(Op::SetRegisters(instruction.operand(0)?.integer()? as u64));
            return Ok(());
        }
        let wgmma = match form.one_of(&[M::Fence, M::CommitGroup, M::WaitGroup, M::MmaAsync]) {
            Some(M::Fence) => Wgmma::Fence,
            Some(M::CommitGroup) => Wgmma::Commit,
            Some(M::WaitGroup) => Wgmma::Wait(instruction.operand(0)?.integer()? as u64),
            _ => Wgmma::Multiply(self.warpgroup_product(instruction, form)?.into()),
        };
        (self.program.has_wgmma, self.program.has_ranks) = (true, true);
        self.emit(Op::Wgmma(wgmma));
        Ok(())
    }

    fn warpgroup_product(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded<WgmmaProduct> {
        let spelling = self.module.spelling(instruction);
        let (n, k) = spelling.split('.').find_map(warpgroup_shape).ok_or(Refusal::Form)?;
        let (k, is_sparse): (usize, _) = (k.parse().map_err(|_| Refusal::Form)?, form.has(M::Sp));
        form.one_of(&[M::M64nNk8, M::M64nNk16, M::M64nNk32, M::M64nNk64, M::M64nNk256]);
        let [of_d, of_a, of_b] = [(); 3].map(|()| form.claim(element).ok_or(Refusal::Form));
        let (held, of_d, of_a) = (if is_sparse { k / 2 } else { k }, of_d?, of_a?);
        let parts =
            [(Role::A, held, of_a), (Role::B, k, of_b?), (Role::Accumulator, k, of_d), (Role::Accumulator, k, of_d)];
        let product = Product {
            fragments: parts.map(|(role, k, element)| Fragment::new(role, [ROWS, n, k], element, false)),
            saturates: form.has(M::Satfinite),
            rounding: Rounding::NearestEven,
            bit_product: (form.has(M::And) && form.has(M::Popc)).then_some(BitProduct::And),
            order: if let Element::Fp8(_) = of_a { Order::Narrow } else { Order::Passes(held) },
        };

        let [d, a, b, rest @ ..] = &instruction.operands[..] else { return Err(Refusal::Operands) };
        let sparsity = is_sparse.then(|| self.sparsity(rest, &product.fragments[0], false)).transpose()?;
        let [accumulates, constants @ ..] = &rest[if is_sparse { 2 } else { 0 }..] else {
            return Err(Refusal::Operands);
        };
        let constants = constants.iter().map(Operand::integer).collect::<Decoded<Vec<_>>>()?;
        let (scales, transposes) = constants.split_at(constants.len().min(2));
        let shared = |decoder: &mut Self, operand, flag: Option<&i64>| {
            decoder
                .source(operand, Type::U64)
                .map(|descriptor| SharedMatrix { descriptor, is_transposed: flag == Some(&1) })
        };
        Ok(WgmmaProduct {
            a: match self.vector_len(a) {
                1 => OperandA::Shared(shared(self, a, transposes.first())?),
                _ => OperandA::Registers(self.registers(a, product.fragments[0].registers(), of_a, true)?),
            },
            b: shared(self, b, transposes.last())?,
            accumulators: self.registers(d, product.fragments[3].registers(), of_d, false)?,
            accumulates: self.source(accumulates, Type::Pred)?,
            is_negated: scales.iter().product::<i64>() < 0,
            sparsity,
            product,
        })
    }
}
