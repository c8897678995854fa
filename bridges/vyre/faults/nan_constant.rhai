import "./known" as known;

known::in_ptx("the optimizer never ends on a NaN constant", || elementwise(|x| x + sqrt(f32(-2.75)), [tensor(F32, [0.0])]));
