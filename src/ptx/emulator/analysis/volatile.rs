//! `volatile` marks flags, which may be read and written in any order, but old code also puts it on plain data.
//!
//! A flag reaches a condition. In a kernel where no volatile read does, volatile accesses are therefore
//! judged as plain ones, so that they cannot hide a missing barrier or fence.

use crate::{
    lanes::Space,
    ptx::emulator::code::{Op, Program, Transfer},
    sanitize::Strength,
};

pub fn treat_data_as_plain(program: &mut Program, polls: &[usize]) {
    if polls.iter().any(|&index| matches!(program.steps[index].op, Op::Load(..))) {
        return;
    }
    let mut updated: Vec<Option<Space>> =
        program.steps.iter().filter_map(|step| atomic_write(&step.op)).map(|access| access.address.space).collect();
    updated.dedup();
    let meets_atomics = |access: &Transfer| {
        updated.iter().any(|space| space.zip(access.address.space).is_none_or(|(theirs, own)| theirs == own))
    };
    for step in &mut program.steps {
        // Beside atomics, a store may be what frees a lock. A load is the data that a lock or a ticket
        // guards; where there is neither, it may be a snapshot of a counter.
        let access = match &mut step.op {
            Op::Store(access, _) if !meets_atomics(access) => access,
            Op::Load(access, _) if !meets_atomics(access) || !polls.is_empty() => access,
            _ => continue,
        };
        if access.strength == Strength::Volatile {
            access.strength = Strength::Plain;
        }
    }
}

fn atomic_write(op: &Op) -> Option<&Transfer> {
    match op {
        Op::Atomic(atomic) => Some(&atomic.access),
        Op::Store(access, _) if matches!(access.strength, Strength::Atomic(_)) => Some(access),
        _ => None,
    }
}
