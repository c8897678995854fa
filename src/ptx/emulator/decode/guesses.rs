//! A compare-and-swap loop starts from a plain read, as in NVIDIA's own `atomicAdd` for doubles.
//!
//! That read meets other threads' swaps in no order, and no harm comes of it: a stale guess only
//! makes the swap fail. So a read that a swap compares with counts as a relaxed atomic one.

use crate::{
    ptx::emulator::code::{Callee, Flow, Op, Program, Reg},
    sanitize::{Scope, Strength},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function's first step, and a row of its frame.
type Value = (usize, u32);

pub fn relax_first_guesses(program: &mut Program) {
    let mut starts: Vec<usize> = program.functions.iter().flatten().map(|function| function.start).collect();
    starts.sort_unstable();
    let value = |step: usize, reg: Reg| -> Value {
        let owner = starts[starts.partition_point(|&start| start <= step) - 1];
        (owner, if reg.fixed { u32::MAX } else { reg.row })
    };
    let (mut copied_from, mut pending) = (FxHashMap::<Value, Vec<Value>>::default(), Vec::new());
    for (index, step) in program.steps.iter().enumerate() {
        let mut link = |to: Value, from: Value| copied_from.entry(to).or_default().push(from);
        match &step.op {
            Op::Atomic(atomic) if atomic.compares => {
                pending.extend(atomic.elements.iter().map(|(_, [expected, _])| value(index, *expected)));
            }
            Op::Compute(compute) if matches!((compute.flow, compute.sources.len()), (Flow::Moves(1), 1)) => {
                link(value(index, compute.target), value(index, compute.sources[0]));
            }
            // Debug builds call a function for the swap, and for each cast.
            Op::Call(call) => {
                let Callee::Direct(callee) = call.callee else { continue };
                let Some(callee) = &program.functions[callee] else { continue };
                for (&param, &argument) in callee.params.iter().zip(&call.arguments) {
                    link(value(callee.start, param), value(index, argument));
                }
                for (&result, &returned) in call.results.iter().zip(&callee.returns) {
                    link(value(index, result), value(callee.start, returned));
                }
            }
            _ => {}
        }
    }
    let mut guesses = FxHashSet::default();
    while let Some(guess) = pending.pop() {
        guesses.insert(guess);
        pending.extend(copied_from.remove(&guess).unwrap_or_default());
    }
    for (index, step) in program.steps.iter_mut().enumerate() {
        if let Op::Load { access, targets, .. } = &mut step.op
            && access.strength == Strength::Plain
            && matches!(targets[..], [target] if guesses.contains(&value(index, target)))
        {
            access.strength = Strength::Atomic(Scope::Device);
        }
    }
}
