//! Running a workgroup's threads side by side: masks, registers as rows, and vector loops.
//!
//! The reference and the emulator are both built on this. It knows no operation: each of them brings
//! its own functions to apply.

mod geometry;
mod mask;
mod rows;
pub mod transfer;
mod vector;

pub use geometry::{Geometry, Space, Thread, WARP, WARPGROUP};
pub use mask::{Active, Mask};
pub use rows::Rows;
pub use vector::{LaneFn, add_to_each, all_lie_in, binary, halves, map1, quaternary, ternary, unary};

pub(crate) use vector::for_each_processor;
