matrix("add", #{ n: [1, 2] }, |c| check(elementwise("add", [iota(F32, c.n), full(F32, c.n, 0.5)])));
