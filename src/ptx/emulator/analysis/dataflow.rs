//! Which values a register's value may come from, anywhere in the kernel and across calls. The order of steps is ignored.

use crate::{
    lanes::Space,
    ptx::{
        emulator::{
            code::{Address, Callee, Compute, Fixed, Op, Program, Reg},
            semantics::{Operation, Propagation},
        },
        isa::Family,
    },
};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// With its function.
    Register(usize, u32),
    Fixed(u32),
    /// The contents of a shared variable, or with `None` of local memory and of what an unknown pointer reaches.
    Memory(Option<usize>),
    AnyMemory,
}

/// How a value gets into another, from the most direct way on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Copy,
    Arithmetic,
    /// Through the shared or local memory that both addresses seem to name.
    Memory,
    /// It is compared with something that is no constant.
    Comparison,
    /// Through any shared or local memory.
    AnyMemory,
}

pub struct Dataflow<'p> {
    program: &'p Program,
    /// From a source to a target.
    edges: Vec<(Value, Value, Flow)>,
}

impl<'p> Dataflow<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut dataflow = Self { program, edges: Vec::new() };
        dataflow.link_registers();
        dataflow.link_memory();
        dataflow
    }

    pub fn value(&self, step: usize, reg: Reg) -> Value {
        if reg.fixed { Value::Fixed(reg.row) } else { Value::Register(self.program.steps[step].function, reg.row) }
    }

    /// These values, and all that they come from by flows up to `widest`.
    pub fn sources(&self, values: Vec<Value>, widest: Flow) -> FxHashSet<Value> {
        reach(values, self.edges.iter().filter(|edge| edge.2 <= widest).map(|&(from, to, _)| (to, from)))
    }

    /// These values, and all that registers compute from them.
    pub fn derived_from(&self, values: Vec<Value>) -> FxHashSet<Value> {
        let is_in_registers = |edge: &&(Value, Value, Flow)| !matches!(edge.2, Flow::Memory | Flow::AnyMemory);
        reach(values, self.edges.iter().filter(is_in_registers).map(|&(from, to, _)| (from, to)))
    }

    /// The values that are compared with something that is no constant.
    pub fn compared(&self) -> impl Iterator<Item = Value> {
        self.edges.iter().filter(|edge| edge.2 == Flow::Comparison).map(|edge| edge.0)
    }

    fn link(&mut self, step: usize, sources: &[Reg], targets: &[Reg], flow: Flow) {
        for (&from, &to) in sources.iter().cartesian_product(targets) {
            self.edges.push((self.value(step, from), self.value(step, to), flow));
        }
    }

    fn link_registers(&mut self) {
        let (program, variables) = (self.program, self.variables());
        for (index, step) in program.steps.iter().enumerate() {
            match &step.op {
                Op::Compute(compute) if keeps_value(compute) => {
                    self.link(index, &compute.sources[..1], &[compute.target], Flow::Copy)
                }
                Op::Compute(Compute {
                    operation: Operation::Instruction(Family::Compare, ..),
                    sources,
                    target,
                    ..
                }) if sources.iter().take(2).all(|&source| variables.contains(&self.value(index, source))) => {
                    self.link(index, sources, &[*target], Flow::Comparison)
                }
                Op::Compute(compute) => self.link(index, &compute.sources, &[compute.target], Flow::Arithmetic),
                Op::Collective(collective) => {
                    let targets = Vec::from_iter(collective.targets.into_iter().flatten());
                    self.link(index, &collective.sources, &targets, Flow::Arithmetic)
                }
                Op::Barrier(barrier) => barrier
                    .reduction
                    .iter()
                    .for_each(|it| self.link(index, &[it.predicate], &[it.target], Flow::Arithmetic)),
                Op::Call(call) => {
                    let is_callee =
                        |&(function, _): &(usize, _)| !matches!(call.callee, Callee::Direct(it) if it != function);
                    for callee in
                        program.functions.iter().enumerate().filter(is_callee).filter_map(|(_, it)| it.as_ref())
                    {
                        for (&param, &argument) in callee.params.iter().zip(&call.arguments) {
                            self.edges.push((self.value(index, argument), self.value(callee.start, param), Flow::Copy));
                        }
                        for (&result, &returned) in call.results.iter().zip(&callee.returns) {
                            self.edges.push((
                                self.value(callee.start, returned),
                                self.value(index, result),
                                Flow::Copy,
                            ));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// The registers that come from memory, or from a thread's position. A kernel's parameters count as constants.
    fn variables(&self) -> FxHashSet<Value> {
        let (mut origins, mut edges) = (Vec::new(), Vec::new());
        for (index, step) in self.program.steps.iter().enumerate() {
            let value = |&reg: &Reg| self.value(index, reg);
            match &step.op {
                Op::Compute(compute) => {
                    edges.extend(compute.sources.iter().map(|it| (value(it), value(&compute.target))))
                }
                Op::Load(_, targets) => origins.extend(targets.iter().map(value)),
                Op::Atomic(atomic) => origins.extend(atomic.elements.iter().map(|(old, _)| value(old))),
                Op::Collective(collective) => origins.extend(collective.targets.iter().flatten().map(value)),
                Op::Call(call) => origins.extend(call.results.iter().map(value)),
                _ => {}
            }
        }
        for function in self.program.functions.iter().flatten() {
            origins.extend(function.params.iter().map(|&param| self.value(function.start, param)));
        }
        reach(origins, edges.into_iter())
    }

    /// One thread often tells the rest what it has read through shared memory, and a debug build uses local memory.
    fn link_memory(&mut self) {
        let program = self.program;
        let derived_from = |variable: usize| {
            let start = Fixed::Shared(variable);
            let row = program.fixed.iter().position(|fixed| *fixed == start).map(|row| Value::Fixed(row as u32));
            self.derived_from(Vec::from_iter(row))
        };
        let pointers = Vec::from_iter((0..program.shared.len()).map(derived_from));
        for (index, step) in program.steps.iter().enumerate() {
            let (Op::Load(access, registers) | Op::Store(access, registers)) = &step.op else { continue };
            let Address { base, space, .. } = access.address;
            let base = self.value(index, base);
            let named = pointers.iter().positions(|pointers| pointers.contains(&base) && space != Some(Space::Local));
            let named = Some(named.map(Some).collect_vec()).filter(|it| !it.is_empty()).unwrap_or(vec![None]);
            let cells = named
                .into_iter()
                .map(|it| (Value::Memory(it), Flow::Memory))
                .chain([(Value::AnyMemory, Flow::AnyMemory)]);
            for ((cell, flow), &reg) in cells.cartesian_product(registers).filter(|_| space != Some(Space::Global)) {
                let register = self.value(index, reg);
                self.edges.push(if let Op::Load(..) = step.op {
                    (cell, register, flow)
                } else {
                    (register, cell, flow)
                });
            }
        }
    }
}

/// These values, and all that the edges lead to from them.
fn reach(mut pending: Vec<Value>, edges: impl Iterator<Item = (Value, Value)>) -> FxHashSet<Value> {
    let (mut next, mut found) = (FxHashMap::<Value, Vec<Value>>::default(), FxHashSet::default());
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    while let Some(value) = pending.pop() {
        found.insert(value);
        pending.extend(next.remove(&value).unwrap_or_default());
    }
    found
}

/// A move, or a change of an integer's width.
fn keeps_value(compute: &Compute) -> bool {
    match compute.operation {
        Operation::Copy | Operation::Extract { .. } => true,
        Operation::Instruction(Family::Convert, ..) => compute.semantics.propagation == Propagation::Moves(1),
        _ => false,
    }
}
