//! `--shard`, `merge`, and the recipes that use them.

use super::{BAD_TAIL, holds, printed, reports::junit_cases};
use crate::common::{Project, ROOT};
use std::collections::BTreeSet;

const SIX: &str = r#"import "./helper" as helper; matrix("m", #{ n: 0..6 }, |c| assert(c.n < helper::LIMIT));"#;

fn sharded() -> Project {
    let project = Project::new(&[("scripts/a.rhai", SIX), ("scripts/helper.rhai", "export const LIMIT = 6;")]);
    (1..=3).for_each(|index| _ = project.exits(0, &format!("run --shard {index}/3 --json {index}.json")));
    project
}

#[test]
fn shards_are_even_and_stable_and_hold_each_test_once() {
    let project = Project::of(r#"matrix("m", #{ a: 0..10, b: 0..4 }, |c| assert(true));"#);
    (0..11)
        .for_each(|n| project.write(&format!("more/{n}.rhai"), format!(r#"test("b=0 alone {n}", || assert(true));"#)));
    let names = |words: String| project.exits(0, &words).lines().map(String::from).collect::<BTreeSet<_>>();
    for (filter, sizes) in [("", [13, 13, 13, 12]), ("--filter b=0", [6, 5, 5, 5])] {
        let shards = [1, 2, 3, 4].map(|index| names(format!("list scripts more --shard {index}/4 {filter}")));
        assert_eq!(shards.each_ref().map(BTreeSet::len), sizes);
        assert_eq!(BTreeSet::from_iter(shards.iter().flatten().cloned()), names(format!("list scripts more {filter}")));
        assert_eq!(shards[1], names(format!("list more scripts --shard 2/4 --jobs 1 --seed 9 {filter}")));
    }
}

#[test]
fn a_merge_reports_what_one_run_does() {
    let project = Project::new(&[("scripts/a.rhai", BAD_TAIL), ("scripts/b.rhai", r#"skip("whole");"#)]);
    let whole = project.run(&["run", "--junit", "whole.xml"]).exits(1);
    // Two of them get no test.
    (1..=8).for_each(|index| {
        _ = project.command().args(["run", &format!("--shard={index}/8"), &format!("--json={index}.json")]).output()
    });
    let files = (1..=8).rev().map(|index| format!("{index}.json"));
    let merged = crate::common::Report::of(
        project.command().args(["merge", "--junit", "merged.xml", "--html", "page.html"]).args(files),
    )
    .exits(1);
    for field in ["passed", "failed", "skipped", "lanes", "paths"] {
        assert_eq!(merged.summary()[field], whole.summary()[field]);
    }
    assert_eq!(junit_cases(&project.read("merged.xml")), junit_cases(&project.read("whole.xml")));
    holds(&project.read("page.html"), &["M32 7.5h8", ".entry", "let want = tabulate"]);
    holds(&merged.text, &["fails 1 more test", "Repeat: "]);
}

#[test]
fn a_merge_refuses_a_shard_that_is_missing_doubled_or_incomplete() {
    let project = sharded();
    let good = project.read("3.json");
    project.write("3.json", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    holds(&project.exits(0, "merge 1.json 2.json 3.json --junit junit.xml"), &["6 passed"]);
    holds(&project.exits(2, "merge 1.json 3.json --junit junit.xml"), &["missing: 2", "Fix:"]);
    assert!(!project.path("junit.xml").exists());
    holds(&project.exits(2, "merge 1.json 2.json 2.json 3.json"), &["both hold shard 2"]);
    holds(&project.exits(2, "merge --json 1.json 2.json 3.json"), &["missing: 1"]);
    holds(&project.exits(2, "merge --json 1.json 1.json 2.json 3.json"), &["named twice"]);

    let without = |event: &str| good.lines().filter(|line| !line.contains(event)).collect::<Vec<_>>().join("\n");
    for (text, complaint) in [
        (String::new(), "incomplete"),
        (without(r#""event":"summary""#), "no summary"),
        (without(r#""event":"test""#), "do not add up"),
        (without(r#""event":"start""#), "does not begin"),
        (good[..good.len() - 9].into(), "cut short"),
        (good.replace(r#""stopped":null"#, r#""stopped":"fail-fast""#), "was stopped"),
        (good.replace(r#""format":1"#, r#""format":2"#), "format 2"),
        (good.repeat(2), "a second run"),
        (project.read("2.json").replacen(r#""index":2"#, r#""index":3"#, 1), "both hold the test"),
        ("<xml/>".into(), "3.json:1"),
    ] {
        project.write("3.json", text);
        holds(&project.exits(2, "merge 1.json 2.json 3.json"), &[complaint, "Fix:"]);
    }
}

#[test]
fn a_merge_refuses_a_shard_of_another_run() {
    let project = sharded();
    let refuses = |options: &str, complaint: &str| {
        project.exits(0, &format!("run {options} --json 3.json"));
        holds(&project.exits(2, "merge 1.json 2.json 3.json"), &["different runs", complaint]);
    };
    refuses("--shard 3/3 --seed 1", "options");
    refuses("--shard 3/3 --run-id other", "--run-id");
    refuses("--shard 3/4", "number of shards");
    project.write("scripts/helper.rhai", "export const LIMIT = 7;");
    refuses("--shard 3/3", "scripts/helper.rhai");
    project.write("scripts/helper.rhai", "export const LIMIT = 6;");
    project.write("scripts/new.rhai", r#"test("new", || assert(true));"#);
    refuses("--shard 3/3", "the tests that were chosen");
}

#[test]
fn a_merge_refuses_a_shard_that_is_stale_by_a_file_of_its_own() {
    let project = Project::of(r#"matrix("m", #{ n: 0..2 }, |c| assert_eq(load(`${c.n}.csv`)[0], 1.0));"#);
    for (id, code) in [("", 2), ("--run-id 7", 0)] {
        (0..2).for_each(|n| project.write(&format!("scripts/{n}.csv"), "1"));
        (1..=2).for_each(|index| _ = project.exits(0, &format!("run --shard {index}/2 --json {index}.json {id}")));
        project.exits(0, "merge 1.json 2.json");
        project.write("scripts/1.csv", "2");
        holds(
            &project.exits(code, "merge 1.json 2.json"),
            &[if code == 2 { "scripts/1.csv has changed" } else { "2 passed" }],
        );
    }
}

#[test]
fn a_file_that_does_not_load_fails_the_merge() {
    let project = sharded();
    project.write("scripts/broken.rhai", "let = ;");
    (1..=2).for_each(|index| _ = project.exits(2, &format!("run --shard {index}/2 --json {index}.json")));
    holds(&project.exits(2, "merge 1.json 2.json"), &["1 file did not load"]);
}

#[test]
fn the_slurm_recipe_fails_when_a_task_is_lost() {
    use std::os::unix::fs::PermissionsExt;
    let project = sharded();
    // Stands in for Slurm: runs the tasks that TASKS names, of three.
    project.write(
        "bin/sbatch",
        "#!/bin/sh\nwhile [ \"${1#--}\" != \"$1\" ]; do shift; done\nexport SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_COUNT=3\n\
         for task in $TASKS; do SLURM_ARRAY_TASK_ID=$task \"$@\"; done\n",
    );
    std::fs::set_permissions(project.path("bin/sbatch"), PermissionsExt::from_mode(0o755)).unwrap();
    let recipe = |tasks, code| {
        printed(project.shell(r#""$ROOT/recipes/slurm.sh" 3 scripts"#).envs([("ROOT", ROOT), ("TASKS", tasks)]), code)
    };
    holds(&recipe("1 2 3", 0), &["6 passed"]);
    holds(&recipe("1 3", 2), &["missing: 2"]);
}

#[test]
fn the_commands_of_the_ci_recipe_give_one_report() {
    let (project, recipe) = (sharded(), include_str!("../../recipes/github-actions.yml"));
    let commands: Vec<&str> = recipe.lines().filter_map(|line| line.trim().strip_prefix("- run: ./")).collect();
    // With more shards than tests, some get none, and their jobs must still pass.
    let script = format!("SHARDS=8 GITHUB_RUN_ID=7; for SHARD in $(seq 8); do {}; done; {}", commands[0], commands[1]);
    printed(&mut project.shell(&script), 0);
    assert_eq!(junit_cases(&project.read("report/junit.xml")).len(), 6);
    // Only a job that has failed is run again on request, and a fork gets none of the repository's variables.
    project.write("scripts/helper.rhai", "export const LIMIT = 0;");
    printed(&mut project.shell(&format!("SHARD=1 SHARDS=1 GITHUB_RUN_ID=7; {}", commands[0])), 1);
    assert!(!recipe.contains("continue-on-error") && !recipe.contains("vars."));
}
