// Neural-network kernels against their formulas in f64. The first case of each is aprender-gpu's.
import "std/ml" as ml;
import "./oracles/ml" as oracle;

// The tolerance that aprender-gpu declares. It is taken as relative for softmax, whose results are all small.
const TOLERANCE = 1e-5;

fn close(run, outputs) { check(run, #{ expect: outputs, abs: global::TOLERANCE }) }

fn check_softmax(x, columns) {
    let want = oracle::flat(oracle::rows(x, columns).map(|row| oracle::softmax(row)));
    check(ml::softmax(x, columns), #{ expect: #{ out: want }, rel: global::TOLERANCE })
}

test("softmax, stated", || assert_close(check_softmax(corpus::xorshift_f32(128, 12345), 128).out.sum(), 1, TOLERANCE));

// Far from zero, `exp` overflows or vanishes unless the row's true peak is taken off first.
matrix("softmax", #{ columns: [1, 31, 33, 129, 1000], centre: [0.0, -500.0, 500.0] }, |c| {
    check_softmax(random(F32, 3 * c.columns, c.centre - 4.0, c.centre + 4.0), c.columns);
});

matrix("softmax with one peak, in each warp's share", #{ at: [0, 63, 64, 127, 199] }, |c| {
    check_softmax(tabulate(F32, 200, |i| if i == c.at { 300.0 } else if i % 2 == 0 { -1.0 / 0.0 } else { 0.0 }), 200);
});

fn check_layernorm(x, gamma, beta) {
    let want = oracle::rows(x, gamma.len()).map(|row| oracle::layernorm(row, gamma, beta));
    close(ml::layernorm(x, gamma, beta), #{ out: oracle::flat(want) })
}

test("layernorm, stated", || {
    let data = oracle::draw(34567, [256, 256, 256]);
    check_layernorm(data[0], data[1], data[2]);
});

// In the narrow rows the variance is near the 1e-5 that is added to it.
matrix("layernorm", #{ columns: [1, 33, 127, 700], spread: [0.005, 3.0] }, |c| {
    let x = random(F32, 3 * c.columns, -0.5 * c.spread, c.spread);
    check_layernorm(x, random(F32, c.columns, -1.0, 1.0), random(F32, c.columns, -1.0, 1.0));
});

// The mean is exact, but a variance that squares before it subtracts would lose every digit.
test("layernorm far from zero", || {
    check_layernorm(random(U8, 3 * 8, 0, 50).cast(F32) + 1048576.0, full(F32, 8, 1), zeros(F32, 8));
});

const SHAPES = ["32x32x64", "32x32x128", "1x1x1", "17x33x5", "35x3x47"];

/// `a` and `b` for a shape "m x n x k", and their product after `prepare` has been applied to both.
fn factors(shape, prepare) {
    let size = shape.split("x").map(|digits| parse_int(digits));
    let data = oracle::draw(23456, [size[0] * size[2], size[2] * size[1]]);
    let c = oracle::product(oracle::rows(prepare.call(data[0]), size[2]), oracle::rows(prepare.call(data[1]), size[1]));
    #{ a: data[0], b: data[1], k: size[2], c: oracle::flat(c) }
}

matrix("gemm", #{ shape: SHAPES }, |c| {
    let f = factors(c.shape, |x| x);
    let naive = close(ml::gemm_naive(f.a, f.b, f.k), #{ c: f.c });
    for side in [7, 32] {
        // All of them add the same terms in the same order.
        assert_eq(close(ml::gemm_tiled(f.a, f.b, f.k, side), #{ c: f.c }).c, naive.c);
    }
});

matrix("gemm on the tensor cores", #{ shape: SHAPES }, |c| {
    let f = factors(c.shape, |x| x.cast(F16));
    // Products of halves are exact in f32. Each of the k additions may truncate, and so lose 2^-23 of a sum below k.
    check(ml::gemm_tensor_core(f.a, f.b, f.k), #{ expect: #{ c: f.c }, abs: f.k * f.k * 2.0 ** -23 });
});

const ATTENTION = #{ stated: [1, 64, 64], single: [1, 1, 1], long: [2, 67, 3], deep: [3, 5, 70] };

matrix("attention", #{ shape: ATTENTION.keys(), causal: [false, true] }, |c| {
    let heads = ATTENTION[c.shape][0];
    let length = ATTENTION[c.shape][1];
    let depth = ATTENTION[c.shape][2];
    let size = length * depth;
    let qkv = [3.0, 1.0, 1.0].map(|bound| random(F32, heads * size, -bound, bound));
    let want = [];
    for head in 0..heads {
        let own = qkv.map(|x| oracle::rows(x.slice(head * size..(head + 1) * size), depth));
        want += oracle::attention(own[0], own[1], own[2], c.causal);
    }
    close(ml::attention(qkv[0], qkv[1], qkv[2], length, depth, c.causal), #{ out: oracle::flat(want) });
});

matrix("bias and activation", #{ activation: ["none", "relu", "gelu"], n: [1024, 1, 257], width: [64, 5] }, |c| {
    let data = oracle::draw(45678, [c.n, c.width]);
    let want = tabulate(F32, c.n, |i| oracle::activation(c.activation, data[0][i] + data[1][i % c.width]));
    close(ml::bias_activation(data[0], data[1], c.activation), #{ x: want });
});

test("the PTX holds the expected instructions", || {
    let holds = |k, start| instructions(k).some(|instruction| instruction.starts_with(start));
    assert(holds.call(ml::attention_kernel(1, 64, 64, false), "bar.sync"));
    assert(holds.call(ml::bias_activation_kernel(1024, 64, "relu"), "max.f32"));
    assert(!holds.call(ml::bias_activation_kernel(1024, 64, "none"), "max.f32"));
});

test("a tensor that is not whole rows is an error", || {
    let finding = expect_finding("script", || ml::softmax(zeros(F32, 10), 3));
    assert(finding.message.contains("rows of 3"), finding.message);
});
