// The least i16 is its own negative, however it is negated. NVIDIA's assembler has got this wrong.

const WAYS = #{
    neg: |x| -x, abs: |x| abs(x), sub: |x| 0 - x, mul: |x| x * -1, div: |x| x / -1,
    unsigned: |x| cast(neg(cast(x, U16)), I16), wide: |x| cast(-cast(x, I32), I16),
};

matrix("the least i16 stays negative", #{ way: WAYS.keys() }, |c| {
    let negate = WAYS[c.way];
    let x = tensor(I16, [-32768, -1]);
    check(elementwise(|x| negate.call(x) < 0, [x]), #{ expect: #{ out: [true, false] } });
    check(elementwise(|x| cast(negate.call(x), I32), [x]), #{ expect: #{ out: [-32768, 1] } });
});
