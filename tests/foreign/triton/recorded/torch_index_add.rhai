// Written by ../record/record.py.
test("torch_index_add", || {
    let k = ptx("torch_index_add.ptx", "triton_poi_fused_floor_divide_index_add_remainder_sub_0", #{ workgroup: 128 }, || {
        input("in_ptr0", I64, 30); input("in_ptr1", I32, 240); inout("out_ptr0", I32, 80); param("ynumel", I32); param("xnumel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_index_add.npy");
    let given = #{ in_ptr0: data.slice(0..240).view(I64), in_ptr1: data.slice(240..1200).view(I32), out_ptr0: data.slice(1200..1520).view(I32), ynumel: 30, xnumel: 8, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ out_ptr0: data.slice(1520..1840).view(I32) }, ulp: 0 });
});
