//! aprender-gpu's kernels, which `emit/` writes as PTX, against the formulas in `suite.rhai`.

use crate::common::{Project, ROOT, kept};
use std::process::Command;

fn run(args: &[&str]) {
    let (project, target) = (Project::of(include_str!("suite.rhai")), kept("aprender"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--locked", "--target-dir"]).arg(target).arg("--").arg(project.path("scripts"));
    assert!(cargo.current_dir(format!("{ROOT}/tests/foreign/aprender/emit")).status().unwrap().success());
    assert_eq!(project.run(&[&["run"], args].concat()).exits(0).summary()["skipped"], 0);
}

#[test]
#[ignore = "slow"]
fn slow_the_right_kernels_pass_and_the_faulty_are_caught() {
    run(&["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees() {
    run(&["--require-gpu"]);
}
