// The formulas are worked out in doubles, so the tolerance is all the kernel's own: aprender declares 1e-5.
fn close(expect) { #{ expect: expect, abs: 1e-5, rel: 1e-5 } }

fn values(n) { random(F32, n, -1.0, 1.0) }

fn sum(n, term) {
    let total = 0.0;
    for i in 0..n { total += term.call(i); }
    total
}

fn softmax(file, entry, threads, n) {
    let x = values(n);
    let k = ptx(file, entry, #{ workgroup: threads }, || { input("x", F32, n); output("y", F32, n); param("n", U32); });
    let total = sum(n, |i| exp(x[i]));
    check(launch(k, #{ x: x, n: n }, #{ grid: 1 }), close(#{ y: tabulate(F32, n, |i| exp(x[i]) / total) }));
}

test("softmax of one warp", || softmax("softmax-32.ptx", "softmax_warp_shuffle", 32, 32));
test("softmax of a long row", || softmax("softmax-long-128.ptx", "softmax_long_row", 256, 128));
test("the warp's softmax covers only 32 of 128", || {
    expect_finding("unwritten", || softmax("softmax-128.ptx", "softmax_warp_shuffle", 32, 128));
});

test("layernorm", || {
    let n = 256;
    let k = ptx("layernorm.ptx", "layernorm_warp_shuffle", #{ workgroup: 32 }, || {
        input("x", F32, n); output("y", F32, n); input("gamma", F32, n); input("beta", F32, n);
        param("n", U32); param("rows", U32);
    });
    let given = #{ x: values(n), gamma: values(n), beta: values(n), n: n, rows: 1 };
    let mean = sum(n, |i| given.x[i]) / n;
    let deviation = sqrt(sum(n, |i| (given.x[i] - mean) ** 2) / n + 1e-5);
    let y = tabulate(F32, n, |i| given.gamma[i] * (given.x[i] - mean) / deviation + given.beta[i]);
    check(launch(k, given, #{ grid: 1 }), close(#{ y: y }));
});

// `weight` gives B's element at a depth and a column.
fn gemm(file, entry, shape, b, b_type, weight) {
    let m = shape.m; let n = shape.n; let depth = shape.k;
    let a = values(m * depth);
    let k = ptx(file, entry, #{ workgroup: shape.workgroup }, || {
        input("a", F32, m * depth); input("b", b_type, b.len()); output("c", F32, m * n);
        param("m", U32); param("n", U32); param("k", U32);
    });
    let c = tabulate(F32, m * n, |i| sum(depth, |l| a[i / n * depth + l] * weight.call(l, i % n)));
    check(launch(k, #{ a: a, b: b, m: m, n: n, k: depth }, #{ grid: shape.grid }), close(#{ c: c }));
}

for row in [
    ["gemm-naive", "gemm_naive", 64, [16, 16, 1], [2, 2, 1]],
    ["gemm-tiled", "gemm_tiled", 64, [32, 32, 1], 1],
    ["gemm-tiled-128", "gemm_tiled", 128, [32, 32, 1], 1],
    ["gemm-tensor-core", "gemm_tensor_core", 64, 16, [2, 2, 1]],
] {
    test(row[0], || {
        let b = values(row[2] * 32);
        let shape = #{ m: 32, n: 32, k: row[2], workgroup: row[3], grid: row[4] };
        gemm(`${row[0]}.ptx`, row[1], shape, b, F32, |l, column| b[l * 32 + column]);
    });
}

matrix("bias", #{ activation: ["none", "relu", "gelu"] }, |c| {
    let k = ptx(`bias-${c.activation}.ptx`, "bias_activation", #{ workgroup: 96 }, || {
        inout("x", F32, 1024); input("bias", F32, 64); param("n", U32);
    });
    let given = #{ x: values(1024), bias: values(64), n: 1024 };
    let x = tabulate(F32, 1024, |i| {
        let v = given.x[i] + given.bias[i % 64];
        #{ none: v, relu: max(v, 0.0), gelu: v / (1.0 + exp(-1.702 * v)) }[c.activation]
    });
    check(launch(k, given), close(#{ x: x }));
});

fn attention(file, entry, tile, is_causal) {
    let k = ptx(file, entry, #{ workgroup: tile * 64 }, || {
        for name in ["q", "k", "v"] { input(name, F32, 4096); }
        output("o", F32, 4096); param("s", U32); param("d", U32); param("heads", U32);
    });
    let q = values(4096); let keys = values(4096); let v = values(4096);
    let o = [];
    for row in 0..64 {
        let seen = if is_causal { row + 1 } else { 64 };
        let weights = tabulate(F64, seen, |key| exp(sum(64, |l| q[row * 64 + l] * keys[key * 64 + l]) / 8.0));
        let total = sum(seen, |key| weights[key]);
        for column in 0..64 { o.push(sum(seen, |key| weights[key] * v[key * 64 + column]) / total); }
    }
    check(launch(k, #{ q: q, k: keys, v: v, s: 64, d: 64, heads: 1 }, #{ grid: 64 / tile }), close(#{ o: o }));
}

test("attention", || attention("attention.ptx", "flash_attention", 16, false));
test("causal attention", || attention("attention-causal.ptx", "flash_attention_causal", 16, true));
test("attention's default tiles need 4,096 threads", || {
    expect_finding("script", || attention("attention-default-tiles.ptx", "flash_attention", 64, false));
});

// Random bytes, but the first `scales` halves of each block are small numbers.
fn blocks(count, bytes, scales) {
    let noise = random(U16, count * bytes / 2, 0, 65535);
    let small = random(F16, noise.len(), 0.0002, 0.001).bits();
    tabulate(U16, noise.len(), |i| if i % (bytes / 2) < scales { small[i] } else { noise[i] }).view(U8)
}

fn simplified_q4k(m, n, k) {
    let per_column = (k + 31) / 32;
    let b = blocks(n * per_column, 18, 1);
    let halves = b.view(F16);
    let shape = #{ m: m, n: n, k: k, workgroup: 1024, grid: [(n + 31) / 32, (m + 31) / 32, 1] };
    gemm(`q4k-${m}x${n}x${k}.ptx`, "q4k_gemm_fused", shape, b, U8, |l, column| {
        let block = column * per_column + l / 32;
        halves[block * 9] * ((b[block * 18 + 2 + l % 32 / 2] >> (l % 2 * 4)) & 15)
    });
}

test("Q4_K of one column", || simplified_q4k(32, 1, 64));
test("Q4_K mixes its columns", || expect_finding("mismatch", || simplified_q4k(32, 32, 64)));
test("Q4_K drops a last short block", || expect_finding("mismatch", || simplified_q4k(17, 1, 17)));

test("GGML's Q4_K", || {
    let b = blocks(16, 144, 2);
    let halves = b.view(F16);
    gemm("q4k-ggml.ptx", "q4k_gemm_ggml", #{ m: 4, n: 8, k: 512, workgroup: 32, grid: [1, 4, 1] }, b, U8, |l, column| {
        let block = column * 2 + l / 256;
        let j = l % 256 / 32;
        let s = block * 144 + 4 + j;
        let scale = if j < 4 { b[s] & 63 } else { (b[s + 4] & 15) + 16 * (b[s - 4] >> 6) };
        let least = if j < 4 { b[s + 4] & 63 } else { (b[s + 4] >> 4) + 16 * (b[s] >> 6) };
        let q = (b[block * 144 + 16 + j / 2 * 32 + l % 32] >> (j % 2 * 4)) & 15;
        halves[block * 72] * scale * q - halves[block * 72 + 1] * least
    });
});

matrix("Q4_K is valid", #{ shape: ["2560x1x2560", "1024x1x4096", "4096x4096x4096", "17x1x17", "256x256x256"] }, |c| {
    assert_eq(lint(`q4k-${c.shape}.ptx`).errors, []);
});
