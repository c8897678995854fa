use super::{assert_holds, with_kernel};
use crate::common::{Project, ROOT, Report, with_triton};

/// Each as "line: what".
fn mutants(report: &Report, status: &str) -> Vec<String> {
    let chosen = report.all("mutant").into_iter().filter(|mutant| mutant["status"] == status);
    chosen.map(|mutant| format!("{}: {}", mutant["line"], mutant["mutation"].as_str().unwrap())).collect()
}

#[track_caller]
fn assert_among(report: &Report, status: &str, wanted: &[&str]) {
    let found = mutants(report, status);
    assert!(wanted.iter().all(|mutant| found.contains(&mutant.to_string())), "{status}: {found:#?}");
}

#[test]
fn a_tolerance_that_lets_zeros_pass_is_exposed() {
    let mutate = |tolerance: &str| {
        let suite = format!(
            "test(\"small\", || {{
                let x = random(F32, 64, 0.001, 0.002);
                check(elementwise(|v| v * v, [x]), #{{ expect: #{{ out: x * x }}, {tolerance} }});
            }});"
        );
        Project::of(&suite).run(&["mutate"])
    };
    let loose = mutate("abs: 1e-5").exits(1);
    assert_eq!(mutants(&loose, "survived"), ["3: `out` is all zeros"]);
    assert_holds(&loose.text, "Fix: tighten its tolerance");
    assert_among(&mutate("rel: 1e-5").exits(0), "killed", &["3: `out` is all zeros", "3: `out` is a copy of `a`"]);
}

#[test]
fn a_bound_that_no_input_touches_survives_at_its_line() {
    let mutate = |values: &str, want: &str| {
        let suite = format!(
            "test(\"step\", || check(elementwise(|v| {{
                u32(v < 10)
            }}, [tensor(I32, {values})]), #{{ expect: #{{ out: {want} }} }}));"
        );
        Project::of(&suite).run(&["mutate"])
    };
    let weak = mutate("[0, 20]", "[1, 0]").exits(1);
    assert_eq!(mutants(&weak, "survived"), ["2: `<` becomes `<=`", "2: the right side of `<` is one less"]);
    assert_holds(&weak.text, "u32(v < 10)");
    mutate("[9, 10]", "[1, 0]").exits(0);
}

#[test]
fn barriers_atomics_and_tails_are_missed_when_they_go() {
    let suite = r#"test("sum", || {
        let k = kernel("sum", #{ workgroup: 64 }, || {
            let staged = shared_array(U32, 64);
            staged[lid()] = when(gid() < 100, || input("x", U32, 100)[gid()], || 0);
            barrier();
            atomic_add(inout("sum", U32, 1), 0, staged[63 - lid()]);
        });
        check(launch(k, #{ x: iota(U32, 100), sum: [0] }, #{ grid: 2 }), #{ expect: #{ sum: [4950] } });
    });"#;
    let wanted = [
        "4: `<` becomes `<=`",
        "4: the right side of `<` is one less",
        "5: the barrier is dropped",
        "6: `atomic_add` is not atomic",
    ];
    assert_among(&Project::of(suite).run(&["mutate"]).exits(0), "killed", &wanted);
}

#[test]
fn the_oracle_keeps_its_code_even_where_it_is_the_kernels() {
    let suite = r#"fn twice(x) { elementwise(|v| v + v, [x]) }
    test("t", || check(twice(iota(U32, 9)), #{ oracle: twice(iota(U32, 9)) }));"#;
    assert_among(&Project::of(suite).run(&["mutate", "--stated-only"]).exits(0), "killed", &["1: `+` becomes `-`"]);
}

#[test]
fn a_check_that_states_no_answer_can_be_shown_up() {
    let project = Project::of(r#"test("t", || check(elementwise(|v| v + v, [iota(U32, 9)])));"#);
    assert_holds(&project.run(&["mutate"]).exits(0).text, "fell to checks that state no answer");
    assert_among(&project.run(&["mutate", "--stated-only"]).exits(1), "survived", &["1: `+` becomes `-`"]);
}

#[test]
fn only_what_is_proved_the_same_is_equivalent() {
    let suite = r#"test("t", || check(elementwise(|v| {
        let unused = v * v;
        select(v == 12345, v ^ v, v + v)
    }, [iota(U32, 9)]), #{ expect: #{ out: 2 * iota(U32, 9) } }));"#;
    let report = Project::of(suite).run(&["mutate"]).exits(1);
    assert_eq!(mutants(&report, "equivalent"), ["2: `*` becomes `+`"]);
    assert_among(&report, "survived", &["3: `^` becomes `|`"]);
}

#[test]
fn faults_are_injected_into_cuda_and_shown_at_its_lines() {
    let mutate = |n: u32| {
        let suite = format!(
            r#"test("scale", || {{
                let k = cuda("scale.cu", "scale", #{{ workgroup: 64 }}, || {{
                    input("x", F32, {n}); output("y", F32, {n}); param("n", I32);
                }});
                let x = random(F32, {n}, 1.0, 2.0);
                check(launch(k, #{{ x: x, n: {n} }}), #{{ expect: #{{ y: x + x }} }});
            }});"#
        );
        with_kernel(&suite, "scale.cu").run(&["mutate"])
    };
    let whole_workgroups = mutate(128).exits(1);
    assert_among(&whole_workgroups, "survived", &["3: `<` becomes `<=`"]);
    assert_holds(&whole_workgroups.text, "if (i < n)");
    assert_among(&mutate(100).exits(0), "killed", &["3: `<` becomes `<=`"]);
}

