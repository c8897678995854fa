// Every atomic in every type and space, and the protocols that are built from them.
const INTEGERS = [U32, I32, U64, I64];
const SPACES = ["global", "shared"];

/// A launch in which thread `i` applies `update` to cell `i % cells.len()`, in a buffer or in a shared array.
fn updating(space, cells, operands, update) {
    let type = cells.element_type();
    let n = operands.len();
    let k = kernel("update", #{ workgroup: n }, || {
        let buffer = inout("cells", type, cells.len());
        let given = input("operands", type, n);
        let target = if space == "shared" { shared_array(type, cells.len()) } else { buffer };
        let copy = |from, to| if space == "shared" { when(lid() < cells.len(), || { to[lid()] = from[lid()]; }); };
        copy.call(buffer, target);
        barrier();
        update.call(target, lid() % cells.len(), given[lid()]);
        barrier();
        copy.call(target, buffer);
    });
    launch(k, #{ cells: cells, operands: operands }, #{ grid: 1 })
}

// What each leaves in the cell, from ordinary operations.
const RESULTS = #{
    add: |a, b| a + b, sub: |a, b| a - b, min: |a, b| min(a, b), max: |a, b| max(a, b), exchange: |_a, b| b,
    and: |a, b| a & b, or: |a, b| a | b, xor: |a, b| a ^ b, nand: |a, b| !(a & b),
};

fn atomically(op, cells, at, operand) { Fn("atomic_" + op).call(cells, at, operand) }

fn check_alone(op, space, values) {
    let pairs = corpus::combinations(values, 2);
    let run = updating(space, pairs[0], pairs[1], |cells, at, operand| {
        let olds = output("olds", values.element_type(), cells.len());
        olds[at] = atomically(op, cells, at, operand);
    });
    check(run, #{ expect: #{ olds: pairs[0], cells: check(elementwise(global::RESULTS[op], pairs)).out } });
}

matrix("an integer atomic on its own cell", #{ op: RESULTS.keys(), type: INTEGERS, space: SPACES }, |c| {
    let top = if c.type in [U32, I32] { 31 } else { 63 };
    let all = if top == 31 { 0xffffffff } else { -1 };
    check_alone(c.op, c.space, from_bits(c.type, [0, 1, 0x5a5a, 1 << top, all ^ (1 << top), all, all - 6]));
});

matrix("a float atomic on its own cell", #{
    op: ["add", "sub", "min", "max", "exchange"], type: [F32, F64], space: SPACES,
}, |c| check_alone(c.op, c.space, tensor(c.type, [0.0, -0.0, 1.0, -1.0, 0.1, 3e38, INF, -INF, NAN])));

matrix("an f32 sum flushes subnormals in a buffer only", #{ space: SPACES }, |c| {
    let run = updating(c.space, from_bits(F32, [3]), from_bits(F32, [4]), |cells, at, v| atomic_add(cells, at, v));
    check(run, #{ expect: #{ cells: from_bits(F32, [if c.space == "global" { 0 } else { 7 }]) } });
});

matrix("compare and exchange, load and store", #{ type: INTEGERS, space: SPACES }, |c| {
    let run = updating(c.space, tensor(c.type, [5, 6, 7]), tensor(c.type, [5, 5, 7]), |cells, at, expected| {
        let seen = output("seen", c.type, 6);
        seen[at] = atomic_compare_exchange(cells, at, expected, 40);
        seen[3 + at] = atomic_load(cells, at);
        when(at == 2, || atomic_store(cells, at, 9));
    });
    check(run, #{ expect: #{ seen: [5, 6, 7, 40, 6, 40], cells: [40, 6, 9] } });
});

matrix("a float is loaded atomically", #{ type: [F32, F64], space: SPACES }, |c| {
    let cells = corpus::edges(c.type);
    let run = updating(c.space, cells, zeros(c.type, cells.len()), |cells, at, _operand| {
        let seen = output("seen", c.type, cells.len());
        seen[at] = atomic_load(cells, at);
    });
    check(run, #{ expect: #{ seen: cells, cells: cells } });
});

// The operands are whole and small, so floats give one answer in any order.
matrix("threads on few cells", #{ op: ["add", "sub", "min", "max"], type: [I32, I64, F32, F64], space: SPACES }, |c| {
    let operands = random(I16, 200, -999, 999).cast(c.type);
    let want = [3, 3, 3];
    for (operand, i) in operands { want[i % 3] = call(RESULTS[c.op], want[i % 3], operand); }
    let update = |cells, at, operand| atomically(c.op, cells, at, operand);
    check(updating(c.space, full(c.type, 3, 3), operands, update), #{ expect: #{ cells: want } });
});

matrix("threads on one cell, each with a bit of its own", #{ op: ["and", "or", "xor"], space: SPACES }, |c| {
    let bits = tabulate(U32, 20, |i| if c.op == "and" { 0xffffffff ^ (1 << i) } else { 1 << i });
    let run = updating(c.space, tensor(U32, [0x5a5a5a5a]), bits, |cells, at, bit| atomically(c.op, cells, at, bit));
    check(run, #{ expect: #{ cells: [#{ and: 0x5a500000, or: 0x5a5fffff, xor: 0x5a55a5a5 }[c.op]] } });
});

