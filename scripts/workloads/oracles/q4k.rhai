//! Quantized weights, made by packing known numbers, so that the oracle never decodes a block.

// Each of these two gives a random block as `#{ bytes, weights }`. No weight is beyond 1/4 in size.
fn simple_block() {
    let scale = random(F16, 1, -1.0 / 64.0, 1.0 / 64.0);
    let q = random(U8, 32, 0, 16);
    let nibbles = tabulate(U8, 16, |at| q[2 * at] + 16 * q[2 * at + 1]);
    #{ bytes: concat([scale.view(U8), nibbles]), weights: q.map(F64, |level| scale[0] * level) }
}

fn ggml_block() {
    let d = random(F16, 1, 1.0 / 8192.0, 1.0 / 4096.0);
    let dmin = random(F16, 1, 1.0 / 512.0, 1.0 / 256.0);
    let scales = random(U8, 8, 0, 64);
    let mins = random(U8, 8, 0, 64);
    let q = random(U8, 256, 0, 16);
    let six_bits = [scales, mins].map(|six| tabulate(U8, 4, |j| six[j] + 64 * (six[j + 4] / 16)));
    let low_bits = tabulate(U8, 4, |j| scales[j + 4] % 16 + 16 * (mins[j + 4] % 16));
    let nibbles = tabulate(U8, 128, |at| q[at / 32 * 64 + at % 32] + 16 * q[at / 32 * 64 + 32 + at % 32]);
    #{
        bytes: concat([d.view(U8), dmin.view(U8)] + six_bits + [low_bits, nibbles]),
        weights: tabulate(F64, 256, |l| d[0] * scales[l / 32] * q[l] - dmin[0] * mins[l / 32]),
    }
}

/// Random weights for `n` columns of `k`: their `bytes`, and `dense`, one cycle of them as f64, which repeats.
/// `stride` is the number of weights from one column to the next.
fn random_weights(layout, n, k) {
    let make = if layout == "simple" { || simple_block() } else { || ggml_block() };
    let blocks = [make.call()];
    let width = blocks[0].weights.len();
    let per_column = (k + width - 1) / width;
    // A prime, so that no column of the stated shapes starts where its neighbours do.
    while blocks.len() < min(n * per_column, 37) { blocks.push(make.call()); }
    let cycle = concat(blocks.map(|block| block.bytes));
    let cycles = [];
    cycles.pad(n * per_column / blocks.len() + 1, cycle);
    #{
        bytes: concat(cycles).slice(0..n * per_column * blocks[0].bytes.len()),
        dense: concat(blocks.map(|block| block.weights)),
        stride: per_column * width,
    }
}

/// A launch whose `c` is the product of `a` and those `weights`, summed in f64.
fn product(a, weights, m, n, k) {
    let dense = kernel("dense", #{ workgroup: 256 }, || {
        let left = input("a", F32, m * k);
        let right = input("dense", F64, weights.dense.len());
        let c = output("c", F32, m * n);
        when(gid() < m * n, || {
            let row = gid() / n * k;
            let column = gid() % n * weights.stride;
            let sum = f64(0);
            each(0..k, |l| { sum += f64(left[row + l]) * right[(column + l) % right.len()]; });
            c[gid()] = f32(sum);
        });
    });
    launch(dense, #{ a: a, dense: weights.dense })
}
