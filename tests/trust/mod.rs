//! No false pass, no hang and no crash, whatever scripts, kernels and the machine do.

mod cache;
mod choosing;
mod driver;
mod files;
mod gpu;
mod growth;
mod limits;
mod mistakes;
mod processes;
mod script_fuzz;
mod watch;

/// A test that passes.
const GOOD: &str = r#"test("good", || check(elementwise("add", [iota(U32, 64), iota(U32, 64)])));"#;