#[test]
fn a_test_that_fails_or_launches_nothing_kills_nothing() {
    let failing = r#"test("t", || check(elementwise("neg", [iota(I32, 4)]), #{ expect: #{ out: iota(I32, 4) } }));"#;
    assert!(Project::of(failing).run(&["mutate"]).exits(1).all("mutant").is_empty());
    Project::of(r#"test("t", || assert(true));"#).run(&["mutate"]).exits(2);
}

#[test]
fn a_test_that_expects_a_finding_kills_too() {
    let sound = r#"fn halved(x) { elementwise(|v| { when(v <= 9, || assert(v % 2 == 0, "odd")); v / 2 }, [tensor(U32, x)]) }
    test("even", || check(halved([4, 101]), #{ expect: #{ out: [2, 50] } }));
    "#;
    let wanted = ["1: `<=` becomes `<`"];
    assert_among(&Project::of(sound).run(&["mutate"]), "survived", &wanted);
    let both = sound.to_owned() + r#"test("odd", || expect_finding("assertion", || check(halved([9]))));"#;
    assert_among(&Project::of(&both).run(&["mutate"]), "killed", &wanted);
}

#[test]
#[ignore = "slow"]
fn slow_a_header_gets_faults_in_its_own_words_and_the_compilers_arithmetic_none() {
    let header = "__device__ int shifted(int v) {\nif (false) v = v * 9;\nreturn v + 3;\n}\n__device__ int unused(int v) { return v - 1; }";
    let kernel = "#include \"shift.cuh\"\nnamespace { __global__ void k(const int *x, int *y) {\n\n\ny[threadIdx.x] = shifted(x[threadIdx.x]);\n} }";
    for compiler in ["nvrtc", "nvcc"] {
        let suite = format!(
            r#"test("t", || check(launch(cuda("k.cu", "k", #{{ include: ["../inc"], compiler: "{compiler}", workgroup: 2 }}, || {{
                input("x", I32, 2); output("y", I32, 2);
            }}), #{{ x: [1, 5] }}), #{{ expect: #{{ y: [4, 8] }} }}));"#
        );
        let project = Project::new(&[("scripts/a.rhai", &suite), ("scripts/k.cu", kernel), ("inc/shift.cuh", header)]);
        let report = project.run(&["mutate"]).exits(0);
        let killed = [
            "3: `+` becomes `-`",
            "3: `3` becomes `4`",
            "2: `y` is a copy of `x`",
            "2: `y` is all zeros",
            "5: the assignment is dropped",
        ];
        assert_eq!(mutants(&report, "killed"), killed);
        assert_eq!(
            mutants(&report, "equivalent"),
            ["2: the assignment is dropped", "2: `*` becomes `+`", "2: `9` becomes `10`"]
        );
        assert_eq!(project.read("inc/shift.cuh"), header);
    }
}

#[test]
fn faults_go_into_tritons_python() {
    let mutate = |n: u32| {
        let project = Project::of(&format!(
            r#"test("t", || {{
                let given = #{{ x: iota(F32, {n}), y: full(F32, {n}, 2), out: empty(F32, {n}), n: {n}, BLOCK: 64 }};
                check(launch(triton("{ROOT}/kernels/add.py", "add"), given, #{{ grid: 2 }}), #{{ expect: #{{ out: given.x + 2.0 }} }});
            }});"#
        ));
        Report::of(with_triton(project.command()).args(["mutate", "--allow-exec"]))
    };
    let loose = mutants(&mutate(128).exits(1), "survived");
    assert_eq!(loose, ["12: `<` becomes `<=`"; 3], "no test has a tail for the three masks");
}

