// `vyre-script run` runs this, with or without a GPU. `vyre-script docs check` explains any function.

// One test for each combination. `check` compares every lane with the reference.
matrix("f32 binary", #{ op: ["add", "sub", "mul", "min", "max"], n: [1, 127, 512] }, |c| {
    let a = corpus::mixed(F32, c.n);
    let b = corpus::mixed(F32, c.n);
    check(elementwise(c.op, [a, b]));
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
