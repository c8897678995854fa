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
    lanes::{Active, Mask, Space, WARP, WARPGROUP, transfer::little_endian},
    ptx::emulator::{
        code::{Address, OperandA, Reg, SharedMatrix, Wgmma, WgmmaProduct, low_bits},
        matrix_descriptor::{CHUNK, MatrixDescriptor},
        shared_layout::in_rank,
    },
    sanitize::{AsyncOp, Fault, Span},
};
use itertools::{Itertools, iproduct};
use std::ops::Range;

const WARPS: usize = WARPGROUP / WARP;

impl Machine<'_> {
    /// `active` holds only whole warps, and for a product whole warpgroups.
    pub(super) fn wgmma(&mut self, wgmma: &Wgmma, active: &Active) -> Result<(), Fault> {
        let mut op = None;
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
                    self.multiply_in_warp(product, warp, op)?;
                }
            }
        }
        Ok(())
    }

    fn multiply_in_warp(&mut self, step: &WgmmaProduct, warp: usize, op: AsyncOp) -> Result<(), Fault> {
        let [of_a, of_b, of_d, _] = &step.product.fragments;
        let rows = warp % WARPS * of_a.rows..(warp % WARPS + 1) * of_a.rows;
        let mut a = match &step.a {
            OperandA::Registers(registers) => self.gather(of_a, registers, false, warp),
            OperandA::Shared(matrix) => {
                self.shared_matrix(matrix, (rows, of_a.columns, of_a.element.bits()), warp, op)?
            }
        };
        if step.is_negated {
            a.values.iter_mut().for_each(|value| *value ^= 1 << (of_a.element.bits() - 1));
        }
        let b = self.shared_matrix(&step.b, (0..of_b.columns, of_b.rows, of_b.element.bits()), warp, op)?;
        let c = match self.uniform(Reg { bits: 1, ..step.accumulates }, warp)? {
            0 => Elements { values: vec![0; of_d.rows * of_d.columns], undefined: None },
            _ => self.gather(of_d, &step.accumulators, false, warp),
        };
        self.multiply((&step.product, step.sparsity), [&a, &b, &c], &step.accumulators, warp)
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

    /// Some rows of A or columns of B, each `depth` elements of so many bits long.
    fn shared_matrix(
        &mut self,
        matrix: &SharedMatrix,
        (lines, depth, bits): (Range<usize>, usize, u32),
        warp: usize,
        op: AsyncOp,
    ) -> Result<Elements, Fault> {
        let (descriptor, per_chunk) =
            (MatrixDescriptor::new(self.uniform(matrix.descriptor, warp)?), CHUNK * 8 / bits as usize);
        let addresses = match matrix.is_transposed {
            false => iproduct!(lines.clone(), 0..depth / per_chunk)
                .map(|(line, chunk)| descriptor.along_k(line, chunk))
                .collect_vec(),
            true => iproduct!(0..depth, lines.start / per_chunk..lines.end / per_chunk)
                .map(|(k, chunk)| descriptor.across_k(k, chunk))
                .collect(),
        };
        let (shared, lane) = (Address::new(matrix.descriptor, 0, Some(Space::Shared)), warp * WARP);
        let start =
            self.place_at(&shared, in_rank(descriptor.start, self.rank as u32), lane, CHUNK, Direction::Read)?;
        let span = |(index, address): (usize, u64)| Span {
            offset: start.offset.wrapping_add(address.wrapping_sub(descriptor.start)),
            start: index * CHUNK,
            len: CHUNK,
        };
        let mut payload = Payload::from(vec![0; addresses.len() * CHUNK]);
        let from = Scattered { region: start.region, spans: addresses.into_iter().enumerate().map(span).collect() };
        self.read_payload(&from, (lane, Some(op)), &mut payload)?;

        let elements = |bytes: &[u8]| {
            let element = |(line, k): (usize, usize)| {
                let bit = bits as usize * if matrix.is_transposed { k * lines.len() + line } else { line * depth + k };
                little_endian(&bytes[bit / 8..][..bits.div_ceil(8) as usize]) >> (bit % 8) & low_bits(bits)
            };
            iproduct!(0..lines.len(), 0..depth).map(element).collect()
        };
        let undefined_bits = |taint: &Option<Taint>| taint.map_or(0, |it| it.bits as u8);
        let cause = payload.taints.iter().flatten().next();
        let undefined = cause.map(|&cause| (cause, elements(&payload.taints.iter().map(undefined_bits).collect_vec())));
        Ok(Elements { values: elements(&payload.bytes), undefined })
    }
}
