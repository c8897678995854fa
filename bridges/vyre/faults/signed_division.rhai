import "./known" as known;

// vyre's PTX gives these an answer, and its reference refuses them.
cases("the reference has no answer", [
    #{ op: "div", a: 7, b: 0, gives: 0 }, #{ op: "rem", a: 7, b: 0, gives: 0 },
    #{ op: "div", a: -2147483648, b: -1, gives: -2147483648 }, #{ op: "rem", a: -2147483648, b: -1, gives: 0 },
], |c| {
    let run = elementwise(c.op, [tensor(I32, [c.a]), tensor(I32, [c.b])]);
    for path in known::ptx_paths() { assert_eq(dispatch(run, path).out, [c.gives]); }
    expect_failure("vyre's reference");
    assert_eq(dispatch(run, "vyre-reference").out, [c.gives]);
});
