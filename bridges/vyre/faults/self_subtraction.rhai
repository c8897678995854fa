import "./known" as known;

// The optimizer makes `x - x` a u32 zero, whatever its type.
known::in_ptx("x - x of f32 is no float", || elementwise(|x| x - x, [tensor(F32, [1.0])]));
known::in_ptx("x - x of i32 compares as unsigned", || elementwise(|x| x >= x - x, [tensor(I32, [-1])]));
