// Accesses out of bounds or out of line, reads of what nothing wrote, and outputs that nothing writes.
import "./twins" as twins;

test("the threads past the end of the data", || {
    twins::judge("out-of-bounds", #{ start: || throw, lines: [3], says: ["`out[100]`", "thread 36 of workgroup 1"] },
        |fixed| launch(kernel("tail", #{ workgroup: 64 }, || {
            let out = output("out", U32, 100);
            when(if fixed { gid() < 100 } else { gid() <= 100 }, || { out[gid()] = gid(); });
        })), |i| i);
});

matrix("one past the end", #{ space: ["shared", "global"], deed: ["read", "write", "atomic"] }, |c| {
    let charge = #{ start: || throw, says: ["cells[64]`", "thread 63 "] };
    twins::judge("out-of-bounds", charge + #{ lines: [#{ read: 5, write: 6, atomic: 7 }[c.deed]] }, |fixed| {
        twins::probe(c.space, 64, 1, |cells, out| {
            let next = if fixed { (lid() + 1) % 64 } else { lid() + 1 };
            out[lid()] = switch c.deed {
                "read" => cells[next],
                "write" => { cells[next] = (next + 1) % 64; barrier(); cells[lid()] }
                "atomic" => atomic_add(cells, next, 1),
            };
        })
    }, |i| (i + 1) % 64);
});

// A GPU would land in another array, or far away. In PTX the largest of these wrap around to a good address.
matrix("a wild index", #{ space: ["global", "shared", "local"], index: [-1, 8, 4096, 1 << 32, 1 << 62] }, |c| {
    let wraps = c.index >= if c.space == "global" { 1 << 62 } else { 1 << 30 };
    let charge = #{ start: || throw, lines: [8], says: ["thread 0 "], hidden_from: if wraps { twins::EMULATED } };
    twins::judge("out-of-bounds", charge, |fixed| launch(kernel("gather", #{ workgroup: 1 }, || {
        let arrays = ["before", "cells", "after"].map(|name| {
            if c.space == "global" { output(name, U32, 8) } else { Fn(c.space + "_array").call(U32, 8) }
        });
        let out = output("out", U32, 1);
        for array in arrays { each(0..8, |i| { array[i] = i; }); }
        let at = param("index", I64);
        out[0] = arrays[1][at];
    }), #{ index: if fixed { 7 } else { c.index } }, #{ grid: 1 }), |_i| 7);
});

test("select computes both of its sides", || {
    let charge = #{ start: || throw, lines: [3], says: ["thread 0 "], hidden_from: twins::COMPILED };
    twins::judge("out-of-bounds", charge, |fixed| {
        twins::probe("global", 32, 1, |cells, out| {
            let left = || cells[lid() - 1];
            out[lid()] = if fixed { when(lid() > 0, left, || 0) } else { select(lid() > 0, left.call(), 0) };
        })
    }, |i| max(i - 1, 0));
});

/// Adds a product of ones to the tile of `out` at `start`.
fn product_at(start) {
    launch(kernel("tiles", #{ workgroup: 32 }, || {
        let ones = tile(input("ones", F16, 256), 0, 16);
        mma(tile(inout("out", F32, 264), param("start", U32), 16), ones, ones);
    }), #{ ones: full(F16, 256, 1), out: zeros(F32, 264), start: start }, #{ grid: 1 })
}

// CUDA asks for 32 bytes, as the reference does. The emulator asks for the 16 that the hardware needs.
matrix("a tile in the wrong place", #{ start: [1, 2, 4, 16] }, |c| {
    let charge = #{ start: || throw, lines: [-6], says: [if c.start == 16 { "`out[264]`" } else { "thread 0 " }] };
    if c.start == 4 { charge.hidden_from = twins::EMULATED; }
    let kind = if c.start == 16 { "out-of-bounds" } else { "misaligned" };
    twins::judge(kind, charge, |fixed| product_at(if fixed { 8 } else { c.start }), |i| if i < 8 { 0 } else { 16 });
});

