// The GPU's approximate instructions bound the absolute error, so vyre misses its 128 ULP where the result is near 0.
// The emulator computes them more closely than a GPU does, so only a GPU shows this.
cases("an approximation is past vyre's own bound", [#{ op: "sin", x: 3.1415927 }, #{ op: "cos", x: 1.5707964 }, #{ op: "log", x: 1.0000001 }], |c| {
    if !has_gpu() { skip("only a GPU shows this fault"); }
    let run = elementwise(c.op, [tabulate(F32, 64, |i| c.x + i * 2.4e-7)]);
    check(run, #{ paths: ["vyre-reference"] });
    expect_failure("vyre's PTX");
    check(run, #{ paths: ["vyre-direct"] });
});
