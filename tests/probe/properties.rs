use super::assert_holds;
use crate::common::{Project, Report};

fn run(body: &str) -> Report {
    Project::of(&format!("test(\"t\", || {{\n{body}\n}});")).run(&["run", "--paths", "emulator"])
}

#[track_caller]
fn assert_fails_with(body: &str, part: &str) {
    assert_holds(run(body).exits(1).finding()["message"].as_str().unwrap(), part);
}

#[test]
fn a_failing_case_is_cut_to_the_one_lane_and_value_that_matter() {
    let capped = |bounds: &str| {
        format!(
            "for_all(#{{ x: tensors(U32, 1..300, {bounds}) }}, |c| {{
                check(elementwise(|v| min(v, 999), [c.x]), #{{ expect: #{{ out: c.x }} }});
            }});"
        )
    };
    assert_fails_with(&capped("0, 5000"), "and so does #{ x: tensor(U32, [1000]) }");
    assert!(run(&capped("0, 1000")).exits(0).summary()["lanes"].as_u64() > Some(1000));
}

#[test]
fn numbers_and_choices_shrink_within_what_they_are_drawn_from() {
    let body = r#"for_all(#{ n: 20..900, way: ["a", "b", "c"] }, |c| assert(c.n < 77 || c.way == "a"));"#;
    assert_fails_with(body, r#"n: 77, way: "#);
    assert_fails_with("for_all(#{ n: 20..900 }, |c| assert(c.n > 900));", "#{ n: 20 }");
}

#[test]
fn tensors_of_one_range_are_equally_long() {
    run(r#"let some = tensors(F32, 1..50);
        for_all(#{ a: some, b: some }, #{ cases: 20 }, |c| check(elementwise("min", [c.a, c.b])));"#)
    .exits(0);
}

#[test]
fn a_property_cannot_pass_by_trying_nothing_or_by_catching() {
    assert_fails_with("for_all(#{ n: 0..9 }, #{ cases: 0 }, |c| assert(true));", "would try nothing");
    assert_fails_with("for_all(#{ n: 5..5 }, |c| assert(true));", "no value can be drawn for `n`");
    run("for_all(#{ n: 0..9 }, |c| c.n);").exits(1);
    run("for_all(#{ n: 0..9 }, |c| { try { assert(c.n < 5); } catch {} });").exits(1);
    run("try { for_all(#{ n: 0..9 }, |c| assert(c.n < 5)); } catch {} assert(true);").exits(1);
}
