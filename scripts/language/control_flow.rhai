// `when`, `each` and `repeat_while`, each against the same logic in plain Rhai.
const SIZES = [1, 33, 127, 300];

/// Runs `body` for each index below `n`, and holds its answers to those of `plain`.
fn agree(n, body, plain) {
    check(elementwise(body, [iota(U32, n)]), #{ expect: #{ out: tabulate(U32, n, plain) } });
}

matrix("nested when", #{ n: SIZES }, |c| agree(c.n, |i| {
    let v = u32(7);
    when(i % 2 == 0, || when(i % 3 == 0, || { v = i; }, || { v += 100; }), || { v *= i; });
    v
}, |i| if i % 2 == 1 { 7 * i } else if i % 3 == 0 { i } else { 107 }));

matrix("each with a bound for every lane", #{ n: SIZES, step: [1, 3] }, |c| agree(c.n, |i| {
    let sum = u32(0);
    each(2..i, c.step, |j| { sum += j; });
    sum
}, |i| { let sum = 0; let j = 2; while j < i { sum += j; j += c.step; } sum }));

matrix("collatz steps", #{ n: SIZES }, |c| agree(c.n, |i| {
    let x = i + 1;
    let steps = u32(0);
    repeat_while(|| x != 1, || { x = select(x % 2 == 0, x / 2, 3 * x + 1); steps += 1; });
    steps
}, |i| {
    let x = i + 1;
    let steps = 0;
    while x != 1 { x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 }; steps += 1; }
    steps
}));

matrix("leaving an inner loop", #{ n: SIZES }, |c| agree(c.n, |i| {
    let count = u32(0);
    each(0..3, |row| each(0..8 + row, |j| {
        break_if(j * j > i + row);
        count += 1;
        when(j == 9, || { count += 1000; break_loop(); });
    }));
    count
}, |i| {
    let count = 0;
    for row in 0..3 {
        for j in 0..8 + row { if j * j > i + row { break; } count += 1; if j == 9 { count += 1000; break; } }
    }
    count
}));

test("variables that swap in a loop", || agree(40, |i| {
    let a = u32(0);
    let b = u32(1);
    each(0..i, |_j| { let old = a; a = b; b = old + b; });
    a
}, |i| { let a = 0; let b = 1; for _j in 0..i { let old = a; a = b; b += old; } a }));

test("values in arrays, maps and closures are carried", || agree(50, |i| {
    let pair = [u32(0), u32(0)];
    let named = #{ last: u32(0) };
    let calls = u32(0);
    let count = || { calls += 1; };
    each(0..i, |j| { pair[0] += j; pair[1] += 2; named.last = j; count.call(); });
    pair[0] + pair[1] + named.last + calls
}, |i| i * (i - 1) / 2 + 2 * i + max(i - 1, 0) + i));

test("a step that would wrap ends the loop", || {
    let rounds = |start| { let count = u32(0); each(start..0xffffffff, 5, |_j| { count += 1; }); count };
    let starts = [0xfffffffd, 0xfffffff7, 0xfffffffa, 0xfffffff9, 0xffffffff, 0xfffffffe];
    check(elementwise(rounds, [tensor(U32, starts)]), #{ expect: #{ out: [1, 2, 1, 2, 0, 1] } });
});

matrix("scalar parameters", #{ type: [BOOL, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64] }, |c| {
    let k = kernel("echo", #{ workgroup: 1 }, || {
        let out = output("out", c.type, 1);
        out[0] = param("value", c.type);
    });
    let edges = corpus::edges(c.type);
    for at in [0, edges.len() / 3, edges.len() - 1] {
        let value = edges[at..at + 1];
        assert_eq(check(launch(k, #{ value: value })).out, value);
    }
});

test("prefix sums", || {
    let k = kernel("prefix", #{ workgroup: 128 }, || {
        let x = input("x", U32, 300);
        let out = output("out", U32, 300);
        let bias = param("bias", U32);
        let i = gid();
        when(i < 300, || {
            let sum = u32(0);
            each(0..i, |j| { sum += x[j]; });
            out[i] = 2 * sum + bias;
        });
    });
    check(launch(k, #{ x: full(U32, 300, 1), bias: 7 }), #{ expect: #{ out: tabulate(U32, 300, |i| 2 * i + 7) } });
});
