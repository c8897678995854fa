// Written by ../record/record.py.
test("matmul_tf32", || {
    let k = ptx("matmul_tf32.ptx", "matmul", #{ workgroup: 128 }, || {
        input("a", F32, 3072); input("b", F32, 1536); output("out", F32, 2048); param("depth", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("matmul_tf32.npy");
    let given = #{ a: data.slice(0..12288).view(F32), b: data.slice(12288..18432).view(F32), depth: 48, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 18432 });
    check(run, #{ expect: #{ out: data.slice(18432..26624).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
