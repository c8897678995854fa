//! Checked memory, and the findings that it makes.
//!
//! The reference and the emulator report every access and every synchronization here. Nothing
//! here knows an operation, an instruction set or a script.
//!
//! Start at `schedule`, and go on to `memory`, which is what an engine calls, and `access`. `history` is the shadow memory,
//! `clock` and `happens_before` order the accesses, and `spread` runs a grid on several cores.

mod access;
mod buffer;
mod clock;
mod deadline;
mod epochs;
mod fault;
mod happens_before;
mod history;
mod launch;
mod memory;
mod region;
mod schedule;
mod spread;

pub use buffer::Buffer;
pub use clock::Scope;
pub use deadline::Deadline;
pub use fault::{Fault, Site};
pub use history::Strength;
pub use launch::{Allocation, Arg, Argument, Launch};
pub use memory::{Access, Loaded, Memory, Pause, RegionId, Workgroup};
pub use region::Region;
