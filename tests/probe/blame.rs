use super::{assert_holds, with_kernel};
use crate::common::Project;

fn message(project: &Project) -> String {
    let report = project.run(&["run", "--paths", "emulator"]).exits(1);
    assert_eq!(report.finding()["kind"], "mismatch", "{}", report.text);
    report.finding()["message"].as_str().unwrap().into()
}

fn blame(body: &str) -> String {
    message(&Project::of(&format!("test(\"t\", || {{\n{body}\n}});")))
}

/// Of a copy of 1000 lanes that is one too high where `condition` holds of the lane `i`.
fn wrong_where(condition: &str) -> String {
    blame(&format!(
        "let x = iota(U32, 1000) + 5;
        check(elementwise(|v| {{ let i = gid(); v + u32({condition}) }}, [x]), #{{ expect: #{{ out: x }} }});"
    ))
}

#[test]
fn it_sees_where_the_wrong_lanes_lie() {
    assert_holds(&wrong_where("i >= 992"), "pattern: only the tail, from lane 992 on");
    assert_holds(&wrong_where("i < 32"), "pattern: only the head, up to lane 31");
    assert_holds(&wrong_where("i % 32 == 31"), "pattern: only one lane in every 32, where lane % 32 is 31");
    assert_holds(&wrong_where("i / 128 == 2"), "pattern: only lanes 256 to 383");
}

#[test]
fn it_makes_up_no_pattern_or_cause() {
    for condition in ["((i * i * 0x9e3779b9) >> 29) == 3", "i == 500", "i >= 0"] {
        let message = wrong_where(condition);
        assert!(!message.contains("pattern:") && !message.contains("explained:"), "{message}");
        assert_holds(&message, "who agrees: expect  ≠  reference = emulator\nsuspect: the kernel, or what is expected");
    }
}

#[test]
fn it_sees_what_the_wrong_lanes_were_given() {
    let message = blame(
        "let x = concat([corpus::edges(F32), random(F32, 500, 1.0, 2.0), corpus::edges(F32)]);
        check(elementwise(|v| max(v, -1.0 / 0.0), [x]), #{ expect: #{ out: x } });",
    );
    assert_holds(&message, "pattern: only where `a` is NaN");
}

#[test]
fn flushing_explains_lost_subnormals() {
    let message = blame(
        "let x = concat([from_bits(F32, [1, 77, 5000]), random(F32, 500, 1.0, 2.0)]);
        check(elementwise(\"add\", [x, x], #{ ftz: true }), #{ expect: #{ out: x + x } });",
    );
    assert_holds(&message, "pattern: only where `a` is subnormal (3 of 3 such lanes)");
    assert_holds(&message, "explained: by flushing; with f32 subnormals kept");
}

#[test]
fn fusing_explains_a_last_digit_and_no_more() {
    let of = |kernel: &str, want: &str| {
        blame(&format!(
            "let v = [0, 1, 2].map(|_n| random(F32, 200, -1.0, 1.0));
            check(elementwise(|a, b, c| {kernel}, v), #{{ oracle: elementwise(|a, b, c| {want}, v) }});"
        ))
    };
    assert_holds(
        &of("c - a * b", "fma(-a, b, c)"),
        "explained: by fusing; with each multiplication and addition as one",
    );
    assert_holds(&of("fma(a, b, c)", "a * b + c"), "explained: by fusing; with every product rounded");
    assert!(!of("a * b - c", "fma(a, b, c)").contains("explained:"));
}

#[test]
fn fusing_is_tried_in_ptx_too() {
    let suite = r#"test("t", || {
        let k = ptx("saxpy.ptx", "saxpy", #{ workgroup: 64 }, || {
            param("n", U32); param("a", F32); input("x", F32, 99); inout("y", F32, 99);
        });
        let v = #{ n: 99, a: 0.3, x: random(F32, 99, -1.0, 1.0), y: random(F32, 99, -1.0, 1.0) };
        check(launch(k, v), #{ expect: #{ y: 0.3 * v.x + v.y } });
    });"#;
    assert_holds(&message(&with_kernel(suite, "saxpy.ptx")), "explained: by fusing; with every product rounded");
}

#[test]
fn it_finds_the_statement_at_which_two_paths_part() {
    // The f16 `exp` of this input is one step from the correctly rounded one, as it is rounded twice.
    let message = blame(
        "check(elementwise(|x| {
            let kept = abs(x);
            let grown = exp(kept);
            (grown - 1.0) * 100.0
        }, [from_bits(F16, [0, 0x3c00, 0x1f79])]));",
    );
    assert_holds(&message, "first difference: in thread 2, `exp` at scripts/a.rhai:4 gives 1.0068359 on reference");
    assert_holds(&message, "within its bound");
}
