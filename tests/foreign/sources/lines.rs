//! Findings and probes point at the line that the user wrote, however the PTX came about.

use super::run;
use crate::common::{Project, assert_finding, holds, printed, toolkit};
use std::process::Command;

/// The access is in a toolkit's header, inlined into the user's header, inlined into the kernel.
const HEADER: &str = "#include <cuda_fp16.h>
__device__ inline void bump(int* at) {
    atomicAdd(at, 1);
}";
const SOURCE: &str = "#include \"bump.cuh\"
template <unsigned STEP> __global__ void count(int* out, int n) {
    if (threadIdx.x < n)
        bump(out + threadIdx.x * STEP);
}
template __global__ void count<2>(int*, int);
int main() {}";

/// The same kernel from its source, and from PTX that a build has left in another folder.
fn projects(len: usize) -> [Project; 2] {
    let declared = format!(r#"ptx("../k.ptx", "count<2>", || {{ inout("out", I32, {len}); param("n", I32); }})"#);
    [r#"cuda("../src/k.cu", "count<2>")"#, &declared].map(|kernel| {
        let project = Project::of(&format!(
            r#"test("t", || {{
                let run = launch({kernel}, #{{ out: zeros(I32, {len}), n: 4 }}, #{{ grid: 1, workgroup: 4 }});
                check(run, #{{ expect: #{{ out: 1 - iota(I32, {len}) % 2 }} }});
            }});"#
        ));
        project.write("build/src/k.cu", SOURCE);
        project.write("build/src/bump.cuh", HEADER);
        let mut nvcc = Command::new(toolkit().join("bin/nvcc"));
        printed(nvcc.current_dir(project.path("")).args(["-ptx", "-lineinfo", "build/src/k.cu"]), 0);
        std::fs::rename(project.path("build/src"), project.path("src")).unwrap();
        project
    })
}

#[test]
fn a_finding_is_at_the_innermost_line_that_is_the_users() {
    for project in projects(6) {
        assert_finding(run(&project).exits(1).finding(), "out-of-bounds", ("src/bump.cuh", 3), &["out[6]"]);
    }
}

#[test]
#[ignore = "slow"]
fn slow_mutants_and_missed_branches_are_at_the_users_lines() {
    for project in projects(8) {
        let mutated = project.run(&["mutate"]).exits(1);
        let is_in_source = |mutant: &&serde_json::Value| !mutant["file"].as_str().unwrap().ends_with(".ptx");
        assert!(mutated.all("mutant").iter().all(is_in_source), "{}", mutated.text);
        holds(&mutated.text, &["src/k.cu:3"]);
        holds(&project.run(&["coverage"]).exits(0).text, &["src/k.cu:3", "count<2>"]);
    }
}

#[test]
fn ptx_whose_source_is_gone_is_shown_itself() {
    let [_, project] = projects(6);
    std::fs::remove_dir_all(project.path("src")).unwrap();
    assert_eq!(run(&project).exits(1).finding()["file"], "k.ptx");
}

#[test]
fn a_shrunk_test_keeps_the_short_form_and_passes_once_the_kernel_is_mended() {
    let project = Project::of(
        r#"test("t", || {
            let x = iota(F32, 500);
            let given = #{ from: #{ at: x, len: 500 }, same: alias("from.at"), bias: (), y: empty(F32, 500) };
            check(launch(cuda("k.cu", "k"), given, #{ workgroup: 64 }), #{ expect: #{ y: x + x } });
        });"#,
    );
    let source = "struct Span { int len; const float* at; };
        __global__ void k(Span from, const float* same, const float* bias, float* y) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < from.len) y[i] = from.at[i] + (same[i] == 77 ? 0 : same[i]) + (bias ? *bias : 0);
        }";
    project.write("scripts/k.cu", source);
    project.run(&["shrink", "scripts/a.rhai", "--paths", "emulator", "--out", "small.rhai"]).exits(0);
    holds(&project.read("small.rhai"), &["alias(\"from.at\")", "bias: ()", "77"]);
    let small = || project.run(&["run", "small.rhai", "--paths", "emulator"]);
    assert_eq!(small().exits(1).finding()["kind"], "mismatch");
    project.write("scripts/k.cu", source.replace("== 77", "== -1"));
    small().exits(0);
}
