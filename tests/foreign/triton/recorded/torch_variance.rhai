// Written by ../record/record.py.
test("torch_variance", || {
    let k = ptx("torch_variance.ptx", "triton_red_fused_var_mean_0", #{ workgroup: 512 }, || {
        input("in_ptr0", BF16, 3000); output("out_ptr2", BF16, 2); output("out_ptr3", BF16, 2); param("xnumel", I32); param("r0_numel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_variance.npy");
    let given = #{ in_ptr0: data.slice(0..6000).view(BF16), xnumel: 2, r0_numel: 1500, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 384 });
    check(run, #{ expect: #{ out_ptr2: data.slice(6000..6004).view(BF16), out_ptr3: data.slice(6004..6008).view(BF16) }, abs: 1e-5, rel: 1.6e-2 });
});
