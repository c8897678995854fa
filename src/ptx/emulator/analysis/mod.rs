//! Looks at a decoded kernel as a whole, to tell the sanitizer what no single instruction says.

mod dataflow;
mod local_arrays;
mod purposes;

pub use local_arrays::{LocalVariable, split_frames};
pub use purposes::state_purposes;
