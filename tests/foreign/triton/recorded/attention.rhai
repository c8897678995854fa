// Written by ../record/record.py.
test("attention", || {
    let k = ptx("attention.ptx", "attention", #{ workgroup: 128 }, || {
        input("q", F16, 640); input("k", F16, 640); input("v", F16, 640); output("out", F16, 640); param("n", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("attention.npy");
    let given = #{ q: data.slice(0..1280).view(F16), k: data.slice(1280..2560).view(F16), v: data.slice(2560..3840).view(F16), n: 40, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [3, 1, 1], shared_bytes: 2560 });
    check(run, #{ expect: #{ out: data.slice(3840..5120).view(F16) }, abs: 1e-5, rel: 1e-3 });
});
