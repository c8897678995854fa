//! Checked memory, and the findings that it makes. `docs/memory-model.md` states the rules.
//!
//! Nothing here knows an instruction set or a script. Races are found in three layers.
//!
//! 1. The reference and the emulator tell `memory` what the code says, in the words of `operation`.
//! 2. `order` keeps the causality order of the PTX memory model, and `shadow` finds the conflicts that it leaves unordered.
//!    `model` states the same with plain vector clocks, and the two are held to each other on random programs.
//! 3. `idioms` excuses some of those conflicts, and gives the others their reason. `race` puts those in the `log`.
//!
//! `passes` runs a launch, and runs it again in more detail if it shows a conflict. `schedule` gives workgroups their turns.

mod access;
mod buffer;
mod deadline;
mod fault;
mod idioms;
mod launch;
mod log;
mod memory;
#[cfg(test)]
mod model;
mod operation;
mod order;
mod pass;
mod passes;
mod race;
mod region;
mod schedule;
mod shadow;

pub use buffer::Buffer;
pub use deadline::Deadline;
pub use fault::{Fault, Site};
pub use idioms::IdiomCounts;
pub use launch::{Allocation, Arg, Argument, Launch, Options};
pub use memory::{Loaded, Memory, Workgroup};
pub use operation::{Access, Fence, Purpose, RegionId, Scope, Strength};
pub use order::Address;
pub use passes::{End, KernelTraits, Outcome};
pub use region::Region;
pub use schedule::{Pause, Schedule, TargetGpu};
