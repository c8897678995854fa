// `vyre-script run` runs this, with or without a GPU. `vyre-script docs check` explains any function.

// One test for each combination. The inputs are all pairs of zeros, subnormals, limits, infinities and NaNs.
matrix("binary", #{ op: ["add", "sub", "mul", "min", "max"], type: [F16, F32, F64] }, |c| {
    let pairs = corpus::combinations(corpus::edges(c.type), 2);
    let want = Fn(c.op).call(pairs[0], pairs[1]);
    check(elementwise(c.op, pairs), #{ expect: #{ out: want } });
});

// A kernel of your own. Change `i < ROWS * COLUMNS` to `<=` to see how a fault is reported.
const ROWS = 20;
const COLUMNS = 30;

test("transpose", || {
    let k = kernel("transpose", #{ workgroup: 128 }, || {
        let x = input("x", U32, ROWS * COLUMNS);
        let out = output("out", U32, ROWS * COLUMNS);
        let i = gid();
        when(i < ROWS * COLUMNS, || { out[i % COLUMNS * ROWS + i / COLUMNS] = x[i]; });
    });
    check(launch(k, #{ x: iota(U32, ROWS * COLUMNS) }), #{
        expect: #{ out: iota(U32, [ROWS, COLUMNS]).transpose() },
        shape: [COLUMNS, ROWS],
    });
});
