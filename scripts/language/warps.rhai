// Shuffles, ballots and reductions: in whole warps, in short ones, and among the lanes that took a branch.
import "std/types" as types;

fn over(x, workgroup, body) { elementwise(body, [x], #{ workgroup: workgroup }) }

/// The indices in the warp of `i` for which `takes_part` holds.
fn warp_of(i, workgroup, takes_part) {
    let first = i - i % workgroup % 32;
    let members = [];
    for other in first..min(first + 32, i - i % workgroup + workgroup) {
        if takes_part.call(other) { members.push(other); }
    }
    members
}

// The lane that each shuffle reads. A count is taken modulo 32, and past the warp's end a lane keeps its own value.
const SOURCES = #{
    shuffle: |_lane, by| by,
    shuffle_up: |lane, by| if lane >= by { lane - by } else { lane },
    shuffle_down: |lane, by| if lane + by < 32 { lane + by } else { lane },
    shuffle_xor: |lane, by| lane ^ by,
};

matrix("a shuffle", #{ op: SOURCES.keys(), by: [0, 1, 31, 37, "lane"] }, |c| {
    let amount = |i| if type_of(c.by) == "string" { 7 * i + 3 } else { c.by };
    let want = tabulate(U32, 128, |i| i - i % 32 + call(SOURCES[c.op], i % 32, amount.call(i) % 32));
    check(over(iota(U32, 128), 64, |i| Fn(c.op).call(i, amount.call(i))), #{ expect: #{ out: want } });
});

matrix("a shuffle moves every type", #{ op: SOURCES.keys(), type: types::ALL }, |c| {
    let x = corpus::patterns(c.type, 64);
    let sources = iota(U32, 64).to_array().map(|i| i - i % 32 + call(SOURCES[c.op], i % 32, 5));
    let want = take(x, sources);
    check(over(x, 64, |v| Fn(c.op).call(v, 5)), #{ expect: #{ out: want } });
});

test("shuffles on both sides of a branch, in a short warp", || {
    let run = over(iota(U32, 88), 44, |i| when(i % 2 == 0, || shuffle_xor(i, 2), || shuffle(i, 3)));
    let want = tabulate(U32, 88, |i| if i % 2 == 0 { i - i % 44 + ((i % 44) ^ 2) } else { i - i % 44 % 32 + 3 });
    check(run, #{ expect: #{ out: want } });
});

const BRANCHES = #{ all: |i| i >= 0, thirds: |i| i % 3 == 1, one: |i| i % 32 == 21, upper: |i| i % 32 > 12 };
const FOLDS = #{
    warp_sum: |a, b| a + b, warp_product: |a, b| wrapping_mul(a, b), warp_min: |a, b| min(a, b),
    warp_max: |a, b| max(a, b), warp_and: |a, b| a & b, warp_or: |a, b| a | b, warp_xor: |a, b| a ^ b,
};

fn check_reduction(op, x, workgroup, branch) {
    let takes_part = global::BRANCHES[branch];
    let fold = global::FOLDS[op];
    let want = tabulate(x.element_type(), x.len(), |i| if takes_part.call(i) {
        let values = warp_of(i, workgroup, takes_part).map(|other| x[other]);
        let first = values.shift();
        values.reduce(fold, first)
    } else { x[i] });
    let run = over(x, workgroup, |v| when(takes_part.call(gid()), || Fn(op).call(v), || v));
    check(run, #{ expect: #{ out: want } });
}

matrix("a reduction", #{ op: FOLDS.keys(), workgroup: [64, 43], branch: BRANCHES.keys() }, |c| {
    let x = random(I64, 64, -(1 << 40), 1 << 40).map(I64, |v| if c.op == "warp_product" { v | 1 } else { v });
    check_reduction(c.op, x[0..c.workgroup], c.workgroup, c.branch);
});

// Sums of up to 32 numbers below 4 are exact in every type.
matrix("a reduction in every type", #{ op: ["warp_sum", "warp_min", "warp_max"], type: types::NUMBERS }, |c| {
    check_reduction(c.op, random(U8, 37, 1, 4).cast(c.type), 37, "all");
});

matrix("a product in every type", #{ type: types::NUMBERS }, |c| {
    check_reduction("warp_product", tabulate(c.type, 37, |i| if i % 10 == 3 { 2 + i / 20 } else { 1 }), 37, "all");
});

// Each lane has the two lowest bits in common with the others, so that `warp_and` leaves some.
matrix("a reduction of bits in every type", #{ op: ["warp_and", "warp_or", "warp_xor"], type: types::INTEGERS }, |c| {
    check_reduction(c.op, tabulate(c.type, 37, |i| 1 + 4 * (i % 13 + 2)), 37, "all");
});

