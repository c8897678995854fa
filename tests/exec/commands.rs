//! The command that `exec` runs: its builds, its children, its end, and what cannot work.

use super::{built, exec, exec_in, usual};
use crate::common::{Project, ROOT, holds, printed, signal, toolkit};
use rustix::process::Signal;
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

const EXAMPLE: &str = "kernels/row_sums.cu";

fn with_nvcc(project: &Project) -> std::process::Command {
    let mut command = project.command();
    command.env("PATH", format!("{}:{}", toolkit().join("bin").display(), std::env::var("PATH").unwrap()));
    command
}

#[test]
fn the_commands_of_the_manual_work() {
    let project = Project::new(&[(EXAMPLE, include_str!("../../kernels/row_sums.cu"))]);
    let blocks = include_str!("../../docs/guides/programs.md")
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let mut all = String::new();
    for line in blocks.flat_map(str::lines) {
        let words = shlex::split(line.strip_prefix("vyre-script ").unwrap()).unwrap();
        all += &printed(with_nvcc(&project).args(&words).args((words[0] == "run").then_some("--paths=emulator")), 0);
    }
    holds(&all, &["0 wrong sums\n", "1 launch on the emulator", "Recorded 1 test in", "200 lanes compared"]);
}

#[test]
fn make_builds_with_the_shared_runtime_and_each_launch_of_each_child_is_a_test() {
    let makefile = format!("test: sums\n\t./sums && ./sums\nsums:\n\tnvcc -cudart static {ROOT}/{EXAMPLE} -o sums\n");
    let project = Project::new(&[("Makefile", &makefile)]);
    let report = exec(with_nvcc(&project), &["--junit", "a.xml", "--html", "a.html"], &["make", "test"]).exits(0);
    assert_eq!(report.names("passed"), ["sum_rows", "sum_rows"]);
    holds(&project.read("a.xml"), &[r#"tests="2""#, r#"<testcase name="sum_rows""#]);
    holds(&project.read("a.html"), &["sum_rows", "2 launches on the emulator"]);
}

#[test]
fn the_exit_code_tells_a_failed_command_from_one_with_no_kernel() {
    let (project, program) = (Project::new(&[]), usual(EXAMPLE));
    let shell =
        |script: &str| exec(project.command(), &["--junit", "a.xml"], &["sh", "-c", script, program.to_str().unwrap()]);
    holds(&shell("true").exits(2).text, &["No kernel ran."]);
    holds(&shell("$0; kill -SEGV $$").exits(1).text, &["1 passed", "the signal SIGSEGV ended it"]);
    assert_eq!(shell("$0; exit 3").exits(1).summary()["command"]["code"], 3);
    holds(&project.read("a.xml"), &[r#"errors="1""#, "exit code 3"]);
    // A finding counts though the script hides its program's failure.
    let guilty = format!("{} overrun 1; true", usual("tests/exec/findings.cu").display());
    shell(&guilty).exits(1);
    holds(&printed(project.command().args(["exec", "--", "./none"]), 2), &["cannot start ./none", "Fix:"]);
}

#[test]
fn ctrl_c_ends_the_command_and_still_gives_a_summary() {
    let (project, program) = (Project::new(&[]), usual(EXAMPLE));
    let mut command = project.command();
    command.args(["exec", "--json", "-", "--", "sh", "-c", "$0; exec sleep 1000"]).arg(program);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    events.find(|event| event.contains("sum_rows")).unwrap();
    signal(child.id(), Signal::INT);
    holds(&events.last().unwrap(), &[r#""stopped":"interrupted""#]);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let project = Project::new(&[
        ("calls.c", "int cuGetExportTable(); void start() { cuGetExportTable(); }"),
        ("main.c", "void start(); int main() { start(); }"),
    ]);
    let refusal = |report: crate::common::Report, words: &[&str]| {
        assert_eq!(report.finding()["kind"], "unsupported");
        holds(report.exits(1).finding()["message"].as_str().unwrap(), words);
    };
    let mut nvcc = std::process::Command::new(toolkit().join("bin/nvcc"));
    printed(
        nvcc.arg(format!("{ROOT}/{EXAMPLE}"))
            .arg("-L")
            .arg(toolkit().join("lib"))
            .arg("-o")
            .arg(project.path("static")),
        0,
    );
    refusal(
        exec_in(&project, &[], &project.path("static"), &[]),
        &["static has the CUDA runtime linked statically", "-cudart shared"],
    );
    // CMake runs such a program to look for a GPU, and that is no test of the user's.
    let probe = project.path("CMakeDetermineCompilerABI_CUDA.bin");
    std::fs::rename(project.path("static"), &probe).unwrap();
    assert_eq!(exec_in(&project, &[], &probe, &[]).summary()["failed"], 0);
    let machine_code = built(EXAMPLE, &["-gencode=arch=compute_90,code=sm_90"]);
    let report = exec_in(&project, &[], &machine_code, &[]);
    assert_eq!(report.names("failed"), ["sum_rows"]);
    refusal(report, &["`sum_rows` has no PTX", "-arch=sm_90"]);
    exec_in(&project, &[], &built(EXAMPLE, &["-arch=native", "-G", "-Werror=all-warnings"]), &[]).exits(0);
    // The real cuBLAS is too large to fetch. This one does what it does first.
    let script = "cc -shared -fPIC calls.c -lcuda -o libcublas.so.13 && cc main.c ./libcublas.so.13 && ./a.out";
    refusal(exec(project.command(), &[], &["sh", "-c", script]), &["cuBLAS (libcublas.so.13) cannot run"]);
    refusal(exec_in(&project, &["--limit", "memory=1000"], &usual(EXAMPLE), &[]), &["--limit memory=N"]);
}

#[test]
fn a_build_finds_the_nvcc_of_a_wheel_and_libraries_that_last() {
    let project = Project::new(&[]);
    let mut command = project.command();
    command.env("PATH", "/usr/bin:/bin").args([
        "exec",
        "--",
        "sh",
        "-c",
        "nvcc --version; printf %s $CMAKE_LIBRARY_PATH > folder",
    ]);
    holds(&printed(&mut command, 2), &["Cuda compilation tools"]);
    assert!(["libcudart.so", "libcuda.so"].iter().all(|it| project.path(&project.read("folder")).join(it).is_file()));
}

#[test]
#[ignore = "slow"]
fn slow_a_long_launch_is_named_and_the_summary_says_what_to_try() {
    let source = "__global__ void spin(unsigned *x, int stops) { while (!stops) *(volatile unsigned *)x += 1; }
        int main(int count, char **) { unsigned *x; cudaMalloc(&x, 4); cudaMemset(x, 0, 4); spin<<<1, 1>>>(x, count > 1); }";
    let project = Project::new(&[("k.cu", source)]);
    holds(&project.exits(1, "exec -- nvcc -arch=sm_60 k.cu"), &["before sm_75"]);
    holds(&project.exits(2, "exec -- nvcc k.cu"), &["now run that under `exec`"]);
    let quick = project.exits(0, "exec -- ./a.out stop");
    assert!(quick.contains("No values were compared") && !quick.contains("still running,"), "{quick}");
    holds(&project.exits(1, "exec --timeout 6 -- ./a.out"), &["`spin` is still running,"]);
}
