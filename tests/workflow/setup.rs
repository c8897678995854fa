//! `init`, `doctor`, `completions` and `vyre-script.toml`.

use super::{holds, printed};
use crate::common::{Project, Report};
use serde_json::json;

#[test]
fn the_starter_passes_with_and_without_nvrtc_and_shows_the_fault_that_it_promises() {
    let project = Project::new(&[]);
    project.exits(0, "init");
    holds(&project.exits(0, "run"), &["19 passed, 0 failed, 0 skipped"]);
    holds(
        &printed(project.command().arg("run").env("VYRE_SCRIPT_NVRTC", "absent"), 0),
        &["16 passed, 0 failed, 3 skipped"],
    );
    project.write("scripts/first.rhai", project.read("scripts/first.rhai").replace("when(i < ", "when(i <= "));
    assert_eq!(project.run(&["run"]).exits(1).finding()["kind"], "out-of-bounds");
}

#[test]
fn init_writes_nothing_if_a_users_file_is_in_the_way() {
    let project = Project::new(&[("old/kernels/scale.cu", "mine")]);
    holds(&project.exits(2, "init old"), &["old/kernels/scale.cu exists", "Fix:"]);
    assert_eq!((project.read("old/kernels/scale.cu").as_str(), project.path("old/scripts").exists()), ("mine", false));
    holds(&project.exits(0, "init 'a b'"), &["cd 'a b' && vyre-script run"]);
    assert!(!project.exits(0, "init 'a b'").contains("wrote"));
}

#[test]
fn doctor_tries_each_path_and_says_how_to_get_what_is_missing() {
    let project = Project::new(&[("file", "")]);
    holds(&project.exits(0, "doctor"), &["libnvrtc", "emulator        works", "emulator-nvrtc  works"]);
    let bare = printed(
        project.command().arg("doctor").env("VYRE_SCRIPT_NVRTC", "absent").env("VYRE_SCRIPT_CACHE", "file/cache"),
        0,
    );
    holds(&bare, &["pip install", "emulator-nvrtc  needs NVRTC", "cannot be written"]);
    let mut broken = project.command();
    broken.arg("doctor").env("VYRE_SCRIPT_NVRTC", project.path("file"));
    holds(&printed(&mut broken, 1), &["emulator-nvrtc  fails"]);
}

#[test]
#[ignore = "needs a GPU"]
fn doctor_finds_the_gpu() {
    let text = Project::new(&[]).exits(0, "doctor");
    holds(&text, &["GPU 0", "direct          works", "compiled        works", "resident        works"]);
}

#[test]
fn bash_completes_an_option() {
    let script = "source <(vyre-script completions bash); COMP_WORDS=(vyre-script run --jun); COMP_CWORD=2
        $(complete -p vyre-script | grep -o ' _[a-z_-]*') vyre-script --jun run; echo $COMPREPLY";
    assert_eq!(printed(&mut Project::new(&[]).shell(script), 0), "--junit\n");
}

#[test]
fn settings_apply_anywhere_in_the_project_and_yield_to_the_command_line() {
    let settings = "\u{feff}suites = ['my tests']\r\nseed = 7\r\npaths = ['reference', 'emulator']\r\njunit = 'out/junit.xml'\r\nrequire-gpu = false\r\ntimeout = 30.5\r\n";
    let suite = |name| format!(r#"test("{name}", || assert(true));"#);
    let project = Project::new(&[
        ("vyre-script.toml", settings),
        ("my tests/a.rhai", &suite("set")),
        ("scripts/a.rhai", &suite("usual")),
    ]);
    let ran = |report: Report| json!([report.all("test")[0]["name"], report.all("start")[0]["options"]]);
    let below = Report::of(project.command().current_dir(project.path("scripts")).arg("run")).exits(0);
    assert_eq!(ran(below), json!(["set", "--seed 7 --paths reference,emulator"]));
    assert!(project.path("out/junit.xml").exists());
    assert_eq!(
        ran(project.run(&["run", "scripts", "--seed=0", "--paths=emulator"])),
        json!(["usual", "--seed 0 --paths emulator"])
    );
    assert_eq!(ran(project.run(&["run", "--no-config"])), json!(["usual", "--seed 0"]));
    assert_eq!(project.exits(0, "list"), "set\n");
}

#[test]
fn a_bad_setting_is_refused_at_its_line() {
    for (line, complaint) in [
        ("sead = 1", "no setting `sead`"),
        ("filter = 'a'", "no setting `filter`"),
        ("timeout = -1", "above 0"),
        ("paths = ['gpu']", "`paths` cannot be"),
        ("paths = []", "empty"),
        ("require-gpu = 'yes'", "true or false"),
        ("html = true", "takes a path"),
        ("seed = [1, 2]", "`seed` cannot be"),
        ("seed = ", "key = value"),
    ] {
        let project = Project::new(&[("vyre-script.toml", &format!("jobs = 1\n{line}\n"))]);
        holds(&project.exits(2, "run"), &["vyre-script.toml:2: ", complaint, "Fix:"]);
    }
}

#[test]
fn doctor_tries_nvcc_and_tells_of_wheels_of_two_releases() {
    let error = "/include/a.h:4:2: error: #error \"CUDA compiler and CUDA toolkit headers are incompatible\"";
    let nvcc = format!("#!/bin/sh\n[ \"$1\" = --list-gpu-arch ] && exec echo compute_90\necho '{error}'; exit 1");
    let project = Project::new(&[("nvcc", &nvcc)]);
    assert!(!project.exits(0, "doctor").contains("fails:"));
    let mut doctor = project.shell("chmod +x nvcc; VYRE_SCRIPT_NVCC=$PWD/nvcc vyre-script doctor");
    holds(&crate::common::printed(&mut doctor, 0), &["fails:", "different CUDA releases"]);
}
