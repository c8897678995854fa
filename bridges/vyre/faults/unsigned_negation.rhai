import "./known" as known;

known::in_ptx("neg of u32 compares as signed", || elementwise(|x| neg(x) > 127, [tensor(U32, [1])]));
