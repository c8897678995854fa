// The smallest CUDA and PTX kernels: alone, in a sequence, and as code to look at.

fn scale(len) {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    cuda("../../kernels/scale.cu", "scale", #{ workgroup: 128 }, || {
        input("x", F32, len); output("y", F32, len); param("n", I32);
    })
}

fn saxpy(len) {
    ptx("../../kernels/saxpy.ptx", "saxpy", #{ workgroup: 64 }, || {
        param("n", U32); param("a", F32); input("x", F32, len); inout("y", F32, len);
    })
}

matrix("scale", #{ n: [1, 127, 512] }, |c| {
    let x = corpus::arith_f32(c.n, 0x13579bdf);
    check(launch(scale(c.n), #{ x: x, n: c.n }), #{ expect: #{ y: x + x } });
});

test("scale, told of one element too many", || {
    expect_finding("out-of-bounds", || check(launch(scale(100), #{ x: iota(F32, 100), n: 101 })));
});

test("saxpy against a scripted oracle", || {
    let oracle = kernel("saxpy", || {
        let y = inout("y", F32, 200);
        when(gid() < param("n", U32), || { y[gid()] = fma(param("a", F32), input("x", F32, 200)[gid()], y[gid()]); });
    });
    let given = #{ n: 150, a: 0.3, x: random(F32, 200, -9.0, 9.0), y: random(F32, 200, -9.0, 9.0) };
    check(launch(saxpy(200), given), #{ oracle: oracle });
});

test("CUDA and then PTX", || {
    let steps = [launch(scale(300), #{ x: iota(F32, 300), n: 300 }), launch(saxpy(300), #{ n: 300, a: 3 })];
    check(sequence(steps), #{ expect: #{ y: 5 * iota(F32, 300) } });
});

test("saxpy is valid, and rounds once", || {
    assert_eq(lint("../../kernels/saxpy.ptx"), #{ valid: true, errors: [], warnings: [] });
    assert_eq(saxpy(1).instructions().filter(|name| name.ends_with(".rn.f32")), ["fma.rn.f32"]);
});
