//! Expected values, tolerances and warnings.

mod mismatches;
mod python;
mod warnings;

use crate::common::{Report, vyre_script, with_python_packages};

fn passes(suite: &str, options: &[&str]) {
    let mut command = with_python_packages(vyre_script());
    let report =
        Report::of(command.args(["run", "--strict", "--allow-exec", &format!("tests/expected/{suite}")]).args(options));
    assert_eq!(report.exits(0).summary()["skipped"], 0);
}

#[test]
fn tensors_do_as_numpy_does() {
    passes("tensors.rhai", &[]);
}

#[test]
fn the_oracles_agree_with_plain_loops() {
    passes("oracles.rhai", &[]);
}

#[test]
fn each_check_fails_a_wrong_kernel_and_passes_a_right_one() {
    passes("checks.rhai", &["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn they_do_on_the_gpu_too() {
    passes("checks.rhai", &["--require-gpu"]);
}
