import "./known" as known;

known::in_ptx("round takes a tie to the even number", || elementwise("round", [tensor(F32, [2.5])]));
