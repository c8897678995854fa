//! The commands that look for faults and explain them, each on a guilty case and its innocent twin.

mod blame;
mod coverage;
mod fuzz;
mod mutate;
mod properties;
mod shrink;
mod sweep;

use crate::common::{Project, ROOT};
use std::fs;

/// A project of one suite, with a copy of one of the repository's kernels beside it.
fn with_kernel(suite: &str, kernel: &str) -> Project {
    let project = Project::of(suite);
    project.write(&format!("scripts/{kernel}"), fs::read(format!("{ROOT}/kernels/{kernel}")).unwrap());
    project
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
