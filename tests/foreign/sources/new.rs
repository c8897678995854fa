//! `vyre-script new` on CUDA files.

use crate::common::{Project, holds, printed};

fn project() -> Project {
    Project::new(&[
        ("src/program.cu", include_str!("program.cu")),
        ("src/reduce.cuh", include_str!("reduce.cuh")),
        ("src/pointers.cu", include_str!("pointers.cu")),
    ])
}

#[test]
fn it_lists_a_files_kernels() {
    let listed = printed(project().command().args(["new", "src/program.cu"]), 0);
    holds(&listed, &["hidden\n", "unused\n", "ops::fill(float*)\n", "rms<int BLOCK, class T = half>\n"]);
}

#[test]
fn it_writes_suites_that_run_and_leave_the_expected_values_to_the_user() {
    let project = project();
    let pointers = ["halve", "combine", "batched", "total", "kinds", "wide"].map(|name| ("src/pointers.cu", name));
    for (file, kernel) in pointers.into_iter().chain([("src/program.cu", "rms<128>")]) {
        holds(&printed(project.command().args(["new", file, kernel]), 0), &["wrote scripts/"]);
    }
    holds(&project.read("scripts/rms.rhai"), &["gain:", "eps:", "// int d"]);
    let report = project.run(&["run", "--paths", "emulator"]).exits(0);
    assert_eq!((report.names("passed").len(), report.names("skipped").len()), (7, 7));
}

#[test]
fn it_overwrites_nothing_and_says_what_is_wrong() {
    let project = project();
    project.write("scripts/halve.rhai", "mine");
    let new = |args: &[&str]| printed(project.command().arg("new").args(args), 2);
    holds(&new(&["src/pointers.cu", "halve"]), &["exists", "--out"]);
    assert_eq!(project.read("scripts/halve.rhai"), "mine");
    holds(&new(&["src/pointers.cu", "half"]), &["use one of: halve"]);
    holds(&new(&["absent.cu"]), &["absent.cu", "Fix:"]);
}

#[test]
fn a_starter_takes_the_files_own_workgroup_and_passes_no_placeholder() {
    let source = "#define BLOCK_SIZE 16
        __global__ void k(int *y, int n) { __shared__ int t[BLOCK_SIZE]; t[threadIdx.x] = 0; y[threadIdx.x] = t[threadIdx.x]; }
        __global__ void flat(int *y) { y[threadIdx.y * 16 + threadIdx.x] = 0; }";
    let project = Project::new(&[("theirs/k.cu", source), ("ours/README", "")]);
    let within = |words: &[&str], code| printed(project.command().current_dir(project.path("ours")).args(words), code);
    ["k", "flat"].into_iter().for_each(|kernel| _ = within(&["new", "../theirs/k.cu", kernel], 0));
    holds(&project.read("ours/scripts/flat.rhai"), &["workgroup: [16, 16"]);
    let suite = project.read("ours/scripts/k.rhai");
    holds(&suite, &["\"../../theirs/k.cu\"", "workgroup: 16 ", "n: n,"]);
    project.write("ours/scripts/k.rhai", suite.replace("skip(", "print("));
    holds(&within(&["run", "scripts/k.rhai"], 1), &["mismatch", "1 passed"]);
}

#[test]
fn a_starter_takes_the_files_launch_and_tells_of_a_fault_that_its_sizes_hide() {
    let source = "const int ROWS = 2;
        __global__ void k(int *y, int n) { if (n > 100) y[0] = threadIdx.x + threadIdx.y; }
        void host() { dim3 grid(1), block(32, ROWS); }";
    let printed = Project::new(&[("k.cu", source)]).exits(0, "new k.cu k --out -");
    holds(&printed, &["workgroup: [32, 2", "may be a real fault, race"]);
}
