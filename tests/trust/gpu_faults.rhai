// 200 good tests, with 20 among them whose names begin with the finding that they must get.

// Only workgroup 1 strays or spins, and a sample of the first and last does not see it. So the
// kernel reaches the GPU, in a module with its neighbours.
fn check_with_fault(n, fault) {
    let k = kernel("sampled", #{ workgroup: 1 }, || {
        let out = output("out", U32, 3);
        let i = gid();
        out[i] = n;
        when(i == 1, || fault.call(out, i));
    });
    check(launch(k), #{ sample: 2 });
}

fn dispatch_cuda(name) {
    dispatch(launch(cuda("faults.cu", name, #{ workgroup: 1 }, || { output("out", U32, 1); })), "compiled");
}

for n in 0..200 {
    test(`good ${n}`, || check(elementwise(|a| a * 3 + n, [iota(U32, 512)])));
    switch n % 100 {
        5 | 6 | 45 => test(`device-fault: a stray store ${n}`, || check_with_fault(n, |out, i| { out[i << 31] = 1; })),
        15 | 65 => test(`timeout ${n}`, || check_with_fault(n, |out, i| {
            repeat_while(|| out[i] != 1000, || { out[i] |= 1; });
        })),
        25 => test(`device-fault: a stray pointer ${n}`, || dispatch_cuda("stray")),
        35 | 85 => test(`device-fault: a trap ${n}`, || dispatch_cuda("trap")),
        55 => test(`device-fault: a misaligned store ${n}`, || dispatch_cuda("misaligned")),
        75 => test(`device-fault: 400 GiB ${n}`, || {
            let k = kernel("huge", || { for b in 0..100 { let out = output(`o${b}`, U32, 1 << 30); out[0] = 1; } });
            dispatch(launch(k, #{}, #{ grid: 1 }), "direct");
        }),
    }
}
