use super::{assert_holds, with_kernel};
use crate::common::{Project, Report, vyre_script};
use serde_json::{Value, json};

const CLAMP: &str = r#"test("clamp", || {
    let x = tensor(F32, VALUES);
    let k = kernel("clamp", #{ workgroup: 4 }, || {
        let v = input("x", F32, x.len())[gid()];
        let out = output("out", F32, x.len());
        when(v < 0.0, || { out[gid()] = sqrt(-v); }, || { out[gid()] = v; });
    });
    check(launch(k, #{ x: x }));
});"#;

fn operation<'a>(report: &'a Report, name: &str, ty: &str) -> &'a Value {
    report.all("operation").into_iter().find(|found| found["name"] == name && found["type"] == ty).unwrap()
}

#[test]
fn code_that_no_thread_runs_is_not_reached() {
    let report = Project::of(&CLAMP.replace("VALUES", "[1, 2, 3, 0]")).run(&["coverage"]).exits(0);
    let kernel = report.all("kernel")[0];
    assert_eq!(
        kernel["missed"],
        json!([{ "message": "the condition never holds", "file": "scripts/a.rhai", "line": 6 }])
    );
    assert_eq!(operation(&report, "sqrt", "f32")["reached"], false);
    let unmet = json!(["-0", "subnormal", "the greatest", "the least", "infinite", "NaN"]);
    assert_eq!((&operation(&report, "lt", "f32")["unmet"], &kernel["inputs"][0]["unmet"]), (&unmet, &unmet));
    assert_holds(&report.text, "when(v < 0.0");
}

#[test]
fn an_edge_value_counts_only_for_the_operations_that_get_it() {
    let report = Project::of(&CLAMP.replace("VALUES", "[-1e-40, 0.0 / 0.0, 3, 0]")).run(&["coverage"]).exits(0);
    assert_eq!(report.summary()["ways"], json!({ "reached": 2, "of": 2 }));
    assert_eq!(operation(&report, "lt", "f32")["unmet"], json!(["-0", "the greatest", "the least", "infinite"]));
    let unmet = json!(["zero", "-0", "the greatest", "the least", "infinite", "NaN"]);
    assert_eq!(operation(&report, "sqrt", "f32")["unmet"], unmet);
}

#[test]
fn a_test_that_fails_reaches_nothing() {
    let suite = r#"test("t", || { check(elementwise("neg", [iota(I32, 4)])); assert(false); });"#;
    assert_eq!(Project::of(suite).run(&["coverage"]).exits(1).summary()["operations"]["reached"], 0);
}

#[test]
fn a_guard_that_is_never_needed_is_shown_in_ptx_and_in_cuda() {
    let kernels = [
        (
            "saxpy.ptx",
            r#"ptx("saxpy.ptx", "saxpy", size, || { param("n", U32); param("a", F32); input("x", F32, n); inout("y", F32, n); }), #{ n: n, a: 2, x: x, y: x }"#,
            19,
        ),
        (
            "scale.cu",
            r#"cuda("scale.cu", "scale", size, || { input("x", F32, n); output("y", F32, n); param("n", I32); }), #{ n: n, x: x }"#,
            3,
        ),
    ];
    for (file, launch, line) in kernels {
        let missed = |n: u32| {
            let suite = format!(
                "test(\"t\", || {{ let n = {n}; let x = iota(F32, n); let size = #{{ workgroup: 64 }};
                assert_eq(check(launch({launch})).y[0], 0.0); }});"
            );
            with_kernel(&suite, file).run(&["coverage"]).exits(0).all("kernel")[0]["missed"].clone()
        };
        let whole = missed(128);
        assert_eq!(whole.as_array().unwrap().len(), 1);
        assert_eq!((&whole[0]["file"], &whole[0]["line"]), (&json!(format!("scripts/{file}")), &json!(line)));
        assert_eq!(missed(100), json!([]));
    }
}

#[track_caller]
fn assert_whole(report: &Report) {
    for share in ["operations", "edges"].map(|name| &report.summary()[name]) {
        assert!(share["reached"] == share["of"] && share["of"].as_u64() > Some(800), "{}", report.text);
    }
}

#[test]
fn the_matrices_that_it_gives_leave_nothing_missing() {
    let project = Project::of(&CLAMP.replace("VALUES", "[1, 2, 3, 0]"));
    let before = project.run(&["coverage", "--all"]).exits(0);
    project.write("scripts/more.rhai", before.all("matrix")[0]["script"].as_str().unwrap());
    let after = project.run(&["coverage", "--all"]).exits(0);
    assert_whole(&after);
    assert!(after.all("matrix").is_empty());
}

#[test]
#[ignore = "slow"]
fn slow_the_projects_suites_reach_every_operation_in_every_type() {
    assert_whole(&Report::of(vyre_script().args(["coverage", "scripts/operations", "scripts/language"])).exits(0));
}

#[test]
fn a_file_that_skips_itself_is_not_run() {
    let project = Project::of(&CLAMP.replace("VALUES", "[1, 2, 3, 0]"));
    let failing = r#"test("t", || assert(false));"#;
    project.write("scripts/b.rhai", format!(r#"{failing} skip("not here");"#));
    project.run(&["coverage"]).exits(0);
    project.write("scripts/b.rhai", failing);
    project.run(&["coverage"]).exits(1);
}
