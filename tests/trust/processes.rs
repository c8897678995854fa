//! Ctrl-C, and processes that are killed.

use super::GOOD;
use crate::common::{Project, Report, Running, eventually, holds, signal, with_python_packages};
use rustix::process::Signal;

pub fn has_ended(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn ctrl_c_reports_what_ran_and_never_exits_0() {
    // Its time would be up too, if an interrupt were taken for that.
    let project =
        Project::of(&format!("{GOOD} test(\"endless\", || expect_finding(\"timeout\", || {{ loop {{}} }}));"));
    for command in ["run", "watch"] {
        let mut running =
            Running::start(project.command().args([command, "-j1", "--timeout", "9999", "--junit", "junit.xml"]));
        running.until("test");
        signal(running.child.id(), Signal::INT);
        let rest = running.until("summary");
        assert!(
            rest.all("test").is_empty() && rest.summary()["passed"] == 1 && rest.summary()["stopped"] == "interrupted"
        );
        assert_eq!(running.child.wait().unwrap().code(), Some(130));
        assert!(std::fs::read_to_string(project.path("junit.xml")).unwrap().trim_end().ends_with("</testsuites>"));
    }
}

fn watch_with_a_compiler(project: &Project) -> Running {
    let running = Running::start(
        project.command().args(["watch", "--paths", "emulator-nvrtc"]).env("VYRE_SCRIPT_CACHE", project.path("cache")),
    );
    running.until("summary");
    assert!(running.workers().len() > 1);
    running
}

#[test]
fn no_worker_outlives_a_kill() {
    let project = Project::of(GOOD);
    let running = watch_with_a_compiler(&project);
    let workers = running.workers();
    signal(running.child.id(), Signal::KILL);
    eventually(|| workers.iter().copied().all(has_ended));
}

#[test]
fn a_worker_killed_while_idle_fails_no_test() {
    let project = Project::of(GOOD);
    let running = watch_with_a_compiler(&project);
    for worker in running.workers() {
        signal(worker, Signal::KILL);
        eventually(|| has_ended(worker));
    }
    project.write("scripts/a.rhai", GOOD.replace("add", "sub"));
    assert_eq!(running.until("summary").names("passed"), ["good"]);
}

/// Dropping the chain recurses once for each closure.
const OVERFLOW: &str = "let f = || 1; for i in 0..3000000 { let g = f; f = || g.call(); }";
/// One call of Rhai's that asks for 40 GB.
const EXPLOSION: &str = r#"let s = "x"; s.pad(200000, "x"); s.replace("x", s);"#;

#[test]
#[ignore = "slow"]
fn slow_a_test_that_crashes_fails_alone() {
    // Where the process has no limit of the system's, it is killed for passing ours.
    let cases = [
        (OVERFLOW, "unlimited", "8GiB", "overflowed the stack"),
        (EXPLOSION, "2000000", "8GiB", "ran out of memory"),
        (EXPLOSION, "8000000", "200MiB", "more than the limit"),
    ];
    for (bomb, system_limit, limit, says) in cases {
        let others = r#"matrix("good", #{ n: 0..50 }, |c| assert(c.n < 50));"#;
        let project = Project::of(&format!("{others}\ntest(\"bomb\", || {{ {bomb} assert(true); }});\n{GOOD}"));
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("ulimit -d {system_limit}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_vyre-script")]);
        shell.args(["run", "-j2", "--paths", "emulator", "--limit", &format!("memory={limit}")]);
        let report = Report::of(shell.current_dir(project.path(""))).exits(1);
        assert_eq!((report.names("failed"), report.names("passed").len()), (vec!["bomb"], 51));
        assert!(report.finding()["line"] == 2 && report.text.contains(says), "{}", report.text);
    }
}

#[test]
fn a_top_level_that_crashes_costs_its_file_and_watch_goes_on() {
    let project = Project::of(&format!("{{ {OVERFLOW} }} {GOOD}"));
    project.write("scripts/b.rhai", GOOD);
    let running = Running::start(project.command().args(["watch", "--paths", "emulator"]));
    let first = running.until("summary");
    assert!(first.summary()["errors"] == 1 && first.summary()["passed"] == 1);
    project.write("scripts/a.rhai", GOOD);
    assert_eq!(running.until("summary").names("passed"), ["good"]);
}

#[test]
fn a_test_that_crashes_costs_a_probe_that_test_alone() {
    let project = Project::of(&format!("test(\"bomb\", || {{ {EXPLOSION} }});\n{GOOD}"));
    for (command, went_on) in [("mutate", "killed"), ("coverage", "typed operations")] {
        holds(&project.exits(1, &format!("{command} --limit memory=200MiB")), &["FAIL  bomb", went_on]);
    }
    holds(&project.exits(2, "shrink --filter bomb --out small.rhai --limit memory=200MiB"), &["on memory"]);
}

#[test]
fn a_child_that_never_ends_fills_no_disk_and_dies_with_the_test_process() {
    let endless =
        "import os\ndef f():\n    open('pid', 'w').write(f'{os.getpid()} ')\n    while True: os.write(1, b'x' * 4096)";
    let project =
        Project::new(&[("scripts/a.rhai", r#"test("t", || python("f.py", "f", #{}));"#), ("scripts/f.py", endless)]);
    for kills_the_command in [false, true] {
        project.write("pid", "");
        let running =
            Running::start(with_python_packages(project.command()).args(["run", "--allow-exec", "--timeout", "999"]));
        eventually(|| project.read("pid").ends_with(' '));
        let python: u32 = project.read("pid").trim().parse().unwrap();
        let written = || {
            std::fs::read_to_string(format!("/proc/{python}/io")).unwrap().lines().nth(1).unwrap()[7..]
                .parse::<u64>()
                .unwrap()
        };
        eventually(|| written() > 200 << 20);
        eventually(|| std::fs::metadata(format!("/proc/{python}/fd/1")).unwrap().len() < 100 << 20);
        signal(if kills_the_command { running.child.id() } else { running.workers()[0] }, Signal::KILL);
        eventually(|| has_ended(python));
        // The test has been started again in another process.
        running.workers().into_iter().take(1).for_each(|tests| {
            signal(running.child.id(), Signal::KILL);
            eventually(|| has_ended(tests));
        });
    }
}
