// Kernels of a file that only nvcc takes.
fn one(name, ty) { launch(cuda("program.cu", name), #{ out: empty(ty, 1) }, #{ workgroup: 1 }) }

test("a static template that the file never instantiates", || {
    let x = random(F16, 300, -2.0, 2.0);
    let gain = random(F32, 300, 0.5, 1.5);
    let wide = x.cast(F64);
    let want = wide * gain.cast(F64) / sqrt(sum(wide * wide) / 300.0 + 1e-6);
    let given = #{ x: x, y: empty(F16, 300), w: #{ gain: gain, eps: 1e-6 }, d: 300 };
    check(launch(cuda("program.cu", "rms<128>"), given, #{ grid: 1, workgroup: 128 }), #{ expect: #{ y: want.cast(F16) }, ulp: 1 });
});

test("static, anonymous and overloaded kernels", || {
    check(one("unused", I32), #{ expect: #{ out: [1] } });
    check(one("hidden", I32), #{ expect: #{ out: [2] } });
    check(one("ops::fill(int*)", I32), #{ expect: #{ out: [3] } });
    check(one("ops::fill(float*)", F32), #{ expect: #{ out: [4] } });
});

test("a template's one instance goes by its bare name", || {
    let k = cuda("program.cu", "ops::apply", #{ workgroup: 1 });
    check(launch(k, #{ out: [5], f: tensor(I32, [2]) }), #{ expect: #{ out: [7] } });
});

test("a header by itself", || {
    let k = cuda("reduce.cuh", "sum_of_indices<64>", #{ workgroup: 64 });
    check(launch(k, #{ out: empty(F32, 1) }), #{ expect: #{ out: [2016] } });
});
