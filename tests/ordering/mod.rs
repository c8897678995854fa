//! The sanitizer: its memory model, its other schedules, deadlocks, and what it says of each finding.

mod litmus;
mod reports;

use crate::common::{Report, vyre_script};

fn passes(options: &[&str]) {
    let report = Report::of(vyre_script().args(["run", "--strict", "tests/ordering/kernels.rhai"]).args(options));
    assert_eq!(report.exits(0).summary()["skipped"], 0);
}

#[test]
fn each_guilty_kernel_gets_its_finding_and_each_twin_passes() {
    passes(&["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_twins_pass_on_the_gpu() {
    passes(&["--require-gpu"]);
}
