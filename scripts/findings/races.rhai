// Races, each beside the same kernel with the ordering that it lacks.
import "./twins" as twins;

// Thread 3 and one `other`, in workgroups of 64.
const PAIRS = #{
    "shared, one warp": #{ space: "shared", other: 5, groups: 1 },
    "shared, two warps": #{ space: "shared", other: 40, groups: 1 },
    "global, one warp": #{ space: "global", other: 5, groups: 1 },
    "global, two warps": #{ space: "global", other: 40, groups: 1 },
    "global, two workgroups": #{ space: "global", other: 135, groups: 3 },
};

// Two deeds on consecutive lines, and what each gives when they come in that order.
const DEEDS = #{
    "write, read": #{ start: || throw, gives: [1, 90],
        first: |cells| { cells[7] = 90; 1 },
        second: |cells| cells[7] },
    "read, write": #{ start: || throw, gives: [7, 1],
        first: |cells| cells[7],
        second: |cells| { cells[7] = 90; 1 } },
    "write, write": #{ start: || throw, gives: [1, 2],
        first: |cells| { cells[7] = 90; 1 },
        second: |cells| { cells[7] = 91; 2 } },
    "atomic, read": #{ start: || throw, gives: [7, 17],
        first: |cells| atomic_add(cells, 7, 10),
        second: |cells| cells[7] },
    "write, atomic": #{ start: || throw, gives: [1, 90],
        first: |cells| { cells[7] = 90; 1 },
        second: |cells| atomic_add(cells, 7, 10) },
};

matrix("two accesses to one cell", #{ pair: PAIRS.keys(), deeds: DEEDS.keys(), first: ["lower", "higher"] }, |c| {
    let pair = PAIRS[c.pair];
    let deeds = DEEDS[c.deeds];
    let by = if c.first == "lower" { [3, pair.other] } else { [pair.other, 3] };
    let says = ["cells[7]`"] + by.map(|thread_id| `thread ${thread_id % 64} of workgroup ${thread_id / 64}`);
    // NVRTC drops stores to a shared array that nothing reads.
    let hidden_from = if pair.space == "shared" && c.deeds == "write, write" { twins::COMPILED };
    twins::judge("race", #{ start: deeds.start, lines: [1, 2], says: says, hidden_from: hidden_from }, |fixed| {
        twins::probe(pair.space, 64, pair.groups, |cells, out| {
            let seen = when(gid() == by[0], || call(deeds.first, cells), || 0);
            if fixed && pair.groups == 1 { barrier(); } else if fixed { grid_barrier(); }
            out[gid()] = when(gid() == by[1], || call(deeds.second, cells), || seen);
        })
    }, |i| if i in by { deeds.gives[by.index_of(i)] } else { 0 });
});

matrix("one statement, several writers", #{ space: ["shared", "global"] }, |c| {
    twins::judge("race", #{ start: || throw, lines: [2, 2], says: ["cells[0]`", "thread 0 ", "thread 1 "] }, |fixed| {
        twins::probe(c.space, 64, 1, |cells, out| {
            cells[0] = if fixed { 9 } else { 9 + lid() };
            barrier();
            out[lid()] = cells[0];
        })
    }, |_i| 9);
});

// Every thread would store the same sum if they ran in lockstep.
matrix("a count without an atomic", #{ size: [2, 1] }, |c| {
    twins::judge("race", #{ start: || throw, lines: [2, 2], says: ["cells[0]`"] }, |fixed| {
        twins::probe("global", c.size, 2 / c.size, |cells, out| {
            if fixed { atomic_add(cells, 0, 1); } else { cells[0] += 1; }
            grid_barrier();
            out[gid()] = cells[0];
        })
    }, |_i| 2);
});

test("a barrier does not order workgroups", || {
    twins::judge("race", #{ start: || throw, lines: [2, 4], says: ["workgroup 0", "workgroup 1"] }, |fixed| {
        twins::probe("global", 32, 2, |cells, out| {
            cells[gid()] = 100 + gid();
            if fixed { grid_barrier(); } else { barrier(); }
            out[gid()] = cells[63 - gid()];
        })
    }, |i| 163 - i);
});

