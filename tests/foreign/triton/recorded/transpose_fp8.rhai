// Written by ../record/record.py.
test("transpose_fp8", || {
    let k = ptx("transpose_fp8.ptx", "transpose_fp8", #{ workgroup: 128 }, || {
        input("x", BF16, 864); output("out", U8, 864); param("rows", I32); param("columns", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("transpose_fp8.npy");
    let given = #{ x: data.slice(0..1728).view(BF16), rows: 27, columns: 32, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 2048 });
    check(run, #{ expect: #{ out: data.slice(1728..2592).view(U8) }, ulp: 0 });
});
