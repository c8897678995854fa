//! Runs the scripts of this folder and of its manual, with the `vyre-script` of this repository and the bridge.

use serde_json::Value;
use std::{fs, path::Path, process::Command};

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");
const CPU_PATHS: [&str; 2] = ["vyre-reference", "vyre"];
const GPU_PATHS: [&str; 3] = ["vyre-direct", "vyre-compiled", "vyre-resident"];

/// The events of a command, which must exit with `code`.
#[track_caller]
fn vyre_script(folder: &Path, words: &str, code: i32) -> Vec<Value> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--locked", "--manifest-path", &format!("{FOLDER}/../../Cargo.toml"), "--"]);
    cargo.args(words.split(' ')).args(["--json", "-", "--backend", env!("CARGO_BIN_EXE_vyre-bridge")]);
    let output = cargo.current_dir(folder).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn tests(events: &[Value]) -> impl Iterator<Item = &Value> {
    events.iter().filter(|event| event["event"] == "test")
}

fn ran_on(event: &Value, paths: &[&str]) -> bool {
    paths.iter().all(|&path| event["paths"].as_array().unwrap().contains(&path.into()))
}

fn project(suite: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.rhai"), suite).unwrap();
    folder
}

/// Each known fault must fail as expected, and every other test must pass on vyre's paths.
fn run_the_folder(options: &str, may_skip: &str) -> Vec<Value> {
    let events = vyre_script(FOLDER.as_ref(), &format!("run{options}"), 0);
    for test in tests(&events) {
        let (file, reason) = (test["file"].as_str().unwrap(), test["reason"].as_str().unwrap_or_default());
        match file.starts_with("faults/") {
            true => assert!(reason.starts_with("fails as expected") || reason == may_skip, "{test}"),
            false => assert_eq!(test["status"], "passed", "{test}"),
        }
        let is_workload = ["f32_matrix", "resident", "primitives"].iter().any(|name| file.contains(name));
        assert!(!is_workload || ran_on(test, &CPU_PATHS), "{test}");
    }
    events
}

#[test]
fn the_workloads_pass_and_the_known_faults_show() {
    run_the_folder("", "only a GPU shows this fault");
    let matrix = "run ../../scripts/f32_matrix.rhai --filter ftz=true --paths vyre-reference,vyre";
    assert_eq!(vyre_script(FOLDER.as_ref(), matrix, 0).last().unwrap()["lanes"], 22 * 512 * 2);
}

#[test]
#[ignore = "needs a GPU"]
fn they_do_on_the_gpu_too() {
    assert!(ran_on(run_the_folder(" --require-gpu", "no reason").last().unwrap(), &GPU_PATHS));
}

