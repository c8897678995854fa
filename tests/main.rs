//! Tests of the binary, as users run it. Those that need a GPU are marked `#[ignore]`.

mod backend;
mod common;
mod exec;
mod expected;
mod foreign;
mod hopper;
mod layers;
mod manual;
mod ordering;
mod probe;
mod snapshots;
mod suites;
mod trust;
mod workflow;
