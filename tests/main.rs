//! Tests of the binary, as users run it. Those that need a GPU are marked `#[ignore]`.

mod common;
mod foreign;
mod manual;
mod probe;
mod suites;
mod trust;
mod workflow;
