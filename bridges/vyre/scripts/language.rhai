// The parts of the kernel language that the bridge must rebuild from what vyre has.

matrix("a counted loop", #{ step: [1, 3], closed: [false, true], type: [U32, I32] }, |c| {
    let sum = |a, b| {
        let total = a;
        let body = |i| { total = total * 3 + i; };
        if c.closed { each(a..=b, c.step, body) } else { each(a..b, c.step, body) };
        total
    };
    let least = if c.type == I32 { -9 } else { 0 };
    check(elementwise(sum, [random(c.type, 200, least, 9), random(c.type, 200, least, 20)]));
});

test("a loop up to the greatest number", || {
    let count = |a| { let n = u32(0); each(a..=u32(0xffffffff), 2, |i| { n += 1; }); n };
    check(elementwise(count, [tensor(U32, [0xffffffff, 0xfffffffe, 0xfffffffa])]), #{ expect: #{ out: [1, 1, 3] } });
});

test("a loop that is left early", || {
    let first_divisor = |n| { let found = n; each(2..n, |d| when(n % d == 0, || { found = d; break_loop(); })); found };
    check(elementwise(first_divisor, [tensor(U32, [0, 7, 9, 91])]), #{ expect: #{ out: [0, 7, 3, 7] } });
});

test("a while loop with a counter", || {
    let passed = |n| { let i = u32(1); repeat_while(|| i < n, || { i += 4; }); i };
    check(elementwise(passed, [tensor(U32, [0, 1, 2, 5, 6])]), #{ expect: #{ out: [1, 1, 5, 5, 9] } });
});

test("a scalar, shared memory, a barrier, an atomic and two outputs", || {
    let k = kernel("mirror", #{ workgroup: 64 }, || {
        let tile = shared_array(U32, 64);
        let out = output("out", U32, 128);
        let place = output("place", U32, 128);
        tile[lid()] = input("x", U32, 128)[gid()] * param("factor", U32);
        barrier();
        out[gid()] = tile[group_size() - 1 - lid()];
        place[gid()] = group_id() + group_count();
        atomic_add(inout("total", U32, 1), 0, gid());
    });
    check(launch(k, #{ x: iota(U32, 128), factor: 3, total: [5] }), #{ expect: #{ total: [5 + 127 * 64] } });
});

test("whole warps", || {
    check(elementwise(|x| warp_sum(x) + shuffle(x, lane_id() + 1) + ballot(x > 9), [random(U32, 128, 0, 20)]));
});

test("a grid barrier", || {
    let k = kernel("across", #{ workgroup: 32 }, || {
        let middle = inout("middle", U32, 96);
        let out = output("out", U32, 96);
        middle[gid()] = gid() + 1;
        grid_barrier();
        out[gid()] = middle[95 - gid()];
    });
    check(launch(k, #{ middle: zeros(U32, 96) }), #{ expect: #{ out: tabulate(U32, 96, |i| 96 - i) } });
});
