//! Which registers a register's value may come from, anywhere in the kernel and across calls.

use crate::ptx::emulator::code::{Call, Callee, Program, Reg};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function, and a row of its frame.
pub type Value = (usize, u32);

pub struct Dataflow {
    /// The function of each step.
    owners: Vec<usize>,
    links: FxHashMap<Value, Vec<Value>>,
}

impl Dataflow {
    pub fn new(program: &Program) -> Self {
        Self { owners: program.steps.iter().map(|step| step.function).collect(), links: FxHashMap::default() }
    }

    pub fn value(&self, step: usize, reg: Reg) -> Value {
        (self.owners[step], if reg.fixed { u32::MAX } else { reg.row })
    }

    pub fn link(&mut self, to: Value, from: Value) {
        self.links.entry(to).or_default().push(from);
    }

    pub fn link_call(&mut self, program: &Program, step: usize, call: &Call) {
        let Callee::Direct(callee) = call.callee else { return };
        let Some(callee) = &program.functions[callee] else { return };
        for (&param, &argument) in callee.params.iter().zip(&call.arguments) {
            self.link(self.value(callee.start, param), self.value(step, argument));
        }
        for (&result, &returned) in call.results.iter().zip(&callee.returns) {
            self.link(self.value(step, result), self.value(callee.start, returned));
        }
    }

    /// These values, and all that they come from.
    pub fn trace(&mut self, mut pending: Vec<Value>) -> FxHashSet<Value> {
        let mut found = FxHashSet::default();
        while let Some(value) = pending.pop() {
            found.insert(value);
            pending.extend(self.links.remove(&value).unwrap_or_default());
        }
        found
    }
}