#[test]
fn what_vyre_lacks_is_a_skip_by_name() {
    let rows = [
        ("erf", "F32", "`erf` on f32"),
        ("tan", "F32", "`tan` on f32"),
        ("abs", "I32", "`abs` on i32"),
        ("neg", "F64", "f64"),
    ];
    for (op, ty, name) in rows {
        let folder = project(&format!(r#"test("t", || check(elementwise("{op}", [iota({ty}, 4)])));"#));
        let events = vyre_script(folder.path(), "run a.rhai", 2);
        assert!(tests(&events).next().unwrap()["reason"].as_str().unwrap().contains(name), "{events:?}");
    }
}

#[test]
fn a_loop_that_vyre_cannot_count_is_a_skip() {
    for body in [
        "let i = x; repeat_while(|| i <= 20, || { i += -2; break_if(i < -10); }); i",
        "let i = x; repeat_while(|| i < 20, || { i *= 2; }); i",
        "each(0..5, |i| { break_if(i >= 3); barrier(); }); x",
    ] {
        let suite =
            format!(r#"test("t", || check(elementwise(|x| {{ {body} }}, [tensor(I32, [1])], #{{ workgroup: 1 }})));"#);
        let events = vyre_script(project(&suite).path(), "run a.rhai", 2);
        assert!(tests(&events).next().unwrap()["reason"].as_str().unwrap().contains("loop"), "{events:?}");
    }
}

#[test]
fn a_mismatch_is_blamed_on_its_statement_and_shrinks() {
    let folder = project(
        "test(\"t\", || check(elementwise(|x| {\nlet y = round(x * 0.5);\ny * 3.0 + 1.0 }, [iota(F32, 200)])));",
    );
    let events = vyre_script(folder.path(), "run a.rhai", 1);
    let message = tests(&events).next().unwrap()["findings"][0]["message"].as_str().unwrap();
    assert!(message.contains("`round` at a.rhai:2") && message.contains("its own reference is right"), "{message}");
    vyre_script(folder.path(), "shrink a.rhai --out small.rhai", 0);
    let small = fs::read_to_string(folder.path().join("small.rhai")).unwrap();
    assert!(small.contains("round(") && !small.contains("3.0"), "{small}");
    vyre_script(folder.path(), "run small.rhai", 1);
}

#[test]
fn a_failing_check_of_vyres_own_program_is_written_out() {
    let folder = project(
        r#"import "std/vyre" as vyre; test("t", || check(vyre::bitset_popcount(iota(U32, 4)), #{ expect: #{ count_words: [0, 1, 1, 3] } }));"#,
    );
    vyre_script(folder.path(), "shrink a.rhai --out small.rhai", 0);
    assert!(
        fs::read_to_string(folder.path().join("small.rhai")).unwrap().contains("backend_kernel(\"bitset_popcount\"")
    );
    vyre_script(folder.path(), "run small.rhai", 1);
}

#[test]
fn sweep_follows_vyres_rules_and_finds_its_ties() {
    let folder = project("");
    vyre_script(folder.path(), "sweep sqrt neg --sample 4000 --paths vyre-reference,vyre", 0);
    vyre_script(folder.path(), "sweep round --sample 4000 --paths vyre-reference", 0);
    vyre_script(folder.path(), "sweep round --sample 4000 --paths vyre", 1);
}

#[test]
fn the_manual_runs() {
    let page = include_str!("../../../docs/guides/vyre.md");
    let blocks = |language: &str| {
        Vec::from_iter(page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()))
    };
    for suite in blocks("rhai") {
        let events = vyre_script(project(suite).path(), "run a.rhai --strict", 0);
        assert!(tests(&events).any(|test| ran_on(test, &CPU_PATHS)));
    }
    // With its known faults avoided, vyre agrees on nearly every program; with none avoided, it does not.
    let fuzz = blocks("sh").pop().unwrap().replace("\\\n", "").replace("10000", "60");
    let words = fuzz.split_whitespace().filter(|word| !["vyre-script", "--backend", "vyre-bridge"].contains(word));
    let (words, folder) = (Vec::from_iter(words).join(" "), project(""));
    assert!(vyre_script(folder.path(), &words, 0).last().unwrap()["passed"].as_u64().unwrap() > 45);
    vyre_script(folder.path(), "fuzz --count 20 --shrink 0", 1);
}

#[test]
fn the_saved_program_is_what_the_example_writes() {
    let (folder, mut cargo) = (project(""), Command::new(env!("CARGO")));
    cargo.args(["run", "--quiet", "--locked", "--example", "serialize"]).arg(folder.path().join("new"));
    assert!(cargo.current_dir(FOLDER).status().unwrap().success());
    assert_eq!(fs::read(folder.path().join("new")).unwrap(), include_bytes!("../scripts/squares.vyre"));
}

#[test]
fn the_library_resolves_beside_vyre() {
    let folder = project("");
    let manifest = format!(
        "[package]\nname = 'embedder'\nedition = '2024'\n[lib]\npath = 'a.rhai'\n[dependencies]\n\
         vyre-script = {{ path = '{FOLDER}/../..' }}\nvyre-driver-cuda = '=0.7.2'"
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    // The two also have to agree on cudarc's features, which only a build of it shows.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["check", "--quiet", "--package", "cudarc", "--target-dir", env!("CARGO_TARGET_TMPDIR")]);
    assert!(cargo.current_dir(folder.path()).status().unwrap().success());
}
