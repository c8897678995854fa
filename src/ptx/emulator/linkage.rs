//! A module of a whole program, whose variables and functions have the same addresses for every kernel.

use super::{address, decode};
use crate::ptx::{Symbol, Variable};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Linkage {
    /// The address of each `.global` and `.const` variable, by its place among the module's. They are buffers of the launch.
    pub variables: FxHashMap<usize, u64>,
    /// The program's functions are numbered through, and this is the number of the module's first.
    pub first_function: usize,
}

impl Linkage {
    /// The first bytes of a variable; the rest are zero. `None` if it names something that has no address.
    pub fn initial_bytes(&self, variable: &Variable) -> Option<Vec<u8>> {
        decode::initial_bytes(variable, |symbol| match symbol {
            Symbol::Variable(id, _) => self.variables.get(&id.0).copied(),
            Symbol::Function(index) => Some(address::of_function(self.first_function + index)),
            _ => None,
        })
    }
}
