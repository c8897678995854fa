// Written by ../record/record.py.
test("attention", || {
    let k = ptx("attention.ptx", "attention", #{ workgroup: 128 }, || {
        input("q", F16, 1152); input("k", F16, 1152); input("v", F16, 1152); output("out", F16, 1152); param("n", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("attention.npy");
    let given = #{ q: data.slice(0..2304).view(F16), k: data.slice(2304..4608).view(F16), v: data.slice(4608..6912).view(F16), n: 72, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [2, 1, 1], shared_bytes: 5120 });
    check(run, #{ expect: #{ out: data.slice(6912..9216).view(F16) }, abs: 1e-5, rel: 1e-3 });
});
