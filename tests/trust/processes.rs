//! Ctrl-C, and processes that are killed.

use super::GOOD;
use crate::common::{Project, Running, eventually, signal};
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
    assert!(!running.workers().is_empty());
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
