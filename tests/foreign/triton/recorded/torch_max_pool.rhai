// Written by ../record/record.py.
test("torch_max_pool", || {
    let k = ptx("torch_max_pool.ptx", "triton_poi_fused_max_pool2d_with_indices_0", #{ workgroup: 128 }, || {
        input("in_ptr0", F32, 338); output("out_ptr0", F32, 98); param("xnumel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_max_pool.npy");
    let given = #{ in_ptr0: data.slice(0..1352).view(F32), xnumel: 98, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ out_ptr0: data.slice(1352..1744).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
