//! Runs a launch on each path, and judges what they answer.
//!
//! Each part uses only those before it: a `kernel` with its arguments makes a `launch`, which the `engines` run. Their
//! answers go to `compare`, and `blame` looks into a mismatch. The `checker` takes one test's checks through all that.
//! Nothing here knows Rhai, or how a verdict is shown.

mod blame;
mod checker;
mod compare;
mod context;
mod engines;
mod failure;
mod golden;
mod kernel;
mod launch;
mod path;
mod sanitizer;

pub use checker::{
    Case, Checker, Expectations, GoldenTest, Interceptor, MAX_WAITING_BYTES, Oracle, Probing, Wanted, as_expected,
    loosened_integers, vacuity,
};
pub use compare::{Mismatch, describe_difference};
pub use context::{CheckContext, Tally};
pub use engines::{Handle, Outputs, Resident, StartedRun};
pub use failure::{Checked, Failure};
pub use golden::{Golden, GoldenError, Origin, Recording};
pub use kernel::{
    BackendKernel, Code, EntryModule, Field, Foreign, Form, Given, Holder, Kernel, Layout, POINTER_BYTES,
    SharedDependencies, Unit, UnitSource, lint_cuda, lint_ptx,
};
pub use launch::{Binding, Constant, Invocation, LaunchOptions, Run, no_such_buffer, require_shape};
pub use path::Path;
pub use sanitizer::SanitizerSettings;
