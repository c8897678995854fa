// Triton kernels from their source.
const FILE = "ops/kernels.py";

matrix("every tuned configuration", #{ config: autotune_configs(FILE, "axpy"), n: [1, 300, 512] }, |c| {
    let k = triton(FILE, "axpy", c.config);
    let x = iota(F32, c.n);
    let grid = #{ grid: (c.n - 1) / c.config.constants.BLOCK + 1 };
    check(launch(k, #{ x: x, bias: (), y: empty(F32, c.n), n: c.n, stride: 1 }, grid), #{ expect: #{ y: 2.0 * x } });
    let given = #{ x: x, bias: alias("x"), y: empty(F32, c.n), n: c.n, stride: 1, alpha: 0.5 };
    check(launch(k, given, grid), #{ expect: #{ y: 1.5 * x } });
});

test("arguments are specialized as Triton's launcher does", || {
    let k = triton(FILE, "axpy", #{ constants: #{ BLOCK: 512 } });
    let loads_vectors = |n, stride| {
        let run = launch(k, #{ x: zeros(F32, 1024), bias: (), y: zeros(F32, 512), n: n, stride: stride });
        run.instructions().some(|name| name.starts_with("ld.global.v4"))
    };
    // Only a stride of 1 and a multiple of 16 let the compiler load four floats at once.
    assert_eq([loads_vectors.call(512, 1), loads_vectors.call(511, 1), loads_vectors.call(512, 2)], [true, false, false]);
});

test("shared memory, a type as a constant, and a function from another file", || {
    let x = random(F16, 200, -3.0, 3.0);
    let powers = exp(x.cast(F64));
    let k = triton(FILE, "softmax", #{ constants: #{ BLOCK: 256 }, num_warps: 8 });
    let run = launch(k, #{ x: x, y: empty(F16, 200), n: 200, OUT: F16 }, #{ grid: 1 });
    check(run, #{ expect: #{ y: (powers / sum(powers)).cast(F16) }, ulp: 1 });
});

test("a matrix product for each architecture", || {
    let a = random(I32, 4096, -3, 3).cast(F16);
    let b = random(I32, 4096, -3, 3).cast(F16);
    let run = |arch| launch(triton(FILE, "matmul", #{ constants: #{ SIZE: 64 }, arch: arch }), #{ a: a, b: b, c: empty(F32, 4096) }, #{ grid: 1 });
    for arch in ["sm_80", "sm_90a"] {
        check(run.call(arch), #{ expect: #{ c: matmul(a.cast(F32), b.cast(F32), 64) } });
        assert_eq(run.call(arch).instructions().some(|name| name.starts_with("wgmma")), arch == "sm_90a");
    }
});

test("bools and a 64-bit number, in a sequence", || {
    let choose = triton(FILE, "choose", #{ constants: #{ BLOCK: 2 } });
    let first = launch(choose, #{ keep: tensor(BOOL, [true, false]), out: empty(I64, 2), big: 1 << 40, flip: true }, #{ grid: 1 });
    check(first, #{ expect: #{ out: [0, 1 << 40] } });
    let axpy = triton(FILE, "axpy", #{ num_warps: 1 });
    let double = |x, y| launch(axpy, #{ x: x, bias: (), y: y, n: 4, stride: 1 });
    check(sequence([double.call(iota(F32, 4), empty(F32, 4)), double.call("y", alias("x"))]), #{ expect: #{ y: [0, 4, 8, 12] } });
});

let a = tabulate(F16, 136 * 104, |i| i * 7 % 5 - 2).reshape([136, 104]);
let b = tabulate(F16, 72 * 104, |i| i * 3 % 7 - 3).reshape([72, 104]);
let product = #{ expect: #{ c: matmul(a.cast(F32), b.cast(F32).permute([1, 0])) } };

cases("tensor descriptors", [#{}, #{ num_ctas: 2 }, #{ num_warps: 8 }, #{ num_stages: 1 }, #{ arch: "sm_80" }], |c| {
    let k = triton(FILE, "tiles", #{ constants: #{ BLOCK: 128 } } + c);
    let strip = #{ box: [128, 32] };
    let whole = tensor_map(empty(F32, [136, 72]), #{ box: [128, 128] });
    check(launch(k, #{ a: tensor_map(a, strip), b: tensor_map(b, strip), c: whole, k: 104 }, #{ grid: 2 }), product);
});

matrix("descriptors that the kernel makes", #{ num_ctas: [1, 2] }, |c| {
    let k = triton(FILE, "tiles_of_pointers", #{ constants: #{ BLOCK: 128 } } + c);
    check(launch(k, #{ a: a, b: b, c: empty(F32, [136, 72]), m: 136, n: 72, k: 104 }, #{ grid: 2 }), product);
});
