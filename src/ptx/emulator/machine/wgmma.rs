//! `wgmma`. A warpgroup's product is computed at once, and is one asynchronous operation to the sanitizer. Each warp reads
//! its own rows of A and all of B in that operation's name, and any warp's wait tells that it is complete.

use super::{
    Machine,
    matrix::Elements,
    payload::{Payload, Scattered},
    undefined::Taint,
};
use crate::{
    finding::{Agent, Direction, Usage, Violation},
    lanes::{Active, Mask, Space, WARP, WARPGROUP, transfer::widen},
    ptx::emulator::{
        code::{Address, OperandA, Reg, SharedMatrix, Wgmma, WgmmaProduct},
        fragment::{Fragment, Role, transposed},
        matrix_descriptor::{CHUNK, MatrixDescriptor},
        shared_layout::in_rank,
    },
    sanitize::{AsyncOp, Fault, Span},
};
use itertools::Itertools;
use std::ops::Range;

const WARPS: usize = WARPGROUP / WARP;

struct SharedOperand {
    descriptor: u64,
    from: Scattered,
    elements: Elements,
}

impl Machine<'_> {
    /// `active` holds only whole warps, and for a product whole warpgroups.
    pub(super) fn wgmma(&mut self, wgmma: &Wgmma, active: &Active) -> Result<(), Fault> {
        let (mut op, mut last_b) = (None, None);
        for (warp, lanes) in active.mask.warps() {
            let (lanes, state) = (Mask::of_warp(warp, lanes), self.in_flight.of_warp(warp));
            match wgmma {
                Wgmma::Fence => {
                    state.fence();
                    self.memory.sync_lanes(lanes);
                }
                Wgmma::Commit => state.commit(),
                Wgmma::Wait(spared) => state.wait(*spared).for_each(|op| self.memory.wait_for_async_op(lanes, op)),
                Wgmma::Multiply(product) => {
                    let warpgroup = || Mask::first((warp + WARPS) * WARP) - Mask::first(warp * WARP);
                    let begin = || self.memory.begin_joint_op(Agent::Wgmma, warpgroup(), self.site);
                    let op = *op.insert(op.filter(|_| warp % WARPS > 0).unwrap_or_else(begin));
                    self.begin_product(product, warp, op);
                    self.multiply_in_warp(product, warp, op, &mut last_b)?;
                }
            }
        }
        Ok(())
    }

    /// `last_b` is what the warp before has read, which is usually the same.
    fn multiply_in_warp(
        &mut self,
        step: &WgmmaProduct,
        warp: usize,
        op: AsyncOp,
        last_b: &mut Option<SharedOperand>,
    ) -> Result<(), Fault> {
        let [of_a, of_b, of_d, _] = &step.product.fragments;
        let rows = warp % WARPS * of_a.rows..(warp % WARPS + 1) * of_a.rows;
        let [mut a, unused, mut c] = std::mem::take(&mut self.operands);
        match &step.a {
            OperandA::Registers(registers) => self.gather(&mut a, of_a, registers, warp),
            OperandA::Shared(it) => a = self.shared_matrix(it, (Role::A, of_a, rows), (warp, op), None)?.elements,
        }
        if step.is_negated {
            a.values.iter_mut().for_each(|value| *value ^= 1 << (of_a.element.bits() - 1));
        }
        let b = self.shared_matrix(&step.b, (Role::B, of_b, 0..of_b.columns), (warp, op), last_b.take())?;
        let b = &last_b.insert(b).elements;
        match self.uniform(Reg { bits: 1, ..step.accumulates }, warp)? {
            0 => c = Elements { values: vec![0; of_d.rows * of_d.columns], undefined: None },
            _ => self.gather(&mut c, of_d, &step.accumulators, warp),
        }
        self.multiply((&step.product, step.sparsity), [&a, b, &c], &step.accumulators, warp)?;
        self.operands = [a, unused, c];
        Ok(())
    }

    /// An operand that the lanes of a warp must agree on.
    fn uniform(&mut self, reg: Reg, warp: usize) -> Result<u64, Fault> {
        let active = Active::new(Mask::of_warp(warp, u32::MAX));
        self.require_defined(reg, &active, Usage::Descriptor);
        let values = self.registers.by_value(reg, &active);
        match values.get(1).and_then(|(_, lanes)| lanes.lowest()) {
            Some(lane) => Err(self.fault(lane, Violation::DescriptorDiffers)),
            None => Ok(values[0].0),
        }
    }

    /// Some rows of A or columns of B. `known` has the same lines, and nothing has been written since it was read.
    fn shared_matrix(
        &mut self,
        matrix: &SharedMatrix,
        (role, fragment, lines): (Role, &Fragment, Range<usize>),
        (warp, op): (usize, AsyncOp),
        known: Option<SharedOperand>,
    ) -> Result<SharedOperand, Fault> {
        let (descriptor, lane) = (self.uniform(matrix.descriptor, warp)?, warp * WARP);
        let (bits, depth) = (fragment.element.bits(), fragment.rows * fragment.columns / lines.len());
        if let Some(known) = known.filter(|it| it.descriptor == descriptor && it.elements.undefined.is_none()) {
            self.read_payload(&known.from, (lane, Some(op)), &mut Payload::from(Vec::new()))?;
            return Ok(known);
        }
        let (layout, per_chunk) = (MatrixDescriptor::new(descriptor), CHUNK * 8 / bits as usize);
        let shared = Address::new(matrix.descriptor, 0, Some(Space::Shared));
        let start = self.place_at(&shared, in_rank(layout.start, self.rank as u32), lane, CHUNK, Direction::Read)?;
        let (outer, inner) = match matrix.is_transposed {
            false => (lines.clone(), 0..depth / per_chunk),
            true => (0..depth, lines.start / per_chunk..lines.end / per_chunk),
        };
        let mut spans = Vec::with_capacity(outer.len() * inner.len());
        for line in outer {
            for chunk in inner.clone() {
                let address =
                    if matrix.is_transposed { layout.across_k(line, chunk) } else { layout.along_k(line, chunk) };
                let offset = start.offset.wrapping_add(address.wrapping_sub(layout.start));
                spans.push(Span { offset, start: spans.len() * CHUNK, len: CHUNK });
            }
        }
        let (mut payload, from) =
            (Payload::from(vec![0; spans.len() * CHUNK]), Scattered { region: start.region, spans });
        self.read_payload(&from, (lane, Some(op)), &mut payload)?;

        // A column of A runs across K, and one of B along it.
        let elements = |bytes: &[u8]| match unpack(bytes, bits) {
            values if matrix.is_transposed == (role == Role::A) => values,
            values => transposed(&values, inner.len() * per_chunk),
        };
        let undefined_bits = |taint: &Option<Taint>| taint.map_or(0, |it| it.bits as u8);
        let cause = payload.taints.iter().flatten().next();
        let undefined = cause.map(|&cause| (cause, elements(&payload.taints.iter().map(undefined_bits).collect_vec())));
        Ok(SharedOperand { descriptor, from, elements: Elements { values: elements(&payload.bytes), undefined } })
    }
}

fn unpack(bytes: &[u8], bits: u32) -> Vec<u64> {
    let mut values = vec![0; bytes.len() * 8 / bits as usize];
    match bits {
        8 => widen::<1>(&mut values, bytes),
        16 => widen::<2>(&mut values, bytes),
        32 => widen::<4>(&mut values, bytes),
        _ => values.iter_mut().enumerate().for_each(|(bit, value)| *value = u64::from(bytes[bit / 8] >> (bit % 8) & 1)),
    }
    values
}
