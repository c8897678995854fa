//! Kernels from Triton and `torch.compile`, against what they gave on an H100 or an H200. `record/` wrote `recorded/`.

mod source;

use crate::common::{Report, vyre_script};

fn run(args: &[&str]) {
    let report = Report::of(vyre_script().args(["run", "tests/foreign/triton/recorded"]).args(args)).exits(0);
    assert!(report.summary()["passed"].as_u64() >= Some(19), "{}", report.text);
}

#[test]
fn the_emulator_gives_the_recorded_answers() {
    run(&["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_gives_them_too() {
    run(&["--require-gpu"]);
}
