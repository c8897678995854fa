import "./known" as known;

known::in_ptx("the result of fma is not flushed", || {
    elementwise(|a, x| recip(fma(a, x, x)), [tensor(F32, [-0.5]), tensor(F32, [1.1754944e-38])])
});
