//! `watch` reruns what a change touches, and nothing else.

use crate::common::{Project, Running, eventually};
use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

fn test(name: &str, condition: &str) -> String {
    format!("test(\"{name}\", || assert({condition}));")
}

fn start(project: &Project) -> Running {
    let running = Running::start(project.command().args(["watch", "--paths", "emulator", "-j1", "--timeout", "9999"]));
    running.until("summary");
    running
}

/// As many editors do it.
fn save(project: &Project, name: &str, text: &str) {
    project.write(".draft", text);
    fs::rename(project.path(".draft"), project.path(name)).unwrap();
}

#[test]
fn follows_scripts_imports_data_and_headers() {
    let kernel = r#"test("cuda", || check(launch(cuda("../k/k.cu", "k", #{ workgroup: 1 }, || { output("o", U32, 1); })), #{ expect: #{ o: [1] } }));"#;
    let project = Project::new(&[
        ("scripts/import.rhai", &format!("import \"../lib/n\" as n; {}", test("import", "n::N == 1"))),
        ("scripts/data.rhai", &test("data", "load(\"../lib/t.csv\")[0] == 1")),
        ("scripts/cuda.rhai", kernel),
        ("lib/n.rhai", "export const N = 1;"),
        ("lib/t.csv", "1"),
        ("k/k.cu", "#include \"n.cuh\"\n__global__ void k(unsigned* o) { *o = N; }"),
        ("k/n.cuh", "#define N 1"),
    ]);
    let running = start(&project);
    for (earlier, (file, text, name)) in [
        ("lib/n.rhai", "export const N = 2;", "import"),
        ("lib/t.csv", "2", "data"),
        ("k/n.cuh", "#define N 2", "cuda"),
    ]
    .into_iter()
    .enumerate()
    {
        save(&project, file, text);
        let round = running.until("summary");
        assert_eq!((round.names("failed"), round.all("test").len()), (vec![name], 1));
        assert_eq!(round.summary()["still_failing"], earlier);
    }
    fs::remove_file(project.path("scripts/data.rhai")).unwrap();
    assert_eq!(running.until("summary").summary()["still_failing"], 2);
}

#[test]
fn goes_on_after_a_syntax_error_and_finds_new_files() {
    let project = Project::of(&test("a", "true"));
    let running = start(&project);
    save(&project, "scripts/a.rhai", "test(");
    assert_eq!(running.until("summary").finding()["line"], 1);
    fs::create_dir(project.path("scripts/new")).unwrap();
    save(&project, "scripts/new/b.rhai", &test("b", "true"));
    assert_eq!(running.until("summary").names("passed"), ["b"]);
}

#[test]
fn what_failed_runs_first() {
    let project = Project::of(&(test("a", "true") + test("b", "false").as_str()));
    let running = start(&project);
    save(&project, "scripts/a.rhai", &(test("a", "true") + test("b", "true").as_str()));
    assert_eq!(running.until("summary").all("test")[0]["name"], "b");
}

#[test]
fn a_save_cancels_the_round_and_nothing_is_lost() {
    let project = Project::of(&test("a", "true"));
    let running = start(&project);
    save(&project, "scripts/a.rhai", &(test("a", "true") + "test(\"endless\", || { loop {} });"));
    running.until("test");
    save(&project, "scripts/a.rhai", &(test("a", "true") + test("mended", "true").as_str()));
    assert!(running.until("cancelled").all("test").is_empty());
    assert_eq!(running.until("summary").names("passed"), ["a", "mended"]);
}

#[test]
#[ignore = "slow"]
fn slow_two_thousand_edits_leave_memory_threads_and_files_flat() {
    let edit = |k: usize| {
        let check = format!(
            "check(elementwise(|a| a * k + f.call(), [iota(U32, 4096)]), #{{ expect: #{{ out: iota(U32, 4096) * {k} + k }} }})"
        );
        format!("import \"std/reduce\" as r; let k = {}; let f = || k; test(\"{k}\", || {check});", k + k % 2)
    };
    let project = Project::of(&edit(0));
    let running = start(&project);
    let usage = |edits: std::ops::Range<usize>| {
        for k in edits {
            save(&project, "scripts/a.rhai", &edit(k));
            let verdict = if k % 2 == 0 { "passed" } else { "failed" };
            while running.until("summary").names(verdict) != [k.to_string()] {}
        }
        let process = format!("/proc/{}", running.child.id());
        let pages: usize =
            fs::read_to_string(format!("{process}/statm")).unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        (pages * 4096, ["task", "fd"].map(|folder| fs::read_dir(format!("{process}/{folder}")).unwrap().count()))
    };
    let (early, late) = (usage(1..200), usage(200..2001));
    println!("bytes, threads and files: {early:?}, then {late:?}");
    // A thread that has been joined can be listed a moment longer.
    assert!(
        late.0 < early.0 + (4 << 20) && late.1[0] <= early.1[0] + 1 && late.1[1] <= early.1[1] + 1,
        "{early:?}, then {late:?}"
    );
}

#[test]
fn keys_rerun_filter_and_quit() {
    let project = Project::new(&[("scripts/a.rhai", &test("good", "true")), ("scripts/b.rhai", &test("bad", "false"))]);
    // `script` gives its command a terminal, and types there what it is sent.
    let mut terminal = Command::new("script");
    terminal.args(["-qec", "\"$BINARY\" watch --paths emulator --json events", "/dev/null"]);
    terminal.env("BINARY", project.command().get_program()).current_dir(project.path(""));
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    for (round, (keys, passed, failed)) in [("", 1, 1), ("f", 0, 1), ("a", 1, 1), ("/good\n", 1, 0)].iter().enumerate()
    {
        terminal.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
        let summary = || {
            let events = fs::read_to_string(project.path("events")).ok()?;
            let mut summaries = events.lines().filter(|line| line.starts_with(r#"{"event":"summary""#));
            serde_json::from_str::<serde_json::Value>(summaries.nth(round)?).ok()
        };
        eventually(|| summary().is_some());
        assert!(
            summary().is_some_and(|summary| summary["passed"] == *passed && summary["failed"] == *failed),
            "{keys}"
        );
    }
    terminal.stdin.as_ref().unwrap().write_all(b"q").unwrap();
    assert!(terminal.wait().unwrap().success());
}

#[test]
fn follows_a_link_to_its_new_target_and_finds_a_suite_beside_a_dangling_one() {
    let project = Project::new(&[
        ("scripts/a.rhai", &test("a", r#"load("../data/t.csv")[0] == 1"#)),
        ("v1/t.csv", "1"),
        ("v2/t.csv", "2"),
    ]);
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, project.path(".link")).unwrap();
        fs::rename(project.path(".link"), project.path(name)).unwrap();
    };
    link("v1", "data");
    let running = start(&project);
    link("v2", "data");
    assert_eq!(running.until("summary").names("failed"), ["a"]);
    link("nowhere", "scripts/dangling.rhai");
    assert_eq!(running.until("summary").summary()["errors"], 1);
    save(&project, "scripts/b.rhai", &test("b", "true"));
    assert_eq!(running.until("summary").names("passed"), ["b"]);
}
