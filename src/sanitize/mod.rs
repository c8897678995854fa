//! Checked memory, and the findings that it makes.
//!
//! The reference and the emulator report every access and every synchronization here. Nothing
//! here knows an operation, an instruction set or a script.

mod buffer;
mod clock;
mod finding;
mod history;
mod knowledge;
mod launch;
mod memory;
mod region;

pub use buffer::Buffer;
pub use clock::Scope;
pub use finding::{Fault, Finding, Kind, Site};
pub use history::Strength;
pub use launch::{Arg, Deadline, Launch, Pause, Workgroup};
pub use memory::{Access, Group, Memory, RegionId};
pub use region::Region;
