import "./known" as known;

known::in_ptx("a remainder is dropped, by the value that a variable had before a loop", || {
    let last = |x| {
        let v = u32(0);
        each(0..x, |i| { v = x; });
        v % 3
    };
    elementwise(last, [tensor(U32, [3])])
});
