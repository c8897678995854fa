//! Matrix products with 4-bit weights, in two layouts.
//!
//! "simple" has 32 weights in 18 bytes: an f16 scale, then nibbles, the low one first. "ggml" is GGML's Q4_K, with 256
//! weights in 144 bytes. The blocks of each output column lie together, and its last block may be used only in part.
import "std/block" as block;

/// Gives `#{ weights, bytes }`, the size of one block of `layout`.
fn block_size(layout) { // -> Map
    switch layout {
        "simple" => #{ weights: 32, bytes: 18 },
        "ggml" => #{ weights: 256, bytes: 144 },
        _ => throw `the layout is "simple" or "ggml", not ${layout}`,
    }
}

private fn half_at(b, at) {
    cast(bitcast(cast(b[at], U16) | (cast(b[at + 1], U16) << 8), F16), F32)
}

// Each of these two gives a closure from 0..32 to the weights of run number `run`, in the column that starts at `base`.
private fn simple_run(b, base, run) {
    let start = base + 18 * run;
    let scale = half_at(b, start);
    let nibbles = start + 2;
    |l| scale * cast((cast(b[nibbles + l / 2], U32) >> (4 * (l % 2))) & 15, F32)
}

private fn ggml_run(b, base, run) {
    let start = base + 144 * (run / 8);
    let j = run % 8;
    let packed = [4, 8, 12].map(|at| cast(b[start + at + j % 4], U32));
    let scale = select(j < 4, packed[0] & 63, (packed[2] & 15) + 16 * (packed[0] >> 6));
    let least = select(j < 4, packed[1] & 63, (packed[2] >> 4) + 16 * (packed[1] >> 6));
    let step = half_at(b, start) * cast(scale, F32);
    let offset = half_at(b, start + 2) * cast(least, F32);
    let nibbles = start + 16 + 32 * (j / 2);
    let shift = 4 * (j % 2);
    |l| step * cast((cast(b[nibbles + l], U32) >> shift) & 15, F32) - offset
}

/// The kernel of `gemm`, for a product of `m` rows and `n` columns. It sums each run of 32 terms, and then the runs.
fn gemm_kernel(layout, m, n, k) { // -> Kernel
    let size = block_size(layout);
    let column_bytes = block::groups(k, size.weights) * size.bytes;
    kernel("q4k_gemm_" + layout, #{ workgroup: 256 }, || {
        let a = input("a", F32, m * k);
        let b = input("b", U8, n * column_bytes);
        let c = output("c", F32, m * n);
        block::for_each(m * n, |cell| {
            let base = (cell % n) * column_bytes;
            let total = f32(0);
            each(0..block::groups(k, 32), |run| {
                let weight = if layout == "simple" { simple_run(b, base, run) } else { ggml_run(b, base, run) };
                let first = (cell / n) * k + 32 * run;
                let sum = f32(0);
                each(0..min(k - 32 * run, 32), |l| { sum = fma(a[first + l], weight.call(l), sum); });
                total += sum;
            });
            c[cell] = total;
        });
    })
}

/// A launch whose `c` is the product of the f32 tensor `a`, which has `k` columns, and the u8 tensor of blocks `b`.
fn gemm(layout, a, b, k) { // -> Launch
    let size = block_size(layout);
    let n = b.len() / (block::groups(k, size.weights) * size.bytes);
    launch(gemm_kernel(layout, a.len() / k, n, k), #{ a: a, b: b })
}
