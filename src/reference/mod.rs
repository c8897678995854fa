//! Runs a program on the CPU, under the sanitizer: the answer with which every other path is compared.
//!
//! `plan` flattens the program into steps, and `workgroup` runs them for all of a workgroup's threads at once.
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

/// What becomes of f32 subnormals, as operands and as results.
#[derive(Clone, Copy)]
pub enum Subnormals {
    Keep,
    Flush,
}

impl Subnormals {
    pub fn of(program: &Validated) -> Self {
        if program.ftz { Self::Flush } else { Self::Keep }
    }
}

pub fn run(program: &Validated, launch: &Launch, buffers: &mut [Buffer]) -> Result<(), Vec<Finding>> {
    let plan = plan::Plan::new(program, launch.args);
    let outcome = launch.run(buffers, Vec::new(), plan.has_partial_sync, &mut String::new(), || {
        workgroup::Interpreter::new(&plan, launch)
    });
    let place = |site: crate::sanitize::Site| program.location(Span(site.0)).clone();
    outcome.map(drop).map_err(|faults| faults.into_iter().map(|fault| fault.locate(place)).collect())
}

/// `op` over operands of type `ty`, which validation has allowed.
pub fn operation(op: Op, ty: Type, subnormals: Subnormals) -> LaneFn {
    match (ty.class(), op) {
        (Class::Float, _) => floats::operation(op, ty, subnormals),
        (Class::Bool, Op::Not) => unary(|a| a ^ 1),
        (Class::Bool, Op::Ne) => binary(|a, b| a ^ b),
        _ => integers::operation(op, ty),
    }
}

pub fn cast(from: Type, to: Type, subnormals: Subnormals) -> LaneFn {
    if from == to {
        return unary(|bits| bits);
    }
    if from.is_float() { floats::cast(from, to, subnormals) } else { integers::cast(from, to) }
}

/// Applies `function` to a single lane.
pub fn evaluate(function: &LaneFn, operands: &[u64]) -> u64 {
    let rows: [&[u64]; 3] = std::array::from_fn(|index| operands.get(index..=index).unwrap_or(&[]));
    let mut result = [0];
    function(&mut result, &rows);
    result[0]
}
