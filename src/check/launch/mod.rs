//! What to run: launches, with their names resolved to buffers.

mod invocation;
mod run;
mod selection;
mod step;

pub use invocation::{Binding, Invocation, LaunchOptions};
pub use run::{Run, RunBuffer};
pub use selection::{Part, Pieces, Selection, require_within};
pub use step::{Request, Step, StoredPointer, no_such_buffer, require_shape};
