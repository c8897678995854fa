// Each option and warning of `check`, with a guilty case and an innocent twin. The suite passes under `--strict`.

fn from_file(name, given, options) { launch(cuda("kernels.cu", name), given, #{ workgroup: 32 } + options) }
fn two(x) { from_file("two", #{ x: x, y: empty(F32, x.shape()), z: empty(F32, x.shape()), spare: x }, #{}) }

/// Of the first `n` lanes, each `every`th is copied to an `empty`.
fn partly_copied(x, n, every) { from_file("copy", #{ x: x, y: empty(F32, x.len()), n: n, every: every }, #{}) }

/// A scripted kernel that copies each tensor of the map to an output of its name.
fn copies(outputs) {
    let given = #{};
    for name in outputs.keys() { given[name + "_in"] = outputs[name]; }
    launch(kernel("copy", || {
        for name in outputs.keys() {
            let t = outputs[name];
            let from = input(name + "_in", t.element_type(), t.shape());
            let to = output(name, t.element_type(), t.shape());
            when(gid() < t.len(), || { to[gid()] = from[gid()]; });
        }
    }), given)
}

let x = random(F32, [4, 16], 1.0, 2.0);

test("expected values take the buffer's type and must fit its shape", || {
    let run = copies(#{ y: x.cast(F16), at: iota(I32, 3) });
    assert_eq(check(run, #{ expect: #{ y: x.cast(F64), at: iota(I64, 3) } }).y.shape(), [4, 16]);
    for shape in [[64], [2, 2, 16], [1, 4, 16]] { check(run, #{ expect: #{ y: x.reshape(shape) } }); }
    expect_finding("script", || check(run, #{ expect: #{ y: x.reshape([16, 4]) } }));
    expect_finding("script", || check(run, #{ expect: #{ at: iota(I64, 3) + (1 << 32) } }));
    expect_finding("mismatch", || check(run, #{ expect: #{ y: x.cast(F64) * 1.001 } }));
});

test("each output has its own tolerance", || {
    let expect = #{ y: 2.0 * x + 1e-3, z: x + 1.000005 };
    check(two(x), #{ expect: expect, tolerance: #{ y: #{ abs: 2e-3 }, z: "torch" } });
    check(two(x), #{ expect: expect, abs: 2e-3, tolerance: #{ z: "torch" } });
    expect_finding("mismatch", || check(two(x), #{ expect: expect, tolerance: #{ y: #{ abs: 2e-3 } } }));
    expect_finding("mismatch", || check(two(x), #{ expect: expect, abs: 2e-3, tolerance: #{ y: "torch" } }));
    expect_finding("mismatch", || check(two(x), #{ expect: expect, tolerance: "torch" }));
    for wrong in [#{ w: "torch" }, #{ y: "loose" }, #{ y: #{} }, #{ y: #{ ulps: 1 } }, #{ ulp: 1 }] {
        expect_finding("script", || check(two(x), #{ expect: expect, tolerance: wrong }));
    }
});

test("each lane has its own tolerance", || {
    let errors = tensor(F32, [[0], [0.25], [0], [0]]);
    let within = |bound| check(copies(#{ y: x }), #{ expect: #{ y: x + errors }, abs: bound });
    within.call(errors * 1.01);
    within.call((errors * 1.01).broadcast([4, 16]).reshape(64));
    expect_finding("mismatch", || within.call(tensor(F32, [[0.3], [0], [0.3], [0.3]])));
    for wrong in [-errors - 1, errors * NAN, errors + INF, zeros(F32, 5)] { expect_finding("script", || within.call(wrong)); }
    let masked = tensor(F32, [1, -INF]);
    check(copies(#{ y: masked }), #{ expect: #{ y: masked }, abs: abs(masked) * 1e-3 });
});

test("rows stay together", || {
    let keys = tensor(U32, [2, 0, 1]);
    let want = #{ keys: [0, 1, 2], values: [[0, 1], [10, 11], [20, 21]] };
    let paired = |values| check(copies(#{ keys: keys, values: tensor(U32, values) }), #{ expect: want, unordered: [["keys", "values"]] });
    paired.call([[20, 21], [0, 1], [10, 11]]);
    expect_finding("mismatch", || paired.call([[0, 1], [10, 11], [20, 21]]));
    expect_finding("mismatch", || paired.call([[21, 20], [0, 1], [10, 11]]));
    expect_finding("script", || check(copies(#{ keys: keys, values: keys }), #{ expect: #{ keys: keys }, unordered: [["keys", "values"]] }));
});

test("unordered values keep to their rows", || {
    let shuffled = |y| check(copies(#{ y: y }), #{ expect: #{ y: x }, unordered: ["y"] });
    let reversed = take(x, 3 - iota(I32, 4), #{ axis: 0 });
    shuffled.call(sorted(x));
    shuffled.call(reversed.reshape(64));
    expect_finding("vacuous", || shuffled.call(reversed));
});

test("only what is compared must be written", || {
    let first = kernel("first", #{ workgroup: 1 }, || { let out = output("out", U32, 4); out[0] = 2; });
    let run = launch(first, #{}, #{ grid: 1 });
    assert(check(run, #{ expect: #{ out: [2, 0, 0, 0] }, ranges: #{ out: [[0, 4]] } }).out[1] != 0);
    sanitize(run, #{ scratch: ["out"] });
    expect_finding("unwritten", || check(run, #{ ranges: #{ out: [[0, 8]] }, paths: ["emulator"] }));
    expect_finding("unwritten", || sanitize(run));
});

test("a sample sees an inout that is left as it was", || {
    let y = random(F32, 3200, 1.0, 2.0);
    let sampled = |every| check(from_file("twice", #{ y: y, every: every }, #{}), #{ expect: #{ y: 2.0 * y }, sample: 10 });
    sampled.call(1);
    for every in [2, 3200] { expect_finding("mismatch", || sampled.call(every)); }
});

test("a sample sees holes in an output", || {
    let y = random(F32, 3190, 1.0, 2.0);
    let sampled = |n, every| check(partly_copied(y, n, every), #{ expect: #{ y: y }, sample: 10 });
    sampled.call(3190, 1);
    for short in [[3190, 2], [3168, 1]] { expect_finding("unwritten", || sampled.call(short[0], short[1])); }
});

test("each empty is a buffer of its own", || {
    let after = |n| check(sequence([partly_copied(x, 64, 1), partly_copied(x, n, 1)]), #{ expect: #{ y: x, "y before step 2": x } });
    after.call(64);
    expect_finding("unwritten", || after.call(0));
});

test("inputs must fit their shapes", || {
    let declared = kernel("k", #{ workgroup: 64 }, || { let y = output("y", F32, 64); y[gid()] = input("x", F32, [4, 16])[gid()]; });
    for shape in [[64], [2, 2, 16]] {
        check(launch(declared, #{ x: x.reshape(shape) }));
        check(elementwise("add", [x, x.reshape(shape)]));
    }
    expect_finding("script", || check(launch(declared, #{ x: x.transpose() })));
    expect_finding("script", || elementwise("add", [x, x.transpose()]));
});

test("ranges that count elements", || {
    let ranged = |y, want, bytes| check(copies(#{ y: y }), #{ expect: #{ y: want }, ranges: #{ y: [[0, bytes]] } });
    let late = concat([x[0..16], -x[16..]]);
    expect_finding("uncompared", || ranged.call(late, x, 64));
    ranged.call(x, x, 64);
    ranged.call(late, x, 60);
    ranged.call(late, concat([x[0..16], zeros(F32, 48)]), 64);
});

test("a minus before a power", || {
    for wrong in [|| -x ** 2, || -abs(x).transpose() ** 2, || -2 ** x, || -2.0 ** x] { expect_finding("script", wrong); }
    assert_eq([-(x ** 2), -x * x ** 1, 0 - x ** 2, -((-x) ** 2)], [-x * x, -x * x, -x * x, -x * x]);
    let n = 3;
    assert_eq([-n ** 3, -1 ** n, 2 * -n ** 1 ** 2 * 2], [-27, -1, -12]);
    assert_eq([max(1.0, NAN), max(NAN, 1.0), min(1.0, NAN), min(NAN, 1.0)], [1, 1, 1, 1]);
});

test("uncompared", || {
    check(two(x), #{ expect: #{ y: 2.0 * x, z: x + 1 } });
    check(two(x), #{ expect: #{ y: 2.0 * x }, scratch: ["z"] });
    let own = sanitize(two(x));
    assert(expect_finding("uncompared", || check(two(x), #{ expect: #{ y: 2.0 * x } })).message.contains("`z`"));
    expect_finding("uncompared", || check(two(x), #{ expect: #{ y: 2.0 * x, z: x }, ranges: #{ z: [[8, 0]] } }));
    expect_finding("uncompared", || check(two(x), #{ expect: own }));
    expect_finding("uncompared", || check(elementwise("neg", [x]), #{ oracle: elementwise("neg", [x]) }));
    check(elementwise("neg", [x]), #{ oracle: elementwise(|a| 0 - a, [x]) });
    expect_finding("script", || check(two(x), #{ expect: #{ y: 2.0 * x, z: x }, scratch: ["z"] }));
});

test("vacuous", || {
    let expecting = |y, tolerance| check(copies(#{ y: y }), #{ expect: #{ y: y } } + tolerance);
    for tolerance in [#{ abs: 2 }, #{ rel: 1 }, #{ ulp: 1 << 40 }, #{ abs: x }] { expect_finding("vacuous", || expecting.call(x, tolerance)); }
    expecting.call(x, #{ abs: 1.5 });
    expecting.call(0 * x, #{ abs: 2 });
    expect_finding("vacuous", || expecting.call(x * NAN, #{}));
    expecting.call(select(x > 1.5, x, NAN), #{});
    expect_finding("vacuous", || check(copies(#{ y: zeros(F16, 64) }), #{ expect: #{ y: x * 1e-9 } }));
    expect_finding("vacuous", || assert_close(x, x, 2));

    let step = |abs| check(from_file("twice", #{ y: x, every: 64 }, #{}), #{ expect: #{ y: concat([2 * x[0..1], x[1..]]) }, abs: abs });
    step.call(1e-3);
    expect_finding("vacuous", || step.call(x[0]));

    let both = #{ values: 100 * x, indices: iota(U32, 9) };
    expect_finding("vacuous", || check(copies(both), #{ expect: both, abs: 1 }));
    check(copies(both), #{ expect: both, tolerance: #{ values: #{ abs: 1 } } });
    check(copies(#{ indices: both.indices }), #{ expect: #{ indices: both.indices }, abs: 1 });
});

test("a few lanes do not redeem a vacuous check", || {
    let expecting = |y, abs| check(copies(#{ y: y }), #{ expect: #{ y: y }, abs: abs });
    let masked = concat([x[0..63], tensor(F32, [-INF])]);
    expect_finding("vacuous", || expecting.call(masked, 2));
    expecting.call(masked, 1e-3);
    expecting.call(tensor(F32, [NAN, INF, 1e-9]), 1e-3);
    expect_finding("vacuous", || expecting.call(concat([x[0..63], tensor(F32, [2.5])]), 2));
    // As in a softmax, one lane holds nearly all.
    expecting.call(concat([x[0..63], tensor(F32, [1000])]), 2);
});

test("a kernel that leaves an inout as it was", || {
    let idle = |options| check(from_file("copy", #{ x: x, y: x, n: 0, every: 1 }, #{}), options);
    idle.call(#{ expect: #{ y: x.cast(F64) } });
    expect_finding("vacuous", || idle.call(#{ expect: #{ y: x.cast(F64) + 1e-9 } }));
    idle.call(#{ expect: #{ y: x }, unordered: ["y"] });
    expect_finding("vacuous", || idle.call(#{ expect: #{ y: sorted(x) }, unordered: ["y"] }));
});

test("assert_close warns as check does", || {
    expect_finding("vacuous", || assert_close(zeros(F16, 64), x * 1e-9, #{ ulp: 1 }));
    expect_finding("vacuous", || assert_close(x.to_array(), x.to_array(), 2));
    assert_close(x.to_array(), x.to_array(), 0.1);
    let both = #{ values: 100 * x, indices: iota(U32, 9) };
    expect_finding("vacuous", || assert_close(both, both, 1));
    assert_close(both, both, 0.5);
});

test("a property that skips nearly every case", || {
    let multiples = |of| for_all(#{ n: 0..100000 }, |c| { if c.n % of != 0 { skip("unaligned"); } assert(true); });
    multiples.call(2);
    expect_finding("vacuous", || multiples.call(1000));
});

test("a property is vacuous only if most of its cases are", || {
    let copying = |tolerance| for_all(#{ y: tensors(F32, 1..9) }, #{ cases: 20 }, |c| check(copies(#{ y: c.y }), #{ expect: c, rel: tolerance }));
    copying.call(1e-3);
    for_all(#{ scale: [1e-6, 1.0, 10.0, 100.0] }, #{ cases: 40 }, |c| {
        let outputs = #{ a: x * c.scale, b: x * c.scale, c: x * c.scale };
        check(copies(outputs), #{ expect: outputs, abs: 1e-4 });
    });
    expect_finding("vacuous", || for_all(#{ y: tensors(F32, 4, 1.0, 2.0) }, #{ cases: 5 }, |c| check(copies(c), #{ expect: c, rel: 1e3 })));
});

test("default-grid", || {
    let counting = |options| from_file("count", #{ x: random(U32, 1000, 0, 4), bins: zeros(U32, 4), n: 1000, strides: options.strides }, options.launch);
    assert(expect_finding("default-grid", || sanitize(counting.call(#{ strides: false, launch: #{} }))).message.contains("968 of the 1000"));
    sanitize(counting.call(#{ strides: false, launch: #{ grid: 1 } }));
    sanitize(counting.call(#{ strides: true, launch: #{} }));
    // No grid would read more of this table.
    check(launch(kernel("gather", || {
        let out = output("out", U32, 4);
        when(gid() < 4, || { out[gid()] = input("table", U32, 1000)[7 * gid()]; });
    }), #{ table: iota(U32, 1000) }), #{ expect: #{ out: [0, 7, 14, 21] } });
    sanitize(from_file("look_up", #{ table: iota(F32, 1000), y: empty(F32, 32) }, #{}));
});

test("an oracle that inherits a short grid", || {
    let plain = kernel("plain", #{ workgroup: 32 }, || {
        let x = input("x", U32, 1000);
        let bins = inout("bins", U32, 4);
        when(gid() < 1000, || { atomic_add(bins, x[gid()], 1); });
    });
    let counting = |grid, strides| {
        let given = #{ x: random(U32, 1000, 0, 4), bins: zeros(U32, 4), n: 1000, strides: strides };
        check(from_file("count", given, #{ grid: grid }), #{ oracle: plain })
    };
    counting.call(32, false);
    expect_finding("default-grid", || counting.call(4, false));
    assert(expect_finding("mismatch", || counting.call(4, true)).message.contains("for the oracle"));
});

// CUDA saturates where a cast overflows.
test("fp8 rounds as CUDA's does", || {
    let halves = iota(U16, 65536).view(F16).cast(F32);
    let run = from_file("quantize", #{ x: halves, small: empty(F8E4M3, 65536), wide: empty(F8E5M2, 65536) }, #{});
    let saturated = |most| select(is_nan(halves), NAN, clamp(halves, -most, most));
    check(run, #{ expect: #{ small: saturated.call(448), wide: saturated.call(57344) } });
    expect_finding("script", || elementwise("neg", [zeros(F8E4M3, 4)]));
    expect_finding("script", || elementwise(|a| cast(a, F8E5M2), [x]));
});
