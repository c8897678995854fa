// Written by ../record/record.py.
test("torch_upsample", || {
    let k = ptx("torch_upsample.ptx", "triton_poi_fused__to_copy__unsafe_index_add_arange_clamp_mul_sub_view_0", #{ workgroup: 128 }, || {
        output("in_out_ptr1", F32, 330); input("in_ptr0", F32, 126); param("xnumel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_upsample.npy");
    let given = #{ in_ptr0: data.slice(0..504).view(F32), xnumel: 330, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [2, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ in_out_ptr1: data.slice(504..1824).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