#[test]
fn a_spoilt_output_can_be_killed_at_any_size() {
    let suite = r#"matrix("last", #{ n: [1, 5] }, |c| {
        let k = kernel("last", #{ workgroup: 1 }, || { let out = output("out", U32, 1); out[0] = input("x", U32, c.n)[c.n - 1]; });
        check(launch(k, #{ x: iota(U32, c.n) + 1 }), #{ expect: #{ out: [c.n] } });
    });"#;
    assert_among(&Project::of(suite).run(&["mutate"]).exits(0), "killed", &["2: `out` is a copy of `x`"]);
}

#[test]
fn the_standard_library_is_left_alone_unless_it_is_asked_for() {
    let project =
        Project::of(r#"import "std/reduce" as reduce; test("t", || check(reduce::inclusive_scan(iota(U32, 9))));"#);
    assert_holds(&project.exits(2, "mutate"), "add `--std`");
    assert!(!mutants(&project.run(&["mutate", "--std"]), "killed").is_empty());
}

#[test]
fn a_mutant_a_line_or_a_file_can_be_accepted_with_a_reason() {
    let project = Project::of(
        "test(\"t\", || check(elementwise(|v|\nu32(v < 10), [tensor(I32, [0, 20])]), #{ expect: #{ out: [1, 0] } }));",
    );
    let accept = |fields: &str| {
        project.write("vyre-script.toml", format!("[[accept]]\n{fields}"));
        project.run(&["mutate"])
    };
    let one = accept("at = 'a.rhai:2'\nmutation = '< becomes <='\nwhy = 'Ten never comes.'").exits(1);
    assert_eq!(
        [mutants(&one, "accepted"), mutants(&one, "survived")],
        [["2: `<` becomes `<=`"], ["2: the right side of `<` is one less"]]
    );
    assert_holds(&accept("at = 'scripts/a.rhai:2'\nwhy = 'w'").exits(0).text, "2 accepted");
    assert_holds(&accept("at = 'a.rhai:1'\nwhy = 'w'").exits(1).text, "matches no survivor");
    assert!(accept("at = 'scripts'\nwhy = 'w'").exits(2).all("mutant").is_empty());
    assert_holds(&accept("at = 'a.rhai:2'").exits(2).text, "needs `at` and `why`");
}

#[test]
fn the_rate_by_stated_answers_comes_first_whichever_test_runs_first() {
    let project = Project::of(
        r#"fn twice() { elementwise(|v| v + v, [iota(U32, 9)]) }
        test("unstated", || check(twice())); test("stated", || check(twice(), #{ expect: #{ out: 2 * iota(U32, 9) } }));"#,
    );
    assert_holds(&project.exits(0, "mutate -j1"), "4 killed (100.0%), 0 survived");
    // The sanitizer sees the dropped store.
    assert_holds(&project.exits(0, "mutate --filter unstated"), "1 killed (25.0%) by stated answers, 3 more by");
}

#[test]
#[ignore = "slow"]
fn slow_a_mutant_that_makes_the_script_take_all_the_memory_is_killed() {
    let project = Project::of(
        r#"test("count", || {
            let count = check(elementwise(|v| v - 9000000, [tensor(I64, [9000003])])).out[0];
            let all = [];
            for round in 0..=count / 1000 { all.push(iota(U32, count)); }
            assert_eq(all[0], [0, 1, 2]);
        });"#,
    );
    let report = project.run(&["mutate", "--limit", "memory=300MiB"]).exits(0);
    assert_among(&report, "killed", &["2: `-` becomes `+`"]);
}

#[test]
fn a_kernel_that_a_macro_defines_is_said_to_have_no_faults_planted() {
    let kernel = "__global__ void k(int *y) { y[threadIdx.x] = threadIdx.x + 3; }";
    for (text, is_macro) in [(format!("#define KERNEL {kernel}\nKERNEL"), true), (kernel.into(), false)] {
        let test = r#"test("t", || check(launch(cuda("k.cu", "k"), #{ y: empty(I32, 2) }, #{ workgroup: 2 }), #{ expect: #{ y: [3, 4] } }));"#;
        let project = Project::new(&[("scripts/k.cu", &text), ("scripts/a.rhai", test)]);
        assert_eq!(project.exits(0, "mutate").contains("within a macro"), is_macro);
    }
}

#[test]
fn a_compilers_own_arithmetic_in_ptx_is_left_alone() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 y) {
        .reg .b32 %r; .reg .f32 %f; .reg .b64 %rd<2>;
        ld.param.u64 %rd0, [y]; mov.u32 %r, %tid.x; mul.wide.u32 %rd1, %r, 4;
        add.s64 %rd0, %rd0, %rd1;
        cvt.rn.f32.u32 %f, %r; add.f32 %f, %f, 0f3F800000;
        st.global.f32 [%rd0], %f; ret; }";
    let test = r#"test("t", || check(launch(ptx("k.ptx", "k", #{ workgroup: 2 }, || output("y", F32, 2))), #{ expect: #{ y: [1.0, 2.0] } }));"#;
    for (heading, is_compiled) in [("// Generated by NVIDIA NVVM Compiler\n", true), ("", false)] {
        let project = Project::new(&[("scripts/k.ptx", &format!("{heading}{ptx}")), ("scripts/a.rhai", test)]);
        let killed = mutants(&project.run(&["mutate"]), "killed").join("\n");
        assert!(killed.contains("`add.f32`") && killed.contains("`add.s64`") != is_compiled, "{killed}");
    }
}
