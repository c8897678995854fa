//! A launch that does not fit the kernel's source is refused before it runs.

use super::run;
use crate::common::{Project, assert_finding, holds};

const SOURCE: &str = "struct Weights { const float* gain; float eps; };
enum Mode { Fast, Exact };
template <class T> __global__ void k(const T* x, T* y, Weights w, Mode mode, short n) { *y = *x * *w.gain + n; }
__global__ void twice(int*) {}
__global__ void twice(float*) {}";

/// Each is a change to a sound launch, and what the error then says.
const MISTAKES: [(&str, &[&str]); 14] = [
    ("given.x = zeros(F16, 1)", &["`const float* x`", "f16", "cast(F32)"]),
    ("given.w.gain = zeros(I32, 1)", &["`const float* w.gain`", "i32"]),
    ("given.x = 3", &["`const float* x` cannot take"]),
    ("given.x = empty(F32, 1)", &["points to const"]),
    ("given.remove(\"n\")", &["`short n` is given no value"]),
    ("given.remove(\"y\")", &["`float* y` is given no value", "empty("]),
    ("given.m = 1", &["no parameter `m`"]),
    ("given.w.epsilon = 1", &["no field `epsilon`", "eps"]),
    ("given.n = 70000", &["`short n`", "70000"]),
    ("given.n = 0.5", &["`short n`"]),
    ("given.mode = \"Slow\"", &["Exact"]),
    ("given.y = alias(\"z\")", &["`z`"]),
    ("name = \"j<float>\"", &["names no kernel", "k<class T>"]),
    ("name = \"twice\"", &["overloaded", "twice(int*)"]),
];

#[test]
fn each_names_the_parameter_as_its_source_does() {
    let test = |(index, change): (usize, &str)| {
        format!(
            r#"test("{index}", || {{ let name = "k<float>"; let given = #{{ x: [2], y: empty(F32, 1), w: #{{ gain: [3] }}, mode: "Exact", n: 1 }}; {change}; check(launch(cuda("k.cu", name), given, #{{ workgroup: 1 }}), #{{ expect: #{{ y: [7] }} }}); }});"#
        )
    };
    let changes = MISTAKES.iter().map(|(change, _)| *change).chain(["()"]);
    let project = Project::of(&Vec::from_iter(changes.enumerate().map(test)).join("\n"));
    project.write("scripts/k.cu", SOURCE);
    let report = run(&project).exits(1);
    assert_eq!(report.names("passed"), [MISTAKES.len().to_string()]);
    for test in report.all("test").into_iter().filter(|test| test["status"] == "failed") {
        let index: usize = test["name"].as_str().unwrap().parse().unwrap();
        let says = [MISTAKES[index].1, &["Fix:"]].concat();
        assert_finding(&test["findings"][0], "script", ("a.rhai", index as u64 + 1), &says);
    }
}

#[test]
fn a_vector_pointer_takes_what_it_is_used_to_move() {
    let project = Project::of(
        r#"matrix("t", #{ vector: ["uint4", "float4"], type: [F16, I16] }, |c| {
            let x = iota(c.type, 8);
            check(launch(cuda("k.cu", `k<${c.vector}>`), #{ x: x, y: empty(c.type, 8) }, #{ workgroup: 1 }), #{ expect: #{ y: x } });
        });"#,
    );
    project.write("scripts/k.cu", "template <class T> __global__ void k(const T* x, T* y) { *y = *x; }");
    assert_eq!(run(&project).exits(1).names("failed"), ["t[type=I16,vector=float4]"]);
}

#[test]
fn a_scripts_own_names_win_over_later_built_ins() {
    let suite = r#"fn empty(a, b) { a + b } fn alias(a) { a } fn sanitize() { this } fn triton(a, b) { b }
        test("t", || { let fields = 4; assert_eq(empty(1, alias(2)) + fields.sanitize() + triton(0, 1), 8); });"#;
    run(&Project::of(suite)).exits(0);
}

#[test]
fn a_header_that_asks_for_a_later_standard_gets_it() {
    let source = "#include <iostream>\n#if __cplusplus < 202002L\n#error C++20 or later is required\n#endif\n__global__ void k(int *y) {}";
    holds(&Project::new(&[("k.cu", source)]).exits(0, "new k.cu"), &["k\n"]);
}

#[test]
fn wheels_of_two_releases_are_not_blamed_on_the_source() {
    let source = "#error \"CUDA compiler and CUDA toolkit headers are incompatible, please check your include paths\"";
    holds(&Project::new(&[("k.cu", source)]).exits(3, "new k.cu"), &["pip install 'cuda-toolkit["]);
}

#[test]
fn a_constant_that_nothing_sets_gets_a_warning() {
    let source = "__constant__ int blank[2], given = 3;
        __global__ void k(int *y) { *y = blank[1] + given; }
        __global__ void other(int *y) { *y = given; }";
    for (kernel, globals, code) in [("k", "", 1), ("k", "blank: zeros(I32, 2)", 0), ("other", "", 0)] {
        let options = format!("#{{ workgroup: 1, globals: #{{ {globals} }} }}");
        let test = format!(r#"test("t", || sanitize(launch(cuda("k.cu", "{kernel}"), #{{ y: [0] }}, {options})));"#);
        let project = Project::new(&[("scripts/k.cu", source), ("scripts/a.rhai", &test)]);
        assert_eq!(project.exits(code, "run --strict").contains("globals: #{ blank: … }"), code == 1);
    }
}

#[test]
fn many_races_of_one_cause_are_brief_and_hide_no_other_fault() {
    let steps = String::from_iter((1..9).map(|step| format!("t[i] += t[i + {step}];\n")));
    let source = format!(
        "__global__ void k(int *y, const int *x) {{ volatile __shared__ int t[40]; __shared__ int blank[32]; int i = threadIdx.x;
        t[i] = 0; if (i < 8) t[i + 32] = 0; if (x[0]) blank[i] = 1; __syncthreads();\n{steps} y[i] = t[i] + blank[i]; }}"
    );
    let test =
        r#"test("t", || sanitize(launch(cuda("k.cu", "k"), #{ y: empty(I32, 32), x: [0] }, #{ workgroup: 32 })));"#;
    let project = Project::new(&[("scripts/k.cu", &source), ("scripts/a.rhai", test)]);
    let (brief, full) = (project.exits(1, "run"), project.exits(1, "run --verbose"));
    holds(&brief, &["× uninitialized", "`__syncwarp()`", "More like those"]);
    assert!(brief.matches("× race").count() <= 4 && full.matches("× race").count() == 20, "{brief}");
}
