// Values that NVIDIA's compilers have got wrong when they could see how they were made.

const WAYS = #{
    abs: |x| abs(x), max: |x| max(x, -x), select: |x| select(x < 0, 0 - x, x), distance: |x| abs_diff(x, 0),
    mul: |x| max(x, x * -1), div: |x| select(x > 0, x, x / -1),
    computed: |x| max(x, x * (x | -1)), complement: |x| max(x, not(x) + 1),
};

matrix("the least number is its own magnitude", #{ way: WAYS.keys(), type: [I16, I32, I64] }, |c| {
    let magnitude = WAYS[c.way];
    let least = min(corpus::edges(c.type));
    let x = tensor(c.type, [least, -5]);
    check(elementwise(|x| magnitude.call(x) < 0, [x]), #{ expect: #{ out: [true, false] } });
    check(elementwise(|x| saturating_sub(magnitude.call(x), 3), [x]), #{ expect: #{ out: [least, 2] } });
});

matrix("a constant NaN stays one when it is narrowed", #{ type: [F32, F16, BF16], low: [1, 0x1fffffff] }, |c| {
    let narrowed = |x| is_nan(cast(bitcast(u64(0xfff0000000000000) | c.low, F64), c.type));
    check(elementwise(narrowed, [zeros(U32, 1)]), #{ expect: #{ out: [true] } });
});

matrix("a NaN's magnitude is not above a negative number", #{ type: [F16, F32, F64] }, |c| {
    let x = tensor(c.type, [0.0 / 0.0, -1.0]);
    check(elementwise(|x| abs(x) >= -7.0, [x]), #{ expect: #{ out: [false, true] } });
    check(elementwise(|x| abs(x) >= 0.0, [x]), #{ expect: #{ out: [false, true] } });
});

matrix("a choice by comparison keeps the sign of the zero that it chose", #{ type: [F32, F64] }, |c| {
    let x = tensor(c.type, [-1.0]);
    let lesser = |x| { let zero = x * 0.0; 1.0 / select(zero < 0.0, zero, cast(0.0, c.type)) > 0.0 };
    check(elementwise(lesser, [x]), #{ expect: #{ out: [true] } });
});

matrix("a narrow maximum is compared", #{ op: ["min", "max"], type: [I8, U8, I16, U16] }, |c| {
    let is_zero = |x| Fn(c.op).call(x, 0) == 0;
    let x = corpus::edges(c.type);
    check(elementwise(is_zero, [x]), #{ expect: #{ out: is_zero.call(x) } });
    check(elementwise(|x| 0 % Fn(c.op).call(0, x), [x]));
});

test("a difference is kept as its loop is left", || {
    let k = kernel("difference", #{ workgroup: 1 }, || {
        let x = inout("x", U16, 2); let stop = input("stop", BOOL, 1); let other = inout("other", I64, 1);
        let first = saturating_add(x[0], 0);
        let kept = first + 0;
        repeat_while(|| true, || {
            break_if(stop[0]);
            let second = x[1];
            when(first >= second, || { kept = abs_diff(kept, second); break_loop(); });
            other[0] = 0;
        });
        x[0] = kept;
    });
    let run = launch(k, #{ x: tensor(U16, [5, 2]), stop: [false], other: [0] }, #{ grid: 1 });
    check(run, #{ expect: #{ x: [3, 2], other: [0] } });
});

test("one arm of a branch keeps its pointer while the other runs", || {
    let k = kernel("arms", #{ workgroup: 32 }, || {
        let x = input("x", I32, 32); let side = input("side", F16, 32); let a = inout("a", U16, 32);
        let b = inout("b", BOOL, 32); let out = inout("out", I32, 32); let c = inout("c", F16, 32);
        let d = inout("d", F16, 32); let p = param("p", U32); let e = inout("e", F64, 32); let f = inout("f", U32, 32);
        let common = shared_array(I32, 32);
        let i = gid();
        common[lid()] = x[i];
        when(0.0 >= side[i], || { a[i] = 0; b[i] = false; }, || { out[i] = x[warp_xor(u32(0))]; });
        c[i] = tan(f16(0.0));
        barrier();
        d[i] = tan(f16(0.0));
        when(p != 3, || { atomic_sub(e, i, 0.0); });
        f[i] = 0;
    });
    let odd = iota(I32, 32) % 2;
    let given = #{ x: full(I32, 32, 1), side: odd.cast(F16), p: 0, out: zeros(I32, 32), b: zeros(BOOL, 32) };
    given += #{ a: zeros(U16, 32), c: zeros(F16, 32), d: zeros(F16, 32), e: zeros(F64, 32), f: zeros(U32, 32) };
    check(launch(k, given), #{ expect: #{ out: odd }, scratch: ["a", "b", "c", "d", "e", "f"] });
});

test("a warp meets at a barrier after a loop of atomics and a call", || {
    let k = kernel("meet", #{ workgroup: 2 }, || {
        let x = input("x", F64, 2); let from = input("from", I8, 1); let rounds = param("rounds", U32);
        let sines = output("sines", F64, 2); let out = output("out", U64, 2);
        let first = shared_array(F64, 2); let most = shared_array(F64, 2); let passed = shared_array(U64, 2);
        let i = lid();
        first[i] = x[i];
        barrier();
        let common = first[0];
        each(0..rounds, |round| {
            most[i] = 0.0;
            barrier();
            atomic_max(most, 0, common);
            sines[i] = sin(common);
            passed[i] = u64(i) + 7;
            barrier();
            out[i] = passed[from[0]];
        });
    });
    check(launch(k, #{ x: [1.0, 0.0], from: [1], rounds: 1 }), #{ expect: #{ out: [8, 8] }, scratch: ["sines"] });
});

const CHAINS = #{
    abs: |a, b, c| max(abs(a), b), max: |a, b, c| max(max(c, -a), b), min: |a, b, c| min(b, min(0 - a, c)),
    select: |a, b, c| { let most = select(c > -a, c, -a); select(most > b, most, b) },
    sign: |a, b, c| min(sign(-a), b), distance: |a, b, c| abs_diff(max(-a, c), b),
};

matrix("a negation is kept in a chain of extremes", #{ chain: CHAINS.keys(), type: [I16, I32, I64] }, |c| {
    let given = corpus::combinations(tensor(c.type, [-7, -2, 0, 3, 5]), 3);
    let chain = CHAINS[c.chain];
    check(elementwise(chain, given), #{ expect: #{ out: chain.call(given[0], given[1], given[2]) } });
});

test("an unsigned number stays positive as it widens", || {
    let x = tensor(U32, [0x80000000, 1]);
    check(elementwise(|x| rotate_left(cast(x, I64), 0), [x]), #{ expect: #{ out: [0x80000000, 1] } });
});
