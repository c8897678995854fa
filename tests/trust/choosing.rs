//! Tags, expected failures, `--fail-fast` and `--failed`.

use crate::common::Project;

#[test]
fn tags_choose_tests() {
    let project = Project::of(
        r#"test("a", #{ tags: ["slow", "gpu"] }, || assert(true));
           matrix("b", #{ n: [1] }, #{ tags: ["slow"] }, |c| assert(true));
           test("c", || assert(true));"#,
    );
    assert_eq!(project.run(&["run", "--tag", "slow"]).names("passed"), ["a", "b[n=1]"]);
    assert_eq!(project.run(&["run", "--skip-tag", "gpu"]).names("passed"), ["b[n=1]", "c"]);
    project.run(&["run", "--tag", "slwo"]).exits(2);
}

#[test]
fn an_expected_failure_is_no_pass_and_no_failure() {
    let project = Project::of(
        r#"matrix("m", #{ n: [1, 2] }, |c| { if c.n == 2 { expect_failure("known"); } assert_eq(c.n, 1); });"#,
    );
    let report = project.run(&["run"]).exits(0);
    assert_eq!((report.names("passed"), report.names("skipped")), (vec!["m[n=1]"], vec!["m[n=2]"]));
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let report =
        Project::of(r#"matrix("m", #{ n: 0..5 }, |c| assert(c.n != 1));"#).run(&["run", "--fail-fast", "-j1"]).exits(1);
    assert_eq!((report.all("test").len(), report.summary()["stopped"].as_str()), (2, Some("fail-fast")));
}

#[test]
fn failed_runs_what_failed_last_until_it_passes() {
    let project = Project::of(r#"matrix("m", #{ n: 0..3 }, |c| assert(c.n != 1));"#);
    project.run(&["run"]).exits(1);
    project.run(&["run", "--filter", "n=0"]).exits(0);
    project.write("scripts/a.rhai", r#"matrix("m", #{ n: 0..3 }, |c| assert(true));"#);
    assert_eq!(project.run(&["run", "--failed"]).exits(0).names("passed"), ["m[n=1]"]);
    project.run(&["run", "--failed"]).exits(2);
}

#[test]
fn neither_order_nor_threads_change_a_result() {
    let project = Project::of(
        r#"let seen = []; matrix("m", #{ n: 0..40 }, |c| { seen.push(c.n); print(`${seen} ${random(U32, 2, 0, 1000000)}`); assert(true); });"#,
    );
    let printed = |flags: &[&str]| {
        let report = project.run(&[&["run"], flags].concat());
        report.all("test").into_iter().find(|test| test["name"] == "m[n=31]").unwrap()["output"].clone()
    };
    assert_eq!(printed(&["-j4"]), printed(&["--filter", "n=31"]));
    assert_ne!(printed(&["--seed", "1"]), printed(&[]));
}
