//! Checked memory, and the findings that it makes.
//!
//! The reference and the emulator report every access and every synchronization here. Nothing
//! here knows an operation, an instruction set or a script.

mod buffer;
mod clock;
mod deadline;
mod fault;
mod history;
mod knowledge;
mod launch;
mod memory;
mod region;
mod spread;
mod stamps;
mod visit;

pub use buffer::Buffer;
pub use clock::Scope;
pub use deadline::Deadline;
pub use fault::{Fault, Site};
pub use history::Strength;
pub use launch::{Allocation, Arg, Argument, Launch, Pause, Workgroup};
pub use memory::{Access, Group, Memory, RegionId};
pub use region::Region;
