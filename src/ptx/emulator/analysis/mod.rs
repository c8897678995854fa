//! Looks at a decoded kernel as a whole, to tell the sanitizer what no single instruction says, and to run it sooner.

mod dataflow;
mod local_arrays;
mod purposes;
mod rows;

pub use local_arrays::{LocalVariable, split_frames};
pub use purposes::state_purposes;
pub use rows::{each_register, place_rows};
