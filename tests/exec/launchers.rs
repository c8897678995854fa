//! `host`: a script calls a C++ launcher.

use crate::common::{Project, ROOT, Report, assert_finding, holds, vyre_script};

fn passes_on(paths: &str) {
    let report = Report::of(vyre_script().args([
        "run",
        "tests/exec/launchers.rhai",
        "--allow-exec",
        "--strict",
        "--paths",
        paths,
    ]));
    holds(&report.exits(0).text, &["8 passed", "summed 10"]);
}

/// Runs a test for each name, launcher, values and options of `check`.
fn run(tests: &[[&str; 4]], options: &[&str]) -> Report {
    let test = |[name, launcher, values, expect]: &[&str; 4]| {
        format!(
            "test({name:?}, || check(launch(host(\"{ROOT}/tests/exec/launchers.cu\", {launcher:?}), {values}), #{{ expect: #{{ {expect} }} }}));\n"
        )
    };
    Project::of(&String::from_iter(tests.iter().map(test))).run(&[&["run"], options].concat())
}

#[track_caller]
fn fails(report: &Report, name: &str, kind: &str, words: &str) {
    let finding = &report.all("test").into_iter().find(|test| test["name"] == name).unwrap()["findings"][0];
    assert_eq!(finding["kind"], kind, "{name}: {}", report.text);
    holds(finding["message"].as_str().unwrap(), &[words]);
}

fn a_crash_or_a_hang_costs_one_test_on(path: &str) {
    let values = [0, 1, 2, 3, 4, 5].map(|how| format!("#{{ y: empty(I32, 1), how: {how} }}"));
    let names = ["sound", "crash", "hang", "exit", "library", "throw", "sound again"];
    let tests = Vec::from_iter(
        names.iter().zip(values.iter().cycle()).map(|(name, values)| [*name, "misbehave", values, "y: [0]"]),
    );
    let report = run(&tests, &["--allow-exec", "--timeout", "5", "--paths", path]);
    assert_eq!(report.names("passed"), ["sound", "sound again"], "{}", report.text);
    fails(&report, "crash", "device-fault", "SIGSEGV");
    fails(&report, "hang", "timeout", "the launcher `misbehave` was still running");
    fails(&report, "exit", "device-fault", "has ended its process");
    fails(&report, "library", "unsupported", "calls `elsewhere`");
    fails(&report, "throw", "device-fault", "ends with an exception");
}

#[test]
fn launchers_run_on_the_emulator() {
    passes_on("emulator");
    a_crash_or_a_hang_costs_one_test_on("emulator");
}

#[test]
#[ignore = "needs a GPU"]
fn launchers_run_on_a_gpu() {
    passes_on("direct,compiled,resident");
    a_crash_or_a_hang_costs_one_test_on("direct");
}

#[test]
#[ignore = "slow"]
fn slow_a_launchers_own_faults_are_found() {
    let scaled = "#{ x: zeros(F32, 65), y: empty(F32, 65), shape: [13, 5], rounding: \"Down\", stream: (), how: #{ gain: [1.0], bias: 1.0 } }";
    let tests = [
        ["too few", "ops::scaled<float>", scaled, "y: full(F32, 65, 1.0)"],
        ["race", "sum_of_squares", "#{ x: iota(I32, 3), sum: empty(I32, 1), count: 3, waits: false }", "sum: [5]"],
        ["refused", "square", "#{ x: [1], y: [1], threads: 0 }", "y: [1]"],
        ["input", "clear_input", "#{ x: [1], y: [1] }", "y: [0]"],
        ["order", "hand_out", "#{ next: [0], out: empty(I32, 4) }", "next: [4], out: iota(I32, 4)"],
        ["overrun", "square", "#{ x: [1, 2], y: [1], threads: 2 }", "y: [1]"],
    ];
    let report = run(&tests, &["--allow-exec", "--paths", "emulator"]);
    fails(&report, "too few", "unwritten", "no thread writes `y[64]`");
    fails(&report, "race", "race", "`total` in stream 2 reads byte 0 of `allocation 1`");
    fails(&report, "refused", "device-fault", "`squares` is not launched, as its workgroup is [0, 1, 1]");
    fails(&report, "input", "out-of-bounds", "`cudaMemset` writes `x[0]`, which is an input");
    fails(&report, "order", "mismatch", "schedule");
    let overrun = report.all("test").into_iter().find(|test| test["name"] == "overrun").unwrap();
    assert_finding(&overrun["findings"][0], "out-of-bounds", ("launchers.cu", 25), &["`y[1]`, but `y` has 1 element"]);
}

#[test]
fn mistakes_with_a_launcher_are_named() {
    let tests = [
        ["overloaded", "twice", "#{}", ""],
        ["kernel", "squares", "#{}", ""],
        ["grid", "square", "#{ x: [1], y: [1], threads: 1 }, #{ grid: 2 }", "y: [1]"],
        ["type", "square", "#{ x: zeros(F32, 1), y: [1], threads: 1 }", "y: [1]"],
    ];
    let report = run(&tests, &["--allow-exec", "--paths", "emulator"]);
    fails(&report, "overloaded", "script", "`twice` names no one function");
    fails(&report, "kernel", "script", "`squares` is a kernel");
    fails(&report, "grid", "script", "a launcher decides how its kernels are launched");
    fails(&report, "type", "script", "`const int* x` is given a buffer of f32");
    fails(&run(&tests[2..3], &["--paths", "emulator"]), "grid", "script", "needs `--allow-exec`");
}
