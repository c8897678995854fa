//! A compare-and-swap loop starts from a plain read, as in NVIDIA's own `atomicAdd` for doubles.
//!
//! That read meets other threads' swaps in no order, and no harm comes of it: a stale guess only
//! makes the swap fail. So a read that a swap compares with counts as a relaxed atomic one.

use super::sources::Sources;
use crate::{
    ptx::emulator::code::{Flow, Op, Program},
    sanitize::{Scope, Strength},
};

pub fn relax_first_guesses(program: &mut Program) {
    let (mut sources, mut compared) = (Sources::new(program), Vec::new());
    for (index, step) in program.steps.iter().enumerate() {
        match &step.op {
            // A swap whose outcome nobody looks at is never tried again.
            Op::Atomic(atomic) if atomic.compares && atomic.observed => {
                compared.extend(atomic.elements.iter().map(|(_, [expected, _])| sources.value(index, *expected)));
            }
            Op::Compute(compute) if matches!((compute.flow, compute.sources.len()), (Flow::Moves(1), 1)) => {
                sources.link(sources.value(index, compute.target), sources.value(index, compute.sources[0]));
            }
            // Debug builds call a function for the swap, and for each cast.
            Op::Call(call) => sources.link_call(program, index, call),
            _ => {}
        }
    }
    let guesses = sources.trace(compared);
    for (index, step) in program.steps.iter_mut().enumerate() {
        if let Op::Load { access, targets, .. } = &mut step.op
            && access.strength == Strength::Plain
            && matches!(targets[..], [target] if guesses.contains(&sources.value(index, target)))
        {
            access.strength = Strength::Atomic(Scope::Device);
        }
    }
}