matrix("a cell that nothing has written", #{
    space: ["shared", "local", "output"], used_as: ["value", "index", "condition"],
}, |c| {
    twins::judge("uninitialized", #{ start: || throw, lines: [6], says: ["[4]`", "thread 0 "] }, |fixed| {
        launch(kernel("gap", #{ workgroup: 1 }, || {
            let cells = if c.space == "output" { output("cells", U32, 5) } else { Fn(c.space + "_array").call(U32, 5) };
            let out = inout("out", U32, 2);
            each(0..param("filled", U32), |i| { cells[i] = 1; });
            let last = param("last", U32);
            let read = cells[last];
            switch c.used_as {
                "value" => out[1] = read,
                "index" => out[read % 2] = 1,
                "condition" => when(read == 1, || { out[1] = 1; }),
            }
        }), #{ out: [0, 0], filled: if fixed { 5 } else { 4 }, last: 4 }, #{ grid: 1 })
    }, |i| i);
});

test("shared memory does not keep what an earlier workgroup left", || {
    twins::judge("uninitialized", #{ start: || throw, lines: [6], says: ["kept[1]`", "workgroup 1"] }, |fixed| {
        launch(kernel("stale", #{ workgroup: 32 }, || {
            let out = output("out", U32, 64);
            let kept = shared_array(U32, 32);
            when(group_id() == 0 | fixed, || { kept[lid()] = lid(); });
            barrier();
            out[gid()] = kept[lid() ^ 1];
        }))
    }, |i| (i % 32) ^ 1);
});

matrix("a counter that is never cleared", #{ space: ["shared", "output"] }, |c| {
    twins::judge("uninitialized", #{ start: || throw, lines: [6], says: ["[0]`"] }, |fixed| {
        launch(kernel("count", #{ workgroup: 32 }, || {
            let out = output("out", U32, 32);
            let count = if c.space == "shared" { shared_array(U32, 1) } else { output("count", U32, 1) };
            if fixed { count[0] = 0; }
            barrier();
            atomic_add(count, 0, 1);
            barrier();
            out[lid()] = count[0];
        }))
    }, |_i| 32);
});

test("a step reads what the step before it left out", || {
    twins::judge("uninitialized", #{ start: || throw, lines: [7], says: ["`middle[7]`", "thread 7 "] }, |fixed| {
        let fill = kernel("fill", #{ workgroup: 8 }, || {
            let middle = output("middle", U32, 8);
            when(gid() < 7 | fixed, || { middle[gid()] = gid(); });
        });
        let copy = kernel("copy", #{ workgroup: 8 }, || {
            let out = output("out", U32, 8);
            out[gid()] = input("middle", U32, 8)[gid()] + 1;
        });
        sequence([launch(fill), launch(copy)])
    }, |i| i + 1);
});

// The value that is left out is 0, which fresh memory often holds.
matrix("an output with a gap", #{ at: [0, 64, 99], type: [U8, BOOL, F64] }, |c| {
    twins::judge("unwritten", #{ start: || throw, lines: [2], says: [`out[${c.at}]`] }, |fixed| {
        launch(kernel("gap", #{ workgroup: 50 }, || {
            let out = output("out", c.type, 100);
            when(gid() != c.at | fixed, || { out[gid()] = cast(gid() != c.at, c.type); });
        }))
    }, |i| if c.type == BOOL { i != c.at } else if i == c.at { 0 } else { 1 });
});

test("a grid that is too small", || {
    twins::judge("unwritten", #{ start: || throw, lines: [1], says: ["out[96]"] }, |fixed| {
        let k = kernel("fill", #{ workgroup: 32 }, || { let out = output("out", U32, 128); out[gid()] = gid(); });
        launch(k, #{}, #{ grid: if fixed { 4 } else { 3 } })
    }, |i| i);
});
