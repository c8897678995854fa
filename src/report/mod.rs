//! Turns a run's events into text for people, JSON lines, JUnit XML and an HTML page.
//!
//! Events become records first, so that `merge` makes the same reports from files as a run does.

mod destination;
mod finding;
mod html;
mod json;
mod junit;
mod merge;
pub mod probe;
mod progress;
mod record;
mod recorder;
mod reporter;
mod results;
mod terminal;
pub mod words;

pub use destination::{Destination, DestinationError, Format};
pub use finding::{Severity, render};
pub use json::Json;
pub use merge::{MergeError, Merged};
pub use recorder::Recorder;
pub use reporter::Reporter;
