use crate::common::{Project, Report};
use serde_json::{Value, json};

fn fuzz(args: &str) -> Report {
    Project::new(&[]).run(&Vec::from_iter(["fuzz"].into_iter().chain(args.split(' '))))
}

#[track_caller]
fn assert_all_compared(report: &Report, count: u64) {
    assert_eq!((&report.summary()["passed"], &report.all("fuzz")[0]["compared"]), (&json!(count), &json!(count)));
}

#[test]
fn both_generators_agree_with_the_reference() {
    assert_all_compared(&fuzz("--count 500 --seed 5 --paths emulator").exits(0), 500);
    assert_all_compared(&fuzz("--count 25 --seed 6 --paths emulator-nvrtc").exits(0), 25);
}

#[test]
fn a_seed_and_a_number_decide_a_program() {
    let lanes = |args: &str| -> Vec<Value> {
        let report = fuzz(&format!("--paths emulator --jobs 1 {args}")).exits(0);
        report.all("test").iter().map(|test| test["lanes"].clone()).collect()
    };
    assert_eq!(lanes("--seed 1 --count 12")[6..], lanes("--seed 1 --first 6 --count 6"));
    assert_ne!(lanes("--seed 1 --count 12"), lanes("--seed 2 --count 12"));
}

#[test]
fn every_program_is_in_the_reports() {
    let project = Project::new(&[]);
    project.run(&["fuzz", "--count", "5", "--paths", "emulator", "--junit", "j.xml"]).exits(0);
    assert_eq!(std::fs::read_to_string(project.path("j.xml")).unwrap().matches("<testcase").count(), 5);
}

#[test]
fn comparing_nothing_is_no_pass() {
    fuzz("--count 0").exits(2);
    fuzz("--count 5 --paths reference").exits(2);
}

#[test]
#[ignore = "needs a GPU"]
fn both_gpu_paths_agree_with_the_reference() {
    assert_all_compared(&fuzz("--count 500 --paths direct,compiled").exits(0), 500);
}

#[test]
#[ignore = "needs a GPU"]
fn programs_that_crash_the_assemblers_optimizer_still_run() {
    for number in [30741, 51139] {
        Project::new(&[]).exits(0, &format!("fuzz --seed 4 --first {number} --count 1 --paths direct"));
    }
}
