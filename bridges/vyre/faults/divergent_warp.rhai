import "./known" as known;

known::in_reference("a reduction in a branch counts the lanes outside it", || {
    elementwise(|x| when(x > 15, || warp_sum(x), || x), [iota(U32, 32)], #{ workgroup: 32 })
});
known::in_reference("the lanes do not meet again after a loop", || {
    let after = |x| {
        each(0..x, |i| {});
        warp_sum(x + 1)
    };
    elementwise(after, [iota(U32, 32)], #{ workgroup: 32 })
});
