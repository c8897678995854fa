//! Which reads a kernel decides something by. Only those can be waiting for another thread.

use super::dataflow::{Dataflow, Value};
use crate::{
    lanes::Space,
    ptx::emulator::code::{Callee, Op, Program, Reg, Transfer},
    sanitize::Strength,
};

/// Stands for all of shared and local memory, through which one thread often tells the rest what it read.
const GROUP_MEMORY: Value = (usize::MAX, 0);

/// The steps that are volatile or atomic reads, and whose value may reach a condition.
pub fn reads_that_reach_conditions(program: &Program) -> Vec<usize> {
    let strong_reads: Vec<(usize, Vec<Reg>)> = (program.steps.iter().enumerate())
        .filter_map(|(index, step)| match &step.op {
            Op::Load(access, targets) if access.strength != Strength::Plain => Some((index, targets.clone())),
            Op::Atomic(atomic) if atomic.observed => {
                Some((index, atomic.elements.iter().map(|(old, _)| *old).collect()))
            }
            _ => None,
        })
        .collect();
    if strong_reads.is_empty() {
        return Vec::new();
    }
    let (mut dataflow, mut conditions) = (Dataflow::new(program), Vec::new());
    for (index, step) in program.steps.iter().enumerate() {
        let values = |regs: &[Reg]| -> Vec<Value> { regs.iter().map(|&reg| dataflow.value(index, reg)).collect() };
        let is_in_group_memory = |access: &Transfer| access.address.space != Some(Space::Global);
        conditions.extend(step.guard.map(|guard| dataflow.value(index, guard.predicate)));
        let (mut made, mut used) = (Vec::new(), Vec::new());
        match &step.op {
            Op::Load(access, targets) if is_in_group_memory(access) => {
                (made, used) = (values(targets), vec![GROUP_MEMORY])
            }
            Op::Store(access, stored) if is_in_group_memory(access) => {
                (made, used) = (vec![GROUP_MEMORY], values(stored))
            }
            Op::Compute(compute) => (made, used) = (values(&[compute.target]), values(&compute.sources)),
            Op::Collective(collective) => {
                let targets: Vec<Reg> = collective.targets.into_iter().flatten().collect();
                (made, used) = (values(&targets), values(&collective.sources));
            }
            Op::Barrier(barrier) => {
                conditions.extend(barrier.reduction.map(|vote| dataflow.value(index, vote.predicate)))
            }
            Op::JumpTable(choice, _) => conditions.extend(values(&[*choice])),
            Op::Call(call) if matches!(call.callee, Callee::Indirect(_)) => {
                return strong_reads.into_iter().map(|(index, _)| index).collect();
            }
            Op::Call(call) => dataflow.link_call(program, index, call),
            _ => {}
        }
        made.into_iter().for_each(|to| used.iter().for_each(|&from| dataflow.link(to, from)));
    }
    let deciding = dataflow.trace(conditions);
    let decides =
        |(index, regs): &(usize, Vec<Reg>)| regs.iter().any(|&reg| deciding.contains(&dataflow.value(*index, reg)));
    strong_reads.into_iter().filter(decides).map(|(index, _)| index).collect()
}
