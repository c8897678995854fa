// Whole-tensor arithmetic against NumPy, on seeded shapes and values.

fn numpy(expression, arrays) { python("peer.py", "evaluate", arrays + #{ expression: expression }) }

// The same type, shape and lanes.
fn agree(ours, expression, arrays, tolerance) {
    let theirs = numpy(expression, arrays);
    assert_eq([ours.element_type(), ours.shape()], [theirs.element_type(), theirs.shape()], expression);
    assert_close(ours, theirs, tolerance);
}

fn agree(ours, expression, arrays) { agree(ours, expression, arrays, #{ abs: 0 }) }

const NUMBERS = [U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64];
const SHAPE = [1..5, 1..7, 1..70];

matrix("operators broadcast", #{ type: NUMBERS }, |c| {
    for_all(#{ a: tensors(c.type, SHAPE), b: tensors(c.type, [1..7, 1]), flat: tensors(c.type, 1..70) }, #{ cases: 25 }, |t| {
        agree(t.a + t.b, "a + b", t);
        agree(t.b * t.flat - t.a, "b * flat - a", t);
        agree(3 - abs(-t.a), "3 - np.abs(-a)", t);
        agree(t.b < t.a, "b < a", t);
        agree(ne(t.flat, t.b), "flat != b", t);
        agree(select(t.b >= 1, t.flat, t.a), "np.where(b >= 1, flat, a)", t);
        agree(max(t.a, t.b), "np.where((a > b) | (b != b), a, b)", t);
    });
});

// NumPy's own functions are a few ULP off, so it works in f64.
matrix("functions", #{ type: [F16, F32, F64], name: ["exp", "exp2", "log", "log2", "sqrt", "sin", "cos", "tan", "tanh", "sinh", "floor"] }, |c| {
    for x in [random(c.type, [40, 100], -9.0, 9.0), corpus::mixed(c.type, 4000)] {
        let ulp = if c.type == F64 { 4 } else { 1 };
        agree(Fn(c.name).call(x), `np.${c.name}(x.astype(np.float64)).astype(x.dtype)`, #{ x: x }, #{ ulp: ulp });
    }
});

test("powers", || {
    let t = #{ x: random(F64, [9, 1], 0.0, 5.0), y: random(F64, 9, -3.0, 3.0), n: random(I32, 50, -9, 9), k: random(I32, 50, 0, 20) };
    agree(pow(t.x, t.y), "x ** y", t, #{ ulp: 2 });
    agree(t.y ** 2, "y ** 2", t);
    agree(pow(2, t.y), "2 ** y", t, #{ ulp: 2 });
    agree(pow(t.n, t.k), "n ** k", t);
});

matrix("powers of edge values", #{ type: [F16, F32, F64] }, |c| {
    let x = concat([corpus::mixed(c.type, 300), iota(c.type, 21) / 2 - 5]);
    // NumPy takes a short cut for a single exponent, so both operands are spread out.
    let t = #{ x: concat((0..321).map(|_row| x)).reshape([321, 321]) };
    t.y = t.x.transpose();
    // Its power of a signalling NaN depends on the processor. Ours is that of a quiet one, which multiplying by 1 makes.
    agree(pow(t.x, t.y), "((x.astype(np.float64) * 1) ** (y.astype(np.float64) * 1)).astype(x.dtype)", t, #{ ulp: 1 });
    assert_eq(pow(iota(c.type, 21) - 10, 3), (-10..11).map(|n| n * n * n));
});

matrix("along an axis", #{ type: NUMBERS + [BOOL], axis: [0, 1, -1] }, |c| {
    let along = #{ axis: c.axis };
    for_all(#{ x: tensors(c.type, SHAPE) }, #{ cases: 20 }, |t| {
        for name in ["min", "max", "argmin", "argmax"] { agree(Fn(name).call(t.x, along), `np.${name}(x, ${c.axis}, keepdims=True)`, t); }
        agree(sorted(t.x, along), `np.sort(x, ${c.axis})`, t);
        agree(argsort(t.x, along), `np.argsort(x, ${c.axis}, kind="stable")`, t);
        agree(take_along(t.x, argsort(t.x, along), along), `np.sort(x, ${c.axis})`, t);
        if c.type !in [F16, F32, F64] {
            agree(sum(t.x, along), `np.sum(x, ${c.axis}, keepdims=True)`, t);
            agree(cumsum(t.x, along), `np.cumsum(x, ${c.axis})`, t);
        }
    });
});

matrix("long rows sort", #{ type: NUMBERS }, |c| {
    let x = corpus::mixed(c.type, [2, 700]);
    agree(sorted(x), "np.sort(x)", #{ x: x });
});

matrix("floats are summed in f64", #{ type: [F16, F32, F64], axis: [0, 1, 2] }, |c| {
    for_all(#{ x: tensors(c.type, SHAPE, 0.5, 9.0) }, #{ cases: 20 }, |t| {
        for name in ["sum", "mean", "cumsum"] {
            let keep = if name == "cumsum" { "" } else { ", keepdims=True" };
            let expression = `np.${name}(x, ${c.axis}, dtype=np.float64${keep}).astype(x.dtype)`;
            agree(Fn(name).call(t.x, #{ axis: c.axis }), expression, t, #{ rel: if c.type == F64 { 1e-14 } else { 0.0 } });
        }
    });
});

matrix("shapes", #{ type: [U8, F16, I32, F64] }, |c| {
    for_all(#{ x: tensors(c.type, SHAPE), axis: 0..3 }, #{ cases: 25 }, |t| {
        let extent = t.x.shape()[t.axis];
        t.at = random(I32, [2, 3], -extent, extent);
        agree(t.x.permute([2, 0, 1]), "x.transpose(2, 0, 1)", t);
        agree(t.x.transpose().reshape([-1, t.x.shape()[1]]), "x.swapaxes(1, 2).reshape(-1, x.shape[1])", t);
        agree(t.x.narrow(t.axis, extent / 2..extent), "np.split(x, [x.shape[axis] // 2], axis)[1]", t);
        agree(take(t.x, t.at, #{ axis: t.axis }), "np.take(x, at, axis)", t);
        agree(take(t.x, 0, #{ axis: t.axis }), "np.take(x, 0, axis)", t);
        agree(take(t.x, t.at), "np.take(x, at)", t);
        agree(concat([t.x, -t.x], #{ axis: t.axis }), "np.concatenate([x, -x], axis)", t);
        agree(t.x.pad(1, [2, 0], 7), "np.pad(x, [(0, 0), (2, 0), (0, 0)], constant_values=7)", t);
    });
});

// Whole numbers keep every order of summing exact.
matrix("matrix products", #{ type: [I8, I32, F32, F64] }, |c| {
    for_all(#{ m: 1..9, k: 0..40, n: 1..9 }, #{ cases: 12 }, |s| {
        for shapes in [[[s.m, s.k], [s.k, s.n]], [[2, 1, s.m, s.k], [3, s.k, s.n]], [[2, s.m, s.k], [s.k]], [[s.k], [2, s.k, s.n]]] {
            let t = #{ a: random(I8, shapes[0], -9, 9).cast(c.type), b: random(I8, shapes[1], -9, 9).cast(c.type) };
            agree(matmul(t.a, t.b), "a @ b", t);
        }
    });
});

cases("short floats", [
    #{ type: F8E4M3, name: "ml.float8_e4m3fn" }, #{ type: F8E5M2, name: "ml.float8_e5m2" },
    #{ type: BF16, name: "ml.bfloat16" }, #{ type: F16, name: "np.float16" },
], |c| {
    let every = if c.type in [F16, BF16] { iota(U16, 65536) } else { iota(U8, 256) };
    agree(every.view(c.type).cast(F32), `bits.view(${c.name}).astype(np.float32)`, #{ bits: every }, #{ ulp: 0 });
    let x = concat([corpus::mixed(F32, 9000), normal(F32, 9000) * exp2(random(F32, 9000, -18.0, 18.0)), iota(U16, 65536).view(F16).cast(F32)]);
    agree(x.cast(c.type), `x.astype(${c.name})`, #{ x: x }, #{ ulp: 0 });
    assert_eq(tensor(c.type, x[0..18000].to_array()), x[0..18000].cast(c.type));
});

test("normal values and permutations", || {
    let x = normal(F64, 200000);
    assert_close([mean(x), mean(x ** 2), mean(x ** 3), mean(x ** 4), mean(x[1..200000] * x[0..199999])], [0, 1, 0, 3, 0], 0.06);
    assert_eq(sorted(permutation(I32, 1000)), iota(I32, 1000));
    assert(permutation(I32, 1000) != iota(I32, 1000));
});

matrix("files keep a shape if asked", #{ ending: ["npy", "safetensors"] }, |c| {
    let path = `../../target/tmp/shaped.${c.ending}`;
    save(iota(I16, [2, 3]), path);
    assert_eq([load(path).shape(), load(path, #{ shape: true }).shape()], [[6], [2, 3]]);
});

test("indices stay flat", || {
    let t = tensor(I32, [[1, 2, 3], [4, 5, 6]]);
    assert_eq([t[4], t[[1, 2]], t.len(), t.to_array()[3], argmax(t)], [5, 6, 6, 4, 5]);
    assert_eq([t[1..3], t[4..], t[0..=1]].map(|part| part.to_array()), [[2, 3], [5, 6], [1, 2]]);
    assert_eq((0..4).map(|i| i * i), [0, 1, 4, 9]);
    assert_eq([[3, 9, 4].max(), [2.5, -INF].min() == -INF, is_nan([1.0, NAN].max())], [9, true, true]);
});
