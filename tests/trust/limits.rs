//! Past a limit, one test is refused and the others still run.

use super::GOOD;
use crate::common::{Project, Report, holds};

const SPIN: &str = r#"launch(kernel("spin", || { let o = output("o", U32, 1); let n = u32(1); repeat_while(|| n != 0, || { n += 2; }); o[0] = n; }))"#;

#[track_caller]
fn refused(body: &str, flags: &[&str], kind: &str, says: &str) {
    let project = Project::of(&format!("test(\"bad\", || {{ {body}; assert(true); }});\n{GOOD}"));
    let report = project.run(&[&["run", "--paths", "emulator", "--jobs", "2"], flags].concat()).exits(1);
    assert_eq!((report.names("failed"), report.names("passed")), (vec!["bad"], vec!["good"]), "{body}");
    assert!(report.finding()["kind"] == kind && report.text.contains(says), "{body}: {}", report.text);
}

#[test]
fn time() {
    let (reference, emulator) = (format!("check({SPIN})"), format!("dispatch({SPIN}, \"emulator\")"));
    let product = "let a = zeros(F32, 1 << 24); matmul(a, a, 1 << 12)";
    for body in ["loop {}", "loop { try { loop {} } catch {} }", "sleep(1000)", &reference, &emulator, product] {
        refused(body, &["--timeout", "1"], "timeout", "--timeout");
    }
}

/// One call of Rhai's, which takes minutes and no memory.
const LONG_CALL: &str = r#"let s = "x"; s.pad(1 << 20, 'x'); let all = []; all.pad(1 << 22, s); all.sort()"#;

#[test]
fn time_in_one_long_call() {
    refused(LONG_CALL, &["--timeout", "1"], "timeout", "one long call");
}

#[test]
fn a_compilers_memory_counts() {
    let tree = "template <int N, int M> struct B { static const int v = B<N - 1, 2 * M>::v + B<N - 1, 2 * M + 1>::v; };
        template <int M> struct B<0, M> { static const int v = 1; };
        __global__ void k(int *y) { *y = B<DEPTH, 1>::v; }";
    let suite = r#"matrix("tree", #{ depth: [3, 28] }, |c| {
        let k = cuda("k.cu", "k", #{ workgroup: 1, defines: #{ DEPTH: c.depth } }, || { output("y", I32, 1); });
        check(launch(k), #{ expect: #{ y: [1 << c.depth] }, paths: ["emulator"] });
    });"#;
    let project = Project::new(&[("scripts/a.rhai", suite), ("scripts/k.cu", tree)]);
    let report = project.run(&["run", "--paths", "emulator", "--limit", "memory=150MB"]).exits(1);
    assert_eq!(report.names("passed"), ["tree[depth=3]"]);
    holds(&report.text, &["--limit memory="]);
}

#[test]
fn a_ulimit_lowers_the_limit_and_leaves_room_for_many_threads() {
    let project = Project::of(&format!(
        r#"{GOOD} test("bad", || {{ let all = []; loop {{ all.push(iota(U32, 1 << 18)); }} }});"#
    ));
    let report =
        Report::of_whole(&mut project.shell("ulimit -d 1048576; vyre-script run -j16 --paths emulator --json -"))
            .exits(1);
    assert_eq!(report.names("passed"), ["good"]);
    holds(&report.text, &["the limit of 512.0 MiB"]);
}

#[test]
fn time_at_the_top_level() {
    let project = Project::new(&[("scripts/a.rhai", "loop {}"), ("scripts/b.rhai", GOOD)]);
    let report = project.run(&["run", "--timeout", "1", "--paths", "emulator"]).exits(2);
    assert_eq!((report.finding()["kind"].as_str(), report.names("passed")), (Some("timeout"), vec!["good"]));
}

#[test]
fn sizes_that_no_machine_has() {
    let huge_output = r#"check(launch(kernel("k", || { let o = output("o", F64, 1 << 31); o[0] = 1.0; })))"#;
    for body in
        ["zeros(F32, 1 << 50)", "let a = []; a.pad(1 << 50, 0)", "let s = \"\"; s.pad(1 << 50, 'x')", huge_output]
    {
        refused(body, &[], "script", "--limit tensor=");
    }
    refused(
        r#"check(launch(kernel("k", || { let o = output("o", U32, 1); o[0] = 1; }), #{}, #{ grid: 1 << 30 }))"#,
        &[],
        "script",
        "--limit threads=",
    );
    refused("blob(1 << 50)", &[], "script", "U8");
}

#[test]
fn memory_is_charged_to_the_test_that_took_it() {
    for body in ["let s = \"x\"; loop { s += s; }", "let all = []; loop { all.push(iota(U32, 1 << 20)); }"] {
        refused(body, &["--limit", "memory=200MB"], "script", "--limit memory=");
    }
}

#[test]
fn each_limit_can_be_set() {
    let kernel = |body| {
        format!(
            r#"check(launch(kernel("k", || {{ let o = output("o", U32, 1000); let i = gid(); when(i < 1000, || {{ {body} }}); }})))"#
        )
    };
    for (body, limit) in [
        ("zeros(U8, 5000)".into(), "tensor=4KiB"),
        (kernel("o[i] = 1;"), "threads=500"),
        (kernel("for n in 0..100 { o[i] = n; }"), "statements=50"),
        (kernel("o[i] = 0; when(i > 1, || when(i > 2, || { o[i] = 1; }));"), "nesting=2"),
        ("save(iota(U32, 1000), \"t.csv\"); load(\"t.csv\")".into(), "file=1KiB"),
    ] {
        refused(&body, &["--limit", limit], "script", &format!("--limit {}=", limit.split('=').next().unwrap()));
        Project::of(&format!("test(\"t\", || {{ {body}; assert(true); }});"))
            .run(&["run", "--paths", "emulator"])
            .exits(0);
    }
}

#[test]
fn endless_printing_is_cut() {
    let project = Project::of(
        r#"test("t", || { for i in 0..40000 { print("a line of about forty characters, or so"); } assert(true); });"#,
    );
    let report = project.run(&["run"]).exits(0);
    assert!(report.all("test")[0]["output"].as_str().unwrap().ends_with("left out\n"));
}

#[test]
fn long_messages_and_what_many_tests_print_are_cut() {
    let project = Project::of(
        r#"fn long() { let text = "x"; for i in 0..20 { text += text; } text }
        test("thrown", || throw long());
        test("asserted", || assert(false, long()));
        test("skipped", || skip(long()));
        matrix("printed", #{ n: 0..100 }, |c| { print(long()); assert(true); });"#,
    );
    let report = project.run(&["run"]).exits(1);
    let sizes = Vec::from_iter(report.all("test").iter().map(|test| test.to_string().len()));
    let whole = sizes.iter().filter(|&&size| size > 1 << 20).count();
    assert!(sizes.len() == 103 && (60..=64).contains(&whole), "{sizes:?}");
}
