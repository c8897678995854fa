// Written by ../record/record.py.
test("special_doubles", || {
    let k = ptx("special_doubles.ptx", "special_doubles", #{ workgroup: 128 }, || {
        input("x", F64, 128); output("out", F64, 128); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("special_doubles.npy");
    let given = #{ x: data.slice(0..1024).view(F64), global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ out: data.slice(1024..2048).view(F64) }, abs: 1e-7, rel: 1e-7 });
});
