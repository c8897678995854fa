//! What a GPU lacks is not blamed on the kernel. The driver here is a mock.

use super::GOOD;
use crate::common::{Project, Report, holds, printed};

fn run(suite: &str, [architecture, is_busy, shared_bytes]: [u32; 3], options: &[&str]) -> Report {
    let idle = ".version 7.0\n.target sm_70\n.address_size 64\n.entry k(.param .u64 y) { ret; }";
    let project =
        Project::new(&[("scripts/a.rhai", suite), ("scripts/k.ptx", idle), ("mock.c", include_str!("driver.c"))]);
    let build =
        format!("cc -shared -DARCH={architecture} -DBUSY={is_busy} -DSHARED={shared_bytes} mock.c -o libcuda.so.1");
    printed(&mut project.shell(&format!("{build}; ln -s libcuda.so.1 libcuda.so")), 0);
    Report::of(project.command().env("LD_LIBRARY_PATH", project.path("")).arg("run").args(options))
}

const IDLE: &str = r#"test("idle", || {
    let k = ptx("k.ptx", "k", #{ workgroup: 1 }, || { inout("y", U32, 1); });
    check(launch(k, #{ y: [7] }, #{ shared_bytes: 65536 }), #{ expect: #{ y: [7] }, paths: ["direct"] });
});"#;

#[track_caller]
fn lacks(report: Report, words: &str) {
    assert_eq!(report.finding()["kind"], "unsupported", "{}", report.text);
    holds(&report.exits(3).text, &[words, "Fix:"]);
}

#[test]
fn too_little_shared_memory_and_an_exclusive_gpu_are_named() {
    run(IDLE, [75, 0, 66560], &[]).exits(0);
    lacks(
        run(IDLE, [75, 0, 65536], &[]),
        "needs 66560 bytes of shared memory, and this GPU gives a workgroup at most 65536",
    );
    lacks(run(IDLE, [75, 1, 66560], &[]), "exclusive-process mode");
}

#[test]
fn a_gpu_that_is_too_old_is_named() {
    let report = run(GOOD, [61, 0, 0], &[]).exits(0);
    holds(&report.text, &["compared on emulator", "the Mock is sm_61"]);
    run(GOOD, [61, 0, 0], &["--require-gpu"]).exits(3);
    let halves = r#"test("t", || check(elementwise("add", [iota(BF16, 4), iota(BF16, 4)])));"#;
    lacks(run(halves, [75, 0, 0], &["--paths", "direct"]), "is for sm_80, and this GPU is sm_75");
}

#[test]
fn a_checks_own_paths_are_said_to_overrule_the_commands() {
    let project = Project::of(r#"test("t", || check(elementwise("abs", [iota(I32, 4)]), #{ paths: ["emulator"] }));"#);
    let remark = "own `paths` option overrules `--paths`: 1";
    holds(&project.exits(0, "run --paths emulator,emulator-nvrtc"), &[remark]);
    assert!(!project.exits(0, "run --paths emulator").contains(remark));
}
