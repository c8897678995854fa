// Prints the seconds that each operation takes on 2^20 lanes, here and in NumPy.

fn report(rows, arrays) {
    for row in rows {
        let runs = if row[0].starts_with("arg") || row[0].starts_with("matmul") { 5 } else { 25 };
        let seconds = (0..runs).map(|_run| { let started = timestamp(); row[2].call(); started.elapsed }).min();
        let peer = python("numpy_times.py", "fastest", arrays + #{ expression: row[1], runs: runs });
        print(`${arrays.a.element_type()} ${row[0]}|${seconds}|${peer}`);
    }
    assert(rows.len() > 0);
}

let first = #{ axis: 0 };
let last = #{ axis: -1 };

matrix("floats", #{ type: [F32, F64] }, |c| {
    let a = normal(c.type, [1024, 1024]);
    let b = random(c.type, [1024, 1024], 0.5, 2.0);
    let row = b[0..1024];
    let column = row.reshape([1024, 1]);
    let mask = a < 0.0;
    let order = permutation(I64, 1024);
    let other = if c.type == F32 { F64 } else { F32 };
    let rows = [
        ["a + b", "a + b", || a + b],
        ["2.0 * a", "2.0 * a", || 2.0 * a],
        ["a / b", "a / b", || a / b],
        ["a * row", "a * row", || a * row],
        ["a - column", "a - column", || a - column],
        ["max(a, b)", "np.fmax(a, b)", || max(a, b)],
        ["abs(a)", "np.abs(a)", || abs(a)],
        ["sqrt(b)", "np.sqrt(b)", || sqrt(b)],
        ["a < b", "a < b", || a < b],
        ["select(mask, a, b)", "np.where(mask, a, b)", || select(mask, a, b)],
        ["exp(a)", "np.exp(a)", || exp(a)],
        ["log(b)", "np.log(b)", || log(b)],
        ["sin(a)", "np.sin(a)", || sin(a)],
        ["tanh(a)", "np.tanh(a)", || tanh(a)],
        ["pow(b, a)", "b ** a", || pow(b, a)],
        ["a.cast(other)", "a.astype(other)", || a.cast(other)],
        ["a.cast(F16)", "a.astype(np.float16)", || a.cast(F16)],
        ["a.cast(I32)", "a.astype(np.int32)", || a.cast(I32)],
        ["sum(a)", "a.sum()", || sum(a)],
        ["sum(a, last)", "a.sum(-1)", || sum(a, last)],
        ["sum(a, first)", "a.sum(0)", || sum(a, first)],
        ["mean(a, last)", "a.mean(-1)", || mean(a, last)],
        ["max(a, last)", "a.max(-1)", || max(a, last)],
        ["max(a, first)", "a.max(0)", || max(a, first)],
        ["argmax(a, last)", "a.argmax(-1)", || argmax(a, last)],
        ["cumsum(a, last)", "a.cumsum(-1)", || cumsum(a, last)],
        ["sorted(a)", "np.sort(a)", || sorted(a)],
        ["argsort(a)", "np.argsort(a, kind='stable')", || argsort(a)],
        ["a.transpose()", "a.T.copy()", || a.transpose()],
        ["a.narrow(1, 0..512)", "a[:, :512].copy()", || a.narrow(1, 0..512)],
        ["take(a, order, first)", "a.take(order, 0)", || take(a, order, first)],
        ["take(a, order, last)", "a.take(order, -1)", || take(a, order, last)],
        ["concat([a, b], last)", "np.concatenate([a, b], -1)", || concat([a, b], last)],
        ["matmul(a, b)", "a @ b", || matmul(a, b)],
        ["normal(c.type, [1024, 1024])", "rng.standard_normal(a.shape, a.dtype)", || normal(c.type, [1024, 1024])],
    ];
    report(rows, #{ a: a, b: b, row: row, column: column, mask: mask, order: order, other: other });
});

matrix("others", #{ type: [I32, F16] }, |c| {
    let a = random(c.type, [1024, 1024], -199, 199);
    let b = random(c.type, [1024, 1024], 1, 199);
    let rows = [
        ["a + b", "a + b", || a + b],
        ["a * b", "a * b", || a * b],
        ["sum(a, last)", "a.sum(-1)", || sum(a, last)],
        ["max(a, last)", "a.max(-1)", || max(a, last)],
    ];
    report(rows, #{ a: a, b: b });
});
