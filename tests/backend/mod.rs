//! `--backend`, with the toy back end of the manual and with faulty copies of it. vyre's bridge has tests of its own.

mod fuzz;
mod outputs;
mod probes;
mod rules;

use crate::common::{Project, ROOT, Report, Running, holds, printed};
use std::{fs, os::unix::fs::PermissionsExt, process::Command};

const TOY: &str = include_str!("../../examples/backend/toy.py");
/// Its `sub` adds.
const WRONG_SUB: (&str, &str) = (r#""sub.u32""#, r#""add.u32""#);
const OPERATIONS: &str = r#"
    matrix("op", #{ op: ["add", "sub", "div"] }, |c| check(elementwise(c.op, [random(U32, 300, 9, 99), iota(U32, 300)])));"#;

/// Puts the toy in the project, with these changes to its text, as a rebuild would.
fn install(project: &Project, changes: &[(&str, &str)]) {
    install_text(project, TOY, changes);
}

fn install_text(project: &Project, text: &str, changes: &[(&str, &str)]) {
    let change = |text: String, (old, new): &(&str, &str)| {
        assert_eq!(text.matches(old).count(), 1, "{old}");
        text.replace(old, new)
    };
    project.write(".draft", changes.iter().fold(text.into(), change));
    fs::set_permissions(project.path(".draft"), fs::Permissions::from_mode(0o755)).unwrap();
    // Another test's child may hold a file of this process open, and such a file cannot be run.
    assert!(Command::new("cp").args([".draft", ".copy"]).current_dir(project.path("")).status().unwrap().success());
    fs::rename(project.path(".copy"), project.path("toy")).unwrap();
}

fn with_toy(suite: &str, changes: &[(&str, &str)]) -> Project {
    let project = Project::of(suite);
    install(&project, changes);
    project
}

fn run(project: &Project, args: &str) -> Report {
    project.run(&Vec::from_iter(args.split(' ').chain(["--backend", "./toy"])))
}

/// Makes the toy do `misdeed` for a program that subtracts.
fn on_sub(misdeed: &str) -> String {
    format!("    if '\"sub\"' in line:\n        {misdeed}\n    try:")
}

#[test]
fn its_ptx_is_checked_and_what_it_lacks_is_a_skip_by_name() {
    let project = with_toy(OPERATIONS, &[]);
    let report = run(&project, "run --paths emulator,toy").exits(0);
    assert_eq!(
        (report.names("passed"), report.names("skipped")),
        (vec!["op[op=add]", "op[op=sub]"], vec!["op[op=div]"])
    );
    assert_eq!(report.summary()["paths"], serde_json::json!(["emulator", "toy"]));
    holds(&report.text, &["`toy` lacks `div` on u32"]);
    run(&project, "run --filter div").exits(2);

    install(&project, &[WRONG_SUB]);
    let report = run(&project, "run").exits(1);
    assert_eq!(report.names("failed"), ["op[op=sub]"]);
    holds(&report.text, &["between toy", "the back end's compiler", "--backend ./toy"]);
    project.run(&["run"]).exits(0);
}

#[test]
fn a_skip_hides_no_failure_and_cannot_be_caught() {
    let suite = r#"
        fn halves() { elementwise(|x| x / 2, [iota(U32, 4)]) }
        test("wrong", || check(halves(), #{ expect: #{ out: [0, 0, 0, 0] } }));
        test("later", || { check(halves()); assert(false); });
        test("caught", || { try { dispatch(halves(), "toy"); } catch { } assert(true); });
        test("expected", || { expect_failure("known"); check(halves()); });
        test("property", || for_all(#{ x: tensors(U32, 1..4) }, |c| check(elementwise("clz", [c.x]))));"#;
    let report = run(&with_toy(suite, &[]), "run").exits(1);
    assert_eq!(report.names("failed"), ["later", "wrong"]);
    assert_eq!(report.names("skipped"), ["caught", "expected", "property"]);
}

#[test]
fn its_ptx_runs_under_the_sanitizer() {
    for (change, kind) in [
        (("{args[0]}, 4, %at", "{args[0]}, 8, %at"), "out-of-bounds"),
        (("st.u32 [%at], {args[1]};", ""), "unwritten"),
        ((r#""add.u32""#, r#""add.u33""#), "invalid-ptx"),
    ] {
        let report = run(&with_toy(OPERATIONS, &[change]), "run --filter add --paths toy").exits(1);
        assert_eq!(report.finding()["kind"], kind);
        holds(&report.text, &["found on `toy`", "launched here"]);
    }
}

#[test]
fn sanitize_runs_its_ptx_too() {
    let suite = r#"test("t", || sanitize(elementwise("add", [iota(U32, 9), iota(U32, 9)])));"#;
    run(&with_toy(suite, &[]), "run").exits(0);
    let report = run(&with_toy(suite, &[("{args[0]}, 4, %at", "{args[0]}, 8, %at")]), "run").exits(1);
    assert_eq!(report.finding()["file"], "toy.ptx");
}

#[test]
fn what_it_has_not_run_never_passes_as_its_work() {
    let suite = r#"
        fn theirs() { launch(ptx("k.ptx", "k", #{ workgroup: 1 }, || { inout("out", U32, 1); }), #{}, #{ grid: 1 }) }
        test("mixed", || check(sequence([elementwise("add", [iota(U32, 1), iota(U32, 1)]), theirs()]), #{ expect: #{ out: [0] } }));
        test("named", || check(launch(ptx("k.ptx", "k", #{ workgroup: 1 }, || { inout("out", U32, 1); }), #{ out: [1] }), #{ paths: ["toy"] }));"#;
    let project = with_toy(suite, &[]);
    project.write("scripts/k.ptx", ".version 7.0 .target sm_70 .address_size 64 .entry k(.param .u64 p) { ret; }");
    project.write("scripts/top.rhai", r#"check(elementwise("clz", [iota(U32, 1)])); test("below", || assert(true));"#);
    let report = run(&project, "run").exits(1);
    assert_eq!((report.names("passed"), report.names("failed")), (vec![], vec!["named"]));
    holds(&report.text, &["a sequence that has a kernel from a file", "lacks `clz`"]);
}

#[test]
fn shards_with_and_without_it_are_not_one_run() {
    let project = with_toy(OPERATIONS.replace("div", "xor").as_str(), &[]);
    for words in ["1/2 --json a --backend ./toy", "2/2 --json b --backend ./toy", "2/2 --json c"] {
        project.exits(0, &format!("run --shard {words}"));
    }
    project.exits(0, "merge a b");
    project.exits(2, "merge a c");
}

#[test]
#[ignore = "slow"]
fn slow_a_crash_a_hang_or_nonsense_costs_one_test() {
    for (misdeed, kind, says) in [
        ("sys.exit('out of registers')", "backend", "out of registers"),
        ("__import__('os').abort()", "backend", "SIGABRT"),
        ("__import__('time').sleep(999)", "timeout", "still working"),
        ("print('{\"ptx\":', end='', flush=True); continue", "timeout", "still working"),
        ("print('compiling...', flush=True)", "backend", "it answers `compiling...`"),
        ("print('{\"outputs\": []}', flush=True); continue", "backend", "does not fit the request"),
        ("print('{\"error\": \"no luck\"}', flush=True); continue", "backend", "`toy` has failed: no luck"),
        ("while True: print(end='x' * 9999)", "backend", "its answer is past"),
    ] {
        let suite = OPERATIONS.replace(r#"["add", "sub", "div"]"#, r#"["add", "sub", "xor"]"#);
        let project = with_toy(&suite, &[("    try:", &on_sub(misdeed))]);
        let report = run(&project, "run --paths toy -j1 --timeout 3 --limit file=1MB").exits(1);
        assert_eq!(report.names("passed"), ["op[op=add]", "op[op=xor]"], "{misdeed}");
        assert_eq!(report.finding()["kind"], kind, "{}", report.text);
        holds(report.finding()["message"].as_str().unwrap(), &[says]);
    }
}

#[test]
fn one_that_cannot_be_used_ends_the_run_before_any_test() {
    for (changes, arguments, says) in [
        (&[][..], "--backend ./absent", "./absent cannot be started"),
        (&[], "--backend true", "has ended"),
        (&[("\"protocol\": 1", "\"protocol\": 2")], "--backend ./toy", "it speaks version 2"),
        (&[("\"name\": \"toy\"", "\"name\": \"emulator\"")], "--backend ./toy", "is taken"),
        (
            &[("\"paths\"", r#""rules": [{"name": "n", "kind": "accuracy", "ops": ["exq"], "ulp": 1}], "paths""#)],
            "--backend ./toy",
            "`exq`",
        ),
        (&[], "--backend ./toy --paths toy-reference", "there is no path `toy-reference`"),
        (&[], "--paths toy", "need `--backend`"),
        (&[], "--paths emulatr", "did you mean `emulator`"),
    ] {
        holds(&with_toy(OPERATIONS, changes).exits(2, &format!("run {arguments}")), &[says, "Fix:"]);
    }
}

#[test]
fn the_project_chooses_it_and_a_script_cannot() {
    let suite = r#"test("named", || check(elementwise("add", [iota(U32, 4), iota(U32, 4)]), #{ paths: [backend_name()] }));
                   test("own", || check(launch(backend_kernel("k"))));"#;
    let project = with_toy(suite, &[]);
    let report = project.run(&["run"]).exits(1);
    assert_eq!(report.names("failed"), ["named", "own"]);
    holds(&report.text, &["none is chosen", "--backend PROGRAM"]);
    project.write("vyre-script.toml", "backend = './toy'");
    let inside =
        Report::of(project.command().current_dir(project.path("scripts")).args(["run", ".", "--filter", "named"]));
    assert_eq!(inside.exits(0).summary()["paths"], serde_json::json!(["toy"]));
    project.write("vyre-script.toml", "backend = 'toy'");
    let path =
        std::env::join_paths(std::env::split_paths(&std::env::var_os("PATH").unwrap()).chain([project.path("")]));
    Report::of(project.command().env("PATH", path.unwrap()).args(["run", "--filter", "named"])).exits(0);
}

#[test]
fn watch_restarts_one_that_was_rebuilt() {
    let project = with_toy(OPERATIONS, &[]);
    let running = Running::start(project.command().args(["watch", "--paths", "toy", "--backend", "./toy"]));
    assert_eq!(running.until("summary").summary()["failed"], 0);
    install(&project, &[WRONG_SUB]);
    assert_eq!(running.until("summary").names("failed"), ["op[op=sub]"]);
    install(&project, &[]);
    assert_eq!(running.until("summary").summary()["passed"], 2);
}

#[test]
fn resident_buffers_and_sequences_run_its_ptx() {
    let suite = r#"
        fn less() { kernel("less", #{ workgroup: 2 }, || { let y = output("y", U32, 2); y[gid()] = input("x", U32, 2)[gid()] - 1; }) }
        test("sequence", || check(sequence([launch(less(), #{ x: [5, 6], y: "z" }), launch(less(), #{ x: "z" })])));
        test("by hand", || {
            let device = resident();
            let y = device.allocate(U32, 2);
            device.dispatch(less(), #{ x: device.upload(tensor(U32, [5, 6])), y: y });
            assert_eq(device.read(y), [4, 5]);
        });
        test("text", || assert(ptx_text(launch(less(), #{ x: [5, 6] }), "toy").contains("sub.u32")));"#;
    assert_eq!(run(&with_toy(suite, &[]), "run").exits(0).summary()["passed"], 3);
    assert_eq!(run(&with_toy(suite, &[WRONG_SUB]), "run").exits(1).summary()["failed"], 3);
}

#[test]
#[ignore = "needs a GPU"]
fn its_ptx_runs_on_the_gpu_too() {
    run(&with_toy(OPERATIONS, &[]), "run --paths toy-direct").exits(0);
    let report = run(&with_toy(OPERATIONS, &[WRONG_SUB]), "run --paths toy-direct").exits(1);
    assert_eq!(report.names("failed"), ["op[op=sub]"]);
}

#[test]
fn the_guide_shows_the_toy_and_its_commands_work() {
    let (page, project) = (include_str!("../../docs/guides/backends.md"), Project::new(&[]));
    let block = |language: &str| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(block("python"), TOY);
    assert!(TOY.lines().filter(|line| !line.is_empty()).count() <= 50);
    std::os::unix::fs::symlink(format!("{ROOT}/examples"), project.path("examples")).unwrap();
    project.write("scripts/toy.rhai", block("rhai"));
    holds(&printed(&mut project.shell(block("sh")), 0), &["2 passed, 0 failed, 1 skipped", "100 of 100 programs"]);
}

/// Each request in the page is one that is sent, so a change to the protocol cannot go unnoticed.
#[test]
fn the_protocol_is_as_its_page_says() {
    let suite = r#"test("t", || check(launch(kernel("k", #{ workgroup: 2 }, || { let y = output("y", U32, 2); y[gid()] = 7; }))));"#;
    let project = with_toy(suite, &[("    try:", "    open('requests', 'a').write(line)\n    try:")]);
    run(&project, "run --paths toy").exits(0);
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let sent = Vec::from_iter(project.read("requests").lines().map(parse));
    let page = include_str!("../../docs/reference/backend-protocol.md");
    let shown = page.split("```json\n").nth(2).unwrap().split("```").next().unwrap();
    assert!(sent[0] == parse(r#"{"hello": {"protocol": 1}}"#) && sent.contains(&parse(shown)), "{sent:#?}");
}
