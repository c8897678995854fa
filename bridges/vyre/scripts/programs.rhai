// Programs that vyre has built: one that `examples/serialize.rs` has saved, and those that it knows by name.

test("a serialized program, whose output starts as zeros", || {
    let run = launch(backend_file("squares.vyre"), #{ x: tensor(U32, [1, 2, 3, 65536, 5]) });
    check(run, #{ expect: #{ squares: [1, 4, 9, 0, 25, 0, 0, 0] } });
    expect_finding("mismatch", || check(run, #{ expect: #{ squares: [1, 4, 9, 0, 25, 0, 0, 1] } }));
});

test("in a sequence with a scripted kernel", || {
    let less = kernel("less", #{ workgroup: 8 }, || {
        let words = output("input", U32, 8);
        words[gid()] = input("squares", U32, 8)[gid()] - 1;
    });
    let steps = [
        launch(backend_file("squares.vyre"), #{ x: iota(U32, 8) }),
        launch(less),
        launch(backend_kernel("bitset_popcount", #{ words: 8 }), #{ count_words: zeros(U32, 8) }),
    ];
    check(sequence(steps), #{ expect: #{ count_words: [32, 0, 2, 1, 4, 2, 3, 2] } });
});

test("a mistake names what is right", || {
    let says = |part, body| assert(expect_finding("script", body).message.contains(part), part);
    says.call("there are bitset_popcount, edge", || backend_kernel("popcount"));
    says.call("words", || backend_kernel("bitset_popcount", #{ count: 4 }));
    says.call("cannot load `programs.rhai`", || backend_file("programs.rhai"));
    says.call("length of `x`", || launch(backend_file("squares.vyre")));
    says.call("only its paths", || dispatch(launch(backend_file("squares.vyre"), #{ x: [1] }), "emulator"));
});
