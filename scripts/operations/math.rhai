// The approximate functions where their curves are interesting, which random bit patterns seldom hit.
const RANGES = #{
    exp: [-110, 90], exp2: [-155, 130], log: [0, 4], log2: [0, 4], rsqrt: [0, 4], sin: [-100, 100], cos: [-100, 100],
    tan: [-100, 100], asin: [-1, 1], acos: [-1, 1], atan: [-8, 8], sinh: [-92, 92], cosh: [-92, 92], tanh: [-10, 10],
    erf: [-5, 5],
};

for T in [F16, BF16, F32, F64] {
    matrix(`${T} curve`, #{ op: operations(T).filter(|op| op.ulp > 0) }, |c| {
        let range = RANGES[c.op.name];
        let x = concat([random(T, 4000, range[0], range[1]), random(T, 1000, -1.0, 1.0)]);
        check(elementwise(c.op.name, [x]));
    });
}

matrix("near multiples of half pi", #{ op: ["sin", "cos", "tan"], type: [F32, F64] }, |c| {
    let x = tabulate(c.type, 2000, |i| PI() / 2.0 * (i * i * i));
    check(elementwise(c.op, [x]));
});

matrix("fma corpus", #{ ftz: [false, true] }, |c| {
    let operands = [0x13579bdf, 0x2468ace0, 0xf00dcafe].map(|salt| corpus::fma_f32(512, salt));
    check(elementwise("fma", operands, #{ ftz: c.ftz }));
});

test("only fma fuses", || {
    // The product is 1 + 2^-11 + 2^-24, whose last term an f32 cannot hold.
    let x = tensor(F32, [1.0 + 2.0 ** -12, 3.0]);
    let y = tensor(F32, [-1.0 - 2.0 ** -11, 1.0]);
    check(elementwise(|x, y| x * x + y, [x, y]), #{ expect: #{ out: [0.0, 10.0] } });
    check(elementwise(|x, y| fma(x, x, y), [x, y]), #{ expect: #{ out: [2.0 ** -24, 10.0] } });
});
