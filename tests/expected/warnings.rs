//! Warnings in each report, and the other ways in which a run says what it has left out.

use crate::common::{Project, assert_finding, holds, printed};

const LOOSE: &str = r#"test("tight", || assert_close(iota(F32, 4), [0, 1, 2, 3], 0.1));
    matrix("<loose>", #{ n: 2..5 }, |c| for again in 0..2 { check(elementwise("neg", [iota(F32, c.n)]), #{ abs: 9 }); });"#;

#[test]
fn a_warning_passes_and_is_shown_once_in_every_report() {
    let project = Project::of(LOOSE);
    let report = project.run(&["run", "--paths", "emulator", "--junit", "r.xml", "--html", "r.html"]).exits(0);
    assert_eq!([&report.summary()["passed"], &report.summary()["warnings"]], [4, 3]);
    for test in report.all("test") {
        let warnings = test["warnings"].as_array().unwrap();
        assert_eq!(warnings.len(), usize::from(test["name"] != "tight"));
        warnings.iter().for_each(|warning| assert_finding(warning, "vacuous", ("a.rhai", 2), &["all zeros", "Fix:"]));
    }
    assert_eq!(report.text.matches("warning: vacuous").count(), 1, "{}", report.text);
    holds(&report.text, &["(and 2 more)", "4 passed, 0 failed, 0 skipped, 3 warnings"]);
    holds(&project.read("r.xml"), &[r#"<property name="warning" value="vacuous: "#, "<system-err>", r#"failures="0""#]);
    holds(&project.read("r.html"), &["warning: vacuous", "3 warnings", "&lt;loose&gt;"]);
}

#[test]
fn strict_makes_it_a_finding_and_can_be_a_projects_default() {
    let project = Project::of(LOOSE);
    let report = project.run(&["run", "--paths", "emulator", "--strict"]).exits(1);
    assert_eq!(report.names("passed"), ["tight"]);
    assert_finding(report.finding(), "vacuous", ("a.rhai", 2), &[]);
    assert!(report.text.contains(" --strict") && !report.text.contains("WARN"), "{}", report.text);
    project.write("vyre-script.toml", "strict = true");
    project.run(&["run", "--paths", "emulator"]).exits(1);
    project.run(&["list"]).exits(0);
}

#[test]
fn try_hides_no_check() {
    let trying = |body: &str| {
        let suite = format!(r#"test("t", || {{ assert(true); try {{ {body} }} catch {{}} }});"#);
        Project::new(&[("scripts/a.rhai", &suite), ("scripts/k.cu", "__global__ void k(float *y) { not C++ }")])
    };
    for kernel in [
        r#"cuda("k.cu", "k", #{ workgroup: 1 })"#,
        r#"cuda("k.cu", "k", #{ workgroup: 1 }, || { output("y", F32, 1); })"#,
    ] {
        trying(&format!("check(launch({kernel}))")).run(&["run", "--paths", "emulator"]).exits(1);
        trying(&format!(r#"expect_finding("script", || check(launch({kernel})))"#)).run(&["run", "--strict"]).exits(0);
    }
    let misspelt = trying(r#"check(elementwise("neg", [iota(F32, 4)]), #{ expcet: 1 })"#);
    misspelt.run(&["run"]).exits(0);
    assert_finding(misspelt.run(&["run", "--strict"]).exits(1).finding(), "uncompared", ("a.rhai", 1), &["expcet"]);
    for (body, code) in [
        (r#"check(elementwise("neg", [iota(F32, 4)]), #{ expect: #{ out: iota(F32, 4) + iota(F64, 4) } })"#, 1),
        ("assert_eq(#{}.out, 1)", 1),
        ("for_all(#{ n: 1..5 }, |c| c.n < 0)", 1),
        ("assert_eq(1, 1)", 0),
        ("iota(F32, -1); assert(false)", 0),
    ] {
        trying(body).run(&["run", "--strict"]).exits(code);
    }
}

#[test]
fn a_skip_hides_no_warning() {
    let skipping = |abs| {
        let late =
            format!(r#"test("t", || {{ assert_close(iota(F32, 4), iota(F32, 4), {abs}); skip("the rest"); }});"#);
        Project::of(&(late + r#"test("other", || assert(true));"#)).run(&["run", "--strict"])
    };
    skipping(0.1).exits(0);
    skipping(9.0).exits(1);
}

#[test]
fn a_property_meets_its_edges_under_golden_results_too() {
    let recording = |n| {
        let suite = format!(r#"test("t", || for_all(#{{ n: 1..100000 }}, |c| assert(c.n != {n})));"#);
        Project::of(&suite).run(&["run", "--paths", "emulator", "--record-golden", "g.jsonl"])
    };
    recording(0).exits(0);
    recording(1023).exits(1);
}

#[test]
fn a_suite_with_no_test_is_named_unless_it_is_a_library() {
    let suite = r#"import "./library" as library; test("t", || assert(library::one() == 1));"#;
    let project = Project::new(&[
        ("scripts/a.rhai", suite),
        ("scripts/library.rhai", "fn one() { 1 }"),
        ("scripts/empty.rhai", ""),
    ]);
    assert_eq!(
        project.run(&["run"]).exits(0).summary()["remarks"],
        serde_json::json!(["scripts/empty.rhai declares no test."])
    );
}

#[test]
fn a_skip_discards_one_case_of_a_property() {
    let property = |body: &str| {
        Project::of(&format!(r#"test("t", || for_all(#{{ n: 1..10 }}, |c| {{ {body} }}));"#)).run(&["run"])
    };
    holds(&property(r#"if c.n == 1 { skip("one"); } assert(true);"#).exits(0).text, &[" of 100 cases: one"]);
    holds(&property(r#"if c.n < 3 { skip("small"); } assert(false);"#).exits(1).text, &["#{ n: 3 }"]);
    assert_eq!(property(r#"skip("all")"#).names("skipped"), ["t"]);
    property(r#"try { assert(false); } catch {} skip("late")"#).exits(1);
}

#[test]
fn a_property_meets_awkward_sizes_and_rows_early() {
    for (generator, condition) in [
        ("1..100000", "c.x != 33"),
        ("tensors(U8, 1..5000)", "c.x.len() != 129"),
        ("tensors(F32, 20..50)", "max(c.x) != -INF"),
        ("tensors(F16, [2..9, 40])", "!any(max(c.x, #{ axis: -1 }) == -INF)"),
        ("tensors(F32, 50, -1.0, 1.0)", "any(c.x != 0.0)"),
    ] {
        let suite =
            format!(r#"test("t", || for_all(#{{ x: {generator} }}, #{{ cases: 12 }}, |c| assert({condition})));"#);
        assert_eq!(Project::of(&suite).run(&["run"]).exits(1).finding()["kind"], "assertion");
    }
}

#[test]
fn cases_and_only_declare_what_they_say() {
    let project = Project::of(
        r#"cases("c", [#{ m: 1, type: F16 }, #{ m: 2, data: iota(U8, 3) }], #{ tags: ["x"] }, |c| assert(c.m > 0));
        matrix("m", #{ a: 1..3, b: 1..3 }, #{ only: |c| c.a < c.b }, |c| assert(c.a < c.b));"#,
    );
    assert_eq!(project.run(&["run"]).exits(0).names("passed"), ["c[data=#1,m=2]", "c[m=1,type=F16]", "m[a=1,b=2]"]);
}

#[test]
fn a_sweep_against_f64_keeps_no_narrower_float() {
    let sweep = |closure: &str, code| {
        let options = ["sweep", closure, "--type", "bf16", "--against", "f64", "--ulp", "0", "--paths", "emulator"];
        printed(Project::new(&[]).command().args(options), code)
    };
    sweep("|x| bf16((f32(x) + 1e6) - 1e6)", 1);
    sweep("|x| cast((cast(x, F32) + 1e6) - 1e6, BF16)", 1);
    sweep("|x| bf16(f32(x) * 2.0)", 0);
}

#[test]
fn a_scripts_own_names_win_over_later_built_ins() {
    let suite = r#"const INF = 7; fn mean(t) { 8 } fn cases(a, b, c) { 9 }
        test("t", || { let NAN = 1; assert_eq([INF, mean(iota(F32, 3)), cases(1, 2, 3), NAN], [7, 8, 9, 1]); });"#;
    Project::of(suite).run(&["run"]).exits(0);
}
