//! CUDA files as their authors wrote them: either compiler, any toolkit, and no declarations.

mod builds;
mod changes;
mod lines;
mod mistakes;
mod new;
mod toolkits;

use crate::common::{Project, Report, vyre_script};

/// Kernel `k` of `k.cu` must store 7 to `out`.
fn suite(options: &str) -> String {
    format!(
        r#"test("k", || check(launch(cuda("k.cu", "k", #{{ {options} }}), #{{ out: empty(I32, 1) }}, #{{ workgroup: 1 }}), #{{ expect: #{{ out: [7] }} }}));"#
    )
}

/// A kernel that stores `value`, after these lines.
fn kernel(before: &str, value: &str) -> String {
    format!("{before}\n__global__ void k(int* out) {{ *out = {value}; }}\n")
}

fn project(options: &str, source: &str) -> Project {
    Project::new(&[("scripts/a.rhai", &suite(options)), ("scripts/k.cu", source)])
}

fn run(project: &Project) -> Report {
    project.run(&["run", "--paths", "emulator"])
}

const COMPILERS: [&str; 2] = [r#"compiler: "nvrtc""#, r#"compiler: "nvcc""#];

fn run_the_suites(args: &[&str]) {
    let report = Report::of(vyre_script().args(["run", "tests/foreign/sources"]).args(args)).exits(0);
    assert!(report.summary()["skipped"] == 0 && report.summary()["passed"].as_u64() >= Some(26), "{}", report.text);
}

#[test]
#[ignore = "slow"]
fn slow_every_kind_of_file_and_of_parameter_runs_on_the_emulator() {
    run_the_suites(&["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn they_run_on_the_gpu_too() {
    run_the_suites(&["--require-gpu"]);
}
