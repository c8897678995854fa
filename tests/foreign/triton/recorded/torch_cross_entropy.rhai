// Written by ../record/record.py.
test("torch_cross_entropy", || {
    let k = ptx("torch_cross_entropy.ptx", "triton_per_fused__log_softmax_nll_loss_forward_prepare_softmax_online_sub_0", #{ workgroup: 64 }, || {
        output("in_out_ptr0", F32, 6); input("in_ptr0", F32, 600); input("in_ptr1", I64, 6); param("xnumel", I32); param("r0_numel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_cross_entropy.npy");
    let given = #{ in_ptr0: data.slice(0..2400).view(F32), in_ptr1: data.slice(2400..2448).view(I64), xnumel: 6, r0_numel: 100, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 32 });
    check(run, #{ expect: #{ in_out_ptr0: data.slice(2448..2472).view(F32) }, abs: 1e-5, rel: 1.3e-6 });
});
