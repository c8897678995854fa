//! Triton kernels from their `.py` files.

use crate::common::{Project, Report, Running, assert_finding, holds, printed, vyre_script, wheels, with_triton};
use std::process::Command;

const KERNEL: &str = "import triton
import triton.language as tl
from helpers import fetch

@triton.jit
def double(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, fetch(x, i, n) * 2.0, mask=i < n)
";
const HELPERS: &str = "import triton
import triton.language as tl

@triton.jit
def fetch(x, i, n):
    return tl.load(x + i, mask=i < n)
";
const SUITE: &str = r#"test("t", || {
    let k = triton("../ops/k.py", "double", #{ constants: #{ BLOCK: 128 } });
    let x = iota(F32, 100);
    check(launch(k, #{ x: x, y: empty(F32, 100), n: 100 }), #{ expect: #{ y: x + x } });
});"#;

fn project() -> Project {
    Project::new(&[("scripts/a.rhai", SUITE), ("ops/k.py", KERNEL), ("ops/helpers.py", HELPERS)])
}

fn run(project: &Project, command: &str) -> Report {
    Report::of(with_triton(project.command()).args([command, "--allow-exec"]))
}

fn run_the_suite(mut command: Command, args: &[&str]) {
    let report = Report::of(command.args(["run", "tests/foreign/triton/source", "--allow-exec"]).args(args)).exits(0);
    assert_eq!(report.names("passed").len(), 17, "{}", report.text);
}

#[test]
fn they_run_on_the_emulator() {
    run_the_suite(with_triton(vyre_script()), &["--paths", "emulator"]);
}

#[test]
#[ignore = "slow"]
fn slow_they_run_with_the_newest_triton() {
    let mut command = with_triton(vyre_script());
    command.env("PYTHONPATH", wheels("triton-newest", "triton"));
    run_the_suite(command, &["--paths", "emulator"]);
}

#[test]
#[ignore = "needs a GPU"]
fn they_run_on_the_gpu() {
    run_the_suite(with_triton(vyre_script()), &["--require-gpu"]);
}

#[test]
fn a_scripts_host_code_is_left_out_but_not_what_its_kernels_need() {
    let with = |after: &str| {
        let project = project();
        project.write("ops/k.py", &(KERNEL.replace("* 2.0", "* TWO") + after));
        run(&project, "run")
    };
    let host = "x = launch_on_the_gpu()\nassert x.sum() > 0\n";
    with(&format!("{host}SIZES = [1]\nSIZES.append(2)\n{host}TWO = tl.constexpr(SIZES[-1])\n{host}")).exits(0);
    let report = with("TWO = tl.constexpr(launch_on_the_gpu())\n").exits(1);
    assert_finding(report.finding(), "script", ("k.py", 9), &["launch_on_the_gpu"]);

    let made = project();
    made.write("ops/k.py", &(KERNEL.replace("def double", "def generic") + "double = [generic][0]\n"));
    run(&made, "run").exits(0);
}

#[test]
fn a_package_that_cannot_be_imported_keeps_none_of_its_files_from_it() {
    let importing = |line: &str| {
        let project = project();
        project.write("ops/__init__.py", "EARLY = 1\nimport built_extension\nLATE = 2\n");
        project.write("ops/k.py", KERNEL.replace("from helpers", &format!("{line}; from .helpers")));
        run(&project, "run")
    };
    importing("from . import EARLY").exits(0);
    holds(&importing("from . import LATE").text, &["built_extension"]);
}

#[test]
fn nothing_is_imported_without_permission() {
    let project = project();
    project.write("ops/k.py", format!("open('imported', 'w')\n{KERNEL}"));
    let command = || with_triton(project.command());
    assert_finding(Report::of(command().arg("run")).exits(1).finding(), "script", ("a.rhai", 2), &["--allow-exec"]);
    holds(&printed(command().args(["new", "ops/k.py"]), 2), &["--allow-exec"]);
    assert!(!project.path("imported").exists());
    project.write("vyre-script.toml", "allow-exec = true");
    Report::of(command().arg("run")).exits(0);
    assert!(project.path("imported").exists());
}

#[test]
fn findings_and_errors_are_at_their_python_lines_and_watch_follows_each_file() {
    let project = project();
    let running = Running::start(with_triton(project.command()).args(["watch", "--allow-exec", "--paths", "emulator"]));
    assert_eq!(running.until("summary").names("passed"), ["t"]);
    let save = |name: &str, text: &str| {
        project.write(".draft", text);
        std::fs::rename(project.path(".draft"), project.path(name)).unwrap();
        running.until("summary")
    };
    for (name, sound, (from, to), kind, line, says) in [
        ("ops/helpers.py", HELPERS, ("i < n", "i <= n"), "out-of-bounds", 6, "x[100]"),
        ("ops/helpers.py", HELPERS, ("x + i", "x + j"), "script", 6, "j"),
        ("ops/k.py", KERNEL, ("i < n", "i <= n"), "out-of-bounds", 8, "y[100]"),
        ("ops/k.py", KERNEL, ("(0) *", "(0) ? "), "script", 7, "SyntaxError"),
        ("ops/k.py", KERNEL, ("from helpers", "from absent"), "script", 3, "pip install"),
        ("ops/k.py", KERNEL, ("import triton\n", "raise SystemExit\n"), "script", 1, "SystemExit"),
    ] {
        assert_finding(save(name, &sound.replace(from, to)).finding(), kind, (name, line), &[says]);
        assert_eq!(save(name, sound).names("passed"), ["t"]);
    }
}

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    let project = project();
    for ((from, to), says) in [
        ((", n: 100", ""), "`n` of `double` is given no value"),
        (("BLOCK", "BLOK"), "BLOCK"),
        (("\"double\"", "\"doubel\""), "use one of: double"),
    ] {
        project.write("scripts/a.rhai", SUITE.replace(from, to));
        holds(&run(&project, "run").exits(1).text, &[says, "Fix:"]);
    }
}

