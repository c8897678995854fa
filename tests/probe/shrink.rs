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

/// Shrinks a test of `k.cu`, which has a fault of that kind unless MENDED is 1. Gives the `shrunk` event and the script.
#[track_caller]
fn passes_once_mended(kernel: &str, test: &str, kind: &str) -> (serde_json::Value, String) {
    let project = Project::of(&format!("test(\"t\", || {{ let k = cuda(\"k.cu\", \"k\"); {test} }});"));
    project.write("scripts/k.cu", kernel.replace("MENDED", "0"));
    let shrunk = shrink(&project, &[]).exits(0).all("shrunk")[0].clone();
    let script = written(&project, kind);
    project.write("scripts/k.cu", kernel.replace("MENDED", "1"));
    let mended = project.run(&["run", "small.rhai", "--paths", "emulator", "--strict"]);
    assert!(mended.code == 0 && script.lines().count() < 25, "{script}{}", mended.text);
    (shrunk, script)
}

#[test]
fn a_cut_brings_in_no_fault_of_its_own() {
    let reverse = "__global__ void k(const int *x, int *y, int n) {
        __shared__ int t[64];
        for (int i = threadIdx.x; i < n; i += 64) {
            t[threadIdx.x] = x[i];
            if (MENDED) __syncthreads();
            y[i] = t[63 - threadIdx.x];
            __syncthreads();
        }
    }";
    let run = "launch(k, #{ x: iota(I32, 1024), y: empty(I32, 1024), n: 1024 }, #{ grid: 1, workgroup: 64 })";
    for test in [format!("sanitize({run})"), format!("check({run}, #{{ expect: #{{ y: iota(I32, 1024) ^ 63 }} }})")] {
        assert!(passes_once_mended(reverse, &test, "race").0["after"]["lanes"].as_u64() < Some(1024));
    }
    let run =
        "sanitize(launch(k, #{ x: iota(I32, 1001), y: empty(I32, 1000), n: 1000 }, #{ grid: 8, workgroup: 128 }))";
    let guarded = |guard: &str, index: &str| {
        format!(
            "__global__ void k(const int *x, int *y, int n) {{ int i = blockIdx.x * 128 + threadIdx.x; if ({guard}) y[i] = x[{index}]; }}"
        )
    };
    assert_eq!(passes_once_mended(&guarded("i < n + !MENDED", "i"), run, "out-of-bounds").0["after"]["lanes"], 4);
    passes_once_mended(&guarded("i < n", "i ? 0 : 1001 - MENDED"), run, "out-of-bounds");
    passes_once_mended(&guarded("i < n - !MENDED", "i"), run, "unwritten");
}

#[test]
fn indices_lengths_and_values_stay_such_as_the_mended_kernel_takes() {
    let kernel = |params: &str, body: &str| {
        format!("__global__ void k({params}, int n) {{ int i = blockIdx.x * 64 + threadIdx.x; {body} }}")
    };
    let run = |given: &str| format!("launch(k, #{{ {given}, n: 1000 }}, #{{ grid: 16, workgroup: 64 }})");
    let sanitize = |given| format!("sanitize({})", run(given));
    let scatter = kernel("const int *to, int *y", "if (i < n) y[to[i] / (2 - MENDED)] = i;");
    passes_once_mended(&scatter, &sanitize("to: permutation(I32, 1000), y: zeros(I32, 1000)"), "race");
    let from_one = kernel("const int *from, int *x", "if (i < n) atomicAdd(x + from[i] - 2 + MENDED, 1);");
    passes_once_mended(&from_one, &sanitize("from: iota(I32, 1000) + 1, x: zeros(I32, 1000)"), "out-of-bounds");
    let vectors = kernel("const float *x, float *y", "if (i < n / 4 + !MENDED) ((float4 *)y)[i] = ((float4 *)x)[i];");
    passes_once_mended(&vectors, &sanitize("x: iota(F32, 1000), y: empty(F32, 1000)"), "out-of-bounds");
    let positive = kernel("const float *a, float *out", "if (i < n) out[i] = expf(logf(a[i]) * (3 - MENDED)) / a[i];");
    let run = run("a: a, out: empty(F32, 1000)");
    let test =
        format!("let a = random(F32, 1000, 1.0, 2.0); check({run}, #{{ oracle: elementwise(|v| v, [a]), rel: 1e-4 }})");
    passes_once_mended(&positive, &test, "mismatch");
}

#[test]
fn a_scripted_kernel_keeps_the_values_that_are_indices() {
    let project = Project::of(
        r#"test("t", || check(launch(kernel("k", #{ workgroup: 16 }, || {
            let staged = shared_array(U32, 16);
            staged[input("to", U32, 16)[lid()]] = input("x", U32, 16)[lid()];
            let y = output("y", U32, 16); y[lid()] = staged[lid()];
        }), #{ to: 15 - iota(U32, 16), x: iota(U32, 16) })));"#,
    );
    shrink(&project, &[]).exits(0);
    assert_holds(&written(&project, "race"), "-1 * i + 15");
}

#[test]
fn large_data_goes_into_files_beside_the_script() {
    let product = "#include <cuda_bf16.h>
    __global__ void k(const __nv_bfloat16 *a, const __nv_bfloat16 *b, float *c, int *count) {
        float sum = 0;
        for (int j = !MENDED; j < 48; j++) sum += float(a[blockIdx.x * 48 + j]) * float(b[j * 48 + threadIdx.x]);
        c[blockIdx.x * 48 + threadIdx.x] = sum;
        *count = 1;
    }";
    let test = "let a = normal(BF16, [48, 48]); let b = normal(BF16, [48, 48]);
        let run = launch(k, #{ a: a, b: b, c: empty(F32, [48, 48]), count: [0] }, #{ grid: 48, workgroup: 48 });
        check(run, #{ expect: #{ c: matmul(a.cast(F64), b.cast(F64)), count: [1] }, tolerance: #{ c: #{ abs: 1e-4 } } })";
    let (shrunk, script) = passes_once_mended(product, test, "mismatch");
    assert!(shrunk["data"] == "small.data" && script.contains("#{ type: BF16 }"), "{script}");
}

#[test]
fn a_scripted_kernel_keeps_the_guard_that_is_at_fault() {
    let project = Project::of(
        r#"test("rows", || check(launch(kernel("k", #{ workgroup: [16, 4] }, || {
            let x = input("x", F32, 36); let y = output("y", F32, 64); let z = output("z", F32, 64);
            z[gid(1) * 16 + gid(0)] = 1.0;
            y[gid(1) * 16 + gid(0)] = when(gid(0) <= 9, || sqrt(x[gid(1) * 9 + gid(0)]), || 0.0);
        }), #{ x: iota(F32, 36) }, #{ grid: 1 })));"#,
    );
    shrink(&project, &[]).exits(0);
    let script = written(&project, "out-of-bounds");
    assert!(script.contains("<= 9") && !script.contains("sqrt") && !script.contains("z["), "{script}");
    project.write("small.rhai", script.replace("<= 9", "< 9"));
    project.exits(0, "run small.rhai --paths emulator --strict");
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
