// Written by ../record/record.py.
test("torch_sort", || {
    let k = ptx("torch_sort.ptx", "triton_per_fused_sort_0", #{ workgroup: 64 }, || {
        input("in_ptr0", I32, 150); output("out_ptr0", I32, 150); output("out_ptr2", I64, 150); param("xnumel", I32); param("r0_numel", I32); param("global_scratch", U64); param("profile_scratch", U64);
    });
    let data = load("torch_sort.npy");
    let given = #{ in_ptr0: data.slice(0..600).view(I32), xnumel: 3, r0_numel: 50, global_scratch: 0, profile_scratch: 0 };
    let run = launch(k, given, #{ grid: [3, 1, 1], shared_bytes: 256 });
    check(run, #{ expect: #{ out_ptr0: data.slice(600..1200).view(I32), out_ptr2: data.slice(1200..2400).view(I64) }, ulp: 0 });
});
