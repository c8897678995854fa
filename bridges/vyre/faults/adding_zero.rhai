import "./known" as known;

known::in_ptx("x + 0 is taken for x, so -0 stays", || elementwise(|x| x + 0.0, [tensor(F32, [-0.0])]));
