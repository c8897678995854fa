// Every thread needs what the last workgroup computes, so all must wait for it at a grid barrier.

/// Workgroup `b` adds 1 to its part of `scratch` `rounds(b)` times; then everyone reads the very last element.
fn relay(blocks, rounds, waits) {
    let n = 256 * blocks;
    let k = kernel("relay", #{ workgroup: 256 }, || {
        let given = input("input", U32, n);
        let scratch = inout("scratch", U32, n);
        let out = output("out", U32, n);
        let i = gid();
        each(0..rounds.call(group_id()), |_round| { scratch[i] += 1; });
        if waits { grid_barrier(); }
        out[i] = scratch[n - 1] + given[i];
    });
    launch(k, #{ input: iota(U32, n), scratch: iota(U32, n) })
}

matrix("grid sync", #{ blocks: [2, 4, 7, 512] }, |c| {
    let n = 256 * c.blocks;
    let last = n - 1 + 2 * (c.blocks - 1);
    let out = iota(U32, last + n)[last..last + n];
    let got = check(relay(c.blocks, |block| 2 * block, true), #{ expect: #{ out: out } });
    let stated = #{ "4": 1029, "512": 132093 };
    if `${c.blocks}` in stated { assert_eq(got.out[0], stated[`${c.blocks}`]); }
});

// With equal work a GPU often gives the right answer all the same.
matrix("without the barrier it is a race", #{
    blocks: [4, 512], work: ["skewed", "equal"], path: ["reference", "emulator"],
}, |c| {
    let rounds = if c.work == "skewed" { |block| 2 * (block % 4) } else { |_block| 2 };
    let finding = expect_finding("race", || dispatch(relay(c.blocks, rounds, false), c.path));
    assert(finding.message.contains(`scratch[${256 * c.blocks - 1}]`), finding.message);
});
