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

#[test]
fn inline_assembly_of_several_lines_stays_at_its_own_line() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"k.py\"
        .visible .entry k(.param .u64 x) { .reg .b32 %r; .reg .b64 %rd;
        ld.param.u64 %rd, [x];
        .loc 1 1 1
        // begin inline asm
        .loc 1 1 1
        mov.u32 %r, 0;
        .loc 1 2 1
        ld.global.b32 %r, [%rd + READ];
        // end inline asm
        .loc 1 3 1
        st.global.b32 [%rd + WRITE], %r; ret; }";
    let test =
        r#"test("t", || sanitize(launch(ptx("k.ptx", "k", #{ workgroup: 1 }, || inout("x", I32, 1)), #{ x: [0] })));"#;
    for (read, write, line) in [("4", "0", 1), ("0", "4", 3)] {
        let ptx = ptx.replace("READ", read).replace("WRITE", write);
        let project = Project::new(&[
            ("scripts/k.ptx", &ptx),
            ("scripts/k.py", "load\nother\nstore\n"),
            ("scripts/a.rhai", test),
        ]);
        assert_finding(project.run(&["run"]).exits(1).finding(), "out-of-bounds", ("k.py", line), &[]);
    }
}
