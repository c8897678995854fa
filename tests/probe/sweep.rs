use super::{assert_holds, with_kernel};
use crate::common::{Project, Report};
use serde_json::{Value, json};

fn sweep(args: &[&str]) -> Report {
    Project::new(&[]).run(&[&["sweep", "--paths", "emulator"], args].concat())
}

fn swept(report: &Report) -> &Value {
    report.all("sweep")[0]
}

#[test]
fn one_wrong_input_among_all_is_found_and_measured() {
    let faulty = "|x| bitcast(bitcast(x, U16) + select(bitcast(x, U16) == 0x4321, 9, 0), F16)";
    let report = sweep(&[faulty, "--against", "|x| x", "--type", "f16"]).exits(1);
    let found = swept(&report);
    assert_eq!((&found["exhaustive"], &found["largest"], &found["refused"]), (&json!(true), &json!(9), &json!(1)));
    assert_eq!(found["largest_at"]["operands"][0]["bits"], "0x4321");
    assert_eq!(
        found["histogram"],
        json!([{ "from": 0, "to": 0, "count": 65535 }, { "from": 8, "to": 15, "count": 1 }])
    );
    sweep(&[faulty, "--against", "|x| x", "--type", "f16", "--ulp", "9"]).exits(0);
}

#[test]
fn two_operands_meet_in_every_pair() {
    let report = sweep(&["|a, b| a - b + u8(a == 200 & b == 3)", "--against", "sub", "--type", "u8"]).exits(1);
    let (found, operands) = (swept(&report), &swept(&report)["first_refused"]["operands"]);
    assert_eq!((&found["inputs"], &found["refused"]), (&json!(65536), &json!(1)));
    assert_eq!((&operands[0]["value"], &operands[1]["value"]), (&json!("200"), &json!("3")));
}

#[test]
fn no_tolerance_lets_a_nan_pass_for_a_number() {
    let report = sweep(&["|x| sqrt(x) * sqrt(x)", "--against", "abs", "--type", "bf16", "--ulp", "99999"]).exits(1);
    // The negative numbers, and -∞.
    assert_eq!(swept(&report)["lone_nans"], 0x7f80);
}

#[test]
fn a_sample_says_so_and_holds_the_edges() {
    let report = sweep(&["|x| x + 0.0", "--against", "|x| x", "--sample", "1000"]).exits(1);
    assert_eq!(swept(&report)["exhaustive"], false);
    assert_eq!(swept(&report)["first_refused"]["operands"][0]["bits"], "0x80000000");
    assert_holds(&report.text, "a sample of 65536 of the 4294967296 inputs");
}

#[test]
fn f64_shows_the_error_of_rounding_twice() {
    let largest = |more: &[&str]| {
        let report = sweep(&[&["|x| 1.0 / sqrt(x)", "--sample", "1", "--ulp", "1"], more].concat()).exits(0);
        swept(&report)["largest"].clone()
    };
    assert_eq!([largest(&[]), largest(&["--against", "f64"])], [0, 1]);
}

#[test]
fn every_unary_operation_keeps_its_bound_on_a_sample_and_on_all_halves() {
    for ty in ["f32", "f16", "bf16"] {
        assert_eq!(sweep(&["--type", ty, "--sample", "1"]).exits(0).summary()["passed"], 28);
    }
}

#[test]
fn a_users_kernel_is_swept_against_its_oracle() {
    let suite = r#"test("scale", || {
        let k = cuda("scale.cu", "scale", #{ workgroup: 128 }, || {
            input("x", F32, 300); output("y", F32, 300); param("n", I32);
        });
        let oracle = kernel("twice", || when(gid() < 300, || {
            let v = input("x", F32, 300)[gid()];
            let y = output("y", F32, 300);
            y[gid()] = ANSWER;
        }));
        check(launch(k, #{ x: iota(F32, 300), n: 300 }), #{ oracle: oracle });
    });"#;
    let sweep = |answer| {
        with_kernel(&suite.replace("ANSWER", answer), "scale.cu")
            .run(&["sweep", "scripts", "--paths", "emulator", "--sample", "1"])
    };
    sweep("v + v").exits(0);
    // The test's own inputs cannot tell this one from the right one.
    sweep("3.0 * v - v").exits(1);
}

#[test]
fn what_cannot_be_swept_is_refused() {
    assert_holds(&sweep(&["add"]).exits(2).text, "at most 32 bits");
    assert_holds(&sweep(&["|x| x + f32(gid())"]).exits(2).text, "cannot be swept");
    assert_holds(&sweep(&["exq"]).exits(2).text, "no operation, closure or suite");
    Project::new(&[]).run(&["sweep", "exp", "--paths", "reference"]).exits(2);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_shows_cudas_known_error_and_one_far_off_lane_among_all() {
    let sweep = |args: &[&str]| Project::new(&[]).run(&[&["sweep", "--paths", "compiled"], args].concat());
    let exp = sweep(&["exp"]).exits(0);
    assert_eq!((&swept(&exp)["inputs"], &swept(&exp)["largest"]), (&json!(1u64 << 32), &json!(2)));
    // Its last four bits are right, so only the checksum can tell.
    let hidden = sweep(&["|x| x + 16 * u32(x == 0xdeadbeef)", "--against", "|x| x", "--type", "u32"]).exits(1);
    assert_eq!((&swept(&hidden)["refused"], &swept(&hidden)["largest"]), (&json!(1), &json!(16)));
}
