//! What a run reports of a kernel with several findings, of waivers, and of its schedules.

use crate::common::{Project, Report, assert_finding, holds};
use serde_json::Value;

const KERNELS: &str = "\
__global__ void faults(const int *x, int *y, int past) {
    __shared__ int s[64], last;
    last = threadIdx.x;
    s[threadIdx.x] = x[threadIdx.x + past];
    __syncthreads();
    y[threadIdx.x] = s[63 - threadIdx.x] + (last < 0);
    s[threadIdx.x] = 1;
    __syncthreads();
    y[threadIdx.x] += s[0];
}
__global__ void tickets(int *count, int *y) { y[atomicAdd(count, 1)] = blockIdx.x; }
__global__ void all_wait(int *count) { atomicAdd(count, 1); while (atomicAdd(count, 0) < gridDim.x) {} }
__global__ void marks(int *y) { *y = 1; }
";

fn project(body: &str) -> Project {
    Project::new(&[("kernels/k.cu", KERNELS), ("scripts/a.rhai", &format!("test(\"t\", || {{ {body} }});"))])
}

/// `faults`, with `past` elements too many read, and the further `options` of a check.
fn check_faults(past: u32, added: u32, options: &str) -> String {
    let given = format!("#{{ x: zeros(I32, 64), y: empty(I32, 64), past: {past} }}");
    let run = format!("launch(cuda(\"../kernels/k.cu\", \"faults\"), {given}, #{{ workgroup: 64 }})");
    format!("check({run}, #{{ expect: #{{ y: full(I32, 64, {added}) }}, {options} }})")
}

fn allow(waivers: &[(&str, &str)]) -> String {
    let waivers = waivers.iter().map(|(kind, at)| format!("#{{ kind: {kind:?}, at: {at:?}, why: \"known\" }},"));
    format!("allow: [{}]", String::from_iter(waivers))
}

fn run(project: &Project, options: &[&str]) -> Report {
    project.run(&[&["run", "--paths", "emulator"], options].concat())
}

/// Each kind, with its line.
fn listed(report: &Report, field: &str) -> Vec<String> {
    let describe = |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["line"]);
    report.all("test")[0][field].as_array().into_iter().flatten().map(describe).collect()
}

#[test]
fn every_distinct_finding_is_listed_and_values_are_compared_after_a_race() {
    let findings = |past, added| listed(&run(&project(&check_faults(past, added, "")), &[]).exits(1), "findings");
    assert_eq!(findings(0, 1), ["race 3", "race 7"]);
    assert_eq!(findings(0, 2), ["race 3", "race 7", "mismatch 1"]);
    assert_eq!(findings(1, 2), ["race 3", "out-of-bounds 4", "race 7"]);
}

#[test]
fn expect_finding_judges_the_first() {
    for (kind, past, code) in [("race", 1, 0), ("out-of-bounds", 1, 1), ("mismatch", 0, 1)] {
        run(&project(&format!("expect_finding({kind:?}, || {})", check_faults(past, 2, ""))), &[]).exits(code);
    }
}

#[test]
fn a_waiver_names_a_finding_by_its_kind_and_any_of_its_lines() {
    let with = |past, added, waivers| run(&project(&check_faults(past, added, &allow(waivers))), &["--strict"]);
    let report =
        with(1, 1, &[("race", "k.cu:3"), ("race", "kernels/k.cu:6"), ("out-of-bounds", "../kernels/k.cu:4")]).exits(0);
    assert_eq!(listed(&report, "waived"), ["race 3", "out-of-bounds 4", "race 7"]);
    holds(&report.text, &["waived `race` at k.cu:3 (known): thread 1", "1 passed, 0 failed, 0 skipped, 3 waived"]);
    assert_eq!(listed(&with(0, 1, &[("race", "k.cu:3")]).exits(1), "findings"), ["race 7"]);
    assert_eq!(listed(&with(0, 2, &[("race", "k.cu:3"), ("race", "k.cu:7")]).exits(1), "findings"), ["mismatch 1"]);
    for wrong in [("race", "k.cu:4"), ("race", "kk.cu:3"), ("race", ".cu:3"), ("uninitialized", "k.cu:3")] {
        let report = run(&project(&check_faults(0, 1, &allow(&[wrong, ("race", "k.cu:7")]))), &[]).exits(1);
        assert_eq!(listed(&report, "findings"), ["race 3"]);
    }
}

