import "./known" as known;

known::in_ptx("a subnormal constant is not flushed", || elementwise(|x| x >= 1e-45, [tensor(F32, [0.0])]));
