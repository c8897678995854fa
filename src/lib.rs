//! Tests GPU kernels from short Rhai scripts, with or without a GPU.
//!
//! Most users want the `vyre-script` command. [`Harness`] runs suites under `cargo test`, with functions written in Rust.
//!
//! Each module uses only those that come before it in `docs/internals/architecture.md`.

#![deny(missing_docs)]

mod array;
mod backend;
mod base;
mod check;
mod cli;
mod codegen;
mod data;
mod device;
mod finding;
mod frontend;
mod ir;
mod lanes;
mod probe;
mod ptx;
mod reference;
mod report;
mod runner;
mod sanitize;
mod script;
mod standin;

pub use cli::{Harness, main};
pub use script::Value;
