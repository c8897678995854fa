// Dynamic shared memory, a struct by value, and `__constant__` and `__device__` data.

fn filtered(x, options) {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    let signal = pack_struct([u16(x.len()), f64(0.5)]);
    let k = cuda("../../kernels/filter.cu", "filter", #{ workgroup: 64 }, || {
        input("x", F32, x.len()); output("out", F32, x.len()); param("signal", U8, signal.len());
    });
    launch(k, #{ x: x, signal: signal }, options)
}

test("the filter's own taps change nothing", || {
    let run = filtered(iota(F32, 150), #{ shared_bytes: 4 * 68 });
    check(run, #{ expect: #{ out: iota(F32, 150) / 2 } });
});

test("a filter with the script's taps and offset", || {
    let globals = #{ taps: tensor(F32, [1, 0, 0, 0, 3]), offset: tensor(F32, [10]) };
    let run = filtered(iota(F32, 150), #{ shared_bytes: 4 * 68, globals: globals });
    check(run, #{ expect: #{ out: tabulate(F32, 150, |i| (10 + max(i - 2, 0) + 3 * min(i + 2, 149)) / 2.0) } });
});

test("a window with no room for its last tap", || {
    expect_finding("out-of-bounds", || check(filtered(iota(F32, 150), #{ shared_bytes: 4 * 67 })));
});
