// Written by ../record/record.py.
test("torch_argmax", || {
    let k = ptx("torch_argmax.ptx", "triton_per_fused_any_argmax_gt_0", #{ workgroup: 128 }, || {
        input("in_ptr0", F32, 407); output("out_ptr0", I64, 11); output("out_ptr1", U8, 11); param("xnumel", I32); param("r0_numel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_argmax.npy");
    let given = #{ in_ptr0: data.slice(0..1628).view(F32), xnumel: 11, r0_numel: 37, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [2, 1, 1], shared_bytes: 256 });
    check(run, #{ expect: #{ out_ptr0: data.slice(1628..1716).view(I64), out_ptr1: data.slice(1716..1727).view(U8) }, ulp: 0 });
});
