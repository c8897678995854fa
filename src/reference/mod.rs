//! Runs a program on the CPU, under the sanitizer: the answer that every other path is held to.
//!
//! Knows nothing of PTX or CUDA, and shares no operation with the generators or the emulator.

mod access;
mod collective;
mod floats;
mod integers;
mod plan;
#[cfg(test)]
mod tests;
mod workgroup;

use crate::{
    data::{Class, Type},
    finding::Finding,
    ir::{Op, Span, Validated},
    lanes::{LaneFn, binary, unary},
    sanitize::{Buffer, Launch},
};

pub fn run(program: &Validated, launch: &Launch, buffers: &mut [Buffer]) -> Result<(), Vec<Finding>> {
    let plan = plan::Plan::new(program, launch.args);
    let outcome = launch.run(buffers, Vec::new(), plan.synchronizes_finely, &mut String::new(), || {
        workgroup::Lanes::new(&plan, launch)
    });
    let place = |site: crate::sanitize::Site| program.location(Span(site.0)).clone();
    outcome.map(drop).map_err(|faults| faults.into_iter().map(|fault| fault.locate(place)).collect())
}

/// `op` over operands of type `ty`, which validation has allowed.
pub fn operation(op: Op, ty: Type, ftz: bool) -> LaneFn {
    match (ty.class(), op) {
        (Class::Float, _) => floats::operation(op, ty, ftz),
        (Class::Bool, Op::Not) => unary(|a| a ^ 1),
        (Class::Bool, Op::Ne) => binary(|a, b| a ^ b),
        _ => integers::operation(op, ty),
    }
}

pub fn cast(from: Type, to: Type, ftz: bool) -> LaneFn {
    if from == to {
        return unary(|bits| bits);
    }
    if from.is_float() { floats::cast(from, to, ftz) } else { integers::cast(from, to) }
}

/// One lane's worth of a function.
pub fn evaluate(function: &LaneFn, operands: &[u64]) -> u64 {
    let rows: [&[u64]; 3] = std::array::from_fn(|index| operands.get(index..=index).unwrap_or(&[]));
    let mut result = [0];
    function(&mut result, &rows);
    result[0]
}
