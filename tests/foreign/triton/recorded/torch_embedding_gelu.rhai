// Written by ../record/record.py.
test("torch_embedding_gelu", || {
    let k = ptx("torch_embedding_gelu.ptx", "triton_poi_fused_gelu_index_0", #{ workgroup: 128 }, || {
        input("in_ptr0", I64, 13); input("in_ptr1", F16, 480); output("out_ptr0", F16, 312); param("ynumel", I32); param("xnumel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_embedding_gelu.npy");
    let given = #{ in_ptr0: data.slice(0..104).view(I64), in_ptr1: data.slice(104..1064).view(F16), ynumel: 13, xnumel: 24, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [1, 1, 1], shared_bytes: 0 });
    check(run, #{ expect: #{ out_ptr0: data.slice(1064..1688).view(F16) }, abs: 1e-5, rel: 1e-3 });
});
