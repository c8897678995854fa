//! What a person sees of a run.

use super::{holds, printed};
use crate::common::Project;

const TWO_CAUSES: &str = r#"
matrix("many", #{ n: 0..500 }, |c| assert(c.n < 0, "the one cause"));
test("other", || assert_eq(1, 2));
test("sound", || assert(true));
"#;

#[test]
fn failures_come_last_and_each_cause_once() {
    let project = Project::new(&[("scripts/a.rhai", TWO_CAUSES), ("scripts/z.rhai", r#"test("z", || assert(true));"#)]);
    let text = project.exits(1, "run --jobs 1");
    assert!(text.lines().count() < 50, "{text}");
    assert_eq!(text.matches("Repeat:").count(), 2);
    holds(
        text.split_once("ok  scripts/z.rhai").unwrap().1,
        &["fails 499 more tests", "1 is not 2", r#"test("other", || assert_eq(1, 2));"#],
    );
    assert_eq!(project.exits(1, "run --verbose").matches("Repeat:").count(), 501);
}

#[test]
fn the_repeat_command_survives_a_shell() {
    let project =
        Project::new(&[("my suite.rhai", r#"test("-it's $(x) `y`", || assert(false)); test("b", || assert(false));"#)]);
    let text = project.exits(1, "run .");
    let repeat = text.lines().find_map(|line| line.strip_prefix("  Repeat: ")).unwrap();
    holds(&printed(&mut project.shell(repeat), 1), &["0 passed, 1 failed"]);
}

#[test]
fn only_slow_tests_are_named_as_slowest() {
    let project = Project::of(
        r#"test("quick", || assert(true)); test("slow", || { let t = timestamp(); while t.elapsed < 0.6 {} assert(true); });"#,
    );
    let text = project.exits(0, "run");
    holds(&text, &["Slowest:", "slow (scripts/a.rhai)"]);
    assert!(!text.contains("quick"), "{text}");
}

#[test]
fn colour_and_the_progress_bar_are_for_a_terminal_alone() {
    let project = Project::of(TWO_CAUSES);
    let show = |command: &str| {
        let mut shell = project.shell(command);
        printed(
            shell.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE"),
            1,
        )
    };
    // `script` gives its command a terminal.
    let (coloured, plain) =
        (show("script -qec 'vyre-script run' /dev/null"), show("NO_COLOR=1 script -qec 'vyre-script run' /dev/null"));
    holds(&coloured, &["\x1b[31m", "0s ["]);
    assert!(!plain.contains("[31m") && !plain.contains("[0m"), "{plain}");
    assert!(!show("vyre-script run").contains(['\x1b', '\r']));
}

#[test]
fn a_reader_that_leaves_early_gets_no_complaint() {
    let project = Project::of(r#"matrix("a long enough name", #{ n: 0..10000 }, |c| assert(true));"#);
    assert_eq!(printed(&mut project.shell("vyre-script list | head -n 1"), 0), "a long enough name[n=0]\n");
}
