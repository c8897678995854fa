// Neural-network kernels against their formulas in f64. The first case of each is aprender-gpu's.
import "std/ml" as ml;
import "std/oracle" as oracle;

// The tolerance that aprender-gpu declares. It is taken as relative for softmax, whose results are all small.
const TOLERANCE = 1e-5;

fn close(run, outputs) { check(run, #{ expect: outputs, abs: global::TOLERANCE }) }

/// Cuts one stream of `corpus::xorshift_f32` into tensors of these shapes.
fn draw(seed, shapes) {
    let lengths = shapes.map(|shape| zeros(U8, shape).len());
    let stream = corpus::xorshift_f32(lengths.sum(), seed);
    shapes.map(|shape, i| stream[lengths.extract(0, i).sum()..lengths.extract(0, i + 1).sum()].reshape(shape))
}

fn check_softmax(x) {
    check(ml::softmax(x, x.shape()[-1]), #{ expect: #{ out: oracle::softmax(x) }, rel: global::TOLERANCE })
}

test("softmax, stated", || assert_close(check_softmax(corpus::xorshift_f32(128, 12345)).out.sum(), 1, TOLERANCE));

// Far from zero, `exp` overflows or vanishes unless the row's true peak is taken off first.
matrix("softmax", #{ columns: [1, 31, 33, 129, 1000], centre: [0.0, -500.0, 500.0] }, |c| {
    check_softmax(random(F32, [3, c.columns], c.centre - 4.0, c.centre + 4.0));
});

matrix("softmax with one peak, in each warp's share", #{ at: [0, 63, 64, 127, 199] }, |c| {
    check_softmax(tabulate(F32, 200, |i| if i == c.at { 300.0 } else if i % 2 == 0 { -INF } else { 0.0 }));
});

fn check_layernorm(x, gamma, beta) {
    close(ml::layernorm(x, gamma, beta), #{ out: oracle::layer_norm(x, gamma, beta, 1e-5) })
}

test("layernorm, stated", || {
    let data = draw(34567, [256, 256, 256]);
    check_layernorm(data[0], data[1], data[2]);
});

// In the narrow rows the variance is near the 1e-5 that is added to it.
matrix("layernorm", #{ columns: [1, 33, 127, 700], spread: [0.005, 3.0] }, |c| {
    let x = random(F32, [3, c.columns], -0.5 * c.spread, c.spread);
    check_layernorm(x, random(F32, c.columns, -1.0, 1.0), random(F32, c.columns, -1.0, 1.0));
});

// The mean is exact, but a variance that squares before it subtracts would lose every digit.
test("layernorm far from zero", || {
    check_layernorm(random(U8, [3, 8], 0, 50).cast(F32) + 1048576.0, full(F32, 8, 1), zeros(F32, 8));
});

const PRODUCTS = [
    #{ m: 32, n: 32, k: 64 }, #{ m: 32, n: 32, k: 128 }, #{ m: 1, n: 1, k: 1 }, #{ m: 17, n: 33, k: 5 }, #{ m: 35, n: 3, k: 47 },
];

cases("gemm", PRODUCTS, |c| {
    let f = draw(23456, [[c.m, c.k], [c.k, c.n]]);
    let want = #{ c: oracle::product(f[0], f[1]) };
    let naive = close(ml::gemm_naive(f[0], f[1], c.k), want);
    for side in [7, 32] {
        // All of them add the same terms in the same order.
        assert_eq(close(ml::gemm_tiled(f[0], f[1], c.k, side), want).c, naive.c);
    }
});

cases("gemm on the tensor cores", PRODUCTS, |c| {
    let f = draw(23456, [[c.m, c.k], [c.k, c.n]]);
    let a = f[0].cast(F16);
    let b = f[1].cast(F16);
    let bound = oracle::product_bound(a, b, F32);
    check(ml::gemm_tensor_core(f[0], f[1], c.k), #{ expect: #{ c: oracle::product(a, b) }, abs: bound });
});

matrix("attention", #{ shape: [[1, 64, 64], [1, 1, 1], [2, 67, 3], [3, 5, 70]], causal: [false, true] }, |c| {
    let q = random(F32, c.shape, -3.0, 3.0);
    let k = random(F32, c.shape, -1.0, 1.0);
    let v = random(F32, c.shape, -1.0, 1.0);
    close(ml::attention(q, k, v, c.shape[1], c.shape[2], c.causal), #{ out: oracle::attention(q, k, v, #{ causal: c.causal }) });
});

matrix("bias and activation", #{ activation: ["none", "relu", "gelu"], n: [1024, 1, 257], width: [64, 5] }, |c| {
    let data = draw(45678, [c.n, c.width]);
    let v = data[0].cast(F64) + take(data[1], iota(I64, c.n) % c.width).cast(F64);
    let want = #{ none: v, relu: oracle::relu(v), gelu: v * oracle::sigmoid(1.702 * v) }[c.activation];
    close(ml::bias_activation(data[0], data[1], c.activation), #{ x: want });
});

test("the PTX holds the expected instructions", || {
    let holds = |k, start| instructions(k).some(|instruction| instruction.starts_with(start));
    assert(holds.call(ml::attention_kernel(1, 64, 64, false), "bar.sync"));
    assert(holds.call(ml::bias_activation_kernel(1024, 64, "relu"), "max.f32"));
    assert(!holds.call(ml::bias_activation_kernel(1024, 64, "none"), "max.f32"));
});

// Our own PTX works `exp` out in f64, so that every GPU gives the same bits. CUDA's `expf` uses the hardware's `ex2`.
matrix("only GELU's PTX has ex2", #{ activation: ["none", "relu", "gelu"] }, |c| {
    if !has_nvrtc() { skip("the PTX of the `compiled` path needs NVRTC"); }
    let spellings = instructions(ml::bias_activation_kernel(1024, 64, c.activation), "compiled");
    assert_eq(spellings.some(|spelling| spelling.starts_with("ex2")), c.activation == "gelu");
});

test("a tensor that is not whole rows is an error", || {
    let finding = expect_finding("script", || ml::softmax(zeros(F32, 10), 3));
    assert(finding.message.contains("rows of 3"), finding.message);
});
