//! Typed, structured programs that remember where in a script each statement was written.
//!
//! Knows nothing of Rhai, nor of how a program is run or compiled.

mod build;
mod dependence;
mod edit;
mod op;
mod print;
mod program;
mod signature;
mod validate;

pub use build::Builder;
pub use edit::Editor;
pub use op::{AtomicOp, Op, ResultKind, ShuffleMode, WarpOp};
pub(crate) use op::{float_only, integer_only};
pub use program::*;
pub use signature::{Param, Role, Signature};
pub use validate::Validated;
