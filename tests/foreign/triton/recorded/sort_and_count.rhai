// Written by ../record/record.py.
test("sort_and_count", || {
    let k = ptx("sort_and_count.ptx", "sort_and_count", #{ workgroup: 128 }, || {
        input("x", I32, 256); output("out", I32, 256); output("out_counts", I32, 32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("sort_and_count.npy");
    let given = #{ x: data.slice(0..1024).view(I32), global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 1024 });
    check(run, #{ expect: #{ out: data.slice(1024..2048).view(I32), out_counts: data.slice(2048..2176).view(I32) }, ulp: 0 });
});
