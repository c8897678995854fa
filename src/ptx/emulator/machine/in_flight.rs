//! The products that each warp has in flight, and the registers that it must leave alone until it has waited for them.
//!
//! A compiler copies accumulators from one virtual register to another, and the assembler removes those copies. So a move
//! is no use of a register: its target stands for its source. A compiler may also sink a write below a `wgmma.fence`, so a
//! fence is missed only if there has been none since the warp's last wait.

use super::Machine;
use crate::{
    finding::{Direction, Violation},
    lanes::{Active, WARP},
    ptx::emulator::{
        code::{Compute, Op, OperandA, Reg, WgmmaProduct},
        semantics::Operation,
    },
    sanitize::{AsyncOp, Site},
};
use std::collections::VecDeque;

/// By warp.
#[derive(Default)]
pub struct InFlight(Vec<OfWarp>);

#[derive(Default)]
pub struct OfWarp {
    begun: Vec<(AsyncOp, Site)>,
    /// How many of those had begun at each commit that has not been waited for, and how many are complete.
    commits: VecDeque<usize>,
    complete: usize,
    fences: u32,
    has_fence_since_wait: bool,
    /// By row.
    uses: Vec<LastUse>,
}

#[derive(Clone, Copy)]
enum LastUse {
    /// By some other instruction, after so many fences.
    Written(u32),
    /// With the product's place among those begun.
    Accumulator(u32),
    Operand(u32),
}

impl InFlight {
    pub fn of_warp(&mut self, warp: usize) -> &mut OfWarp {
        self.0.resize_with(self.0.len().max(warp + 1), OfWarp::default);
        &mut self.0[warp]
    }
}

impl OfWarp {
    pub fn fence(&mut self) {
        (self.fences, self.has_fence_since_wait) = (self.fences + 1, true);
    }

    pub fn commit(&mut self) {
        self.commits.push_back(self.begun.len());
    }

    /// Gives the products that are now complete.
    pub fn wait(&mut self, spared: u64) -> impl Iterator<Item = AsyncOp> {
        let (first, due) = (self.complete, self.commits.len().saturating_sub(spared as usize));
        (self.complete, self.has_fence_since_wait) = (self.commits.drain(..due).next_back().unwrap_or(first), false);
        self.begun[first..self.complete].iter().map(|&(op, _)| op)
    }

    fn last_use(&mut self, row: usize) -> &mut LastUse {
        self.uses.resize(self.uses.len().max(row + 1), LastUse::Written(0));
        &mut self.uses[row]
    }

    /// With the site of the product that the access conflicts with.
    fn conflict(&mut self, row: usize, direction: Direction) -> Option<(Violation, Site)> {
        let (violation, product) = match (*self.last_use(row), direction) {
            (LastUse::Accumulator(product), _) => (Violation::AccumulatorInFlight, product as usize),
            (LastUse::Operand(product), Direction::Write) => (Violation::OperandInFlight, product as usize),
            _ => return None,
        };
        (product >= self.complete).then(|| (violation, self.begun[product].1))
    }
}

impl Machine<'_> {
    /// Before any step of a kernel that has a `wgmma`.
    pub(super) fn note_register_uses(&mut self, op: &Op, active: &Active) {
        for (warp, lanes) in active.mask.warps() {
            let (state, row, mut found) = (self.in_flight.of_warp(warp), |reg: Reg| self.registers.row(reg), None);
            let written = LastUse::Written(state.fences);
            match op {
                Op::Compute(Compute {
                    operation: Operation::Copy | Operation::Extract { .. } | Operation::Join { .. },
                    sources,
                    target,
                    ..
                }) => {
                    *state.last_use(row(*target)) = match *state.last_use(row(sources[0])) {
                        _ if sources[0].fixed => written,
                        of_source => of_source,
                    };
                }
                _ => op.each_value(&mut |reg, direction| {
                    found = found.take().or(state.conflict(row(reg), direction));
                    if direction == Direction::Write {
                        *state.last_use(row(reg)) = written;
                    }
                }),
            }
            self.report_conflict(found, warp * WARP + lanes.trailing_zeros() as usize);
        }
    }

    pub(super) fn begin_product(&mut self, product: &WgmmaProduct, warp: usize, op: AsyncOp) {
        let (state, row) = (self.in_flight.of_warp(warp), |reg: &Reg| self.registers.row(*reg));
        let operands = if let OperandA::Registers(registers) = &product.a { &registers[..] } else { &[] };
        let operands = || operands.iter().filter(|it| !it.fixed).map(row);
        let conflict = operands().find_map(|row| state.conflict(row, Direction::Read));
        let (fences, number, mut is_written) = (state.fences, state.begun.len() as u32, false);
        let accumulators = product.accumulators.iter().map(|it| (row(it), LastUse::Accumulator(number)));
        for (row, now) in operands().map(|row| (row, LastUse::Operand(number))).chain(accumulators) {
            is_written |=
                matches!(std::mem::replace(state.last_use(row), now), LastUse::Written(after) if after == fences);
        }
        state.begun.push((op, self.site));
        if is_written && !state.has_fence_since_wait {
            self.memory.report(self.fault(warp * WARP, Violation::NoWgmmaFence));
        }
        self.report_conflict(conflict, warp * WARP);
    }

    fn report_conflict(&mut self, conflict: Option<(Violation, Site)>, lane: usize) {
        if let Some((violation, site)) = conflict {
            self.memory.report_with(site, self.fault(lane, violation));
        }
    }
}
