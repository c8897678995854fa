// Every way to give a parameter, with each compiler.
const COMPILERS = #{ compiler: ["nvrtc", "nvcc"] };

fn start(c, name, given, threads) {
    launch(cuda("pointers.cu", name, #{ compiler: c.compiler }), given, #{ grid: 1, workgroup: threads })
}

matrix("a pointer in a struct", COMPILERS, |c| {
    check(start(c, "halve", #{ s: #{ len: 3, at: [2, 4, 6] } }, 32), #{ expect: #{ "s.at": [1, 2, 3] } });
    expect_finding("out-of-bounds", || check(start(c, "halve", #{ s: #{ len: 4, at: [2, 4, 6] } }, 32)));
    // A field that is left out is zero, and so a null pointer.
    expect_finding("out-of-bounds", || check(start(c, "halve", #{ s: #{ len: 1 } }, 32)));
});

matrix("bases, arrays, nested structs, unions and enums", COMPILERS, |c| {
    let out = #{ span: #{ len: 2, at: empty(F32, 2) }, negate: true };
    let plan = #{ tag: 100, bias: 0.5, rows: [[5, 7], [1, 2]], out: out, whole: 1000, mode: "Subtract" };
    check(start(c, "combine", #{ plan: plan }, 2), #{ expect: #{ "plan.out.span.at": [-1104.5, -1105.5] } });
    let plan = #{ rows: [[5, 7], alias("plan.rows[0]")], out: #{ span: [2, empty(F32, 2)] } };
    check(start(c, "combine", #{ plan: plan }, 2), #{ expect: #{ "plan.out.span.at": [10, 14] } });
});

matrix("arrays of pointers", COMPILERS, |c| {
    let k = cuda("pointers.cu", "batched", #{ compiler: c.compiler, workgroup: 4 });
    let given = #{ from: [iota(F32, 3), [7, 8, 9]], to: [empty(F32, 3), empty(F32, 3)], n: 3 };
    check(launch(k, given, #{ grid: 2 }), #{ expect: #{ "to[0]": [0, 2, 4], "to[1]": [14, 16, 18] } });
    expect_finding("unwritten", || check(launch(k, given, #{ grid: 1 })));
    expect_finding("out-of-bounds", || check(launch(k, given, #{ grid: 3 })));
});

matrix("an array of structs that the kernel changes", COMPILERS, |c| {
    let spans = [#{ len: 2, at: [1, 2] }, #{ len: 1, at: [3, 4] }];
    let out = check(start(c, "drain", #{ spans: spans }, 2), #{ expect: #{ "spans[0].at": [1, 0], "spans[1].at": [0, 4] } });
    // Addresses differ from path to path, so they read as zeros.
    assert_eq(out.spans.view(U64), [1, 0, 0, 0]);
});

matrix("a linked list", COMPILERS, |c| {
    let head = #{ value: 1, next: #{ value: 20, next: #{ value: 300 } } };
    check(start(c, "total", #{ head: head, sum: empty(I32, 1) }, 1), #{ expect: #{ sum: [321] } });
});

matrix("null and aliased pointers", COMPILERS, |c| {
    let a = iota(F32, 4);
    check(start(c, "add", #{ a: a, bias: (), out: empty(F32, 4) }, 4), #{ expect: #{ out: a + 1.0 } });
    let out = check(start(c, "add", #{ a: a, bias: alias("out"), out: alias("a") }, 4), #{ expect: #{ out: a + a } });
    assert_eq(out.a, out.out);
    check(start(c, "reverse", #{ a: a, out: empty(F32, 4) }, 4), #{ expect: #{ out: [3, 2, 1, 0] } });
    expect_finding("race", || check(start(c, "reverse", #{ a: a, out: alias("a") }, 4)));
});

matrix("a pointer that one launch stores and the next follows", COMPILERS, |c| {
    let remember = start(c, "remember", #{ slot: empty(U64, 1), target: zeros(I32, 2) }, 1);
    let follow = cuda("pointers.cu", "follow", #{ compiler: c.compiler, workgroup: 1 });
    let steps = |last| sequence([remember, launch(follow, #{ index: 0 }), launch(follow, #{ slot: "slot", index: last })]);
    for path in if has_gpu() { ["emulator", "direct", "compiled", "resident"] } else { ["emulator"] } {
        assert_eq(dispatch(steps.call(1), path).target, [1, 2]);
    }
    expect_finding("out-of-bounds", || check(steps.call(2)));
});

matrix("resident buffers", COMPILERS, |c| {
    let r = resident();
    let x = r.upload(tensor(F32, [2, 4, 6]));
    let y = r.allocate(F32, 3);
    let options = #{ compiler: c.compiler, workgroup: 4 };
    r.dispatch(cuda("pointers.cu", "halve", options), #{ s: #{ len: 3, at: x } });
    r.dispatch(cuda("pointers.cu", "batched", options), #{ from: [x], to: [y], n: 3 }, #{ grid: 1 });
    assert_eq(r.read(x), [1, 2, 3]);
    assert_eq(r.read(y), [2, 4, 6]);
});

matrix("halves, bools, vectors and untyped memory", COMPILERS, |c| {
    let given = #{
        h: tensor(F16, [1, 2.5]), b: 0.75, keep: tensor(BOOL, [false, true]), v: [1, 2, 3, 40], raw: tensor(I32, [9]),
        big: 3 << 40, out: empty(F32, 4), flags: empty(BOOL, 2),
    };
    check(start(c, "kinds", given, 1), #{ expect: #{ out: [2.5, 0.75, 41, 12], flags: tensor(BOOL, [true, false]) } });
});

matrix("a struct as bytes, and parameters with no name of their own", COMPILERS, |c| {
    check(start(c, "bits", #{ b: pack_struct([u32(5), u32(10)]), out: empty(U32, 1) }, 1), #{ expect: #{ out: [15] } });
    check(start(c, "bits", #{ b: #{ word: 10 }, out: empty(U32, 1) }, 1), #{ expect: #{ out: [10] } });
    let given = #{ out: empty(I32, 1), arg1: 0, terms0: 3, terms1: 40 };
    check(start(c, "pack<int, short>", given, 1), #{ expect: #{ out: [43] } });
});

test("declared fields", || {
    let k = cuda("pointers.cu", "halve", #{ workgroup: 32 }, || { fields(|| { param("n", I32); inout("at", F32, 3); }); });
    check(launch(k, #{ n: 3, at: [2, 4, 6] }), #{ expect: #{ at: [1, 2, 3] } });

    let k = cuda("pointers.cu", "wide", || {
        param("first", I32);
        fields(|| { param("count", I16); param("on", BOOL); output("at", I32, 1); param("pad", F32); });
    });
    check(launch(k, #{ first: 30, count: -2, on: true, pad: 0 }, #{ workgroup: 1 }), #{ expect: #{ at: [28] } });

    let k = cuda("pointers.cu", "combine", #{ workgroup: 1 }, || {
        fields(|| {
            fields(|| { param("tag", I8); param("bias", F64); });
            input("a", F32, 1); input("b", F32, 1);
            fields(|| { fields(|| { param("len", I32); output("y", F32, 1); }); param("negate", BOOL); });
            param("whole", I32); param("mode", I16);
        });
        param("nothing", U8);
    });
    let given = #{ tag: 1, bias: 20, a: [300], b: alias("a"), len: 1, negate: true, whole: 4000, mode: 0, nothing: 0 };
    check(launch(k, given), #{ expect: #{ y: [-4621] } });
});

test("an oracle takes the launch's values by name", || {
    let oracle = kernel("add", #{ workgroup: 4 }, || {
        let a = input("a", F32, 4); let out = output("out", F32, 4);
        out[gid()] = a[gid()] + 1.0;
    });
    check(start(#{ compiler: "nvrtc" }, "add", #{ a: iota(F32, 4), bias: (), out: empty(F32, 4) }, 4), #{ oracle: oracle });
});
