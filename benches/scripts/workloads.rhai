// The five kernels on which the CPU engines are timed. Each takes `a` and `b`, and gives `out`.

fn workload(name, a, b) {
    let ty = if name in ["add", "gemm"] { F32 } else { U32 };
    let len = a.len();
    let k = kernel(name, #{ workgroup: 256 }, || {
        let a = input("a", ty, len);
        let b = input("b", ty, len);
        let out = output("out", ty, len);
        let i = gid();
        out[i] = switch name {
            "add" => a[i] + b[i],
            "hash" => hash(a[i]),
            "loop" => divergent_loop(a[i], b[i]),
            "reduce" => workgroup_sum(a[i]),
            "gemm" => dot(a, b, i / 64, i % 64),
        };
    });
    launch(k, #{ a: a.view(ty), b: b.view(ty) })
}

fn hash(h) {
    for round in 0..4 { h = (h ^ (h >> 15)) * 0x2c1b3c6d + 0x297a2d39; }
    h
}

fn divergent_loop(count, h) {
    each(0..(count & 63), |j| { h = h * 31 + j; });
    h
}

fn workgroup_sum(x) {
    let tile = shared_array(U32, 256);
    let t = lid();
    tile[t] = x;
    barrier();
    for half in [128, 64, 32, 16, 8, 4, 2, 1] {
        when(t < half, || { tile[t] = tile[t] + tile[t + half]; });
        barrier();
    }
    tile[0]
}

fn dot(a, b, row, column) {
    let sum = f32(0.0);
    each(0..64, |k| { sum += a[row * 64 + k] * b[k * 64 + column]; });
    sum
}
