//! The project's own suites, on every path.

use crate::common::{Report, ptxas, vyre_script};
use serde_json::json;
use std::process::Command;

fn run(args: &[&str]) -> Report {
    Report::of(vyre_script().args(["run", "--strict"]).args(args)).exits(0)
}

#[test]
fn all_pass_on_the_emulator() {
    assert_eq!(run(&["--paths", "emulator"]).summary()["paths"][0], "emulator");
}

#[test]
fn all_pass_through_nvrtc() {
    assert!(
        run(&["--paths", "emulator-nvrtc"]).summary()["paths"].as_array().unwrap().contains(&json!("emulator-nvrtc"))
    );
}

#[test]
fn ptxas_accepts_every_generated_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let emitted = vyre_script().args(["emit", "--as", "ptx", "--out"]).arg(folder.path()).output().unwrap();
    assert!(emitted.status.success(), "{}", String::from_utf8_lossy(&emitted.stderr));
    let files = String::from_utf8(emitted.stdout).unwrap();
    assert!(files.lines().count() > 800);
    for file in files.lines() {
        let assembled = Command::new(ptxas()).args(["-arch=sm_90", "-O0", "-o", "/dev/null", file]).output().unwrap();
        assert!(assembled.status.success(), "{}", String::from_utf8_lossy(&assembled.stderr));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn all_pass_on_the_gpu() {
    assert_eq!(run(&["--require-gpu"]).summary()["skipped"], 0);
}

#[test]
#[ignore = "needs a GPU"]
fn the_f32_matrix_compares_every_lane_on_both_gpu_paths() {
    for mode in ["ftz=false", "ftz=true"] {
        let report = run(&["scripts/f32_matrix.rhai", "--require-gpu", "--filter", mode]);
        assert_eq!((&report.summary()["passed"], &report.summary()["lanes"]), (&json!(22), &json!(22_528)));
    }
}
