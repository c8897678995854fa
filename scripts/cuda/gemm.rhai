// Defines, two-dimensional grids and the tensor cores.
import "std/block" as block;
import "std/ml" as ml;

fn gemm(name, options, declare) {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    cuda("../../kernels/gemm.cu", name, options, declare)
}

// Both sum by `fma` in one order, so the bits are the same.
matrix("tiled product", #{ tile: [8, 16], m: [1, 20], k: [1, 5, 16, 33] }, |c| {
    let k = gemm("tiled", #{ workgroup: [c.tile, c.tile], defines: #{ TILE: c.tile } }, || {
        input("a", F32, c.m * c.k); input("b", F32, c.k * 19); output("c", F32, c.m * 19);
        for size in ["m", "n", "k"] { param(size, I32); }
    });
    let given = #{ a: random(F32, c.m * c.k, -1.0, 1.0), b: random(F32, c.k * 19, -1.0, 1.0), m: c.m, n: 19, k: c.k };
    let grid = [block::groups(19, c.tile), block::groups(c.m, c.tile)];
    check(launch(k, given, #{ grid: grid }), #{ oracle: ml::gemm_naive(given.a, given.b, c.k) });
});

// Small integers make every sum exact. NVRTC unrolls the loop, so each count of rounds takes another way through it.
matrix("tensor-core product", #{ k: [16, 32, 48, 64, 80, 176] }, |c| {
    let k = gemm("tensor_core", #{ workgroup: 32 }, || {
        input("a", F16, 32 * c.k); input("b", F16, c.k * 48); output("c", F32, 32 * 48);
        param("n", I32); param("k", I32);
    });
    let a = random(I32, [32, c.k], -9, 9);
    let b = random(I32, [c.k, 48], -9, 9);
    let run = launch(k, #{ a: a.cast(F16), b: b.cast(F16), n: 48, k: c.k }, #{ grid: [3, 2] });
    check(run, #{ expect: #{ c: matmul(a, b).cast(F32) } });
});

test("a product of no terms is zero", || {
    let k = gemm("tiled", #{ workgroup: [16, 16] }, || {
        input("a", F32, 1); input("b", F32, 1); output("c", F32, 6);
        for size in ["m", "n", "k"] { param(size, I32); }
    });
    check(launch(k, #{ a: [1], b: [1], m: 2, n: 3, k: 0 }), #{ expect: #{ c: zeros(F32, 6) } });
});