test("a shuffle does not order memory", || {
    twins::judge("race", #{ start: || throw, lines: [2, 5], says: ["cells["] }, |fixed| {
        twins::probe("shared", 32, 1, |cells, out| {
            cells[lid()] = 100 + lid();
            let partner = shuffle_xor(lid(), 1);
            if fixed { barrier(); }
            out[lid()] = cells[partner];
        })
    }, |i| 100 + (i ^ 1));
});

test("the last steps of a tree, inside one warp", || {
    twins::judge("race", #{ start: || throw, lines: [3, 3], says: ["cells["] }, |fixed| {
        twins::probe("shared", 64, 1, |cells, out| {
            for apart in [32, 16, 8, 4, 2, 1] {
                when(lid() < apart, || { cells[lid()] += cells[lid() + apart]; });
                if fixed || apart in [32, 1] { barrier(); }
            }
            out[lid()] = cells[0];
        })
    }, |_i| 2016);
});

test("a tile that is refilled while it is still being read", || {
    twins::judge("race", #{ start: || throw, lines: [4, 6], says: ["cells["] }, |fixed| {
        twins::probe("shared", 64, 1, |cells, out| {
            let sum = u32(0);
            each(1..4, |round| {
                cells[lid()] = round * lid();
                barrier();
                sum += cells[63 - lid()];
                if fixed { barrier(); }
            });
            out[lid()] = sum;
        })
    }, |i| 6 * (63 - i));
});

// The writer reads too, so a sanitizer that remembered one reader might see only the writer's own read.
matrix("a write after many reads", #{ space: ["shared", "global"], writer: [0, 5, 63] }, |c| {
    twins::judge("race", #{ start: || throw, lines: [2, 4], says: ["cells[7]`", `thread ${c.writer} `] }, |fixed| {
        twins::probe(c.space, 64, 1, |cells, out| {
            out[lid()] = cells[7];
            if fixed { barrier(); }
            when(lid() == c.writer, || { cells[7] += 1; });
        })
    }, |_i| 7);
});

test("writers of the same value still race with a reader", || {
    twins::judge("race", #{ start: || throw, lines: [2, 4], says: ["cells[0]`"] }, |fixed| {
        twins::probe("global", 64, 1, |cells, out| {
            when(lid() != 9, || { cells[0] = 5; });
            if fixed { barrier(); }
            out[lid()] = when(lid() == 9, || cells[0], || 5);
        })
    }, |_i| 5);
});

test("a flag that is raised before the data is ready", || {
    twins::judge("race", #{ start: || throw, lines: [4, 8], says: ["cells[1]`"] }, |fixed| {
        twins::probe("global", 1, 2, |cells, out| {
            when(gid() == 0, || {
                if !fixed { atomic_store(cells, 0, 1); }
                cells[1] = 50;
                if fixed { atomic_store(cells, 0, 1); }
            });
            repeat_while(|| atomic_load(cells, 0) == 0, || {});
            out[gid()] = cells[1];
        })
    }, |_i| 50);
});

matrix("a flag that is not waited for", #{ writer: [0, 1], size: [1, 2] }, |c| {
    twins::judge("race", #{ start: || throw, lines: [2, 4], says: ["cells[1]`"] }, |fixed| {
        twins::probe("global", c.size, 2 / c.size, |cells, out| {
            when(gid() == c.writer, || { cells[1] = 50; atomic_store(cells, 0, 1); });
            if fixed { repeat_while(|| atomic_load(cells, 0) == 0, || {}); } else { atomic_add(cells, 0, 0); }
            out[gid()] = cells[1];
        })
    }, |_i| 50);
});

// One workgroup after another would seem to be in order, each through the atomics of the one before.
test("atomics that nothing waits for are no lock", || {
    let charge = #{ start: || throw, lines: [4, 4], says: ["cells[1]`"], hidden_from: twins::EMULATED };
    twins::judge("race", charge, |fixed| {
        twins::probe("global", 1, 3, |cells, out| {
            let ticket = atomic_add(cells, 0, 1);
            if fixed { atomic_add(cells, 1, ticket); } else { cells[1] += ticket; }
            atomic_add(cells, 0, 0);
            grid_barrier();
            out[gid()] = cells[1];
        })
    }, |_i| 4);
});

