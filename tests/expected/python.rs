//! `python`.

use crate::common::{Project, Report, Running, assert_finding, holds, with_python_packages};

const MODULE: &str = "import os
def pid(): return os.getpid()
def halves(x, by):
    print('halving')
    x /= by
    return {'x': x, 'sums': (x.sum(), 3), 'type': str(x.dtype)}
def broken(): return 1 / 0
def nothing(): pass
def exits(): os._exit(3)
def spins():
    while True: pass
def late():
    import helper
    return helper.ANSWER
";

fn project(suite: &str) -> Project {
    Project::new(&[("scripts/a.rhai", suite), ("scripts/m.py", MODULE), ("scripts/helper.py", "ANSWER = 1")])
}

fn run(suite: &str, options: &[&str]) -> Report {
    Report::of(with_python_packages(project(suite).command()).args(["run", "--allow-exec"]).args(options))
}

#[test]
fn it_needs_allow_exec() {
    let report = project(r#"test("t", || python("m.py", "pid"));"#).run(&["run"]).exits(1);
    assert_finding(report.finding(), "script", ("a.rhai", 1), &["--allow-exec"]);
}

#[test]
fn values_go_both_ways_and_one_worker_serves_every_test() {
    let suite = r#"matrix("t", #{ n: 0..8 }, |c| {
        let x = iota(BF16, [2, 2]);
        let got = python("m.py", "halves", #{ x: x, by: 2 });
        assert_eq([got.x.shape(), got.x, got.sums, got.type, x], [[2, 2], [0, 0.5, 1, 1.5], [3, 3], "float32", [0, 1, 2, 3]]);
        print(python("m.py", "pid"));
    });"#;
    let report = run(suite, &["-j4"]).exits(0);
    let outputs = Vec::from_iter(report.all("test").iter().map(|test| test["output"].as_str().unwrap()));
    assert!(outputs[0].starts_with("halving\n") && outputs.iter().all(|output| *output == outputs[0]), "{outputs:?}");
}

#[test]
fn whatever_the_function_does_costs_one_test() {
    let suite = r#"matrix("t", #{ f: ["broken", "nothing", "absent", "exits", "spins", "pid"] }, |c| assert(python("m.py", c.f) > 0));"#;
    let report = run(suite, &["-j1", "--timeout", "5"]).exits(1);
    assert_eq!(report.names("passed"), ["t[f=pid]"]);
    let findings = Vec::from_iter(report.all("test").iter().filter_map(|test| test["findings"].get(0)));
    assert_finding(findings[0], "script", ("m.py", 7), &["ZeroDivisionError"]);
    assert_finding(findings[4], "timeout", ("a.rhai", 1), &["`spins`"]);
    holds(&report.text, &["NoneType", "no function `absent`", "halves", "Python ended"]);
}

#[test]
fn watch_follows_the_file_and_what_it_imports() {
    let project = project(r#"test("t", || assert_eq(python("m.py", "late"), 1));"#);
    let running = Running::start(project.command().args(["watch", "--allow-exec"]));
    assert_eq!(running.until("summary").summary()["passed"], 1);
    for (file, text, status) in
        [("scripts/helper.py", "ANSWER = 2", "failed"), ("scripts/m.py", "def late(): return 1", "passed")]
    {
        project.write(".draft", text);
        std::fs::rename(project.path(".draft"), project.path(file)).unwrap();
        assert_eq!(running.until("summary").summary()[status], 1);
    }
}
