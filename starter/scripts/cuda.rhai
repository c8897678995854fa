// A test of a CUDA file. It needs NVRTC, but no GPU.

matrix("scale", #{ n: [1, 128, 1000] }, |c| {
    // Remove this line once NVRTC is installed, so that losing it fails the run.
    if !has_nvrtc() { skip("NVRTC is not installed; `vyre-script doctor` says how to get it"); }

    // The parameters' names and types come from the source.
    let x = random(F32, c.n, -1.0, 1.0);
    let run = launch(cuda("../kernels/scale.cu", "scale"), #{ x: x, y: empty(F32, c.n), n: c.n }, #{ workgroup: 128 });
    check(run, #{ expect: #{ y: 2.0 * x } });
});
