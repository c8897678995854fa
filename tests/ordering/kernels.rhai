fn kernel_of(name, faulty) { cuda("kernels.cu", name, #{ defines: #{ FAULTY: faulty } }) }

// The faulty kernel's first finding must be of `kind` and hold each text of `says`. Its twin must pass with `checked`.
fn judge(name, given, launched, checked, kind, says) {
    finds(launch(kernel_of(name, true), given, launched), checked, kind, says);
    check(launch(kernel_of(name, false), given, launched), checked);
}

fn finds(run, checked, kind, says) {
    checked.paths = ["emulator"];
    let finding = expect_finding(kind, || check(run, checked));
    for part in says { assert(`${finding.message}${finding.fix}`.contains(part), `${finding.message} ${finding.fix}`); }
}

matrix("a result that depends on who comes first", #{ grid: [1, 2] }, |c| judge(
    "first_match", #{ x: tabulate(I32, 64, |i| if i % 32 == 5 { 1 } else { 0 }), found: [999, 0] },
    #{ grid: c.grid, workgroup: 64 / c.grid }, #{ expect: #{ found: [5, 1] } },
    "mismatch", ["in schedule 2", "from the last to the first", "`unordered`"]
));

test("an update that is lost only if workgroups interleave", || judge(
    "count_by_load_and_store", #{ count: [0] }, #{ grid: 5, workgroup: 1 }, #{ expect: #{ count: [5] } },
    "mismatch", ["in schedule 3", "seed"]
));

test("a scripted kernel whose results come in any order", || {
    let run = launch(kernel("tickets", #{ workgroup: 64 }, || {
        let out = output("out", U32, 64);
        out[atomic_add(inout("count", U32, 1), 0, 1)] = gid();
    }), #{ count: [0] }, #{ grid: 1 });
    finds(run, #{}, "mismatch", ["in schedule 2", "and schedule 1"]);
    check(run, #{ unordered: ["out"] });
});

// Each of an H100's 132 multiprocessors has shared memory for two of these.
test("workgroups that wait for more than fit", || {
    let run = |name, grid| launch(kernel_of(name, false), #{ arrived: [0] }, #{ grid: grid, workgroup: 32, shared_bytes: 100000 });
    let says = ["change to `arrived[0]`, which holds 264", "H100 holds 264", "1 of the 265 never start"];
    finds(run.call("all_wait", 265), #{}, "deadlock", says);
    check(run.call("all_wait", 264), #{ expect: #{ arrived: [264] } });
    check(run.call("wait_in_a_chain", 300), #{ expect: #{ arrived: [300] } });
});

test("an mbarrier that lacks an arrival", || judge(
    "too_few_arrive", #{ y: empty(I32, 64) }, #{ workgroup: 64 }, #{ expect: #{ y: full(I32, 64, 1) } },
    "deadlock", ["thread 0 of workgroup 0 waits for the mbarrier at `meeting[0]`", "lacks 1"]
));

test("a wait with a time limit is no deadlock", || judge(
    "wait_for_a_while", #{ flag: [0], y: empty(I32, 1) }, #{ workgroup: 1 }, #{ expect: #{ y: [1], flag: [0] } },
    "timeout", ["no thread can go on", "`flag[0]`"]
));

test("a scripted wait that nothing ends", || {
    let run = |start| launch(kernel("waits", #{ workgroup: 1 }, || {
        let flag = inout("flag", U32, 1);
        repeat_while(|| atomic_load(flag, 0) == 0, || {});
    }), #{ flag: [start] });
    for path in ["reference", "emulator"] { expect_finding("deadlock", || dispatch(run.call(0), path)); }
    check(run.call(1));
});

test("a workgroup that skips grid.sync", || judge(
    "skips_the_grid_barrier", #{ y: empty(I32, 3) }, #{ grid: 3, workgroup: 32 }, #{ expect: #{ y: [1, 1, 1] } },
    "barrier-divergence", ["only 2 of the 3 workgroups"]
));

// 7 runs into the padding after the array, and 9 into the next array.
matrix("an index past a local array", #{ n: [7, 9], flags: [[], ["-G"]] }, |c| {
    let k = cuda("kernels.cu", "two_arrays", #{ workgroup: 16, defines: #{ FAULTY: false }, flags: c.flags });
    let run = |n| launch(k, #{ x: iota(I32, 16), y: empty(I32, 16), n: n });
    finds(run.call(c.n), #{}, "out-of-bounds", ["`first[6]`", "has 24 bytes", "declare the array large enough"]);
    check(run.call(6), #{ expect: #{ y: iota(I32, 16) % 6 + 1 + iota(I32, 16) % 8 } });
});

test("the sine's own array is not taken for the kernel's", || {
    let given = #{ x: iota(F32, 6), y: empty(F32, 1) };
    check(launch(kernel_of("array_beside_a_sine", false), given, #{ workgroup: 1 }), #{ expect: #{ y: [1] } });
});

test("an index that overflows 32 bits", || judge(
    "row_ends", #{ x: constant(U8, [5000, 500000], 9), y: empty(I32, 5000), width: 500000 }, #{ grid: 5000, workgroup: 1 },
    #{ expect: #{ y: full(I32, 5000, 9) }, sample: 4 }, "out-of-bounds", ["a 32-bit index has overflowed"]
));

matrix("a constant of each size", #{ type: [U8, F16, F32, I64] }, |c| {
    let k = kernel("ends", #{ workgroup: 3 }, || {
        let x = input("x", c.type, 1001);
        let y = output("y", c.type, 3);
        y[gid()] = x[500 * gid()];
    });
    check(launch(k, #{ x: constant(c.type, 1001, 7) }), #{ expect: #{ y: [7, 7, 7] } });
    let writes = kernel("writes", #{ workgroup: 1 }, || { let x = inout("x", c.type, 1); x[0] = 1; });
    assert(expect_finding("script", || check(launch(writes, #{ x: constant(c.type, 1, 7) }))).message.contains("may be written"));
});

test("an unsigned index below zero", || judge(
    "left_neighbour", #{ x: full(I32, 8, 0), y: empty(I32, 8) }, #{ workgroup: 8 }, #{ expect: #{ y: zeros(I32, 8) } },
    "out-of-bounds", ["gone below zero and wrapped"]
));

test("dynamic shared memory that is not given", || {
    let run = |bytes| launch(kernel_of("staged", false), #{ y: empty(I32, 32) }, #{ workgroup: 32, shared_bytes: bytes });
    finds(run.call(0), #{}, "out-of-bounds", ["no dynamic shared memory", "the option `shared_bytes`"]);
    finds(run.call(32), #{}, "out-of-bounds", ["more `shared_bytes`"]);
    check(run.call(128), #{ expect: #{ y: 31 - iota(I32, 32) } });
});

matrix("spare threads that load what others store", #{ n: [1, 100] }, |c| judge(
    "doubled_in_place", #{ y: full(I32, c.n + 1, 3), n: c.n }, #{ workgroup: 1024, grid: 1 },
    #{ expect: #{ y: tabulate(I32, c.n + 1, |i| if i < c.n { 6 } else { 3 }) } }, "race", ["`y[0]`"]
));

test("volatile data beside a ticket", || judge(
    "volatile_maximum_beside_a_ticket", #{ x: iota(I32, 32), y: empty(I32, 1), done: [0] }, #{ workgroup: 32, grid: 2 },
    #{ expect: #{ y: [31], done: [2] } }, "race", ["`s[", "lockstep"]
));

matrix("one thread's ticket for all", #{ name: ["told_by_a_shuffle", "fence_before_the_barrier"] }, |c| judge(
    c.name, #{ data: empty(I32, 64), done: [0], y: empty(I32, 32) }, #{ workgroup: 32, grid: 2 },
    #{ expect: #{ y: 2 * iota(I32, 32) + 32, done: [2] }, scratch: ["data"] }, "race", ["`data["]
));

test("shared memory is counted in units of 128 bytes", || {
    check(launch(kernel_of("shared_bytes_in_all", false), #{ y: empty(I32, 1) }, #{ workgroup: 1 }), #{ expect: #{ y: [128] } });
});

test("a volatile counter with a bound", || judge(
    "bounded_count", #{ count: [0] }, #{ grid: 2, workgroup: 64 }, #{ expect: #{ count: [128] } }, "race", ["`count[0]`"]
));

test("a volatile variable in place of a barrier", || judge(
    "told_through_a_volatile", #{ x: [1], y: zeros(I32, 64) }, #{ workgroup: 64 }, #{ expect: #{ y: full(I32, 64, 1) } }, "race", ["is_set"]
));

test("a flag that is cleared while others read it", || judge(
    "until_nothing_changes", #{ y: empty(I32, 64) }, #{ workgroup: 64 }, #{ expect: #{ y: zeros(I32, 64) } }, "race", ["changed"]
));

test("a wait that sleeps", || judge(
    "in_turn", #{ place: [0, 1, 2, 3], turn: [0], y: [0] }, #{ grid: 4, workgroup: 1 }, #{ expect: #{ y: [4], turn: [4] } },
    "race", ["`y[0]`", "`__threadfence()` before"]
));

test("a wait for one writer of two", || judge(
    "waits_for_too_few", #{ data: [0, 0], done: [0], y: [0] }, #{ grid: 3, workgroup: 1 },
    #{ expect: #{ y: [2], done: [2], data: [1, 1] } }, "race", ["`data["]
));

test("a lock that many threads want", || judge(
    "contended_lock", #{ lock: [0], y: [0] }, #{ grid: 4, workgroup: 32 }, #{ expect: #{ y: [128], lock: [0] } },
    "race", ["`y[0]`", "`__threadfence()` before"]
));

test("two reductions over a tile of two warps", || {
    check(launch(kernel_of("two_reductions", false), #{ y: empty(I32, 64) }, #{ workgroup: 64 }), #{ expect: #{ y: full(I32, 64, 2016 + 63) } });
});
