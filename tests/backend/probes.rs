//! `shrink`, `fuzz`, `sweep` and golden results across a back end.

use super::{OPERATIONS, WRONG_SUB, install, on_sub, run, with_toy};
use crate::common::holds;

#[test]
fn a_shrunk_test_shows_its_fault_and_passes_once_that_is_mended() {
    let suite = r#"test("t", || check(elementwise(|a, b| ((a * 3 + b) ^ (a - b)) | 1, [iota(U32, 300), random(U32, 300, 1, 99)])));"#;
    let crash = on_sub("sys.exit(1)");
    for fault in [WRONG_SUB, ("    try:", &crash), (r#""sub.u32""#, r#""sub.u33""#)] {
        let project = with_toy(suite, &[fault]);
        run(&project, "shrink --out small.rhai --budget 30").exits(0);
        let small = project.read("small.rhai");
        assert!(small.contains(" - ") && !small.contains(" ^ ") && small.len() < 900, "{small}");
        run(&project, "run small.rhai").exits(1);
        install(&project, &[]);
        run(&project, "run small.rhai").exits(0);
    }
}

#[test]
fn fuzz_keeps_to_its_operations_and_can_avoid_a_known_fault() {
    let project = with_toy("", &[]);
    let report = run(&project, "fuzz --count 40 --paths toy").exits(0);
    assert!(report.summary()["passed"].as_u64().unwrap() > 20, "{}", report.text);
    install(&project, &[WRONG_SUB]);
    let report = run(&project, "fuzz --count 40 --paths toy --budget 0.5").exits(1);
    holds(&report.text, &["between toy and reference", "fuzz-failures/"]);
    run(&project, "run fuzz-failures").exits(1);
    run(&project, "fuzz --count 40 --paths toy --avoid sub:u32").exits(0);
    holds(&project.exits(2, "fuzz --avoid sbu"), &["div:i32"]);
}

#[test]
fn sweep_tries_its_paths_and_skips_what_it_lacks() {
    let project = with_toy("", &[]);
    let report = run(&project, "sweep |x|x-7 clz --type u32 --sample 999 --paths toy").exits(0);
    holds(&report.text, &["toy: no error", "skipped, as `toy` lacks `clz`", "1 passed, 0 failed, 1 skipped"]);
    run(&project, "sweep clz --type u32 --sample 999 --paths toy").exits(2);
    install(&project, &[WRONG_SUB]);
    holds(&run(&project, "sweep |x|x-7 --type u32 --sample 999").exits(1).text, &["toy: the largest error"]);
}

#[test]
fn golden_results_hold_its_answers_apart_from_ours() {
    let project = with_toy(&OPERATIONS.replace(r#", "div""#, ""), &[]);
    run(&project, "run --paths emulator,toy --record-golden both.jsonl").exits(0);
    run(&project, "run --paths emulator --record-golden ours.jsonl").exits(0);
    for paths in ["emulator,toy", "toy", "emulator"] {
        run(&project, &format!("run --paths {paths} --golden both.jsonl")).exits(0);
    }
    holds(&run(&project, "run --paths emulator,toy --golden ours.jsonl").exits(1).text, &["was not recorded"]);
    // With a rule for it, the change passes every check, and only the recording shows it.
    let rule = r#""rules": [{"name": "n", "kind": "definition", "op": "sub", "types": ["u32"], "gives": ["add", "a", "b"]}], "paths""#;
    install(&project, &[WRONG_SUB, (r#""paths""#, rule)]);
    run(&project, "run --paths toy").exits(0);
    assert_eq!(run(&project, "run --paths toy --golden both.jsonl").exits(1).names("failed"), ["op[op=sub]"]);
}
