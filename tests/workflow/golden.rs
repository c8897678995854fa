//! Recording outputs, and holding later runs to them.

use super::{holds, printed};
use crate::common::{Project, ROOT, Report, vyre_script};
use serde_json::{Value, json};

const RECORD: &str = "run --paths emulator --record-golden golden.jsonl";
const COMPARE: &str = "run --paths emulator --golden golden.jsonl";

fn adding(step: &str) -> String {
    format!(r#"test("t", || {{ check(elementwise(|x| x + {step}, [full(F32, 4, 1)]), #{{ ulp: 2 }}); }});"#)
}

fn recorded(suite: &str, options: &str) -> Project {
    let project = Project::of(suite);
    project.exits(0, &format!("{RECORD} {options}"));
    project
}

#[test]
fn a_change_within_the_tolerance_is_still_a_difference() {
    for (options, detail) in [("", "1 ULP away"), ("--golden-lanes 0", "Only its digest")] {
        let project = recorded(&adding("1.0"), options);
        project.write("scripts/a.rhai", adding("0.5 + 0.5"));
        holds(&project.exits(0, COMPARE), &["Compared with golden.jsonl, recorded on no GPU (outputs: 1, tests: 1)"]);
        project.write("scripts/a.rhai", adding("1.0000002"));
        holds(
            &project.exits(1, COMPARE),
            &["and the recorded reference", detail, "scripts/a.rhai:1", "--golden golden.jsonl"],
        );
    }
}

#[test]
fn a_path_that_was_not_recorded_is_held_to_the_gpus_answer() {
    for (options, step, code) in
        [("", "1.0000002", 0), ("", "1.00001", 1), ("--golden-lanes 0", "1.0", 0), ("--golden-lanes 0", "1.0000002", 1)]
    {
        let project = recorded(&adding("1.0"), options);
        project.write(
            "golden.jsonl",
            project.read("golden.jsonl").replace(r#"["reference","emulator"]"#, r#"["direct"]"#),
        );
        project.write("scripts/a.rhai", adding(step));
        project.exits(code, COMPARE);
    }
}

#[test]
fn a_sum_by_atomics_may_round_otherwise_but_not_be_wrong() {
    let summing = |term: &str| {
        format!(
            r#"test("t", || check(launch(kernel("k", #{{ workgroup: 1 }}, || {{ atomic_add(inout("sum", F32, 1), 0, {term}); }}), #{{ sum: [0] }}), #{{ ulp: 2 }}));"#
        )
    };
    let project = recorded(&summing("1.0"), "--golden-lanes 0");
    for (term, code) in [("1.0000001", 0), ("1.1", 1)] {
        project.write("scripts/a.rhai", summing(term));
        project.exits(code, COMPARE);
    }
}

#[test]
fn what_is_missing_on_either_side_is_never_a_silent_pass() {
    let checks = |body: &str| {
        format!(r#"fn one(n) {{ check(elementwise("abs", [iota(U32, n)])) }} test("t", || {{ {body} }});"#)
    };
    let project = recorded(&checks("one(2); one(3);"), "");
    for (suite, complaint) in [
        (checks("one(2);"), "`out: u32[3]` is no longer checked"),
        (checks("one(2); one(3); one(4);"), "was not recorded"),
        (checks("one(2); one(4);"), "where the recorded one gave `out: u32[3]`"),
        (checks("one(2); try { one(4); } catch {}"), "where the recorded one gave"),
        (checks("one(2); one(3);").replace("iota", "zeros"), "inputs are not the recorded ones"),
        (r#"test("new", || assert(true));"#.into(), "this test is not in golden.jsonl"),
    ] {
        project.write("scripts/a.rhai", suite);
        holds(&project.exits(1, COMPARE), &[complaint, "Fix:"]);
    }
    holds(&project.exits(1, COMPARE), &["Recorded tests that were not compared: 1"]);
}

#[test]
fn recording_again_loses_nothing() {
    let project = recorded(&format!(r#"{} test("other", || assert(true));"#, adding("1.0")), "");
    let before = project.read("golden.jsonl");
    holds(&project.exits(0, &format!("{RECORD} --filter other")), &["kept from an earlier recording: 1"]);
    holds(&project.exits(2, &format!("{RECORD} --filter other --seed 1")), &["left as it was"]);
    holds(&project.exits(2, &format!("{RECORD} --filter absent")), &["not written"]);
    assert_eq!(project.read("golden.jsonl"), before);
    holds(&project.exits(2, "run --paths emulator --record-golden scripts/a.rhai"), &["not a golden file"]);
    let without_gpu =
        printed(project.command().args(["run", "--record-golden", "new"]).env("CUDA_VISIBLE_DEVICES", ""), 3);
    holds(&without_gpu, &["no GPU"]);
}

#[test]
fn the_file_is_read_as_saved_from_any_folder_or_refused_by_name() {
    let project = recorded(&adding("1.0"), "");
    let good = project.read("golden.jsonl");
    project.write("golden.jsonl", format!("\u{feff}{}\r\n", good.replace('\n', "\r\n")));
    printed(
        project.command().current_dir(project.path("scripts")).args(["run", ".", "--golden", "../golden.jsonl"]),
        0,
    );
    holds(&project.exits(2, &format!("{COMPARE} --seed 1")), &["--seed 0"]);
    for (text, complaint) in [
        (good.replace(r#"_golden":1"#, r#"_golden":2"#), "format 2"),
        (good[..good.len() - 5].into(), "golden.jsonl:2"),
        (format!("{good}{}", good.lines().last().unwrap()), "twice"),
        (String::new(), "not a golden file"),
    ] {
        project.write("golden.jsonl", text);
        holds(&project.exits(2, COMPARE), &[complaint, "Fix:"]);
    }
}

/// What a GPU answered, as digests. `docs/guides/golden.md` says how it is made.
const HOPPER: &str = "tests/workflow/hopper.golden.jsonl";

fn compare_with_hopper(options: &[&str]) {
    let report = Report::of(
        vyre_script().args(["run", "scripts/f32_matrix.rhai", "scripts/operations", "--golden", HOPPER]).args(options),
    );
    let recorded = std::fs::read_to_string(format!("{ROOT}/{HOPPER}")).unwrap().lines().count() - 1;
    assert_eq!(report.exits(0).summary()["passed"], recorded);
}

#[test]
fn the_reference_and_the_emulator_give_a_gpus_bits_for_every_exact_operation() {
    compare_with_hopper(&["--paths", "emulator"]);
    // Each of the two has given its own recorded bits. It remains that those were the GPU's.
    let reference = std::fs::read_to_string(format!("{ROOT}/docs/reference/functions.md")).unwrap();
    let approximate =
        reference.lines().filter(|line| line.contains(" ULP in f32")).filter_map(|line| line[3..].split('(').next());
    let approximate: Vec<String> = approximate.map(|name| format!("op={name}")).collect();
    let mut exact = 0;
    for line in std::fs::read_to_string(format!("{ROOT}/{HOPPER}")).unwrap().lines().skip(1) {
        let test: Value = serde_json::from_str(line).unwrap();
        if !test["test"]
            .as_str()
            .unwrap()
            .split(['[', ',', ']'])
            .any(|setting| approximate.iter().any(|op| op == setting))
        {
            for output in test["outputs"].as_array().unwrap() {
                assert_eq!(
                    output["answers"][0]["paths"],
                    json!(["reference", "emulator", "direct", "compiled"]),
                    "{line}"
                );
                exact += 1;
            }
        }
    }
    assert!(exact > 700, "{exact}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpus_recording_holds_with_and_without_it() {
    let project = Project::new(&[]);
    project.exits(0, "init");
    project.exits(0, "run --record-golden golden.jsonl");
    holds(&project.read("golden.jsonl"), &[r#""direct","compiled""#]);
    project.exits(0, "run --require-gpu --golden golden.jsonl");
    project.exits(0, COMPARE);
    project.write(
        "scripts/first.rhai",
        project.read("scripts/first.rhai").replace("corpus::edges(c.type)", "normal(c.type, 9)"),
    );
    project.exits(1, "run --require-gpu --golden golden.jsonl");
}

#[test]
fn two_runs_at_once_keep_both_recordings_and_write_their_reports() {
    let project =
        Project::of(r#"matrix("m", #{ n: 1..5 }, |c| { sleep(0.3); check(elementwise("abs", [iota(I32, c.n)])); });"#);
    let run = format!("vyre-script {RECORD} --filter n=$n --junit j.xml --html p.html --json e.json");
    printed(
        &mut project.shell(&format!(
            "for n in 1 2 3 4; do {run} & all+=($!); done; for one in ${{all[@]}}; do wait $one; done"
        )),
        0,
    );
    holds(&project.exits(0, COMPARE), &["tests: 4"]);
    holds(&project.exits(0, "merge e.json"), &["1 passed"]);
}
