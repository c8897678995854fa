use super::{assert_holds, with_kernel};
use crate::common::{Project, Report, toolkit};
use std::{fs, process::Command};

const ONE_LANE: &str = r#"test("hash", || {
    let k = kernel("hash", #{ workgroup: 128 }, || {
        let x = input("x", U32, 4096);
        let out = output("out", U32, 4096);
        let h = x[gid()] * 31 + 7;
        h ^= h >> 3;
        when(FAULT, || { h += 1; });
        out[gid()] = h;
    });
    let x = iota(U32, 4096) * 3;
    check(launch(k, #{ x: x }), #{ oracle: elementwise(|v| (v * 31 + 7) ^ ((v * 31 + 7) >> 3), [x]) });
});"#;

fn shrink(project: &Project, more: &[&str]) -> Report {
    project.run(&[&["shrink", "scripts/a.rhai", "--paths", "emulator", "--out", "small.rhai"], more].concat())
}

/// The script, which must fail with `kind` when nothing else is left of the project's suites.
#[track_caller]
fn written(project: &Project, kind: &str) -> String {
    fs::remove_file(project.path("scripts/a.rhai")).unwrap();
    assert_eq!(project.run(&["run", "small.rhai", "--paths", "emulator"]).exits(1).finding()["kind"], kind);
    fs::read_to_string(project.path("small.rhai")).unwrap()
}

#[test]
fn a_fault_in_one_lane_of_4096_shrinks_to_that_lane() {
    for fault in ["x[gid()] == 8331", "gid() == 2777"] {
        let project = Project::of(&ONE_LANE.replace("FAULT", fault));
        let report = shrink(&project, &[]).exits(0);
        let (shrunk, script) = (report.all("shrunk")[0], written(&project, "mismatch"));
        assert_eq!(shrunk["before"]["lanes"], 4096);
        assert!(shrunk["after"]["lanes"].as_u64() <= Some(2) && script.lines().count() < 20, "{script}");
    }
}

#[test]
fn a_test_that_passes_gives_no_file() {
    let project = Project::of(&ONE_LANE.replace("FAULT", "gid() == 5000"));
    assert_holds(&shrink(&project, &[]).exits(2).text, "nothing to shrink");
    assert!(!project.path("small.rhai").exists());
}

#[test]
fn a_file_of_the_users_is_not_overwritten() {
    let project = Project::of(&ONE_LANE.replace("FAULT", "gid() == 7"));
    project.write("small.rhai", "// mine");
    shrink(&project, &[]).exits(2);
    assert_eq!(fs::read_to_string(project.path("small.rhai")).unwrap(), "// mine");
}

#[test]
fn a_race_stays_a_race_and_loses_what_is_beside_the_point() {
    let project = Project::of(
        r#"test("reverse", || check(launch(kernel("reverse", #{ workgroup: 64 }, || {
            let out = output("out", U32, 1024);
            let staged = shared_array(U32, 64);
            let sum = u32(0);
            each(0..9, |j| { sum += popcount(j * gid()); });
            staged[lid()] = sum;
            out[gid()] = staged[63 - lid()];
        }))));"#,
    );
    shrink(&project, &[]).exits(0);
    let script = written(&project, "race");
    assert!(!script.contains("popcount") && !script.contains("each"), "{script}");
}

fn faulty_cuda() -> Project {
    let project = with_kernel(
        r#"test("scale", || {
            let k = cuda("scale.cu", "scale", #{ workgroup: 128 }, || {
                input("x", F32, 4096); output("y", F32, 4096); param("n", I32);
            });
            let x = iota(F32, 4096);
            check(launch(k, #{ x: x, n: 4096 }), #{ expect: #{ y: x + x } });
        });"#,
        "scale.cu",
    );
    let sound = fs::read_to_string(project.path("scripts/scale.cu")).unwrap();
    project.write("scripts/scale.cu", sound.replace("2.0f * x[i]", "x[i] == 2777 ? 0 : 2.0f * x[i]"));
    project
}

#[test]
fn a_cuda_kernels_small_test_passes_once_the_kernel_is_mended() {
    let project = faulty_cuda();
    assert_eq!(shrink(&project, &[]).exits(0).all("shrunk")[0]["after"]["lanes"], 1);
    assert_holds(&written(&project, "mismatch"), "2777");
    project.write("scripts/scale.cu", include_str!("../../kernels/scale.cu"));
    project.run(&["run", "small.rhai", "--paths", "emulator"]).exits(0);
}

/// Each project's `small.cu`, built as `small`.
fn built_reports() -> [Project; 2] {
    [faulty_cuda(), Project::of(&ONE_LANE.replace("FAULT", "gid() == 2777"))].map(|project| {
        shrink(&project, &["--cuda", "small.cu"]).exits(0);
        let mut nvcc = Command::new(toolkit().join("bin/nvcc"));
        nvcc.current_dir(project.path("")).args(["-arch=sm_90", "small.cu", "-o", "small", "-L"]);
        let built = nvcc.arg(toolkit().join("lib")).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        project
    })
}

#[test]
fn a_stand_alone_report_builds_with_nvcc_alone() {
    assert!(built_reports().iter().all(|project| project.path("small").is_file()));
}

#[test]
#[ignore = "needs a GPU"]
fn a_stand_alone_report_shows_the_fault() {
    for project in built_reports() {
        assert_eq!(Command::new(project.path("small")).output().unwrap().status.code(), Some(1));
    }
}
