// Positions in three dimensions, shared and local arrays, barriers, packing and the device assertion.
import "std/types" as types;

const SHAPES = #{ flat: [[5, 1, 1], [3, 1, 1]], plane: [[16, 3, 1], [1, 4, 1]], solid: [[3, 5, 7], [4, 3, 2]] };

matrix("positions", #{ shape: SHAPES.keys(), axis: [0, 1, 2] }, |c| {
    let size = SHAPES[c.shape][0];
    let grid = SHAPES[c.shape][1];
    let extent = size.map(|threads, axis| threads * grid[axis]);
    let n = extent[0] * extent[1] * extent[2];
    let k = kernel("positions", #{ workgroup: size }, || {
        let at = gid() + extent[0] * (gid(1) + extent[1] * gid(2));
        for name in ["gid", "lid", "group_id", "group_size", "group_count"] {
            let out = output(name, U32, n);
            out[at] = Fn(name).call(c.axis);
        }
        let lanes = output("lane_id", U32, n);
        lanes[at] = lane_id();
    });
    let along = |at, axis| at / [1, extent[0], extent[0] * extent[1]][axis] % extent[axis];
    let within = |at, axis| along.call(at, axis) % size[axis];
    check(launch(k, #{}, #{ grid: grid }), #{ expect: #{
        gid: tabulate(U32, n, |at| along.call(at, c.axis)),
        lid: tabulate(U32, n, |at| within.call(at, c.axis)),
        group_id: tabulate(U32, n, |at| along.call(at, c.axis) / size[c.axis]),
        group_size: full(U32, n, size[c.axis]),
        group_count: full(U32, n, grid[c.axis]),
        lane_id: tabulate(U32, n, |at| {
            (within.call(at, 0) + size[0] * (within.call(at, 1) + size[1] * within.call(at, 2))) % 32
        }),
    } });
});

matrix("a grid of any size strides over the data", #{ grid: [1, 3, 40] }, |c| {
    let k = kernel("stride", #{ workgroup: 33 }, || {
        let owner = output("owner", U32, 500);
        each(gid()..500, group_size() * group_count(), |i| { owner[i] = group_id(); });
    });
    check(launch(k, #{}, #{ grid: c.grid }), #{ expect: #{ owner: tabulate(U32, 500, |i| i / 33 % c.grid) } });
});

matrix("shared and local arrays hold every type", #{ type: types::ALL }, |c| {
    let x = corpus::patterns(c.type, 3 * 70);
    let k = kernel("shift", #{ workgroup: 35 }, || {
        let given = input("x", c.type, x.len());
        let out = output("out", c.type, x.len());
        let staged = shared_array(c.type, 3 * 35);
        let own = local_array(c.type, 3);
        each(0..3, |j| { own[(lid() + j) % 3] = given[3 * gid() + j]; });
        each(0..3, |j| { staged[3 * lid() + j] = own[(lid() + 2 - j) % 3]; });
        barrier();
        each(0..3, |j| { out[3 * gid() + j] = staged[3 * (34 - lid()) + j]; });
    });
    let order = iota(U32, x.len()).to_array().map(|i| i / 105 * 105 + 104 - i % 105);
    let want = take(x, order);
    check(launch(k, #{ x: x }, #{ grid: 2 }), #{ expect: #{ out: want } });
});