#[test]
fn a_waiver_that_matches_nothing_is_a_warning_and_a_warning_can_be_waived() {
    let project = project(&check_faults(0, 1, &allow(&[("race", "k.cu:3"), ("race", "k.cu:7"), ("race", "k.cu:1")])));
    assert_eq!(listed(&run(&project, &[]).exits(0), "warnings"), ["unused-allow 1"]);
    assert_finding(run(&project, &["--strict"]).exits(1).finding(), "unused-allow", ("a.rhai", 1), &["k.cu:1", "Fix:"]);
    let loose = |options: &str| {
        self::project(&format!("check(elementwise(\"neg\", [iota(F32, 4)]), #{{ abs: 9, {options} }})"))
    };
    run(&loose(""), &["--strict"]).exits(1);
    assert_eq!(
        listed(&run(&loose(&allow(&[("vacuous", "a.rhai:1")])), &["--strict"]).exits(0), "waived"),
        ["vacuous 1"]
    );
}

#[test]
fn a_project_has_waivers_too() {
    let project = project(&check_faults(0, 1, ""));
    let table = |line: u32| format!("[[allow]]\nkind = 'race'\nat = 'k.cu:{line}'\nwhy = 'it is \"known\"'\n");
    project.write("vyre-script.toml", table(3) + &table(7));
    let report = run(&project, &["--strict"]).exits(0);
    assert_eq!(
        [&report.all("test")[0]["waived"][0]["why"], &report.summary()["warnings"]],
        [&Value::from("it is \"known\""), &0.into()]
    );
    project.write("vyre-script.toml", table(3) + &table(7) + &table(9));
    holds(&run(&project, &[]).exits(0).text, &["unused-allow: the waiver of `race` at k.cu:9", "1 warning"]);
    assert_eq!(run(&project, &["--filter", "t"]).exits(0).summary()["warnings"], 0);
}

#[test]
fn a_waiver_that_is_not_whole_is_refused() {
    for (fields, says) in [
        (r#"kind = "race", at = "k.cu:3""#, "needs `kind`, `at` and `why`"),
        (r#"kind = "race", at = "k.cu", why = "w""#, "not a file and a line"),
        (r#"kind = "script", at = "k.cu:3", why = "w""#, "no kind of finding that can be waived"),
    ] {
        let project = project(&check_faults(0, 1, &format!("allow: [#{{ {} }}]", fields.replace(" =", ":"))));
        assert_finding(run(&project, &[]).exits(1).finding(), "script", ("a.rhai", 1), &[says, "Fix:"]);
        project.write("vyre-script.toml", format!("\nallow = [{{ {fields} }}]"));
        holds(&run(&project, &[]).exits(2).text, &["vyre-script.toml:2", says, "Fix:"]);
    }
}

#[test]
fn the_repeat_command_reproduces_a_schedule() {
    let run_of =
        "launch(cuda(\"../kernels/k.cu\", \"tickets\"), #{ count: [0], y: empty(I32, 9) }, #{ grid: 9, workgroup: 1 })";
    let project = project(&format!("check({run_of}, #{{ expect: #{{ y: iota(I32, 9), count: [9] }} }})"));
    run(&project, &["--schedules", "1"]).exits(0);
    let report = run(&project, &["--schedules", "5", "--seed", "8"]).exits(1);
    assert_finding(report.finding(), "mismatch", ("a.rhai", 1), &["in schedule 2"]);
    let repeat = Vec::from_iter(report.all("test")[0]["repeat"].as_str().unwrap().split(' ').skip(1));
    holds(&repeat.join(" "), &["--schedules 5", "--seed 8"]);
    assert_eq!(project.run(&repeat).exits(1).finding(), report.finding());
}

#[test]
fn a_project_names_the_gpu_that_must_hold_its_workgroups() {
    let project = project(
        "sanitize(launch(cuda(\"../kernels/k.cu\", \"all_wait\"), #{ count: [0] }, #{ grid: 641, workgroup: 1 }))",
    );
    run(&project, &[]).exits(0);
    project.write("vyre-script.toml", "target-gpu = 't4'");
    assert_finding(run(&project, &[]).exits(1).finding(), "deadlock", ("k.cu", 12), &["the T4 holds 640"]);
}

#[test]
fn a_harmless_idiom_is_counted_only_under_verbose() {
    let project = project("sanitize(launch(cuda(\"../kernels/k.cu\", \"marks\"), #{ y: [0] }, #{ workgroup: 5 }))");
    assert!(!run(&project, &["--strict"]).exits(0).text.contains("harmless"));
    holds(&run(&project, &["--verbose"]).exits(0).text, &["harmless: stores of one value (4)"]);
}
