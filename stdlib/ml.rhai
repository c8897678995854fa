//! Neural-network kernels over row-major f32 tensors of any size.
import "std/block" as block;

private fn rows_of(x, columns) {
    if columns < 1 || x.len() == 0 || x.len() % columns != 0 {
        throw `a tensor of ${x.len()} is not one or more rows of ${columns}`;
    }
    x.len() / columns
}

// Combines `term` of each index below `count` by `op`, over the whole workgroup.
private fn over_row(op, identity, count, term) {
    let own = f32(identity);
    block::share_out(0, count, |i| { own = Fn(op).call(own, term.call(i)); });
    block::combine(op, own)
}

// Calls `store` with each index below `count` and the softmax of `score` there.
private fn softmax_of(count, score, store) {
    let peak = over_row("max", -INF, count, score);
    let total = over_row("add", 0.0, count, |i| exp(score.call(i) - peak));
    block::share_out(0, count, |i| store.call(i, exp(score.call(i) - peak) / total));
}

/// A launch whose `out` is the softmax of each row of `x`, which has `columns` columns.
fn softmax(x, columns) { // -> Launch
    let k = kernel("softmax", #{ workgroup: 128 }, || {
        let values = input("x", F32, x.len());
        let out = output("out", F32, x.len());
        let row = group_id() * columns;
        softmax_of(columns, |i| values[row + i], |i, weight| { out[row + i] = weight; });
    });
    launch(k, #{ x: x }, #{ grid: rows_of(x, columns) })
}

/// A launch whose `out` is `gamma * (x - mean) / sqrt(variance + 1e-5) + beta` for each row of `x`. The rows are as
/// long as `gamma` and `beta`, and the variance is divided by that length.
fn layernorm(x, gamma, beta) { // -> Launch
    let n = gamma.len();
    let k = kernel("layernorm", #{ workgroup: 128 }, || {
        let values = input("x", F32, x.len());
        let scale = input("gamma", F32, n);
        let shift = input("beta", F32, n);
        let out = output("out", F32, x.len());
        let row = group_id() * n;
        let mean = over_row("add", 0.0, n, |i| values[row + i]) / n;
        let variance = over_row("add", 0.0, n, |i| (values[row + i] - mean) * (values[row + i] - mean)) / n;
        block::share_out(0, n, |i| {
            out[row + i] = scale[i] * (values[row + i] - mean) / sqrt(variance + 1e-5) + shift[i];
        });
    });
    launch(k, #{ x: x, gamma: gamma, beta: beta }, #{ grid: rows_of(x, n) })
}

// A launch of `body`, which gets the three matrices, with a workgroup for each square of `side` in the product.
private fn gemm(name, a, b, k, workgroup, side, body) {
    let m = rows_of(a, k);
    let n = rows_of(b, k);
    let product = kernel(name, #{ workgroup: workgroup }, || body.call(
        #{ cells: input("a", F32, m * k), rows: m, columns: k },
        #{ cells: input("b", F32, k * n), rows: k, columns: n },
        #{ cells: output("c", F32, m * n), rows: m, columns: n },
    ));
    launch(product, #{ a: a, b: b }, #{ grid: [block::groups(n, side), block::groups(m, side)] })
}

private fn cell_or_zero(grid, row, column) {
    when(row < grid.rows & column < grid.columns, || grid.cells[row * grid.columns + column], || 0.0)
}

private fn set_cell(grid, row, column, value) {
    when(row < grid.rows & column < grid.columns, || { grid.cells[row * grid.columns + column] = value; });
}

/// A launch whose `c` is the product of `a`, which has `k` columns, and `b`, which has `k` rows. A thread sums a cell.
fn gemm_naive(a, b, k) { // -> Launch
    gemm("gemm_naive", a, b, k, [16, 16], 16, |a, b, c| when(gid(1) < c.rows & gid(0) < c.columns, || {
        let sum = f32(0);
        each(0..k, |l| { sum = fma(a.cells[gid(1) * k + l], b.cells[l * c.columns + gid(0)], sum); });
        c.cells[gid(1) * c.columns + gid(0)] = sum;
    }))
}

