//! Turns a run's events into text for people, and into JSON lines for programs.

mod finding;
mod json;
mod terminal;

pub use finding::{Severity, render};
pub use json::Json;
pub use terminal::Terminal;
