// Only the compiled artifact is validated again after the optimizer, which can have made what the validator refuses.
cases("the compiled path refuses what its optimizer has made", [
    #{ name: "a negation of i32", type: I32, f: |x| x * -1 },
    #{ name: "a remainder by a constant 0", type: U32, f: |x| x % (u32(1) - 1) },
], |c| {
    if !has_gpu() { skip("only a GPU shows this fault"); }
    let run = elementwise(c.f, [tensor(c.type, [1])]);
    check(run, #{ paths: ["vyre-reference", "vyre-direct"] });
    expect_failure("vyre's compiled path");
    check(run, #{ paths: ["vyre-compiled"] });
});
