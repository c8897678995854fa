//! Programs that use each group of calls print the same under `exec` as on an H100.

use super::{built, usual};
use crate::common::{ROOT, toolkit, vyre_script};
use std::{fs, path::Path, process::Command};

/// Each with the exit code of `exec`.
const PROGRAMS: [(&str, i32); 6] =
    [("device", 0), ("memory", 0), ("streams", 0), ("launches", 0), ("driver", 0), ("errors", 1)];

#[track_caller]
fn prints_as_recorded(name: &str, command: &mut Command, code: i32) {
    let (output, recorded) = (command.output().unwrap(), Path::new(ROOT).join(format!("tests/exec/calls/{name}.txt")));
    let (printed, recorded) = (String::from_utf8(output.stdout).unwrap(), fs::read_to_string(recorded).unwrap());
    let report = String::from_utf8_lossy(&output.stderr);
    printed.lines().zip(recorded.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "in {name}\n{report}"));
    assert_eq!((printed.len(), output.status.code()), (recorded.len(), Some(code)), "in {name}\n{report}");
}

#[test]
#[ignore = "slow"]
fn slow_each_program_prints_what_it_did_on_a_gpu() {
    for (name, code) in PROGRAMS {
        prints_as_recorded(
            name,
            vyre_script().args(["exec", "--"]).arg(usual(&format!("tests/exec/calls/{name}.cu"))),
            code,
        );
    }
}

#[test]
fn so_does_one_that_is_linked_on_the_device_and_compressed_otherwise() {
    let runtime = format!("-L{}", toolkit().join("lib").display());
    let program =
        built("tests/exec/calls/memory.cu", &["-arch=sm_80", "-w", "-rdc=true", "--compress-mode=speed", &runtime]);
    prints_as_recorded("memory", vyre_script().args(["exec", "--"]).arg(program), 0);
}

#[test]
#[ignore = "needs an H100"]
fn an_h100_still_prints_that() {
    for (name, _) in PROGRAMS {
        let mut program = Command::new(usual(&format!("tests/exec/calls/{name}.cu")));
        let folders =
            format!("{}:{}", toolkit().join("lib").display(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
        prints_as_recorded(name, program.env("LD_LIBRARY_PATH", folders), 0);
    }
}

/// The two runtimes lay a device's properties out differently. Only CUDA 13 comes with nvcc as a wheel.
#[test]
fn a_program_of_cuda_12_gets_its_own_layout() {
    let source = r#"
        #include <cstdio>
        #include <cuda_runtime_api.h>
        int main() {
            cudaDeviceProp p;
            int version, error = cudaGetDeviceProperties(&p, 0) + cudaRuntimeGetVersion(&version);
            printf("%d %d %d %d %zu %d", error, version / 1000, p.clockRate, p.multiProcessorCount, p.sharedMemPerBlockOptin, p.clusterLaunch);
        }"#;
    let project = crate::common::Project::new(&[("a.cpp", source)]);
    let runtime =
        crate::common::wheels("cuda-runtime-12.8", "nvidia-cuda-runtime-cu12==12.8.*").join("nvidia/cuda_runtime");
    let mut compiler = Command::new("g++");
    compiler.current_dir(project.path("")).arg("a.cpp").arg(runtime.join("lib/libcudart.so.12"));
    compiler.arg("-I").arg(runtime.join("include")).arg("-I").arg(toolkit().join("include"));
    // Not even a folder that is built into the program wins over the stand-ins.
    crate::common::printed(
        compiler.arg(format!("-Wl,--disable-new-dtags,-rpath,{}", runtime.join("lib").display())),
        0,
    );
    let output = project.command().args(["exec", "--", "./a.out"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "0 12 1980000 132 232448 1");
}
