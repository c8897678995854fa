//! What a file needs of its build and of the machine: flags, headers and compilers.

use super::{COMPILERS, kernel, project, run, suite};
use crate::common::{Project, Report, assert_finding, holds};
use serde_json::json;

const HOST_CODE: &str = "#include <map>\nint main() { return std::map<int, int>().size(); }";

#[test]
fn flags_come_from_a_compilation_database_and_nothing_in_it_is_run() {
    let source = kernel("#include <n.h>", "N + M + (__CUDA_ARCH__ == 800)");
    let project = project(r#"compile_commands: "../build""#, &source);
    project.write("my headers/n.h", "#define N 4");
    project.write("build/includes.rsp", "-I\"../my headers\"");
    let with = |file: &str, define: &str| {
        let command = format!(
            "./nvcc -ccbin=./nvcc -Xcompiler -B. --keep --options-file includes.rsp {define} \
             -gencode arch=compute_80,code=sm_80 -gencode=arch=compute_100,code=sm_100 -c {file} -o k.o"
        );
        let entry = json!([{ "directory": project.path("build"), "file": file, "command": command }]);
        project.write("build/compile_commands.json", entry.to_string());
        run(&project)
    };
    with("../scripts/k.cu", "-D M=2").exits(0);
    assert_eq!(with("../scripts/k.cu", "-DM=3").exits(1).finding()["kind"], "mismatch");
    holds(&with("../other.cu", "-DM=2").exits(1).text, &["has no command for", "Fix:"]);
    assert_eq!(project.path("build").read_dir().unwrap().count(), 2);
}

#[test]
fn paths_and_macros_stay_text_to_either_compiler() {
    const ODD: &str = "a b,$(touch hit)`touch hit`'é";
    for compiler in COMPILERS {
        let options = format!(r#"{compiler}, include: ["../{ODD}"], defines: #{{ TEXT: "\"$(a), b\"" }}"#);
        let project = Project::new(&[
            ("scripts/a.rhai", &suite(&options).replace("k.cu", &format!("{ODD}/{ODD}.cu"))),
            (&format!("scripts/{ODD}/{ODD}.cu"), &kernel("#include <n.h>", "sizeof(TEXT) - N")),
            (&format!("{ODD}/n.h"), "#define N 1"),
        ]);
        run(&project).exits(0);
        assert!(!project.path("hit").exists());
    }
}

#[test]
fn a_kernels_name_cannot_bring_code_with_it() {
    let project = project("", &kernel("", "7"));
    project.write("scripts/a.rhai", suite(COMPILERS[1]).replace(r#""k", #"#, r#""k;\n#include <absent>\nint x", #"#));
    assert_finding(run(&project).exits(1).finding(), "script", ("a.rhai", 1), &["names no kernel", "use one of: k"]);
}

#[test]
fn host_code_without_nvcc_is_exit_3_with_the_command_that_installs_it() {
    let project = project("", &kernel(HOST_CODE, "7"));
    let report = Report::of(project.command().env("VYRE_SCRIPT_NVCC", "absent").arg("run")).exits(3);
    holds(&report.text, &["k.cu:1", "needs nvcc", "pip install"]);
    run(&project).exits(0);
}

#[test]
fn a_missing_header_is_named_with_the_way_to_get_it() {
    for (header, code, fix) in [
        ("cufftXt.h", 3, "pip install 'cuda-toolkit[cufft]"),
        ("torch/extension.h", 3, "pip install torch"),
        ("ours/util.h", 1, "`include`"),
    ] {
        let project = project("", &kernel(&format!("\n#include <{header}>"), "7"));
        // No Python means none of the machine's own packages.
        let report = Report::of(project.command().env("VYRE_SCRIPT_PYTHON", "absent").arg("run")).exits(code);
        holds(&report.text, &["k.cu:2", header, fix]);
    }
}

#[test]
fn the_headers_of_the_installed_pytorch_are_found() {
    let project = project("", &kernel("#include <torch/extension.h>", "torch::SEVEN"));
    project.write("site-packages/torch/__init__.py", "raise SystemExit('compiling must not import it')");
    project.write("site-packages/torch/include/torch/extension.h", "#include <map>\n#include <torch/all.h>");
    let api = "site-packages/torch/include/torch/csrc/api/include/torch/all.h";
    project.write(api, "namespace torch { constexpr int SEVEN = 7; }");
    Report::of(project.command().env("PYTHONPATH", project.path("site-packages")).arg("run")).exits(0);
}

#[test]
fn an_error_beside_host_code_is_the_error_that_is_shown() {
    let report = run(&project("", &kernel(HOST_CODE, "seven"))).exits(1);
    assert_finding(report.finding(), "script", ("k.cu", 3), &["seven"]);
}

#[test]
fn a_named_target_decides_what_is_compiled() {
    let source = kernel("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#define N 7\n#else\n#define N 0\n#endif", "N");
    for compiler in COMPILERS {
        run(&project(&format!(r#"{compiler}, arch: "sm_90a""#), &source)).exits(0);
        run(&project(&format!(r#"{compiler}, arch: "sm_90""#), &source)).exits(1);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_runs_the_named_target_too() {
    let source = kernel("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#define N 7\n#else\n#define N 0\n#endif", "N");
    for options in [COMPILERS[1].to_owned() + r#", arch: "sm_90a""#, r#"flags: ["-arch=compute_90a"]"#.into()] {
        project(&options, &source).run(&["run", "--require-gpu"]).exits(0);
    }
}

#[test]
fn a_stub_of_the_driver_does_not_hide_the_real_one() {
    let project = project("", &kernel("", "7"));
    let words = r#"int cuGetErrorString(int code, const char** text) { *text = "an error"; return 0; }"#;
    // The toolkit's stub answers 34, and a driver that finds no device 100.
    for (folder, name, code) in [("stubs", "libcuda.so", 34), ("real", "libcuda.so.1", 100)] {
        project.write(&format!("{folder}/init.c"), format!("int cuInit(unsigned flags) {{ return {code}; }} {words}"));
        let mut cc = std::process::Command::new("cc");
        assert!(
            cc.args(["-shared", "init.c", "-o", name]).current_dir(project.path(folder)).status().unwrap().success()
        );
    }
    let folders = std::env::join_paths(["stubs", "real"].map(|folder| project.path(folder))).unwrap();
    let text = crate::common::printed(project.command().env("LD_LIBRARY_PATH", folders).arg("doctor"), 0);
    holds(&text, &["NO_DEVICE"]);
}
