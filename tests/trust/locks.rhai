// Each of `GRID` workgroups adds to two of 61 counters, under a lock for each counter.
test("locks", || {
    let k = kernel("count", #{ workgroup: 32 }, || {
        let locks = inout("locks", U32, 61);
        let counts = inout("counts", U32, 61);
        when(lid() == 0, || each(0..2, |round| {
            let slot = ((group_id() * 2654435761 + round * 40503) >> 8) % 61;
            repeat_while(|| atomic_cas(locks, slot, 0, 1) != 0, || {});
            counts[slot] += 1;
            atomic_store(locks, slot, 0);
        }));
    });
    let out = check(launch(k, #{ locks: zeros(U32, 61), counts: zeros(U32, 61) }, #{ grid: GRID }));
    assert_eq(out.counts.sum(), 2 * GRID);
});
