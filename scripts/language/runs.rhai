// Sequences, resident buffers, ranges, oracles and samples: each passes when it should, and fails when it should.

/// `out[i] = factor * x[i] + 1`, for 100 elements.
fn scaling() {
    kernel("scale", #{ workgroup: 10 }, || {
        let x = input("x", U32, 100);
        let out = output("out", U32, 100);
        out[gid()] = param("factor", U32) * x[gid()] + 1;
    })
}

fn tripled() { launch(scaling(), #{ x: iota(U32, 100), factor: 3 }) }

/// What `tripled` gives, except at `wrong`.
fn answer(wrong) { tabulate(U32, 100, |i| if i == wrong { 0 } else { 3 * i + 1 }) }

fn refused(part, action) {
    let finding = expect_finding("script", action);
    assert(finding.message.contains(part), finding.message);
}

test("a sequence passes buffers on by name", || {
    let k = scaling();
    let steps = sequence([
        tripled(), launch(k, #{ x: "out", out: "other", factor: 2 }), launch(k, #{ x: "other", factor: 5 }),
    ]);
    let want = #{ other: 6 * iota(U32, 100) + 3, out: 30 * iota(U32, 100) + 16 };
    check(steps, #{ expect: want });
});

test("a step may work in place", || {
    let steps = sequence([tripled(), launch(scaling(), #{ x: "out", factor: 2 })]);
    check(steps, #{ expect: #{ out: 6 * iota(U32, 100) + 3 } });
});

test("a step needs its buffers, in their own shapes", || {
    refused("given no value", || check(sequence([tripled(), launch(scaling(), #{ x: "missing", factor: 2 })])));
    let shorter = kernel("shorter", || { inout("out", U32, 99); });
    refused("99 elements", || check(sequence([tripled(), launch(shorter)])));
});

matrix("ranges compare just their own elements", #{ wrong: [0, 1, 3, 4, 98, 99] }, |c| {
    let ranges = #{ out: [[4, 8], [8, 8], [396, 4]] };
    let compare = || check(tripled(), #{ expect: #{ out: answer(c.wrong) }, ranges: ranges });
    if c.wrong in [1, 3, 99] { expect_finding("mismatch", compare); } else { compare.call(); }
});

test("a range lies within its buffer, on whole elements", || for range in [[396, 8], [400, 4], [2, 4], [0, 3]] {
    expect_finding("script", || check(tripled(), #{ ranges: #{ out: [range] } }));
});

/// The same as `scaling`, by repeated addition, and off by one at `wrong`.
fn by_addition(wrong) {
    kernel("by addition", #{ workgroup: 100 }, || {
        let x = input("x", U32, 100);
        let out = output("out", U32, 100);
        let sum = select(gid() == wrong, 0, 1);
        each(0..param("factor", U32), |_term| { sum += x[gid()]; });
        out[gid()] = sum;
    })
}

test("an oracle is a kernel or a launch", || {
    check(tripled(), #{ oracle: by_addition(100) });
    expect_finding("mismatch", || check(tripled(), #{ oracle: by_addition(99) }));
    check(tripled(), #{ oracle: launch(by_addition(100), #{ x: iota(U32, 100), factor: 3 }) });
    let other_factor = launch(by_addition(100), #{ x: iota(U32, 100), factor: 4 });
    expect_finding("mismatch", || check(tripled(), #{ oracle: other_factor }));
});

test("an oracle may be written for the grid of the launch", || {
    let by_group = |bias| kernel("by group", #{ workgroup: 8 }, || {
        let out = output("out", U32, 4);
        when(lid() == 0, || { out[group_id()] = group_id() + bias; });
    });
    let counting = kernel("count", #{ workgroup: 8 }, || {
        let count = inout("count", U32, 1);
        when(gid() < 30, || { atomic_add(count, 0, 1); });
    });
    let run = launch(by_group.call(0), #{}, #{ grid: 4 });
    expect_finding("uncompared", || check(run, #{ oracle: by_group.call(0) }));
    expect_finding("mismatch", || check(run, #{ oracle: by_group.call(1) }));
    check(launch(counting, #{ count: [0] }, #{ grid: 4 }), #{ oracle: counting, expect: #{ count: [30] } });
});

test("an oracle does not follow a launch of too few workgroups", || {
    let filling = kernel("fill", #{ workgroup: 8 }, || {
        let out = inout("out", U32, 16);
        out[gid()] = 1;
    });
    expect_finding("mismatch", || check(launch(filling, #{ out: zeros(U32, 16) }, #{ grid: 1 }), #{ oracle: filling }));
});

test("a sample takes in the first and the last workgroup", || {
    check(tripled(), #{ sample: 3, expect: #{ out: answer(-1) } });
    for wrong in [0, 99] {
        expect_finding("mismatch", || check(tripled(), #{ sample: 3, expect: #{ out: answer(wrong) } }));
    }
});

test("a sample misses no element that its workgroups should have written", || {
    let numbering = |stored| kernel("number", #{ workgroup: 10 }, || {
        let out = output("out", U32, 100);
        when(lid() < stored, || { out[gid()] = gid(); });
    });
    let standards = [#{ sample: 3, oracle: numbering.call(10) }, #{ sample: 3, expect: #{ out: iota(U32, 100) } }];
    expect_finding("uncompared", || check(launch(numbering.call(10)), standards[0]));
    check(launch(numbering.call(10)), standards[1]);
    expect_finding("unwritten", || check(launch(numbering.call(9)), standards[0]));
    expect_finding("unwritten", || check(launch(numbering.call(2)), standards[1]));
});

test("workgroups that depend on each other cannot be sampled", || {
    let k = kernel("count", #{ workgroup: 1 }, || atomic_add(inout("count", U32, 1), 0, 1));
    refused("depend on each other", || check(launch(k, #{ count: [0] }, #{ grid: 9 }), #{ sample: 2 }));
});

test("resident buffers keep what each launch leaves", || {
    let device = resident();
    let k = scaling();
    let pair = [device.upload(iota(U32, 100)), device.allocate(U32, 100)];
    for round in 0..3 { device.dispatch(k, #{ x: pair[round % 2], out: pair[1 - round % 2], factor: 2 }); }
    assert_eq(device.read(pair[1]), 8 * iota(U32, 100) + 7);
    device.upload(pair[1], tensor(U32, [1000, 1001]), 8);
    assert_eq(device.read(pair[1], [[396, 4], [4, 16], [8, 4], [0, 0]]), [[799], [15, 1000, 1001, 39], [1000], []]);
});

test("misusing a resident buffer is an error", || {
    let device = resident();
    let kept = device.upload(iota(U32, 100));
    let freed = device.upload(iota(U32, 100));
    device.free(freed);
    refused("freed", || device.read(freed));
    refused("freed", || device.free(freed));
    refused("freed", || device.upload(freed, iota(U32, 100)));
    refused("freed", || device.dispatch(scaling(), #{ x: kept, out: freed, factor: 1 }));
    refused("400", || device.read(kept, [[396, 8]]));
    refused("400", || device.upload(kept, iota(U32, 100), 4));
    refused("holds u32", || device.upload(kept, iota(F32, 100)));
    refused("another", || resident().read(kept));
    refused("no resident buffer", || device.dispatch(scaling(), #{ x: kept, factor: 1 }));
    assert_eq(device.read(kept), iota(U32, 100));
});

test("a resident buffer starts with nothing in it", || {
    let device = resident();
    let pair = [device.allocate(U32, 100), device.allocate(U32, 100)];
    expect_finding("unwritten", || device.read(pair[0]));
    expect_finding("uninitialized", || device.dispatch(scaling(), #{ x: pair[0], out: pair[1], factor: 1 }));
});
