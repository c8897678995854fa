//! Checked memory, and the findings that it makes. `docs/reference/memory-model.md` states the rules.
//!
//! Nothing here knows an instruction set or a script. Races are found in three layers.
//!
//! 1. The reference and the emulator tell `memory` what the code says, in the words of `operation`. `whole` takes the
//!    loads and stores that plainly have no finding, and `access` goes through the others lane by lane.
//! 2. `order` keeps the causality order of the PTX memory model, and `shadow` finds the conflicts that it leaves unordered.
//!    `model` states the same with plain vector clocks, and the two are held to each other on random programs.
//! 3. `idioms` excuses some of those conflicts, and gives the others their reason. `race` puts those in the `log`.
//!
//! `asynchronous`, `bulk`, `cluster` and `overlap` are the parts of that memory which Hopper's instructions need.
//!
//! `passes` runs a launch, and runs it again in more detail if it shows a conflict. `schedule` gives workgroups their turns.
//! `touch` sums up what a launch has accessed.

mod access;
mod asynchronous;
mod buffer;
mod bulk;
mod cluster;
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
mod overlap;
mod pass;
mod passes;
mod race;
mod region;
mod schedule;
mod shadow;
mod touch;
mod whole;

pub use buffer::Buffer;
pub use bulk::Span;
pub use deadline::Deadline;
pub use fault::{Fault, Site};
pub use idioms::IdiomCounts;
pub use launch::{Allocation, Arg, Argument, Launch, Options, Pointer};
pub use memory::{Loaded, Memory, Workgroup};
pub use operation::{Access, AsyncOp, Fence, Proxy, Purpose, RegionId, Scope, Strength};
pub use order::{Address, Wait};
pub use overlap::{Footprint, Overlap};
pub use passes::{End, KernelTraits, Outcome};
pub use region::Region;
pub use schedule::{Pause, Schedule, TargetGpu};
pub use touch::{Touch, extend_runs};
