// The many ways to write the same thing in a kernel, and the errors for those that cannot work.

fn gives(body, plain) { check(elementwise(body, [iota(U32, 40)]), #{ expect: #{ out: tabulate(U32, 40, plain) } }); }

fn triangle(n) { let sum = u32(0); each(0..n, |j| { sum += j; }); sum }

test("a function", || gives(|i| triangle(i), |i| i * (i - 1) / 2));

test("methods", || gives(|i| i.max(3).min(24).cast(F32).sqrt().cast(U32), |i| sqrt(clamp(i, 3, 24)).to_int()));

test("clamp", || gives(|i| clamp(i, 3, 20), |i| if i < 3 { 3 } else if i > 20 { 20 } else { i }));

matrix("a select between literals takes a type as they would", #{ type: [I8, U64, F16, F64] }, |c| {
    let run = elementwise(|x| select(x > 2, 3, 0) + x * select(x > 1, 10, 1), [iota(c.type, 4)]);
    check(run, #{ expect: #{ out: [0, 1, 20, 33] } });
    check(elementwise(|x| x + select(x > 0, 0.1, 0.2), [tensor(F64, [1, 0])]), #{ expect: #{ out: [1.1, 0.2] } });
});

test("a when with a value", || gives(
    |i| when(i < 10, || when(i < 5, || 1, || i), || triangle(i)),
    |i| if i < 5 { 1 } else if i < 10 { i } else { i * (i - 1) / 2 },
));

matrix("Rhai's own switch chooses what is built", #{ how: ["double", "square"] }, |c| gives(
    |i| switch c.how { "double" => i + i, _ => i * i },
    |i| if c.how == "double" { 2 * i } else { i ** 2 },
));

test("a range that includes its end", || {
    gives(|i| { let sum = u32(0); each(1..=i, |j| { sum += j; }); sum }, |i| i * (i + 1) / 2);
    let rounds = |start| { let count = u32(0); each(start..=255, |_j| { count += 1; }); count };
    check(elementwise(rounds, [tensor(U8, [255, 250, 0])]), #{ expect: #{ out: [1, 6, 256] } });
});

test("a variable keeps its type when a literal is assigned", || gives(|i| {
    let total = u32(0);
    let part = u32(99);
    each(0..2, |_round| {
        part = 0;
        each(0..i, |j| { part += j; });
        total += part;
    });
    when(i > 5, || { part = 1; when(i > 9, || { part += i; }); });
    total + part
}, |i| i * (i - 1) + if i > 9 { 1 + i } else if i > 5 { 1 } else { i * (i - 1) / 2 }));

test("a body may change its condition, its bound and its index", || gives(|i| {
    let small = i < 3;
    let count = u32(0);
    when(small, || { small = !small; count += 100; }, || { count += 200; });
    each(0..i, |j| { i -= 1; j += 1; count += j; });
    count + cast(small, U32) + i
}, |i| i * (i + 1) / 2 + if i < 3 { 100 } else { 200 }));

test("an unrolled loop over accumulators", || gives(|i| {
    let sums = [];
    for _column in 0..3 { sums.push(u32(0)); }
    each(0..i, |j| for column in 0..3 { sums[column] += j * column; });
    sums[0] + sums[1] + 100 * sums[2]
}, |i| 201 * (i * (i - 1) / 2)));

test("operators that assign to an element", || gives(|i| {
    let cells = local_array(U32, 2);
    cells[0] = 1;
    cells[cells[0]] = i;
    cells[1] += 3;
    cells[1] <<= 2;
    cells[1] |= cells[0];
    cells[1]
}, |i| 4 * (i + 3) + 1));

test("a signed step that turns out negative", || expect_finding("assertion", || {
    check(elementwise(|step| { each(0..9, step, |_j| {}); step }, [tensor(I32, [1, -1])]));
}));

const MISTAKES = #{
    "plain variable": [|i| { let sum = 0; each(0..i, |j| { sum += j; }); sum }, "u32(0)"],
    "mixed types": [|i| i * f32(2), "cast("],
    "fraction for an integer": [|i| i * select(i > 0, 0.5, 1.5), "cast("],
    "precedence": [|i| i & 1 == 0, "(x & 1) == 0"],
    "power": [|i| i ** 2, "x * x"],
    "for": [|i| { for _j in 0..i {} i }, "each("],
    "switch": [|i| switch i { 0 => i, _ => i }, "when("],
    "return": [|i| { when(i > 1, || { return; }); i }, "when(!condition"],
    "one-armed when": [|i| i + when(i > 1, || i), "both its bodies"],
    "counting down": [|i| { each(i..0, -1, |_j| {}); i }, "whole number"],
    "leaving no loop": [|i| { break_if(i > 1); i }, "inside `each`"],
    "growing array": [|i| { let all = []; when(i > 1, || all.push(i)); i }, "before the body"],
    "number as condition": [|i| { when(i, || {}); i }, "x != 0"],
    "local atomic": [|i| atomic_add(local_array(U32, 1), 0, i), "shared array"],
    "float index": [|i| local_array(U32, 1)[f32(i)], "cast(index"],
};

matrix("a mistake says how to fix it", #{ of: MISTAKES.keys() }, |c| {
    let finding = expect_finding("script", || elementwise(MISTAKES[c.of][0], [iota(U32, 4)]));
    assert(finding.fix.contains(MISTAKES[c.of][1]), finding.fix);
});
