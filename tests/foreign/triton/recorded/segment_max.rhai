// Written by ../record/record.py.
test("segment_max", || {
    let k = ptx("segment_max.ptx", "segment_max", #{ workgroup: 128 }, || {
        input("x", F32, 200); input("segments", I32, 200); inout("out", F32, 50); param("n", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("segment_max.npy");
    let given = #{ x: data.slice(0..800).view(F32), segments: data.slice(800..1600).view(I32), out: data.slice(1600..1800).view(F32), n: 200, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [4, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ out: data.slice(1800..2000).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
