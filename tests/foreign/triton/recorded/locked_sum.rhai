// Written by ../record/record.py.
test("locked_sum", || {
    let k = ptx("locked_sum.ptx", "locked_sum", #{ workgroup: 128 }, || {
        input("x", I32, 512); inout("out", I32, 128); inout("out_lock", I32, 1); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("locked_sum.npy");
    let given = #{ x: data.slice(0..2048).view(I32), out: data.slice(2048..2560).view(I32), out_lock: data.slice(2560..2564).view(I32), global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [4, 1, 1], shared_bytes: 4 });
    check(run, #{ expect: #{ out: data.slice(2564..3076).view(I32), out_lock: data.slice(3076..3080).view(I32) }, ulp: 0 });
});