test("each thread sorts a local array", || {
    let x = random(I32, 9 * 50, -99, 99);
    let k = kernel("sort", #{ workgroup: 50 }, || {
        let rows = inout("rows", I32, x.len());
        let own = local_array(I32, 9);
        each(0..9, |next| {
            let item = rows[9 * gid() + next];
            let at = next;
            repeat_while(|| when(at > 0, || own[at - 1] > item, || false), || { own[at] = own[at - 1]; at -= 1; });
            own[at] = item;
        });
        each(0..9, |j| { rows[9 * gid() + j] = own[j]; });
    });
    let want = sorted(x.reshape([50, 9]));
    check(launch(k, #{ rows: x }, #{ grid: 1 }), #{ expect: #{ rows: want } });
});

matrix("a tree of barriers", #{ size: [2, 32, 256, 1024], loop_in: ["script", "kernel"] }, |c| {
    let x = random(U32, 3 * c.size, 0, 1000);
    let k = kernel("tree", #{ workgroup: c.size }, || {
        let given = input("x", U32, x.len());
        let out = output("out", U32, 3);
        let sums = shared_array(U32, c.size);
        sums[lid()] = given[gid()];
        let halve = |apart| { barrier(); when(lid() < apart, || { sums[lid()] += sums[lid() + apart]; }); };
        if c.loop_in == "script" {
            let apart = c.size / 2;
            while apart > 0 { halve.call(apart); apart /= 2; }
        } else {
            let apart = group_size() / 2;
            repeat_while(|| apart > 0, || { halve.call(apart); apart /= 2; });
        }
        when(lid() == 0, || { out[group_id()] = sums[0]; });
    });
    let want = sum(x.reshape([3, c.size]), #{ axis: -1 });
    check(launch(k, #{ x: x }, #{ grid: 3 }), #{ expect: #{ out: want } });
});

test("a transpose through a padded tile", || {
    let k = kernel("transpose", #{ workgroup: [8, 8] }, || {
        let x = input("x", U16, 13 * 21);
        let out = output("out", U16, 21 * 13);
        let staged = shared_array(U16, 8 * 9);
        when(gid(1) < 13 & gid(0) < 21, || { staged[lid(1) * 9 + lid(0)] = x[gid(1) * 21 + gid(0)]; });
        barrier();
        let row = 8 * group_id(0) + lid(1);
        let column = 8 * group_id(1) + lid(0);
        when(row < 21 & column < 13, || { out[row * 13 + column] = staged[lid(0) * 9 + lid(1)]; });
    });
    let want = iota(U16, [13, 21]).transpose();
    check(launch(k, #{ x: iota(U16, 273) }, #{ grid: [3, 2] }), #{ expect: #{ out: want } });
});

matrix("an index of any integer type", #{ type: types::INTEGERS }, |c| {
    let k = kernel("gather", #{ workgroup: 3 }, || {
        let out = output("out", U64, 3);
        out[cast(gid(), c.type)] = input("x", U64, 128)[input("at", c.type, 3)[gid()]];
    });
    check(launch(k, #{ x: iota(U64, 128) + 1000, at: [127, 0, 64] }), #{ expect: #{ out: [1127, 1000, 1064] } });
});

matrix("grid barriers in a loop", #{ shape: ["single", "line", "solid"] }, |c| {
    let grid = #{ single: [1, 1, 1], line: [9, 1, 1], solid: [2, 3, 2] }[c.shape];
    let n = 24 * grid[0] * grid[1] * grid[2];
    let k = kernel("rotate", #{ workgroup: [8, 3] }, || {
        let ring = inout("ring", U32, n);
        let i = lid(0) + 8 * lid(1) + 24 * (group_id(0) + grid[0] * (group_id(1) + grid[1] * group_id(2)));
        each(0..5, |_round| {
            let taken = ring[(i + 31) % n];
            grid_barrier();
            ring[i] = taken;
            grid_barrier();
        });
    });
    let turn = launch(k, #{}, #{ grid: grid });
    let twice = sequence([launch(k, #{ ring: iota(U32, n) }, #{ grid: grid }), turn]);
    check(twice, #{ expect: #{ ring: tabulate(U32, n, |i| (i + 310) % n) } });
});

test("a grid that cannot be resident cannot meet", || {
    let k = kernel("meet", #{ workgroup: 256 }, || { let out = output("out", U32, 1); grid_barrier(); out[0] = 1; });
    let finding = expect_finding("script", || check(launch(k, #{}, #{ grid: 100000 })));
    assert(finding.message.contains("resident"), finding.message);
});

test("packing", || {
    assert_eq(tensor(BOOL, [true, false]).view(U8), [1, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq(tensor(U16, [0x0102, 0x0304, 0x0506]).view(U8), [2, 1, 4, 3, 6, 5]);
    assert_eq(pack_bytes("abcde"), [0x64636261, 0x65]);
    assert_eq(pack_nodes([0, 31, 33], 65), [0x80000001, 2, 0]);
    assert_eq(pack_nodes([], 0), [0]);
    let words = from_bits(BOOL, [0, 1, 2, 0x80000000]);
    assert_eq(check(elementwise(|truth| truth, [words])).out.view(U32), [0, 1, 1, 1]);
});

test("a device assertion", || {
    let halved = |x| elementwise(|v| { when(v < 100, || assert(v % 2 == 0, "it is 50% \"odd\"")); v / 2 }, [x]);
    check(halved.call(tensor(U32, [0, 8, 101])), #{ expect: #{ out: [0, 4, 50] } });
    expect_finding("assertion", || dispatch(halved.call(tensor(U32, [99])), "emulator"));
    let odd = halved.call(tensor(U32, [0, 8, 7]));
    for path in ["reference", "emulator"] {
        let finding = expect_finding("assertion", || dispatch(odd, path));
        for part in ["it is 50% \"odd\"", "thread 2 "] { assert(finding.message.contains(part), finding.message); }
    }
    if has_gpu() { for path in ["direct", "compiled"] { expect_finding("assertion", || dispatch(odd, path)); } }
});
