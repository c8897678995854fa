//! A compare-and-swap loop starts from a plain read, as in NVIDIA's own `atomicAdd` for doubles.
//!
//! That read meets other threads' swaps in no order, and no harm comes of it: a should_yield value only
//! makes the swap fail. So a read that a swap compares with counts as a relaxed atomic one.

use super::dataflow::Dataflow;
use crate::{
    ptx::{
        emulator::{
            code::{Compute, Op, Program},
            semantics::{Operation, Operator, Propagation},
        },
        isa::Family,
    },
    sanitize::{Scope, Strength},
};

pub fn relax_first_reads(program: &mut Program) {
    let (mut dataflow, mut compared) = (Dataflow::new(program), Vec::new());
    for (index, step) in program.steps.iter().enumerate() {
        match &step.op {
            // A swap whose outcome nobody looks at is never tried again.
            Op::Atomic(atomic) if atomic.update.operator == Operator::CompareAndSwap && atomic.observed => {
                compared.extend(atomic.elements.iter().map(|(_, [expected, _])| dataflow.value(index, *expected)));
            }
            Op::Compute(compute) if keeps_value(compute) => {
                dataflow.link(dataflow.value(index, compute.target), dataflow.value(index, compute.sources[0]));
            }
            // Debug builds call a function for the swap, and for each cast.
            Op::Call(call) => dataflow.link_call(program, index, call),
            _ => {}
        }
    }
    let first_reads = dataflow.trace(compared);
    for (index, step) in program.steps.iter_mut().enumerate() {
        if let Op::Load(access, targets) = &mut step.op
            && access.strength == Strength::Plain
            && matches!(targets[..], [target] if first_reads.contains(&dataflow.value(index, target)))
        {
            access.strength = Strength::Atomic(Scope::Device);
        }
    }
}

/// A move, or a change of an integer's width.
fn keeps_value(compute: &Compute) -> bool {
    match compute.operation {
        Operation::Copy | Operation::Extract { .. } => true,
        Operation::Instruction(Family::Convert, ..) => compute.semantics.propagation == Propagation::Moves(1),
        _ => false,
    }
}
