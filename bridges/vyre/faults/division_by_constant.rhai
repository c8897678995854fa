import "./known" as known;

// It becomes a product with the reciprocal, which is often 1 ULP away, and here is flushed to 0.
known::in_ptx("a quotient by a constant is wrong", || elementwise(|x| x / 2e38, [tensor(F32, [3e38])]));
