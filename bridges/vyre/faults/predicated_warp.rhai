import "./known" as known;

// A short branch that only stores loses its jump, so all but the store runs in every lane. vyre's reference has a fault of
// its own here.
matrix("a reduction in a short branch counts the lanes outside it", #{ path: known::ptx_paths() }, |c| {
    let k = kernel("first", #{ workgroup: 32 }, || {
        let out = inout("out", U32, 32);
        let i = gid();
        when(i <= 0, || { out[i] = warp_max(i); });
    });
    expect_failure("vyre's PTX");
    check(launch(k, #{ out: zeros(U32, 32) }), #{ paths: [c.path] });
});
