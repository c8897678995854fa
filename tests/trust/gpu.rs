//! On a real GPU, a fault costs the one test at fault.

use super::processes::has_ended;
use crate::common::{Project, Running, eventually, signal};
use rustix::process::Signal;
use std::{thread, time::Duration};

const FAULTS: &str = include_str!("gpu_faults.rhai");
const ENDLESS: &str = r#"test("first", || check(elementwise("abs", [iota(I32, 4)])));
    test("endless", || dispatch(launch(kernel("k", || { let o = output("o", U32, 1); let n = u32(1); repeat_while(|| n != 0, || { n += 2; o[0] = n; }); })), "direct"));
    test("last", || check(elementwise("neg", [iota(I32, 4)])));"#;

#[test]
#[ignore = "needs a GPU"]
fn twenty_faults_among_two_hundred_good_tests_fail_alone() {
    let project = Project::new(&[("scripts/a.rhai", FAULTS), ("scripts/faults.cu", include_str!("gpu_faults.cu"))]);
    let report = project.run(&["run", "--require-gpu", "--timeout", "2"]).exits(1);
    assert_eq!((report.names("passed").len(), report.names("failed").len()), (200, 20), "{}", report.text);
    for test in report.all("test") {
        let kind = test["findings"][0]["kind"].as_str().unwrap_or("good");
        assert!(test["name"].as_str().unwrap().starts_with(kind), "{test}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn guard_bands_changed_inputs_and_queued_checks_are_reported() {
    let suite = include_str!("gpu_findings.rhai");
    Project::new(&[("scripts/a.rhai", suite), ("scripts/faults.cu", include_str!("gpu_faults.cu"))])
        .run(&["run", "--require-gpu"])
        .exits(0);
}

fn during_an_endless_kernel(project: &Project) -> Running {
    let running = Running::start(project.command().args([
        "run",
        "--require-gpu",
        "--paths",
        "direct",
        "-j1",
        "--timeout",
        "100",
    ]));
    thread::sleep(Duration::from_secs(3));
    running
}

#[test]
#[ignore = "needs a GPU"]
fn a_killed_worker_fails_the_test_that_it_was_running() {
    let project = Project::of(ENDLESS);
    let running = during_an_endless_kernel(&project);
    running.workers().into_iter().skip(1).for_each(|worker| signal(worker, Signal::KILL));
    let report = running.until("summary");
    assert_eq!(
        (report.names("passed"), report.finding()["kind"].as_str()),
        (vec!["first", "last"], Some("device-fault"))
    );
}

#[test]
#[ignore = "needs a GPU"]
fn no_worker_outlives_us_during_an_endless_kernel() {
    for stop in [Signal::KILL, Signal::INT] {
        let project = Project::of(ENDLESS);
        let mut running = during_an_endless_kernel(&project);
        let workers = running.workers();
        signal(running.child.id(), stop);
        assert!(!workers.is_empty() && !running.child.wait().unwrap().success());
        eventually(|| workers.iter().copied().all(has_ended));
    }
}
