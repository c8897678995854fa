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
    ir::{Op, Span, Validated},
    lanes::{LaneFn, Space, binary, unary},
    sanitize::{Buffer, KernelTraits, Launch, Outcome, Site},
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

pub fn run(program: &Validated, launch: &Launch, buffers: &mut [Buffer]) -> Outcome {
    let plan = plan::Plan::new(program, launch.args);
    let shared = program.arrays.iter().filter(|array| array.space == Space::Shared);
    let shared_bytes = shared.map(|array| array.len * array.ty.size()).sum();
    let traits = KernelTraits { has_partial_sync: plan.has_partial_sync, shared_bytes, excuses_unused_reads: false };
    let place = |site: Site| program.location(Span(site.0)).clone();
    launch.run(buffers, Vec::new(), traits, || workgroup::Interpreter::new(&plan, launch), place).0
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
