// A test of a CUDA file. It needs NVRTC, but no GPU.

matrix("scale", #{ n: [1, 128, 1000] }, |c| {
    // Remove this line once NVRTC is installed, so that losing it fails the run.
    if !has_nvrtc() { skip("NVRTC is not installed; `vyre-script doctor` says how to get it"); }

    // The closure declares the kernel's parameters, in their order.
    let k = cuda("../kernels/scale.cu", "scale", #{ workgroup: 128 }, || {
        input("x", F32, c.n);
        output("y", F32, c.n);
        param("n", I32);
    });
    let x = random(F32, c.n, -1.0, 1.0);
    check(launch(k, #{ x: x, n: c.n }), #{ expect: #{ y: tabulate(F32, c.n, |i| 2.0 * x[i]) } });
});
