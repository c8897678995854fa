//! The oldest toolkit that is supported, the one that PyTorch installs, and the newest that pip has.

use super::{kernel, project};
use crate::common::{Project, Report, cuda_wheels, toolkit, vyre_script, wheels};
use std::{fs, os::unix::fs::symlink, path::Path};

/// What a kernel written for nvcc takes for granted. Each stores 7.
const IDIOMS: [(&str, &str); 7] = [
    ("", "uint32_t(fminf(INFINITY, 7))"),
    ("#include <cstdint>\n#include <cmath>\n#include <cfloat>", "std::int64_t(std::sqrt(49.f)) + (FLT_MAX < 0)"),
    ("#include <algorithm>\n#include <climits>", "std::min(INT_MAX, std::max(7, 1))"),
    ("#include <cuda_fp16.h>\n#include <cuda_runtime.h>", "__half2float(__float2half(7))"),
    ("#include \"marked.h\"", "MARKED"),
    ("__device__ int f(int x) { volatile int kept = x; return kept; }", "f(7)"),
    ("template <auto N> __device__ int f() { if constexpr (N > 0) return N; return 0; }", "f<7>()"),
];

/// NVRTC alone must do, as the wheels of CUDA 11 and 12 have no nvcc.
fn runs_the_idioms_and_every_kind_of_parameter(nvrtc: &Path) {
    let run = |command: &mut std::process::Command| {
        Report::of(command.env("VYRE_SCRIPT_NVRTC", nvrtc).env("VYRE_SCRIPT_NVCC", "absent")).exits(0)
    };
    for (before, value) in IDIOMS {
        let project = project("", &kernel(before, value));
        project.write("scripts/marked.h", "\u{feff}#pragma once\r\n#define MARKED 7\r\n");
        run(project.command().args(["run", "--paths", "emulator"]));
    }
    let pointers = ["run", "tests/foreign/sources/pointers.rhai", "--paths", "emulator", "--filter", "compiler=nvrtc"];
    assert!(run(vyre_script().args(pointers)).names("passed").len() >= 10);
    let scripted = Project::of(r#"test("t", || check(elementwise("add", [iota(F16, 9), iota(F16, 9)])));"#);
    run(scripted.command().args(["run", "--paths", "emulator-nvrtc"]));
}

#[test]
#[ignore = "slow"]
fn slow_cuda_11_8() {
    let folder = wheels("cuda-11.8", "nvidia-cuda-nvrtc-cu11==11.8.* nvidia-cuda-runtime-cu11==11.8.*");
    runs_the_idioms_and_every_kind_of_parameter(&folder);
}

#[test]
#[ignore = "slow"]
fn slow_the_cuda_12_wheels_of_pytorch() {
    let folder = wheels("cuda-12.8", "nvidia-cuda-nvrtc-cu12==12.8.* nvidia-cuda-runtime-cu12==12.8.*");
    runs_the_idioms_and_every_kind_of_parameter(&folder);
}

#[test]
#[ignore = "slow"]
fn slow_the_newest() {
    let folder = cuda_wheels("cuda-newest", "");
    runs_the_idioms_and_every_kind_of_parameter(&folder);
    let suites = ["run", "scripts/cuda", "tests/foreign/sources/program.rhai", "--paths", "emulator"];
    assert_eq!(
        Report::of(vyre_script().env("VYRE_SCRIPT_NVRTC", folder).args(suites)).exits(0).summary()["skipped"],
        0
    );
}

#[test]
fn a_distributions_toolkit_with_its_headers_among_the_hosts() {
    let project = project(r#"compiler: "nvrtc""#, &kernel(IDIOMS[3].0, IDIOMS[3].1));
    // A symbolic link to the library would lead back to the wheel, and to its headers.
    let root = tempfile::TempDir::new_in(crate::common::kept("")).unwrap();
    let libraries = root.path().join("usr/lib/x86_64-linux-gnu");
    fs::create_dir_all(&libraries).unwrap();
    for file in toolkit().join("lib").read_dir().unwrap().flatten() {
        let real = file.path().canonicalize().unwrap();
        if file.file_name().to_string_lossy().starts_with("libnvrtc") {
            fs::hard_link(real, libraries.join(file.file_name())).unwrap();
        }
    }
    let run =
        || Report::of(project.command().env("VYRE_SCRIPT_NVRTC", &libraries).args(["run", "--paths", "emulator"]));
    run().exits(3);
    symlink(toolkit().join("include"), root.path().join("usr/include")).unwrap();
    run().exits(0);
}
