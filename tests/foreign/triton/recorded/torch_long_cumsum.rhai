// Written by ../record/record.py.
test("torch_long_cumsum", || {
    let k = ptx("torch_long_cumsum.ptx", "triton_spl_fused_cumsum_0", #{ workgroup: 512 }, || {
        input("in_ptr0", I8, 9000); output("out_ptr0", I32, 9000); inout("ws_ptr", U8, 288); param("r0_numel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_long_cumsum.npy");
    let given = #{ in_ptr0: data.slice(0..9000).view(I8), ws_ptr: data.slice(9000..9288).view(U8), r0_numel: 9000, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [5, 1, 1], shared_bytes: 64 });
    check(run, #{ expect: #{ out_ptr0: data.slice(9288..45288).view(I32), ws_ptr: data.slice(45288..45576).view(U8) }, ulp: 0 });
});