test("the parity of a warp", || {
    let run = over(tabulate(BOOL, 37, |i| i in [0, 9, 31, 33, 36]), 37, |v| warp_xor(v));
    check(run, #{ expect: #{ out: tabulate(BOOL, 37, |i| i < 32) } });
});

matrix("a float sum pairs the lanes 16 apart first", #{ workgroup: [32, 19] }, |c| {
    let x = tabulate(F32, c.workgroup, |i| if i == 0 { 1e9 } else if i == 16 { -1e9 } else if i == 1 { 1 } else { 0 });
    check(over(x, c.workgroup, |v| warp_sum(v)), #{ expect: #{ out: full(F32, c.workgroup, 1) } });
});

matrix("ballots and votes", #{ workgroup: [64, 43, 1], branch: BRANCHES.keys() }, |c| {
    let takes_part = BRANCHES[c.branch];
    let x = random(BOOL, 2 * c.workgroup, 0, 1);
    let run = over(x, c.workgroup, |v| when(takes_part.call(gid()), || {
        u64(ballot(v)) | (u64(warp_any(v)) << 32) | (u64(warp_all(v)) << 33)
    }, || 0));
    check(run, #{ expect: #{ out: tabulate(U64, x.len(), |i| {
        let voters = if takes_part.call(i) { warp_of(i, c.workgroup, takes_part) } else { [] };
        let ayes = voters.filter(|other| x[other]);
        let bits = ayes.reduce(|bits, other| bits + (1 << (other % c.workgroup % 32)), 0);
        if bits == 0 { 0 } else if ayes == voters { bits + (3 << 32) } else { bits + (1 << 32) }
    }) } });
});

matrix("lanes leave a loop one by one", #{ workgroup: [64, 43], by: ["bound", "break_if", "break_loop"] }, |c| {
    let x = random(U32, c.workgroup, 0, 6);
    let run = over(x, c.workgroup, |rounds| {
        let company = u32(0);
        each(0..2, |_twice| each(0..if c.by == "bound" { rounds } else { 9 }, |round| {
            if c.by == "break_if" { break_if(round == rounds); }
            if c.by == "break_loop" { when(round >= rounds, || when(ballot(true) != 0, || break_loop())); }
            company += warp_sum(u32(1));
        }));
        // Everyone is back together after the loop.
        company + 1000 * popcount(ballot(true))
    });
    check(run, #{ expect: #{ out: tabulate(U32, x.len(), |i| {
        warp_of(i, c.workgroup, |_other| true).reduce(|sum, other| sum + 2 * min(x[i], x[other]) + 1000, 0)
    }) } });
});

test("warps of a two-dimensional workgroup run along x first", || {
    let k = kernel("rows", #{ workgroup: [10, 5] }, || {
        let out = output("out", U32, 50);
        out[10 * lid(1) + lid(0)] = warp_sum(lid(1));
    });
    check(launch(k), #{ expect: #{ out: tabulate(U32, 50, |i| if i < 32 { 10 + 20 + 6 } else { 24 + 40 }) } });
});

// Small whole numbers, so that every sum is exact whatever the tensor cores round.
matrix("mma", #{ space: ["global", "shared"], stride: [16, 40] }, |c| {
    let len = 32 * c.stride;
    let data = #{ a: random(I8, len, -9, 9).cast(F16), b: random(I8, len, -9, 9).cast(F16), sum: iota(F32, len) };
    let k = kernel("mma", #{ workgroup: 64 }, || {
        let buffers = [inout("sum", F32, len), input("a", F16, len), input("b", F16, len)];
        let copy = |from, to| each(lid()..len, 64, |i| { to[i] = from[i]; });
        let staged = buffers;
        if c.space == "shared" {
            staged = buffers.map(|buffer| shared_array(buffer.element_type(), len));
            for (buffer, at) in buffers { copy.call(buffer, staged[at]); }
        }
        barrier();
        // Each warp has 16 rows of `sum` and of `a`, and both use the lower half of `b`.
        let own = lid() / 32 * 16 * c.stride;
        mma(tile(staged[0], own, c.stride), tile(staged[1], own, c.stride), tile(staged[2], len / 2, c.stride));
        barrier();
        if c.space == "shared" { copy.call(staged[0], buffers[0]); }
    });
    let want = tabulate(F32, len, |at| {
        let column = at % c.stride;
        let sum = at;
        if column < 16 { for l in 0..16 { sum += data.a[at - column + l] * data.b[(16 + l) * c.stride + column]; } }
        sum
    });
    check(launch(k, data, #{ grid: 1 }), #{ expect: #{ sum: want } });
});

// A loop that polls lets the lanes that have left it run ahead, which must not take them into its next round early.
test("a warp stays in step around a loop that polls", || {
    let k = kernel("rounds", #{ workgroup: 2 }, || {
        let cell = inout("cell", U32, 1);
        let out = output("out", U32, 2);
        let company = u32(0);
        each(0..5, |round| each(0..1 + 20 * lid(), |_inner| {
            company += warp_sum(round);
            when(atomic_load(cell, 0) == 7, || { company += 100; });
        }));
        out[lid()] = company;
    });
    check(launch(k, #{ cell: [7] }), #{ expect: #{ out: [2 * 10 + 5 * 100, 22 * 10 + 105 * 100] } });
});

// The second warp is at the next round's barrier while the first is still split.
test("a barrier waits for a warp that polls", || {
    let k = kernel("rounds", #{ workgroup: 34 }, || {
        let cell = inout("cell", U32, 1);
        let out = output("out", U32, 34);
        let company = u32(0);
        each(0..2, |_round| {
            barrier();
            each(0..select(lid() < 32, 12 + 12 * (lid() % 2), 1), |_inner| {
                company += warp_sum(atomic_load(cell, 0));
            });
        });
        out[lid()] = company;
    });
    let want = tabulate(U32, 34, |i| 2 * if i < 32 { 12 * 32 + 12 * 16 * (i % 2) } else { 2 });
    check(launch(k, #{ cell: [1] }), #{ expect: #{ out: want } });
});
