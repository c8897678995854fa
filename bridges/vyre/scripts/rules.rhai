// Where vyre defines an operation otherwise than we do. Each answer is first stated for our paths, and then for vyre's.
const VYRE = ["vyre-reference", "vyre"];

fn gives(run, ours, theirs) {
    check(run, #{ expect: #{ out: ours } });
    for path in global::VYRE { assert_eq(dispatch(run, path).out, theirs); }
}

test("subnormals are flushed", || {
    let tiny = from_bits(F32, [1, 0x807fffff, 0x00800000]);
    gives(elementwise(|x| x, [tiny]), tiny, from_bits(F32, [0, 0x80000000, 0x00800000]));
    gives(elementwise(|x| x * 0.5, [tiny.slice(2..3)]), from_bits(F32, [0x00400000]), [0.0]);
});

test("x % 0 is 0", || gives(elementwise("rem", [tensor(U32, [7, 7]), tensor(U32, [0, 4])]), [0xffffffff, 3], [0, 3]));

test("the sign of -0 is +0", || {
    check(elementwise("sign", [tensor(F32, [-0.0, -3.0])]), #{ expect: #{ out: [0.0, -1.0] }, paths: ["vyre-reference"] });
});

// vyre's PTX breaks this rule; see `faults/bounds.rhai`.
test("a store outside a buffer does nothing", || {
    let k = kernel("past", #{ workgroup: 8 }, || { let out = output("out", U32, 3); out[gid()] = gid() + 1; });
    check(launch(k), #{ expect: #{ out: [1, 2, 3] }, paths: ["vyre-reference"] });
    expect_finding("out-of-bounds", || check(launch(k)));
});

test("exp may be 128 ULP away, unless the check says otherwise", || {
    let run = elementwise("exp", [random(F32, 500, -60.0, 60.0)]);
    check(run, #{ paths: global::VYRE });
    expect_finding("mismatch", || check(run, #{ ulp: 2, paths: global::VYRE }));
});

test("a sampled check follows the rules too", || {
    let run = elementwise("rem", [iota(U32, 512), zeros(U32, 512)]);
    check(run, #{ expect: #{ out: full(U32, 512, 0xffffffff) }, sample: 2, paths: global::VYRE });
});