matrix("a product by compare and exchange", #{ space: SPACES }, |c| {
    let run = updating(c.space, full(U64, 2, 1), full(U64, 70, 3), |cells, at, factor| {
        let seen = atomic_load(cells, at);
        repeat_while(|| true, || {
            let was = atomic_cas(cells, at, seen, seen * factor);
            break_if(was == seen);
            seen = was;
        });
    });
    check(run, #{ expect: #{ cells: full(U64, 2, 3 ** 35) } });
});

test("slots claimed by an atomic come in any order", || {
    let x = concat([random(I32, 699, -50, 50), tensor(I32, [7])]);
    let kept = x.to_array().filter(|v| v > 0);
    let k = kernel("compact", #{ workgroup: 96 }, || {
        let given = input("x", I32, 700);
        let count = inout("count", U32, 1);
        let out = output("out", I32, kept.len());
        when(gid() < 700, || when(given[gid()] > 0, || { out[atomic_add(count, 0, 1)] = given[gid()]; }));
    });
    let run = launch(k, #{ x: x, count: [0] }, #{ grid: 8 });
    check(run, #{ expect: #{ out: kept, count: [kept.len()] }, unordered: ["out"] });
    // The same values, but not as many times each.
    let wrong = kept;
    wrong[wrong.index_of(|v| v != kept[0])] = kept[0];
    expect_finding("mismatch", || check(run, #{ expect: #{ out: wrong }, unordered: ["out"] }));
});

test("a float sum in any order", || {
    let x = random(F32, 1000, 0.5, 1.0);
    let k = kernel("sum", #{ workgroup: 100 }, || atomic_add(inout("sum", F32, 1), 0, input("x", F32, 1000)[gid()]));
    let run = launch(k, #{ x: x, sum: [0.0] }, #{ grid: 10 });
    // Each of 1000 additions is off by at most half an ULP of a sum below 1024, which is 2^-15.
    let bound = 1000.0 * 2.0 ** -15;
    check(run, #{ expect: #{ sum: [x.sum()] }, abs: bound });
    expect_finding("mismatch", || check(run, #{ expect: #{ sum: [x.sum() - x[0]] }, abs: bound }));
});

const LOCKS = #{
    "wait, then work": |lock, work| {
        repeat_while(|| atomic_cas(lock, 0, 0, 1) != 0, || {});
        work.call();
        atomic_store(lock, 0, 0);
    },
    "work inside the loop": |lock, work| {
        let done = bool(false);
        repeat_while(|| !done, || when(atomic_exchange(lock, 0, 1) == 0, || {
            work.call();
            atomic_exchange(lock, 0, 0);
            done = true;
        }));
    },
    "tickets": |lock, work| {
        let ticket = atomic_add(lock, 0, 1 << 16) >> 16;
        repeat_while(|| (atomic_load(lock, 0) & 0xffff) != ticket, || {});
        work.call();
        atomic_add(lock, 0, 1);
    },
};

matrix("a lock", #{ style: LOCKS.keys(), every: [1, 40] }, |c| {
    let k = kernel("locked", #{ workgroup: 40 }, || {
        let lock = inout("lock", U32, 1);
        let total = inout("total", U32, 1);
        when(gid() % c.every == 0, || call(LOCKS[c.style], lock, || { total[0] += gid() + 1; }));
    });
    let want = if c.every == 1 { 120 * 121 / 2 } else { 1 + 41 + 81 };
    check(launch(k, #{ lock: [0], total: [0] }, #{ grid: 3 }), #{ expect: #{ total: [want] } });
});

matrix("a value handed along by flags", #{ way: ["up", "down"], workgroup: [1, 20, 60] }, |c| {
    let k = kernel("chain", #{ workgroup: c.workgroup }, || {
        let ready = inout("ready", U32, 60);
        let out = output("out", U32, 60);
        let place = if c.way == "up" { gid() } else { 59 - gid() };
        let earlier = when(place > 0, || {
            repeat_while(|| atomic_load(ready, place - 1) == 0, || {});
            out[place - 1]
        }, || 0);
        out[place] = earlier + place + 1;
        atomic_store(ready, place, 1);
    });
    check(launch(k, #{ ready: zeros(U32, 60) }), #{ expect: #{ out: cumsum(iota(U32, 60) + 1) } });
});

test("the last workgroup to finish sums the others' results", || {
    let k = kernel("last", #{ workgroup: 48 }, || {
        let parts = output("parts", U32, 5 * 48);
        let finished = inout("finished", U32, 1);
        let out = output("out", U32, 48);
        let is_last = shared_array(BOOL, 1);
        parts[gid()] = gid();
        barrier();
        when(lid() == 0, || { is_last[0] = atomic_add(finished, 0, 1) == 4; });
        barrier();
        when(is_last[0], || {
            let sum = u32(0);
            each(0..5, |group| { sum += parts[48 * group + 47 - lid()]; });
            out[lid()] = sum;
        });
    });
    check(launch(k, #{ finished: [0] }), #{ expect: #{ out: tabulate(U32, 48, |i| 480 + 5 * (47 - i)) } });
});
