//! Loads and atomics.

use super::{
    evaluate,
    plan::{Address, Row},
    workgroup::Interpreter,
};
use crate::{
    ir::AtomicOp,
    lanes::{Active, LaneFn},
    sanitize::{Access, Fault, Loaded, Memory},
};

/// A load whose every undefined element is a finding.
pub(super) fn load_defined(
    memory: &mut Memory,
    access: &Access,
    active: &Active,
    offsets: &[u64],
    values: &mut [u64],
) -> Result<(), Fault> {
    if memory.load(access, active, offsets, values)? == Loaded::PartlyUndefined
        && !memory.has_undefined_use(Some(access.site))
    {
        let region = memory.region(access.region);
        let lane = active.lanes().find(|&lane| region.undefined_bytes(lane, offsets[lane], access.size) != 0);
        note_undefined(memory, access, lane, offsets);
    }
    Ok(())
}

fn note_undefined(memory: &mut Memory, access: &Access, lane: Option<usize>, offsets: &[u64]) {
    if let Some(lane) = lane.filter(|_| !memory.has_undefined_use(Some(access.site))) {
        let fault = memory.undefined_read(access, lane, offsets[lane]);
        memory.note_undefined_use(Some(access.site), Some(access.region), fault);
    }
}

impl Interpreter<'_> {
    pub(super) fn load(&mut self, target: Row, from: &Address, active: &Active) -> Result<(), Fault> {
        self.rows.produce(target, active, |out, rows| {
            load_defined(&mut self.memory, &from.access, active, &rows[from.offsets], out)
        })
    }

    pub(super) fn atomic(
        &mut self,
        target: Row,
        (op, combine): (AtomicOp, &LaneFn),
        at: &Address,
        operands: &[Row],
        active: &Active,
    ) -> Result<(), Fault> {
        let acquires = at.access.acquire;
        let (uses_old_value, may_fail) = match op {
            AtomicOp::Load => {
                self.polled = true;
                return self.load(target, at, active);
            }
            AtomicOp::Exchange => (acquires, false),
            AtomicOp::CompareExchange => (true, true),
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::Min | AtomicOp::Max => (true, false),
            AtomicOp::And | AtomicOp::Or | AtomicOp::Xor | AtomicOp::Nand => (true, false),
        };
        self.rows.produce(target, active, |olds, rows| {
            let offsets = &rows[at.offsets];
            let undefined = self.memory.update(&at.access, active, offsets, &mut |lane, old| {
                let operand = |index: usize| operands.get(index).map_or(0, |&row| rows[row][lane]);
                let new = evaluate(combine, &[old, operand(0), operand(1)]);
                olds[lane] = old;
                self.polled |= acquires && new == old;
                (!may_fail || old == operand(0)).then_some(new)
            })?;
            if uses_old_value {
                note_undefined(&mut self.memory, &at.access, undefined, offsets);
            }
            Ok(())
        })
    }
}
