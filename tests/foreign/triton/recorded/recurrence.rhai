// Written by ../record/record.py.
test("recurrence", || {
    let k = ptx("recurrence.ptx", "recurrence", #{ workgroup: 128 }, || {
        input("gates", F32, 256); input("x", F32, 256); output("out", F32, 256); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("recurrence.npy");
    let given = #{ gates: data.slice(0..1024).view(F32), x: data.slice(1024..2048).view(F32), global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 32 });
    check(run, #{ expect: #{ out: data.slice(2048..3072).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
