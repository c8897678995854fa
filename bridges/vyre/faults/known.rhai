//! Declares a known fault of vyre 0.7.2. Its tests are skipped while it lasts, and fail once it is mended.
//! With a GPU they also confirm it there.

fn ptx_paths() { if has_gpu() { ["vyre", "vyre-direct"] } else { ["vyre"] } }

/// vyre's reference is right on the launch that `make` gives, and its PTX is not.
fn in_ptx(fault, make) {
    matrix(fault, #{ path: ptx_paths() }, |c| {
        check(make.call(), #{ paths: ["vyre-reference"] });
        expect_failure("vyre's PTX");
        check(make.call(), #{ paths: [c.path] });
    });
}

/// The other way round.
fn in_reference(fault, make) {
    test(fault, || {
        check(make.call(), #{ paths: ptx_paths() });
        expect_failure("vyre's reference");
        check(make.call(), #{ paths: ["vyre-reference"] });
    });
}
