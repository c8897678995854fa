import "./known" as known;

for op in ["not", "popcount", "clz", "ctz", "reverse_bits"] {
    known::in_ptx(`${op} of i32 compares as unsigned`, || elementwise(|x, y| Fn(op).call(x) > y, [tensor(I32, [-2]), tensor(I32, [-1])]));
}
