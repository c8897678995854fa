// The 22 f32 cases of vyre's CUDA tests, once with IEEE floats and once flushing subnormals as vyre does.
const N = 512;
const MODES = [false, true];

let a = corpus::arith_f32(N, 0x13579bdf);

matrix("f32 binary", #{ op: ["add", "sub", "mul", "div", "min", "max"], ftz: MODES }, |c| {
    let b = if c.op == "div" { corpus::nonzero_f32(N, 0xf00dcafe) } else { corpus::arith_f32(N, 0xf00dcafe) };
    check(elementwise(c.op, [a, b], #{ ftz: c.ftz }), #{ ulp: 1 });
});

matrix("f32 unary", #{ op: ["neg", "abs", "recip", "floor", "ceil", "trunc", "sqrt"], ftz: MODES }, |c| {
    let x = if c.op == "sqrt" { corpus::sqrt_f32(N, 0x2468ace0) } else { corpus::arith_f32(N, 0x2468ace0) };
    check(elementwise(c.op, [x], #{ ftz: c.ftz }), #{ ulp: 1 });
});

matrix("f32 classify", #{ op: ["is_nan", "is_inf", "is_finite"], ftz: MODES }, |c| {
    check(elementwise(c.op, [corpus::classify_f32(N)], #{ ftz: c.ftz }));
});

matrix("f32 compare", #{ op: ["eq", "ne", "lt", "le", "gt", "ge"], ftz: MODES }, |c| {
    let operands = [corpus::arith_f32(N, 0x55aa1234), corpus::arith_f32(N, 0xaa554321)];
    check(elementwise(c.op, operands, #{ ftz: c.ftz }));
});
