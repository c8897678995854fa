//! What a mismatch tells.

use crate::common::{Project, holds};

fn message(body: &str) -> String {
    let report = Project::of(&format!(r#"import "std/ml" as ml; test("t", || {{ {body} }});"#))
        .run(&["run", "--paths", "emulator"]);
    report.exits(1).finding()["message"].as_str().unwrap().into()
}

const PRODUCT: &str = "let a = random(F32, [8, 8], 1.0, 2.0); let b = random(F32, [8, 8], 1.0, 2.0);
    let want = matmul(a, b) + select(iota(I64, [8, 1]) == 5, iota(F32, 8) + 1, 0) / 8;
    check(ml::gemm_naive(a, b, 8), #{ expect: #{ c: want }, shape: [8, 8], TOLERANCE });";

#[test]
fn it_gives_rows_columns_and_the_worst_error_and_no_input_that_is_not_the_lanes_own() {
    let text = message(&PRODUCT.replace("TOLERANCE", "rel: 1e-5"));
    holds(&text, &["lane 40 (row 5, column 0)\n", "worst error: 1.00e0 at lane 47 (row 5, column 7)", "only row 5"]);
    let lanewise =
        message(r#"check(elementwise("add", [iota(F32, 64), iota(F32, 64)]), #{ expect: #{ out: iota(F32, 64) } })"#);
    holds(&lanewise, &["lane 1: a = 1.0 (0x3f800000), b = 1.0"]);
}

#[test]
fn the_smallest_tolerance_passes_and_a_smaller_one_fails() {
    let text = message(&PRODUCT.replace("TOLERANCE", "rel: 1e-5"));
    let line = text.lines().find(|line| line.starts_with("smallest tolerance")).unwrap();
    let rules = Vec::from_iter(line.split('`').skip(1).step_by(2).map(|rule| rule.split_once(": ").unwrap()));
    assert_eq!(rules.len(), 3, "{line}");
    for (rule, least) in rules {
        let less = least.parse::<u64>().map_or_else(|_| format!("{least} * 0.98"), |ulp| (ulp - 1).to_string());
        for (amount, code) in [(least, 0), (&less, 1)] {
            let body = PRODUCT.replace("TOLERANCE", &format!("{rule}: {amount}"));
            Project::of(&format!(r#"import "std/ml" as ml; test("t", || {{ {body} }});"#))
                .run(&["run", "--paths", "emulator"])
                .exits(code);
        }
    }
    holds(&message("assert_close(tensor(F32, [1, NAN]), [1, 2], 0.1)"), &["no tolerance would pass"]);
}

#[test]
fn a_shrunk_test_keeps_the_options_that_decide_its_verdict() {
    let project = Project::of(
        r#"test("t", || {
            let k = kernel("k", #{ workgroup: 64 }, || {
                let y = output("y", F32, 64); let spare = output("spare", F32, 64);
                y[gid()] = input("x", F32, 64)[gid()] * 1.01 + select(gid() == 40, 9.0, 0.0);
            });
            let x = iota(F32, 64) + 1;
            check(launch(k, #{ x: x }), #{ expect: #{ y: x }, abs: x * 0.02, scratch: ["spare"] });
        });"#,
    );
    project.run(&["shrink", "scripts/a.rhai", "--paths", "emulator", "--out", "small.rhai"]).exits(0);
    let report = project.run(&["run", "small.rhai", "--paths", "emulator"]).exits(1);
    holds(report.finding()["message"].as_str().unwrap(), &["1 of ", "each lane's own abs"]);
}