test("a lock that is let go too soon", || {
    twins::judge("race", #{ start: || throw, lines: [4, 4], says: ["cells[1]`"] }, |fixed| {
        twins::probe("global", 2, 2, |cells, out| {
            repeat_while(|| atomic_cas(cells, 0, 0, 1) != 0, || {});
            if !fixed { atomic_store(cells, 0, 0); }
            cells[1] += 10;
            if fixed { atomic_store(cells, 0, 0); }
            grid_barrier();
            out[gid()] = cells[1];
        })
    }, |_i| 41);
});

test("a counter that is cleared in the launch that counts", || {
    twins::judge("race", #{ start: || throw, lines: [2, 4], says: ["cells[9]`"] }, |fixed| {
        twins::probe("global", 32, 3, |cells, out| {
            when(gid() == 0, || { cells[9] = 0; });
            if fixed { grid_barrier(); } else { barrier(); }
            atomic_add(cells, 9, 1);
            grid_barrier();
            out[gid()] = cells[9];
        })
    }, |_i| 96);
});

test("the last workgroup is told before the others have finished", || {
    twins::judge("race", #{ start: || throw, lines: [2, 6], says: ["cells["] }, |fixed| {
        twins::probe("global", 64, 2, |cells, out| {
            when(lid() == 40, || { cells[gid()] = 1000; });
            if fixed { barrier(); }
            when(lid() > 0 | group_id() > 0, || { out[gid()] = 2000; });
            when(lid() == 0, || when(atomic_add(cells, 0, 1) == 1, || {
                out[0] = cells[40] + cells[104];
            }));
        })
    }, |_i| 2000);
});

matrix("neighbours in one word do not race", #{ type: [U8, F16], space: ["shared", "global"] }, |c| {
    twins::judge("race", #{ start: || throw, lines: [4, 4], says: ["[0]`", "thread 0 ", "thread 1 "] }, |fixed| {
        launch(kernel("narrow", #{ workgroup: 33 }, || {
            let cells = if c.space == "shared" { shared_array(c.type, 33) } else { output("cells", c.type, 33) };
            let out = output("out", c.type, 33);
            cells[if fixed { lid() } else { lid() / 2 }] = cast(lid(), c.type);
            barrier();
            out[lid()] = cells[32 - lid()];
        }))
    }, |i| 32 - i);
});

matrix("one thread reads what all then store alike", #{ space: ["shared", "global"], reader: [0, 63] }, |c| {
    twins::judge("race", #{ start: || throw, lines: [3, 5], says: ["cells[0]"] }, |fixed| {
        twins::probe(c.space, 64, 1, |cells, out| {
            out[lid()] = 0;
            when(lid() == c.reader, || { out[lid()] = cells[0]; });
            if fixed { barrier(); }
            cells[0] = 1;
        })
    }, |_i| 0);
});

test("two warps add to one tile", || {
    twins::judge("race", #{ start: || throw, lines: [4, 4], says: ["out["] }, |fixed| {
        launch(kernel("tiles", #{ workgroup: 64 }, || {
            let ones = tile(input("ones", F16, 256), 0, 16);
            let out = inout("out", F32, 256);
            for warp in 0..2 { when(lid() / 32 == warp, || mma(tile(out, 0, 16), ones, ones)); if fixed { barrier(); } }
        }), #{ ones: full(F16, 256, 1), out: zeros(F32, 256) }, #{ grid: 1 })
    }, |_i| 32);
});

test("a step that reads the buffer it writes, under another name", || {
    twins::judge("race", #{ start: || throw, lines: [4, 4], says: ["out["] }, |fixed| {
        let fill = kernel("fill", #{ workgroup: 8 }, || { let x = output("x", U32, 8); x[gid()] = gid(); });
        let reverse = kernel("reverse", #{ workgroup: 8 }, || {
            let out = output("out", U32, 8);
            out[gid()] = input("x", U32, 8)[7 - gid()];
        });
        sequence([launch(fill), launch(reverse, if fixed { #{} } else { #{ out: "x" } })])
    }, |i| 7 - i);
});
