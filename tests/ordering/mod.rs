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

#[test]
fn no_shortcut_hides_a_race_on_one_core_or_on_several() {
    for [jobs, filter] in [["1", ""], ["4", "written late"], ["4", "long workgroups"]] {
        let options = ["--paths", "emulator", "--jobs", jobs, "--filter", filter];
        let report = Report::of(vyre_script().args(["run", "--strict", "tests/ordering/shortcuts.rhai"]).args(options));
        assert_eq!(report.exits(0).summary()["passed"], if filter.is_empty() { 7 } else { 1 });
    }
}