/// The same as `gemm_naive`, through squares of `side` by `side` in shared memory. `side` is at most 32.
fn gemm_tiled(a, b, k, side) { // -> Launch
    gemm("gemm_tiled", a, b, k, [side, side], side, |a, b, c| {
        let left = shared_array(F32, side * side);
        let right = shared_array(F32, side * side);
        let x = lid(0);
        let y = lid(1);
        let sum = f32(0);
        each(0..k, side, |first| {
            left[y * side + x] = cell_or_zero(a, gid(1), first + x);
            right[y * side + x] = cell_or_zero(b, first + y, gid(0));
            barrier();
            each(0..side, |l| { sum = fma(left[y * side + l], right[l * side + x], sum); });
            barrier();
        });
        set_cell(c, gid(1), gid(0), sum);
    })
}

/// The same as `gemm_naive` on the tensor cores, which round `a` and `b` to f16 and sum in f32.
fn gemm_tensor_core(a, b, k) { // -> Launch
    gemm("gemm_tensor_core", a, b, k, 32, 16, |a, b, c| {
        let left = shared_array(F16, 256);
        let right = shared_array(F16, 256);
        let sums = shared_array(F32, 256);
        let top = 16 * group_id(1);
        let edge = 16 * group_id(0);
        block::share_out(0, 256, |i| { sums[i] = 0.0; });
        each(0..k, 16, |first| {
            block::share_out(0, 256, |i| {
                left[i] = cast(cell_or_zero(a, top + i / 16, first + i % 16), F16);
                right[i] = cast(cell_or_zero(b, first + i / 16, edge + i % 16), F16);
            });
            mma(tile(sums, 0, 16), tile(left, 0, 16), tile(right, 0, 16));
        });
        block::share_out(0, 256, |i| set_cell(c, top + i / 16, edge + i % 16, sums[i]));
    })
}

/// The kernel of `attention`, for `heads` heads of `length` rows and `depth` columns. Its grid is `[length, heads]`.
fn attention_kernel(heads, length, depth, causal) { // -> Kernel
    kernel("attention", #{ workgroup: 64 }, || {
        let q = input("q", F32, heads * length * depth);
        let k = input("k", F32, q.len());
        let v = input("v", F32, q.len());
        let out = output("out", F32, q.len());
        let weights = shared_array(F32, length);
        let head = group_id(1) * length * depth;
        let query = head + group_id(0) * depth;
        let keys = if causal { group_id(0) + 1 } else { length };
        block::share_out(0, keys, |key| {
            let dot = f32(0);
            each(0..depth, |l| { dot = fma(q[query + l], k[head + key * depth + l], dot); });
            weights[key] = dot / sqrt(depth.to_float());
        });
        softmax_of(keys, |key| weights[key], |key, weight| { weights[key] = weight; });
        barrier();
        block::share_out(0, depth, |l| {
            let sum = f32(0);
            each(0..keys, |key| { sum = fma(weights[key], v[head + key * depth + l], sum); });
            out[query + l] = sum;
        });
    })
}

/// A launch whose `out` is `softmax(q × kᵀ / sqrt(depth)) × v` for each head of `length` rows and `depth` columns.
/// If `causal`, a row attends only to itself and the rows before it.
fn attention(q, k, v, length, depth, causal) { // -> Launch
    let heads = rows_of(q, length * depth);
    launch(attention_kernel(heads, length, depth, causal), #{ q: q, k: k, v: v }, #{ grid: [length, heads] })
}

/// The kernel of `bias_activation`, for `n` elements and a bias of `width`.
fn bias_activation_kernel(n, width, activation) { // -> Kernel
    kernel("bias_activation", #{ workgroup: 256 }, || {
        let x = inout("x", F32, n);
        let bias = input("bias", F32, width);
        block::for_each(n, |i| {
            let v = x[i] + bias[i % width];
            x[i] = switch activation {
                "none" => v,
                "relu" => max(v, 0.0),
                "gelu" => v * (1.0 / (1.0 + exp(-1.702 * v))),
                _ => throw `the activation is "none", "relu" or "gelu", not ${activation}`,
            };
        });
    })
}

/// A launch that adds `bias`, repeated, to `x` in place, and then applies "none", "relu" or "gelu" (the sigmoid form).
fn bias_activation(x, bias, activation) { // -> Launch
    launch(bias_activation_kernel(x.len(), bias.len(), activation), #{ x: x, bias: bias })
}
