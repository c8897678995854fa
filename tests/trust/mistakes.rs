//! Each row of `mistakes.txt` is a mistake, what its error must say, and the innocent twin.

use crate::common::Project;

/// Statements for a kernel's body stand after `kernel:`, and those for a file's top level after `file:`.
fn suite(code: &str) -> String {
    let kernel = |body| {
        let declarations = r#"let x = input("x", U32, 4); let out = output("out", U32, 4); let i = gid(); out[i] = 0;"#;
        format!(
            r#"check(launch(kernel("k", #{{ workgroup: 4 }}, || {{ {declarations} {body} }}), #{{ x: iota(U32, 4) }}));"#
        )
    };
    let in_a_test = || {
        format!(
            "let t = iota(F32, 4);\ntest(\"t\", || {{ {} }});",
            code.strip_prefix("kernel:").map_or(code.into(), kernel)
        )
    };
    code.strip_prefix("file:").map_or_else(in_a_test, |top| format!("\n{top}"))
}

#[test]
fn each_fails_at_its_line_and_teaches_and_its_twin_passes() {
    let mut wrong = Vec::new();
    for entry in include_str!("mistakes.txt").trim().split("\n\n") {
        let [guilty, lesson, innocent] = entry.lines().collect::<Vec<_>>()[..] else { panic!("three lines: {entry}") };
        let run = |code| Project::of(&suite(code)).run(&["run", "--paths", "emulator"]);
        let (failed, passed) = (run(guilty), run(innocent));
        let teaches = |message: &str| message.contains(lesson) && message.contains("Fix:");
        if failed.code == 0 || failed.finding()["line"] != 2 || !teaches(failed.finding()["message"].as_str().unwrap())
        {
            wrong.push(format!("{guilty}\n{}", failed.text));
        }
        wrong.extend((passed.code != 0).then(|| format!("{innocent}\n{}", passed.text)));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_mismatch_shows_its_lanes_and_a_command_that_repeats_it() {
    let project = Project::of(
        r#"matrix("it's", #{ n: [3] }, |c| check(elementwise("neg", [iota(F32, c.n)]), #{ expect: #{ out: [-0.0, -1.0, 2.0] } }));"#,
    );
    let report = project.run(&["run", "--paths", "emulator"]).exits(1);
    for part in ["a.rhai:1", "1 of 3 lanes", "lane 2", "0xc0000000", "ULP", "reference = emulator"] {
        assert!(report.text.contains(part), "no `{part}` in {}", report.text);
    }
    let repeat =
        shlex::split(report.text.split("Repeat: vyre-script").nth(1).unwrap().lines().next().unwrap()).unwrap();
    assert_eq!(project.run(&repeat.iter().map(String::as_str).collect::<Vec<_>>()).names("failed"), ["it's[n=3]"]);
}

#[test]
fn nothing_run_is_no_pass() {
    Project::of("").run(&["run"]).exits(2);
    Project::of(super::GOOD).run(&["run", "--filter", "absent"]).exits(2);
    Project::of(super::GOOD).run(&["run", "absent"]).exits(2);
    Project::of(r#"test("t", || skip("why"));"#).run(&["run"]).exits(2);
}

#[test]
fn a_missing_gpu_or_nvrtc_is_said_and_is_no_pass_where_needed() {
    let project = Project::of(super::GOOD);
    let run = |args: &[&str]| {
        crate::common::Report::of(
            project.command().arg("run").args(args).env("CUDA_VISIBLE_DEVICES", "").env("VYRE_SCRIPT_NVRTC", "absent"),
        )
    };
    assert!(run(&[]).exits(0).text.contains("no GPU"));
    for args in [&["--require-gpu"][..], &["--paths", "direct"], &["--paths", "emulator-nvrtc"], &["--gpus", "0"]] {
        assert!(run(args).exits(3).text.contains("Fix:"));
    }
}

/// `count` adds one to `out[0]` in each workgroup. `time` stores each workgroup's `%clock`.
const PTX: &str = ".version 8.0\n.target sm_80\n.address_size 64
.entry count(.param .u64 out) { .reg .b64 p; ld.param.u64 p, [out]; red.global.add.u32 [p], 1; ret; }
.entry time(.param .u64 out) { .reg .b64 p; .reg .b32 t; ld.param.u64 p, [out]; mov.u32 t, %ctaid.x;
    mad.wide.u32 p, t, 4, p; mov.u32 t, %clock; st.global.u32 [p], t; ret; }";

fn run_on_ptx(entry: &str, len: usize, test: &str) -> crate::common::Report {
    let suite = format!(
        r#"let k = ptx("k.ptx", "{entry}", #{{ workgroup: 1 }}, || inout("out", U32, {len}));
        let run = launch(k, #{{ out: zeros(U32, {len}) }}, #{{ grid: 8 }});
        test("t", || {{ {test} }});"#
    );
    Project::new(&[("scripts/k.ptx", PTX), ("scripts/a.rhai", &suite)]).run(&["run", "--paths", "emulator"])
}

#[test]
fn a_file_on_both_emulator_paths_is_not_compared_with_itself() {
    let with =
        |more| run_on_ptx("count", 1, &format!(r#"check(run, #{{ paths: ["emulator", "emulator-nvrtc"]{more} }})"#));
    assert!(with("").exits(1).text.contains("compared and asserted nothing"));
    with(", expect: #{ out: [8] }").exits(0);
}

#[test]
fn a_sample_of_a_file_with_global_atomics_is_refused_and_not_blamed() {
    let with = |options| run_on_ptx("count", 1, &format!("check(run, #{{ {options} }})"));
    assert_eq!(with("sample: 2, expect: #{ out: [8] }").exits(1).finding()["kind"], "script");
    assert_eq!(with("expect: #{ out: [9] }").exits(1).finding()["kind"], "mismatch");
}

#[test]
fn each_workgroup_has_its_own_clock_whichever_ran_before_it() {
    run_on_ptx("time", 8, "let t = sanitize(run).out; assert(t[0] > 0); assert_eq(t[7], t[0]);").exits(0);
}

#[test]
fn a_vector_that_starts_just_before_its_buffer_is_an_overrun() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 x) {
        .reg .pred %p; .reg .b32 %r<5>; .reg .b64 %rd;
        ld.param.u64 %rd, [x]; mov.u32 %r4, %tid.x; setp.ne.u32 %p, %r4, 1;
        @%p ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%rd + OFFSET]; ret; }";
    let test = r#"test("t", || sanitize(launch(ptx("k.ptx", "k", #{ workgroup: 3 }, || input("x", I32, 4)), #{ x: iota(I32, 4) })));"#;
    for (offset, code) in [("-4", 1), ("0", 0)] {
        let project = Project::new(&[("scripts/k.ptx", &ptx.replace("OFFSET", offset)), ("scripts/a.rhai", test)]);
        assert_eq!(project.exits(code, "run --paths emulator").contains("`x[-1]`"), code == 1);
    }
}
