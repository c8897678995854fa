// What the manual promises at the edges, as literal answers: agreement between paths cannot show these.
const MIN = -2147483648;
const INF = 1e300 * 1e300;
const NAN = INF - INF;
const TINY = 2.0 ** -149;

// Each row is an operation, its type, its operands and the answer.
let rows = [
    ["div", U32, [7, 0], 0xffffffff], ["rem", U32, [7, 0], 0xffffffff], ["div", I32, [-7, 0], -1],
    ["div", I32, [MIN, -1], MIN], ["rem", I32, [MIN, -1], 0], ["div", I32, [-7, 2], -3], ["rem", I32, [-7, 2], -1],
    ["div", U8, [7, 0], 255], ["div", I64, [7, 0], -1], ["rem", I16, [7, 0], -1],
    ["abs", I32, [MIN], MIN], ["neg", I32, [MIN], MIN], ["sign", I8, [-128], -1], ["abs_diff", I32, [-3, 4], 7],
    ["shl", U32, [1, 33], 2], ["shr", I32, [-256, 36], -16], ["shr", U8, [128, 9], 64],
    ["rotate_left", U32, [0x80000001, 1], 3], ["rotate_right", U16, [1, 17], 0x8000],
    ["clz", U32, [0], 32], ["ctz", U16, [0], 16], ["popcount", I8, [-1], 8], ["reverse_bits", U32, [1], 0x80000000],
    ["mul_high", U32, [0xffffffff, 0xffffffff], 0xfffffffe], ["mul_high", I32, [-1, 1], -1],
    ["saturating_add", U8, [200, 100], 255], ["saturating_sub", I32, [MIN, 1], MIN], ["saturating_mul", I16, [-300, 300], -32768],
    ["unpack4_low", U32, [0x12345678], 8], ["unpack4_high", U32, [0x12345678], 7],
    ["unpack8_low", U32, [0x12345678], 0x78], ["unpack8_high", U32, [0x12345678], 0x12],
    ["min", F32, [0.0, -0.0], -0.0], ["max", F32, [-0.0, 0.0], 0.0], ["min", F32, [NAN, 1.0], 1.0], ["max", F64, [1.0, NAN], 1.0],
    ["round", F32, [2.5], 3.0], ["round", F32, [-0.49999997], -0.0], ["round_even", F32, [2.5], 2.0], ["ceil", F32, [-0.5], -0.0],
    ["rem", F32, [-5.5, 2.0], -1.5], ["sqrt", F32, [-0.0], -0.0], ["sqrt", F32, [-1.0], NAN], ["recip", F32, [-0.0], -INF],
    ["add", F32, [TINY, TINY], 2.0 * TINY], ["log", F32, [0.0], -INF], ["exp", F32, [-INF], 0.0], ["sign", F16, [-0.0], -0.0],
    ["ne", F32, [NAN, NAN], true], ["le", F32, [NAN, NAN], false], ["eq", F32, [0.0, -0.0], true],
    ["le", F32, [0.0, -0.0], true], ["abs", I32, [MIN + 1], 2147483647], ["neg", I32, [MIN + 1], 2147483647],
    ["ceil", F32, [TINY], 1.0], ["clz", U32, [1], 31], ["ctz", U16, [1], 0],
];

for row in rows {
    test(`${row[1]} ${row[0]} of ${row[2]}`, || {
        let T = row[1];
        let run = elementwise(row[0], row[2].map(|value| tensor(T, [value])));
        // An `expect` of nothing but NaN is taken for a slip.
        if row[3] == row[3] { check(run, #{ expect: #{ out: [row[3]] } }); } else { assert(is_nan(check(run).out[0])); }
    });
}

test("casts saturate, and NaN becomes zero", || {
    let x = tensor(F32, [NAN, INF, -INF, -1.9, 300.7]);
    check(elementwise(|x| cast(x, U8), [x]), #{ expect: #{ out: [0, 255, 0, 0, 255] } });
    check(elementwise(|x| cast(x, I32), [x]), #{ expect: #{ out: [0, 2147483647, MIN, -1, 300] } });
    check(elementwise(|x| cast(x, I64), [x]), #{ expect: #{ out: [0, 0x7fffffffffffffff, 1 << 63, -1, 300] } });
});

test("ftz flushes operands and results, and keeps the sign", || {
    let operands = [tensor(F32, [-TINY, 2.0 ** -126]), tensor(F32, [2.0 ** 100, 0.5])];
    check(elementwise("mul", operands, #{ ftz: true }), #{ expect: #{ out: [-0.0, 0.0] } });
});

test("any word but zero is true", || {
    check(elementwise("not", [tensor(U32, [0, 1, 2]).view(BOOL)]), #{ expect: #{ out: [true, false, false] } });
});
