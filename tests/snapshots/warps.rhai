// Each shuffle, a ballot and a reduction, and the member masks that a branch and a loop need.
let k = kernel("warps", #{ workgroup: 32 }, || {
    let out = output("out", U32, 32);
    let i = gid();
    let total = warp_sum(i) + shuffle(i, 3) + shuffle_up(i, 1) + shuffle_down(i, 2);
    when(i % 2 == 0, || { total += shuffle_xor(i, 2); });
    each(0..i % 3, |_round| { total += ballot(i > 7); });
    out[i] = total;
});
test("warps", || check(launch(k, #{})));
