//! Tests GPU kernels from short Rhai scripts, with or without a GPU.
//!
//! Each module uses only those that come before it in `docs/architecture.md`.

mod check;
mod cli;
mod codegen;
mod data;
mod device;
mod ir;
mod lanes;
mod ptx;
mod reference;
mod report;
mod runner;
mod sanitize;
mod script;

pub use cli::main;
