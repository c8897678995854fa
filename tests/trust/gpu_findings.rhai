fn check_cuda(name, expected) {
    let k = cuda("faults.cu", name, #{ workgroup: 1 }, || {
        if name == "scribble" { input("x", U32, 1); }
        output("out", U32, 1);
    });
    check(launch(k, if name == "scribble" { #{ x: [0] } } else { #{} }), #{ expect: #{ out: [expected] }, paths: ["direct", "compiled"] });
}

test("a sound kernel", || check_cuda("one", 1));
test("a wrong value", || expect_finding("mismatch", || check_cuda("one", 2)));
test("a guard band", || assert("guard band" in expect_finding("out-of-bounds", || check_cuda("overrun", 1)).message));
test("a changed input", || assert("input" in expect_finding("out-of-bounds", || check_cuda("scribble", 1)).message));

test("a queued check's failure comes before a later one", || {
    expect_finding("mismatch", || { check_cuda("one", 2); assert(false); });
});

test("queued checks are counted", || {
    check(elementwise("neg", [iota(F32, 100)]), #{ paths: ["direct", "compiled"] });
    assert_eq(lanes_checked(), 200);
});
