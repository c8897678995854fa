//! What a user is told when a CUDA or PTX file is wrong, is not covered, or cannot be compiled.

use crate::common::{Project, Report, assert_finding, toolkit, vyre_script};

/// A project in which kernel `k` of `file` must store 7 to its one output.
fn project(file: &str, source: &str) -> Project {
    let call = if file.ends_with(".cu") { "cuda" } else { "ptx" };
    let suite = format!(
        r#"test("k", || {{
            let k = {call}("{file}", "k", #{{ workgroup: 1 }}, || {{ output("out", U32, 1); }});
            check(launch(k), #{{ expect: #{{ out: [7] }} }});
        }});"#
    );
    Project::new(&[("scripts/a.rhai", &suite), (&format!("scripts/{file}"), source)])
}

fn run(project: &Project) -> Report {
    project.run(&["run", "--paths", "emulator"])
}

#[test]
fn a_declaration_that_disagrees_shows_both_sides() {
    let report = run(&project("k.cu", "__global__ void k(unsigned *out, float a) { *out = a; }")).exits(1);
    assert_finding(report.finding(), "script", ("a.rhai", 2), &["number of parameters", "out", ".u64, .f32"]);
    let report = run(&project("k.cu", "__global__ void k(double out) {}")).exits(1);
    assert_finding(report.finding(), "script", ("a.rhai", 2), &["parameter 1", "out", ".f64"]);
}

#[test]
fn errors_and_findings_point_into_a_header_in_each_copy_of_a_project() {
    // The second project meets the first one's entries in the cache.
    (0..2).for_each(|_| edit_a_header());
}

fn edit_a_header() {
    let project = project("k.cu", "#include \"put.cuh\"\n__global__ void k(unsigned *out) { put(out); }");
    let with = |statement: &str| {
        project.write("scripts/put.cuh", format!("__device__ void put(unsigned *out) {{\n{statement};\n}}"));
        run(&project)
    };
    with("out[0] = 7").exits(0);
    assert_finding(with("out[0] = seven").exits(1).finding(), "script", ("put.cuh", 2), &["seven"]);
    assert_finding(with("out[1] = 7").exits(1).finding(), "out-of-bounds", ("put.cuh", 2), &["out[1]"]);
}

#[test]
fn a_file_written_for_nvcc_compiles() {
    let body = "__global__ void k(uint32_t *out) { *out = fminf(INFINITY, 7); }";
    for includes in [
        "",
        "#include <cstdint>\n#include <cmath>\n#include <stdio.h>\n#include <cuda_runtime.h>\n",
        "#include <cuda.h>\n",
    ] {
        run(&project("k.cu", &format!("{includes}{body}"))).exits(0);
    }
}

#[test]
fn printf_is_shown() {
    let source =
        r#"__global__ void k(unsigned *out) { printf("%s %04x %.2f %lld\n", "at", 255, 0.5, -1ll); *out = 8; }"#;
    let report = run(&project("k.cu", source)).exits(1);
    assert!(report.text.contains("at 00ff 0.50 -1"), "{}", report.text);
}

#[test]
fn what_is_not_covered_is_refused_by_name_and_line_once_a_thread_gets_there() {
    let module = |is_reached: bool, instruction: &str| {
        format!(
            ".version 8.1 .target sm_90a .address_size 64 .entry k(.param .u64 out) {{ \
             .reg .pred %p; .reg .b32 %r<5>; .reg .b64 %d; ld.param.u64 %d, [out]; st.u32 [%d], 7; \
             mov.u32 %r0, %tid.x; setp.eq.u32 %p, %r0, {}; @!%p ret;\n{instruction};\nret; }}",
            u8::from(!is_reached)
        )
    };
    for instruction in [
        "multimem.ld_reduce.add.u32 %r1, [%d]",
        "discard.global.L2 [%d], 128",
        "txq.width.b32 %r1, [%d]",
        "fma.rz.bf16x2 %r1, %r0, %r0, %r0",
        "vadd.u32.u32.s32.sat %r1, %r0, %r0",
        "vadd.u32.u32.u32.min %r1, %r0, %r0, %r0",
        "vsub.u32.u32.u32 %r1.h1, %r0, %r0, %r0",
        "vmad.u32.u32.u32 %r1, %r0, %r0, %r0",
    ] {
        let report = run(&project("k.ptx", &module(true, instruction))).exits(1);
        assert_finding(report.finding(), "unsupported", ("k.ptx", 2), &[instruction.split(' ').next().unwrap()]);
        run(&project("k.ptx", &module(false, instruction))).exits(0);
    }
}

#[test]
fn a_missing_nvrtc_is_exit_3_with_the_command_that_installs_it() {
    let project = project("k.cu", "__global__ void k(unsigned *out) { *out = 7; }");
    for args in [&["run"][..], &["lint", "scripts/k.cu"]] {
        let report = Report::of(project.command().env("VYRE_SCRIPT_NVRTC", project.path("none")).args(args)).exits(3);
        assert!(report.text.contains("pip install"), "{}", report.text);
    }
}

#[test]
fn nvrtc_and_its_headers_are_found_from_its_file_or_a_folder_above_it() {
    let project = project("k.cu", "#include <cuda_fp16.h>\n__global__ void k(unsigned *out) { *out = half(7); }");
    for place in ["lib/libnvrtc.so.13", "lib", "..", "../.."] {
        Report::of(project.command().env("VYRE_SCRIPT_NVRTC", toolkit().join(place)).arg("run")).exits(0);
    }
}

#[test]
fn our_cuda_suites_skip_with_the_reason_only_when_nvrtc_is_missing() {
    let run = |command: &mut std::process::Command| Report::of(command.args(["run", "scripts/cuda"])).exits(0);
    let (with, without) = (run(&mut vyre_script()), run(vyre_script().env("VYRE_SCRIPT_NVRTC", "/nowhere")));
    assert_eq!(with.summary()["skipped"], 0);
    // The two tests of `saxpy.ptx` need no compiler.
    assert_eq!(without.summary()["passed"], 2);
    assert_eq!(without.summary()["skipped"], with.all("test").len() - 2);
    assert!(without.text.contains("needs NVRTC"), "{}", without.text);
}
