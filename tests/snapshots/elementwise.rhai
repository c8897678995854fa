// A guarded access, a scalar parameter, and float operations with subnormals flushed.
let k = kernel("saxpy", #{ workgroup: 64, ftz: true }, || {
    let a = param("a", F32); let x = input("x", F32, 100); let y = inout("y", F32, 100);
    let i = gid();
    when(i < 100, || { y[i] = sqrt(abs(fma(a, x[i], y[i]))); });
});
test("saxpy", || check(launch(k, #{ a: 2.0, x: iota(F32, 100), y: zeros(F32, 100) })));