#[test]
fn a_machine_without_triton_is_exit_3_and_a_crash_costs_one_test() {
    let project = project();
    let no_python = Report::of(project.command().env("VYRE_SCRIPT_PYTHON", "absent").args(["run", "--allow-exec"]));
    holds(&no_python.exits(3).text, &["Fix:"]);
    project.write("ops/crash.py", "import os\nos._exit(9)");
    project.write("scripts/0.rhai", SUITE.replace("k.py", "crash.py").replace("\"t\"", "\"crash\""));
    let report = run(&project, "run").exits(1);
    assert_eq!((report.names("failed"), report.names("passed")), (vec!["crash"], vec!["t"]));
}

#[test]
fn a_module_that_asks_pytorch_for_the_gpu_is_told_of_the_target() {
    let project = project();
    let asks = "import torch.cuda\nassert torch.cuda.get_device_properties(torch.cuda.current_device()).major == 8";
    project.write("ops/k.py", format!("{asks}\n{KERNEL}"));
    project.write("ops/torch/__init__.py", "");
    project.write("ops/torch/cuda.py", "def get_device_properties(device):\n    raise RuntimeError('no driver')");
    for (arch, code) in [("sm_80", 0), ("sm_90", 1)] {
        project.write("scripts/a.rhai", SUITE.replace("128 }", &format!("128 }}, arch: \"{arch}\"")));
        run(&project, "run").exits(code);
    }
}

#[test]
#[ignore = "slow"]
fn slow_the_probes_work_at_python_lines() {
    let project = project();
    let mutated = run(&project, "mutate");
    assert!(mutated.all("mutant").iter().all(|it| !it["file"].as_str().unwrap().ends_with(".ptx")), "{}", mutated.text);
    assert!(mutated.all("mutant").iter().any(|it| it["line"] == 8 && it["status"] == "killed"), "{:?}", mutated.events);
    project.write("ops/k.py", KERNEL.replace("* 2.0", "* tl.where(i == 70, 3.0, 2.0)"));
    let mut shrink = with_triton(project.command());
    Report::of(shrink.args(["shrink", "scripts/a.rhai", "--allow-exec", "--out", "scripts/small.rhai"])).exits(0);
    assert_eq!(run(&project, "run").exits(1).names("failed").len(), 2);
    project.write("ops/k.py", KERNEL);
    run(&project, "run").exits(0);
}

#[test]
fn new_lists_the_kernels_and_writes_suites_that_run() {
    let project = Project::new(&[
        ("ops/__init__.py", ""),
        ("ops/kernels.py", include_str!("ops/kernels.py")),
        ("ops/helpers.py", include_str!("ops/helpers.py")),
    ]);
    let new = |kernel: &[&str]| {
        printed(with_triton(project.command()).args(["new", "--allow-exec", "ops/kernels.py"]).args(kernel), 0)
    };
    assert_eq!(new(&[]), "axpy\nsoftmax\nmatmul\nchoose\ntiles\ntiles_of_pointers\n");
    new(&["axpy"]);
    new(&["softmax"]);
    let report = run(&project, "run").exits(0);
    assert_eq!((report.names("passed").len(), report.names("skipped").len()), (3, 3));
}
