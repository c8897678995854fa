//! What to run: launches, with their names resolved to buffers.
//!
//! An [`Invocation`] is one launch by names, a [`Step`] is that launch resolved, and a [`Run`] is steps with their buffers.

mod invocation;
mod run;
mod selection;
mod step;

pub use invocation::{Binding, Constant, Invocation, LaunchOptions};
pub use run::{Run, RunBuffer};
pub use selection::{Part, Pieces, Selection, require_within};
pub use step::{Request, Step, no_such_buffer, require_shape};
