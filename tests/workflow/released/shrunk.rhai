// Shrunk from bug.rhai. It fails with a `mismatch` finding until the fault is mended.
test("or", || {
    let k = kernel("elementwise", #{ workgroup: 1 }, || {
        let a = input("a", U32, 1); let out = output("out", U32, 1);
        let v = u32(0);
        when(v < 9, || { out[v] = v | 1; });
    });
    let oracle = kernel("elementwise", #{ workgroup: 1 }, || {
        let a = input("a", U32, 1); let out = output("out", U32, 1);
        let v = u32(0);
        when(v < 9, || { out[v] = a[v]; });
    });
    check(launch(k, #{ a: tensor(U32, [0]) }), #{ oracle: launch(oracle, #{ a: tensor(U32, [0]) }) });
});
