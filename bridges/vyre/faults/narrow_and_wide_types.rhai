import "./known" as known;

known::in_reference("i8 is widened without its sign", || elementwise(|x| cast(x, I32), [tensor(I8, [-1])]));
known::in_reference("u64 cannot be narrowed", || elementwise(|x| cast(x, U32), [tensor(U64, [1 << 40])]));
