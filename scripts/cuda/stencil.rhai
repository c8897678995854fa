// A kernel that is given a pointer into the middle of its buffer.

fn run(input, n) {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    launch(cuda("../../kernels/stencil.cu", "stencil"), #{ "in": input, out: empty(I32, n), n: n }, #{ workgroup: 64 })
}

matrix("a stencil reads its border", #{ n: [1, 64, 100] }, |c| {
    check(run(pointer_into(iota(I32, c.n + 2), 1), c.n), #{ expect: #{ out: iota(I32, c.n) * 3 + 3 } });
});

test("a stencil's parameters are declared", || {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    let k = cuda("../../kernels/stencil.cu", "stencil", #{ workgroup: 2 }, || {
        pointer_into(input("in", I32, 4), 1); output("out", I32, 2); param("n", I32);
    });
    check(launch(k, #{ "in": [1, 2, 4, 8], n: 2 }), #{ expect: #{ out: [7, 14] } });
});

test("a stencil with too small a border overruns it", || {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    assert("`in[-1]`" in expect_finding("out-of-bounds", || sanitize(run(iota(I32, 6), 4))).message);
    assert("`in[6]`" in expect_finding("out-of-bounds", || sanitize(run(pointer_into(iota(I32, 6), 2), 4))).message);
    assert("has 6 elements" in expect_finding("script", || run(pointer_into(iota(I32, 6), 7), 4)).message);
});
