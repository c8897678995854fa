import "./known" as known;

for op in ["not", "popcount", "clz", "reverse_bits"] {
    known::in_ptx(`${op} of u64 has an instruction for 32 bits`, || elementwise(op, [tensor(U64, [1 << 40])]));
}
known::in_ptx("a comparison of u64 has an instruction for 32 bits", || elementwise("lt", [tensor(U64, [1]), tensor(U64, [1 << 40])]));
