// Matrix products with 4-bit weights, against a dense product in f64.
import "std/q4k" as q4k;
import "./oracles/q4k" as oracle;
const LAYOUTS = ["simple", "ggml"];
// aprender-gpu's shapes, as "m x n x k".
const STATED = ["2560x1x2560", "1024x1x4096", "4096x4096x4096", "17x1x17", "256x256x256"];
const AWKWARD = ["1x1x1", "3x5x31", "5x3x33", "2x7x255", "19x15x300"];

fn sizes(shape) {
    let size = shape.split("x").map(|digits| parse_int(digits));
    #{ m: size[0], n: size[1], k: size[2] }
}

matrix("q4k generates valid PTX", #{ layout: LAYOUTS, shape: STATED }, |c| {
    let size = sizes(c.shape);
    let k = q4k::gemm_kernel(c.layout, size.m, size.n, size.k);
    assert_eq(lint(k).errors, []);
    for part in [".version", ".target", ".entry"] { assert(ptx_text(k).contains(part), part); }
});

matrix("q4k gemm", #{ layout: LAYOUTS, shape: STATED + AWKWARD }, |c| {
    let size = sizes(c.shape);
    let is_huge = size.m * size.n * size.k > 1 << 25;
    if is_huge && !has_gpu() { skip("this product is too large for the CPU, and there is no GPU"); }

    let a = corpus::xorshift_f32(size.m * size.k, 56789);
    let weights = oracle::random_weights(c.layout, size.n, size.k);
    // A term is rounded once in its weight, at most 32 times in its run and once for each run; the oracle rounds once.
    // Each rounding costs 2^-24 of it, and the k terms are each at most 1/4.
    let roundings = 2 + min(size.k, 32) + (size.k + 31) / 32;
    let dense = oracle::product(a, weights, size.m, size.n, size.k);
    let options = #{ oracle: dense, abs: roundings * size.k * 2.0 ** -26 };
    check(q4k::gemm(c.layout, a, weights.bytes, size.k), if is_huge { options + #{ sample: 16 } } else { options });
});

test("q4k gemm, worked by hand", || {
    // A scale of 0.5, and the weights 1, 2 and 15.
    let b = concat([tensor(F16, [0.5]).view(U8), tensor(U8, [0x21, 0x0f]), zeros(U8, 14)]);
    check(q4k::gemm("simple", tensor(F32, [1, 10, 100]), b, 3), #{ expect: #{ c: [760.5] } });
    // d = 2, dmin = 0.5, a first scale of 3 and minimum of 4, and the levels 1 and 15.
    let packed = tabulate(U8, 140, |at| switch at { 0 => 3, 4 => 4, 12 => 0x21, 13 => 0x0f, _ => 0 });
    b = concat([tensor(F16, [2, 0.5]).view(U8), packed]);
    check(q4k::gemm("ggml", tensor(F32, [1, 10]), b, 2), #{ expect: #{ c: [884] } });
});
