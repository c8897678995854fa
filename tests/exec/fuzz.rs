//! No call, fat binary or debug information, however spoiled, may make `exec` panic, or pass a cap on memory or time.
//!
//! `FUZZ_SEED` picks other cases, and `FUZZ_COUNT` says how many programs are played.

use crate::common::{Project, ROOT, Report, fuzz_setting, printed, toolkit};

#[test]
fn wild_calls_and_spoiled_binaries_end_in_a_report() {
    let project = Project::new(&[
        ("k.cu", r#"extern "C" __global__ void fill(int *y) { y[threadIdx.x] = 7; }"#),
        (
            "host.c",
            "static inline int twice(int n) { return 2 * n; }\nint main(int n) { return twice(n) + twice(n + 1); }",
        ),
    ]);
    // Only the functions that some table of the stand-ins names are worth calling.
    let tables = std::fs::read_dir(format!("{ROOT}/src/standin/api")).unwrap().flatten();
    let tables = String::from_iter(tables.flat_map(|file| std::fs::read_to_string(file.path())));
    let is_function = |word: &&str| word.trim_start_matches('_').starts_with("cu") && !word.contains([' ', '\n']);
    project.write("names.txt", Vec::from_iter(tables.split('"').filter(is_function)).join("\n"));
    let build = r#"cc -g host.c -o host; "$BIN/nvcc" -arch=compute_90 -lineinfo -ptx k.cu
        for mode in none speed size; do
            "$BIN/fatbinary" --create=$mode.fatbin --compress-all --compress-mode=$mode --image3=kind=ptx,sm=90,file=k.ptx
        done"#;
    printed(project.shell(build).env("BIN", toolkit().join("bin")), 0);
    let (seed, count) = (fuzz_setting("FUZZ_SEED", 1), fuzz_setting("FUZZ_COUNT", 60));
    let play = format!(
        "ulimit -d 2000000 -t {}; vyre-script exec --json - --timeout 0.5 --limit memory=256MiB -- \
         python3 \"$ROOT/tests/exec/fuzz.py\" {seed} {count} host names.txt k.ptx *.fatbin",
        60 + count / 10
    );
    let report = Report::of_whole(project.shell(&play).env("ROOT", ROOT)).exits(1);
    let findings = Vec::from_iter(report.all("test").into_iter().flat_map(|test| test["findings"].as_array().unwrap()));
    let bugs = Vec::from_iter(report.text.lines().filter(|line| line.contains("panicked")).take(20));
    assert!(bugs.is_empty() && findings.iter().all(|finding| finding["kind"] != "internal"), "{bugs:#?}");
    let command = &report.summary()["command"];
    assert!(command["code"] == 0 && command["launches"].as_u64() > Some(count / 10), "few programs got far: {command}");
    assert!(findings.iter().any(|finding| finding["message"].as_str().unwrap().contains("fat binary cannot be read")));
}
