//! `exec --record`.

use super::{exec_in, usual};
use crate::common::{Project, ROOT, assert_finding, holds};
use std::fs;

const SOURCE: &str = "tests/exec/recorded.cu";
const SUITE: &str = "recorded/launches.rhai";

#[test]
fn each_distinct_launch_becomes_a_test_that_passes_and_can_fail() {
    let project = Project::new(&[]);
    holds(
        &exec_in(&project, &["--record", "first"], &usual(SOURCE), &[]).exits(0).text,
        &["Recorded 3 tests", "1 more could not"],
    );
    fs::rename(project.path("first"), project.path("recorded")).unwrap();
    let run = || project.run(&["run", "recorded", "--paths", "emulator", "--strict"]);
    let (report, suite) = (run().exits(0), project.read(SUITE));
    assert_eq!(
        [report.names("passed"), report.names("skipped")],
        [&["ramp", "weigh<float>", "weigh<float> #2"][..], &["follow"]]
    );
    holds(
        &suite,
        &[
            "recorded, not derived",
            r#"output("y", F32, 64)"#,
            r#"param("step", I16)"#,
            r#"y: alias("x")"#,
            "globals: #{ offset:",
        ],
    );

    // As its comments say, it can test the source instead.
    let from_source =
        regex_lite::Regex::new(r#"ptx\("[^"]*""#).unwrap().replace_all(&suite, format!("cuda(\"{ROOT}/{SOURCE}\""));
    project.write(SUITE, &*from_source);
    run().exits(0);
    project.write(SUITE, suite.replace("step: -3", "step: 3"));
    assert_eq!(run().exits(1).names("failed"), ["ramp"]);
}

#[test]
fn a_launch_with_a_finding_becomes_a_test_with_that_finding() {
    let project = Project::new(&[]);
    exec_in(&project, &["--record", "recorded"], &usual(SOURCE), &["guilty"]).exits(1);
    let report = project.run(&["run", "recorded", "--paths", "emulator"]).exits(1);
    assert_finding(report.finding(), "out-of-bounds", ("recorded.cu", 6), &["`y[64]`"]);
}

#[test]
fn a_recording_keeps_to_its_size_and_replaces_nothing() {
    let project = Project::new(&[]);
    exec_in(&project, &["--record", "recorded", "--record-size", "5kB"], &usual(SOURCE), &[]).exits(0);
    let files = walkdir::WalkDir::new(project.path("recorded")).into_iter().map(|it| it.unwrap().metadata().unwrap());
    assert!((2000..=5000).contains(&files.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>()));
    let suite = project.read(SUITE);
    holds(&suite, &["past `--record-size`"]);
    holds(
        &exec_in(&project, &["--record", "recorded"], &usual(SOURCE), &[]).exits(2).text,
        &["a new or an empty folder"],
    );
    assert_eq!(project.read(SUITE), suite);
}
