// `std/oracle` against NumPy and plain loops.
import "std/oracle" as oracle;

fn agree(ours, function, arguments) { assert_close(ours, python("peer.py", function, arguments), #{ abs: 1e-12, rel: 1e-12 }) }

// A suite's own functions must not take the place of those that the library calls.
fn take_along(a, b) { throw "the suite's own" }
fn mean(a, b) { throw "the suite's own" }

test("rows", || {
    let t = #{ x: normal(F64, [2, 3, 7]), g: normal(F64, 7), b: normal(F64, 7), at: random(I32, [2, 3], 0, 7) };
    let rows = |ours, expression| agree(ours, "evaluate", t + #{ expression: expression });
    rows.call(oracle::softmax(t.x + 1000.0), "np.exp(x) / np.exp(x).sum(-1, keepdims=True)");
    rows.call(oracle::log_softmax(t.x), "x - np.log(np.exp(x).sum(-1, keepdims=True))");
    rows.call(oracle::cross_entropy(t.x, t.at), "(np.log(np.exp(x).sum(-1)) - (x * np.eye(7)[at]).sum(-1))[..., None]");
    rows.call(oracle::rms_norm(t.x, t.g, 0.1), "x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * g");
    rows.call(oracle::layer_norm(t.x, t.g, t.b, 0.1), "(x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.1) * g + b");
    rows.call(oracle::silu(t.x) + oracle::relu(t.x), "x / (1 + np.exp(-x)) + x.clip(0)");
    rows.call(oracle::gelu(t.x), "x * np.vectorize(math.erfc)(-x / 2 ** 0.5) / 2");
    assert_close(oracle::gelu_tanh(t.x), oracle::gelu(t.x), 5e-4);
    rows.call(oracle::top_k(t.x, 3).values, "np.sort(x)[..., :-4:-1]");
});

test("tails, ignored targets and masks of integers", || {
    let x = iota(F64, 60) / -2;
    assert_close(oracle::gelu(x), python("peer.py", "evaluate", #{ x: x, expression: "x * np.vectorize(math.erfc)(-x / 2 ** 0.5) / 2" }), #{ rel: 1e-9 });
    let logits = zeros(F32, [2, 200]);
    assert_close(oracle::cross_entropy(logits, tensor(I32, [-100, 199])), [0, log(200.0)], 1e-12);
    expect_finding("script", || oracle::cross_entropy(logits, tensor(I32, [-1, 0])));
    expect_finding("script", || oracle::attention(logits, logits, logits, #{ mask: zeros(U8, [2, 2]) }));
});

test("masked rows and ties", || {
    assert_eq(oracle::softmax(tensor(F16, [[0, -INF, 0], [-INF, -INF, -INF]])), [[0.5, 0, 0.5], [NAN, NAN, NAN]]);
    assert_eq(oracle::top_k(tensor(U8, [1, 7, 0, 7]), 3).indices, [1, 3, 0]);
});

matrix("attention", #{ causal: [false, true], keys: [3, 5, 8] }, |c| {
    let t = #{ q: normal(F64, [2, 5, 4]), k: normal(F64, [2, c.keys, 4]), v: normal(F64, [2, c.keys, 3]), causal: c.causal };
    agree(oracle::attention(t.q, t.k, t.v, #{ causal: c.causal }), "attention", t);
    let mask = iota(I64, c.keys) <= iota(I64, [5, 1]) + if c.causal { 0 } else { 9 };
    for given in [mask, select(mask, 0.0, -INF)] { agree(oracle::attention(t.q, t.k, t.v, #{ mask: given }), "attention", t); }
});

matrix("rope", #{ interleaved: [false, true], first: [0, 100] }, |c| {
    let x = normal(F64, [2, 5, 8]);
    let options = #{ interleaved: c.interleaved } + if c.first == 0 { #{} } else { #{ positions: iota(I32, 5) + c.first } };
    agree(oracle::rope(x, options), "rope", c + #{ x: x });
});

matrix("convolution", #{ stride: [[1, 1], [2, 3]], padding: [[0, 0], [1, 2]], dilation: [[1, 1], [2, 1]], groups: [1, 2] }, |c| {
    let t = #{ x: normal(F64, [2, 4, 7, 6]), w: normal(F64, [6, 4 / c.groups, 3, 2]) };
    agree(oracle::conv2d(t.x, t.w, c), "conv2d", c + t);
});

test("filters and pools with no channels", || {
    assert_eq(oracle::conv2d(iota(F32, [3, 3]), tensor(F32, [[1, 0], [0, 10]])), [[40, 51], [73, 84]]);
    assert_eq(oracle::conv1d(iota(F32, 5), tensor(F32, [1, 10]), #{ padding: 1, stride: 2 }), [0, 21, 43]);
    assert_eq(oracle::max_pool2d(-iota(F32, [2, 4]) - 1, 2, #{ padding: 1 }), [[-1, -2, -4], [-5, -6, -8]]);
    assert_eq(oracle::avg_pool2d(iota(F32, [2, 4]), 2, #{}), [[2.5, 4.5]]);
    expect_finding("script", || oracle::conv2d(iota(F32, [3, 3]), iota(F32, [2, 2]), #{ strides: 2 }));
});

matrix("the bound holds for a sum in its type, and not for one that lacks a term", #{ type: [F16, F32] }, |c| {
    let a = random(c.type, [50, 20], 0.5, 1.0);
    let b = random(c.type, [20, 1], 0.5, 1.0);
    let terms = a * b.reshape(20);
    let bound = oracle::product_bound(a, b, c.type);
    assert_close(terms.reduce_rows("add", 20), oracle::product(a, b), bound);
    expect_finding("assertion", || assert_close(terms.narrow(1, 0..19).reduce_rows("add", 19), oracle::product(a, b), bound));
});
