// These pass on every path.
fn scaled(ty, name, rows, rounding) {
    let x = (iota(I32, rows * 5) % 9).cast(ty);
    let given = #{
        x: x, y: empty(ty, rows * 5), shape: #{ rows: rows, columns: 5 }, rounding: rounding, stream: (),
        how: #{ gain: [2.0], bias: 1.0, negates: true },
    };
    check(launch(host("launchers.cu", name), given), #{ expect: #{ y: x.cast(F64) * -2.0 + 1.0 } });
}

matrix("structs, references, enums and a stream", #{ rows: [1, 13, 64] }, |c| scaled(F32, "ops::scaled<float>", c.rows, "Up"));
test("halves", || scaled(F16, "ops::scaled<half>", 20, "Up"));

test("a workspace and two streams", || {
    let given = #{ x: iota(I32, 10), sum: empty(I32, 1), count: 10, waits: true };
    check(launch(host("launchers.cu", "sum_of_squares"), given), #{ expect: #{ sum: [285] } });
});

test("a launcher between kernels", || {
    let kernel = cuda("launchers.cu", "squares", #{ workgroup: 4 });
    let run = sequence([
        launch(kernel, #{ x: iota(I32, 4), y: empty(I32, 4) }),
        launch(host("launchers.cu", "sum_of_squares"), #{ x: "y", sum: empty(I32, 1), count: 4, waits: true }),
    ]);
    check(run, #{ expect: #{ y: [0, 1, 4, 9], sum: [98] } });
});

test("a launch that is refused", || {
    expect_finding("device-fault", || sanitize(launch(host("launchers.cu", "square"), #{ x: iota(I32, 4), y: zeros(I32, 4), threads: 2000 })));
});

test("too many threads", || {
    expect_finding("out-of-bounds", || sanitize(launch(host("launchers.cu", "square"), #{ x: iota(I32, 4), y: zeros(I32, 4), threads: 5 })));
});
