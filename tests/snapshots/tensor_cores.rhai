// A tensor-core product between tiles in global memory, and a grid barrier.
let k = kernel("tensor cores", #{ workgroup: 32 }, || {
    let x = tile(input("x", F16, 256), 0, 16);
    mma(tile(inout("sums", F32, 256), 0, 16), x, x);
    grid_barrier();
});
test("tensor cores", || check(launch(k, #{ x: zeros(F16, 256), sums: zeros(F32, 256) }, #{ grid: 1 })));
