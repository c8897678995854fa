// Written by ../record/record.py.
test("matmul_int8", || {
    let k = ptx("matmul_int8.ptx", "matmul", #{ workgroup: 128 }, || {
        input("a", I8, 6144); input("b", I8, 3072); output("out", I32, 2048); param("depth", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("matmul_int8.npy");
    let given = #{ a: data.slice(0..6144).view(I8), b: data.slice(6144..9216).view(I8), depth: 96, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 8192 });
    check(run, #{ expect: #{ out: data.slice(9216..17408).view(I32) }, ulp: 0 });
});
