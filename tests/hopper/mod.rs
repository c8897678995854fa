//! Hopper's asynchronous instructions, clusters and dependent launches, and the heap, the stack and images.

use crate::common::{Report, vyre_script};

const SUITES: [&str; 2] = ["tests/hopper/gemm.rhai", "tests/hopper/kernels.rhai"];
/// To record it again, run the suite on a GPU with `--paths direct --golden-lanes 0 --record-golden` and a new file.
const RECORDED: [&str; 3] = ["tests/hopper/recorded.rhai", "--golden", "tests/hopper/h100.golden.jsonl"];

fn passes(arguments: &[&str], options: &[&str]) {
    let report = Report::of(vyre_script().arg("run").args(arguments).args(options));
    assert_eq!(report.exits(0).summary()["skipped"], 0);
}

#[test]
fn each_guilty_kernel_gets_its_finding_and_each_twin_passes() {
    passes(&SUITES, &["--strict", "--paths", "emulator"]);
}

#[test]
fn the_emulator_gives_the_recorded_bits() {
    passes(&RECORDED, &["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees() {
    passes(&SUITES, &["--strict", "--require-gpu"]);
    passes(&RECORDED, &["--require-gpu"]);
}
