//! Expected values for the usual layers, worked out in f64 from tensors of any type. Each gives F64, which `expect`
//! rounds. Rows lie along the last axis, and the definitions are PyTorch's.

private fn settings(given, defaults) {
    for key in given.keys() {
        if key !in defaults { throw `there is no option ${key}; there are ${defaults.keys()}`; }
    }
    defaults + given
}

private fn last() { #{ axis: -1 } }

private fn with_last(shape, count, extents) { shape.extract(0, shape.len() - count) + extents }

// The rows less their peak, so that `exp` cannot overflow. A row of only -INF stays as it is.
private fn lowered(x) {
    let wide = x.cast(F64);
    let peak = max(wide, last());
    wide - select(peak == -INF, 0.0, peak)
}

/// Gives the softmax of each row. A row of only `-INF` gives NaN.
fn softmax(x) { // -> Tensor
    let powers = exp(lowered(x));
    powers / sum(powers, last())
}

/// Gives the logarithm of `softmax(x)`.
fn log_softmax(x) { // -> Tensor
    lowered(x) - log(sum(exp(lowered(x)), last()))
}

/// Gives each row's loss: `-log_softmax` at the class that the integer tensor `targets` names for it. A target of -100
/// gives 0.
fn cross_entropy(logits, targets) { // -> Tensor
    let classes = targets.cast(I64).reshape(with_last(logits.shape(), 1, [1]));
    if any((classes < 0) & (classes != -100)) { throw "a target is below 0, and is not -100"; }
    select(classes < 0, 0.0, -take_along(log_softmax(logits), max(classes, 0)))
}

/// Gives each row over its root mean square, times `gain`, which is a tensor or a number.
fn rms_norm(x, gain, epsilon) { // -> Tensor
    let wide = x.cast(F64);
    wide * rsqrt(mean(wide * wide, last()) + epsilon) * widened(gain)
}

/// Gives each row less its mean and over its deviation, times `gain` and plus `bias`.
fn layer_norm(x, gain, bias, epsilon) { // -> Tensor
    rms_norm(x.cast(F64) - mean(x.cast(F64), last()), gain, epsilon) + widened(bias)
}

private fn widened(given) { if type_of(given) == "tensor" { given.cast(F64) } else { given } }

/// Gives `x` where it is not below 0, and else 0.
fn relu(x) { // -> Tensor
    select(x.cast(F64) < 0.0, 0.0, x.cast(F64))
}

/// Gives `1 / (1 + exp(-x))`.
fn sigmoid(x) { // -> Tensor
    1.0 / (1.0 + exp(-x.cast(F64)))
}

/// Gives `x * sigmoid(x)`.
fn silu(x) { // -> Tensor
    x.cast(F64) * sigmoid(x)
}

/// Gives GELU by its definition, with `erf`.
fn gelu(x) { // -> Tensor
    let wide = x.cast(F64);
    let near = 0.5 * wide * (1.0 + erf(wide / sqrt(2.0)));
    if !any(wide < -5.0) { return near; }
    // There the sum cancels, so the tail is Laplace's continued fraction.
    let fraction = (0..25).reduce(|rest, step| (25 - step) / rest - wide, -wide);
    select(wide < -5.0, wide * exp(-0.5 * wide * wide) / sqrt(2.0 * PI()) / fraction, near)
}

/// Gives GELU by its approximation with `tanh`.
fn gelu_tanh(x) { // -> Tensor
    let wide = x.cast(F64);
    wide * sigmoid(2.0 * sqrt(2.0 / PI()) * (wide + 0.044715 * wide * wide * wide))
}

/// Gives the matrix product of `a` and `b`, not rounded to their type.
fn product(a, b) { // -> Tensor
    matmul(a.cast(F64), b.cast(F64))
}

/// Gives scaled dot-product attention. The last two axes are positions and features, and the others broadcast.
fn attention(q, k, v) { // -> Tensor
    attention(q, k, v, #{})
}

/// The same with options: `causal` (position i sees keys 0 to i), `scale` (by default one over the root of the number of
/// features), and `mask` (bools that say which keys are seen, or floats that are added to the scores).
fn attention(q, k, v, options) { // -> Tensor
    let given = settings(options, #{ causal: false, scale: rsqrt(q.shape()[-1].to_float()), mask: 0.0 });
    let scores = product(q, k.transpose()) * given.scale;
    let is_of_bools = type_of(given.mask) == "tensor" && given.mask.element_type() == BOOL;
    if type_of(given.mask) == "tensor" && given.mask.element_type() in [U8, I8, U16, I16, U32, I32, U64, I64] {
        throw "a mask is of bools or of floats; for one of zeros and ones, write `mask != 0`";
    }
    scores = if is_of_bools { select(given.mask, scores, -INF) } else { scores + widened(given.mask) };
    if given.causal { scores = select(iota(I64, k.shape()[-2]) <= iota(I64, [q.shape()[-2], 1]), scores, -INF); }
    product(softmax(scores), v)
}

/// Gives rotary position embedding. The last two axes are positions and features, and feature i of the first half turns
/// with feature i of the second.
fn rope(x) { // -> Tensor
    rope(x, #{})
}

/// The same with options: `base` (by default 10000), `interleaved` (neighbours turn together), and `positions` (a
/// tensor that broadcasts to the shape without its last axis).
fn rope(x, options) { // -> Tensor
    let shape = x.shape();
    let half = shape[-1] / 2;
    let given = settings(options, #{ base: 10000.0, interleaved: false, positions: iota(F64, shape[-2]) });
    let positions = given.positions.cast(F64).reshape(given.positions.shape() + [1]);
    let angles = positions * pow(given.base, -iota(F64, half) / half);
    let axis = if given.interleaved { -1 } else { -2 };
    let pairs = x.cast(F64).reshape(with_last(shape, 1, if given.interleaved { [half, 2] } else { [2, half] }));
    let parts = [0, 1].map(|part| pairs.narrow(axis, part..part + 1).reshape(with_last(shape, 1, [half])));
    let turned = [parts[0] * cos(angles) - parts[1] * sin(angles), parts[0] * sin(angles) + parts[1] * cos(angles)];
    concat(turned.map(|part| part.reshape(pairs.narrow(axis, 0..1).shape())), #{ axis: axis }).reshape(shape)
}

/// Gives `#{ values, indices }`: the `k` greatest of each row, the greatest first. Of equal lanes the earlier is first,
/// and NaNs are last. The values keep the type of `x`, and the indices are I64.
fn top_k(x, k) { // -> Map
    let reversed = if x.element_type() in [I64, U64] { !x } else { -x.cast(F64) };
    let indices = argsort(reversed).narrow(-1, 0..k);
    #{ values: take_along(x, indices), indices: indices }
}

private fn both_axes(given) { if type_of(given) == "array" { given } else { [given, given] } }

// What one tap of a window meets along `axis`, which is -2 or -1, at each place of the window.
private fn tap(padded, axis, offset, size, given) {
    let stride = both_axes(given.stride)[axis];
    let dilation = both_axes(given.dilation)[axis];
    let room = padded.shape()[axis] - dilation * (size[axis] - 1);
    if room < 1 { throw `a window of ${size} does not fit the shape ${padded.shape()}`; }
    take(padded, iota(I64, (room - 1) / stride + 1) * stride + offset * dilation, #{ axis: axis })
}

// Folds `step(so_far, lanes, row, column)` over the taps of a window.
private fn over_window(x, size, given, filler, step) {
    let padding = both_axes(given.padding);
    let padded = x.cast(F64).pad(-2, [padding[0], padding[0]], filler).pad(-1, [padding[1], padding[1]], filler);
    let result = filler;
    for row in 0..size[0] {
        let rows = tap(padded, -2, row, size, given);
        for column in 0..size[1] { result = step.call(result, tap(rows, -1, column, size, given), row, column); }
    }
    result
}

/// Gives a convolution as neural networks have it, with the filter not flipped. Either `x` is `[…, height, width]` and
/// `filter` is `[rows, columns]`, or they are `[…, channels, height, width]` and `[outputs, channels, rows, columns]`.
fn conv2d(x, filter) { // -> Tensor
    conv2d(x, filter, #{})
}

/// The same with options: `stride`, `padding` and `dilation` (a number, or one for each axis), and `groups`.
fn conv2d(x, filter, options) { // -> Tensor
    let given = settings(options, #{ stride: 1, padding: 0, dilation: 1, groups: 1 });
    let shape = filter.shape();
    if shape.len() == 2 {
        return over_window(x, shape, given, 0.0, |total, lanes, row, column| total + lanes * filter[[row, column]]);
    } else if shape.len() != 4 || x.shape().len() < 3 || x.shape()[-3] != shape[1] * given.groups {
        throw `a filter of the shape ${shape} does not fit a tensor of ${x.shape()}`;
    }
    over_window(x, shape.extract(2), given, 0.0, |total, lanes, row, column| {
        let weights = filter.narrow(2, row..row + 1).narrow(3, column..column + 1).reshape([given.groups, -1, shape[1]]);
        let mixed = product(weights, lanes.reshape(with_last(lanes.shape(), 3, [given.groups, shape[1], -1])));
        total + mixed.reshape(with_last(lanes.shape(), 3, [shape[0], lanes.shape()[-2], lanes.shape()[-1]]))
    })
}

/// The same along one axis: `filter` is flat, or `[outputs, channels, taps]`.
fn conv1d(x, filter) { // -> Tensor
    conv1d(x, filter, #{})
}

/// The same with the options of `conv2d`, each a number.
fn conv1d(x, filter, options) { // -> Tensor
    let given = settings(options, #{ stride: 1, padding: 0, dilation: 1, groups: 1 });
    let as_row = |t| t.reshape(with_last(t.shape(), 1, [1, t.shape()[-1]]));
    let rows = conv2d(as_row.call(x), as_row.call(filter), given + #{ padding: [0, given.padding] });
    rows.reshape(with_last(rows.shape(), 2, [rows.shape()[-1]]))
}

/// Gives the greatest lane of each window of `size` over the last two axes. Options: `stride` (by default `size`),
/// `padding` and `dilation`.
fn max_pool2d(x, size, options) { // -> Tensor
    let given = settings(options, #{ stride: size, padding: 0, dilation: 1 });
    over_window(x, both_axes(size), given, -INF, |most, lanes, row, column| select(is_nan(lanes) | (lanes > most), lanes, most))
}

/// Gives the mean of each window, with padding counted as zeros. The options are those of `max_pool2d`.
fn avg_pool2d(x, size, options) { // -> Tensor
    let window = both_axes(size);
    conv2d(x, full(F64, window, 1), settings(options, #{ stride: size, padding: 0, dilation: 1 })) / (window[0] * window[1])
}

/// Gives an `abs` for a sum of `k` products that is worked out in the float type `type`, in any order. `magnitudes` is the
/// sum of the products' absolute values, as a tensor or a number. Each step may round or, as on tensor cores, truncate.
fn sum_bound(magnitudes, k, type) { // -> Tensor
    // Higham, "Accuracy and Stability of Numerical Algorithms", section 3.1, before its simplification to γ.
    widened(magnitudes) * (pow(1.0 + epsilon(type), k) - 1.0)
}

/// Gives `sum_bound` for each lane of the matrix product of `a` and `b`.
fn product_bound(a, b, type) { // -> Tensor
    sum_bound(product(abs(a.cast(F64)), abs(b.cast(F64))), a.shape()[-1], type)
}
