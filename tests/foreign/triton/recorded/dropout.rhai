// Written by ../record/record.py.
test("dropout", || {
    let k = ptx("dropout.ptx", "dropout", #{ workgroup: 128 }, || {
        input("x", F32, 300); output("out", F32, 300); param("n", I32); param("seed", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("dropout.npy");
    let given = #{ x: data.slice(0..1200).view(F32), n: 300, seed: 7, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [3, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ out: data.slice(1200..2400).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
