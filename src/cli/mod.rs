//! The commands: each turns its options into a plan, a reporter and an exit code.
//!
//! `error`, `options`, `config` and `reports` serve the commands. `dispatch` calls the commands, and only `harness`
//! uses it.

mod config;
mod dispatch;
mod docs;
mod doctor;
mod emit;
mod error;
mod exec;
mod fuzz;
mod harness;
mod init;
mod lint;
mod new;
mod options;
mod probe;
mod reports;
mod run;
mod sweep;

pub use dispatch::main;
pub use harness::Harness;
