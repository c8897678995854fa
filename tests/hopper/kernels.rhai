fn kernel_of(name, fault) { cuda("kernels.cu", name, #{ arch: "sm_90a", defines: #{ FAULT: fault } }) }

// The first finding must be of `kind`, and say this in its message or its fix.
fn finds(run, checked, kind, says) {
    checked.paths = ["emulator"];
    let finding = expect_finding(kind, || check(run.call(), checked));
    assert(`${finding.message}${finding.fix}`.contains(says), `${finding.message} ${finding.fix}`);
}

// `run` makes a launch with the fault of a number. With 0 it must pass, and each other has its kind and text in `faults`.
fn family(name, run, checked, faults) {
    test(name, || check(run.call(0), checked));
    for (fault, index) in faults {
        test(`${name}, fault ${index + 1}`, || finds(|| run.call(index + 1), checked, fault[0], fault[1]));
    }
}

fn one(name, given, options, out, faults) {
    let run = |fault| launch(kernel_of(name, fault), given + #{ out: empty(element_type(out), out.len()) }, #{ grid: 1 } + options);
    family(name, run, #{ expect: #{ out: out }, scratch: given.keys().filter(|it| it in ["middle", "map"]) }, faults);
}

let threads = #{ workgroup: 128 };
one("ring", #{ x: iota(I32, 512), tiles: 4 }, threads, iota(I32, 128) * 4 + 768, [
    ["race", "wait for the phase of its mbarrier first"],
    ["deadlock", "its parity flips"],
    ["deadlock", "16 bytes fewer than it expects"],
    ["race", "refill a stage only after"],
    ["race", "begin none past the last tile"],
    ["misaligned", "508 bytes"],
]);
one("load_once", #{ x: iota(I32, 128) }, threads, iota(I32, 128), [
    ["race", "wait for the phase of its mbarrier first"],
    ["misaligned", "`alignas`"],
    ["barrier-divergence", "for 0 arrivals"],
    ["barrier-divergence", "for 1048577 arrivals"],
]);
one("load_twice", #{ x: iota(I32, 256) }, threads, iota(I32, 128) + 128, [["race", "the parity flips"]]);
one("through_global", #{ middle: empty(I32, 128) }, threads, iota(I32, 128), [["race", "no proxy fence"]]);
one("read_what_was_stored", #{ middle: empty(I32, 128) }, threads, iota(I32, 128), [
    ["race", "without `.read`"],
    ["uninitialized", "byte 308 of `tile`"],
    ["out-of-bounds", "`middle[128]`"],
    ["misaligned", "16"],
]);

fn tile(buffer) { tensor_map(buffer, #{ shape: [8, 16], box: [8, 16] }) }
fn copy_tile(fault, given) {
    let usual = #{ from: tile(iota(I32, 128)), to: tile(empty(I32, 128)), x: 0, y: 0 };
    launch(kernel_of("copy_tile", fault), usual + given, #{ grid: 1, workgroup: 1 })
}
family("copy_tile", |fault| copy_tile(fault, #{}), #{ expect: #{ to: iota(I32, 128) } }, [
    ["device-fault", "`const __grid_constant__`"],
    ["misaligned", "128"],
]);
cases("a wrong argument", [
    #{ name: "coordinate", given: #{ x: 1 }, kind: "misaligned", says: "at byte 4 of a row" },
    #{ name: "store", given: #{ y: -1 }, kind: "device-fault", says: "below zero" },
    #{ name: "rows", given: #{ y: 1 }, kind: "unwritten", says: "`to[0]`" },
    #{ name: "buffer", given: #{ from: tile(iota(I32, 120)) }, kind: "out-of-bounds", says: "`from[120]`" },
    #{ name: "row", given: #{ to: tensor_map(empty(I32, 125), #{ shape: [8, 13], strides: [16, 1], box: [8, 16] }) }, kind: "out-of-bounds", says: "`to[125]`" },
    #{ name: "axes", given: #{ from: tensor_map(iota(I32, 128), #{ box: [128] }) }, kind: "device-fault", says: "it has 1 ax" },
    #{ name: "bytes", given: #{ from: zeros(U8, 128) }, kind: "device-fault", says: "`tensor_map(…)`" },
    #{ name: "box", given: #{ from: tensor_map(iota(I32, 128), #{ box: [3] }) }, kind: "script", says: "multiple of 16 bytes" },
    #{ name: "shape", given: #{ from: tensor_map(iota(I32, 128), #{ box: [8, 16] }) }, kind: "script", says: "needs a `shape`" },
    #{ name: "number", given: #{ x: tile(iota(I32, 128)) }, kind: "script", says: "is for a `CUtensorMap`" },
], |c| finds(|| copy_tile(0, c.given), #{}, c.kind, c.says));

test("a declared buffer of eight-bit floats", || {
    let k = cuda("kernels.cu", "produce", #{ arch: "sm_90a", defines: #{ FAULT: 0 }, workgroup: 1 }, || {
        input("x", F8E4M3, 4);
        output("middle", I32, 1);
    });
    check(launch(k, #{ x: zeros(F8E4M3, 4) }), #{ expect: #{ middle: [1] } });
});

test("a declared tensor map", || {
    let k = cuda("kernels.cu", "copy_tile", #{ arch: "sm_90a", defines: #{ FAULT: 0 }, workgroup: 1 }, || {
        fields(|| tile(input("from", I32, 128)));
        tile(output("to", I32, 128));
        param("x", I32);
        param("y", I32);
    });
    check(launch(k, #{ from: iota(I32, 128), x: 0, y: 0 }, #{ grid: 1 }), #{ expect: #{ to: iota(I32, 128) } });
});

one("change_map", #{ map: tile(constant(I32, 128, 7)), x: iota(I32, 128) }, threads, iota(I32, 128), [
    ["race", "release the map"],
    ["race", "release the map"],
]);
one("multiply_ones", #{}, threads, zeros(F32, 128) + 32.0, [
    ["race", "`fence.proxy.async`"],
    ["race", "overwrites a register"],
    ["barrier-divergence", "without the rest of its warpgroup"],
    ["barrier-divergence", "other operands than the first lane"],
    ["uninitialized", "byte 12 of `b`"],
]);
one("reuse_after_product", #{}, threads, zeros(F32, 128) + 16.0, [["race", "`stage["], ["race", "`note["]]);
family("multiply_sparse", |fault| {
    launch(kernel_of("multiply_sparse", 0), #{ metadata: [0x4444eeee, 0x44445eee, 0x44441eee][fault], out: empty(I32, 32) }, #{ workgroup: 32 })
}, #{ expect: #{ out: zeros(I32, 32) + 16 } }, [["device-fault", "no valid pair"], ["device-fault", "ascending"]]);

one("read_neighbour", #{}, #{ grid: 4, workgroup: 64, cluster: 2 }, iota(I32, 256) ^ 64, [
    ["race", "may not have started"],
    ["race", "may have exited"],
    ["out-of-bounds", "rank 2 of its cluster"],
    ["device-fault", "`.shared::cluster`"],
    ["race", "before the relaxed arrival"],
    ["barrier-divergence", "again before it has waited"],
    ["deadlock", "the cluster's barrier"],
]);
one("write_neighbour", #{}, #{ grid: 2, workgroup: 64, cluster: 2 }, iota(I32, 64) * 2, [
    ["race", "may not have started"],
    ["race", "`.release.cluster`"],
    ["device-fault", "the same rank"],
    ["race", "an asynchronous store"],
]);
cases("a wrong cluster", [
    #{ options: #{ grid: 3, cluster: 2 }, kind: "script", says: "whole clusters" },
    #{ options: #{ grid: 17, cluster: 17 }, kind: "script", says: "from 1 to 16" },
    #{ options: #{ grid: 2 }, kind: "out-of-bounds", says: "the option `cluster`" },
    #{ options: #{ grid: 2, dependent: true }, kind: "script", says: "no step before it" },
], |c| finds(|| launch(kernel_of("read_neighbour", 0), #{ out: empty(I32, 128) }, #{ workgroup: 64 } + c.options), #{}, c.kind, c.says));

fn overlap(fault, dependent) {
    sequence([
        launch(kernel_of("produce", fault), #{ x: iota(I32, 64), middle: empty(I32, 64) }, #{ workgroup: 64 }),
        launch(kernel_of("consume", fault), #{ out: empty(I32, 64) }, #{ workgroup: 64, dependent: dependent }),
    ])
}
let consumed = #{ expect: #{ out: iota(I32, 64) * 2 + 1, x: zeros(I32, 64), middle: iota(I32, 64) + 1 } };
family("a dependent launch", |fault| overlap(fault, true), consumed, [
    ["race", "reads `middle[0]` while the launch before it may still be running"],
    ["race", "writes `x[0]` while the launch before it may still be running"],
    ["race", "writes `x[0]` while the launch before it may still be running"],
]);

fn chain(fault) {
    let options = #{ workgroup: 64, dependent: true };
    sequence([
        launch(kernel_of("produce", 0), #{ x: iota(I32, 64), middle: empty(I32, 64) }, #{ workgroup: 64 }),
        launch(kernel_of("relay", fault), #{}, options),
        launch(kernel_of("consume", 1), #{ out: empty(I32, 64) }, options),
    ])
}
family("a chain of dependent launches", Fn("chain"), #{ expect: consumed.expect + #{ out: iota(I32, 64) * 3 + 2 } }, [
    ["race", "reads `middle[0]` while the launch before it may still be running"],
]);
test("an ordinary launch overlaps nothing", || check(overlap(2, false), consumed));

family("the heap", |fault| sequence([
    launch(kernel_of("allocate", fault), #{ blocks: zeros(U64, 32), count: 5 }, #{ workgroup: 32 }),
    launch(kernel_of("sum_and_free", fault), #{ count: 5, out: empty(I32, 32) }, #{ workgroup: 32 }),
]), #{ expect: #{ out: iota(I32, 32) * 5 + 10 }, scratch: ["blocks"] }, [
    ["uninitialized", "`heap block 0[0]`"],
    ["out-of-bounds", "ask `malloc` for more"],
    ["out-of-bounds", "the block is freed"],
    ["out-of-bounds", "which `malloc` has not given"],
    ["race", "heap block"],
]);

family("the stack", |fault| {
    launch(kernel_of("call_often", fault), #{ count: if fault == 3 { 300 } else { 8 }, out: empty(I32, 32) }, #{ workgroup: 32 })
}, #{ expect: #{ out: iota(I32, 32) * 8 + 28 } }, [
    ["uninitialized", "the stack"],
    ["out-of-bounds", "the stack"],
    ["device-fault", "1216 bytes of a stack that has 1024"],
]);

let numbers = iota(I32, 32);
let images = [texture(numbers), 0, texture(numbers.cast(F32)), texture(numbers, #{ filter: "point" }), surface(numbers)];
family("a texture", |fault| {
    launch(kernel_of("fetch", 0), #{ image: images[fault], out: empty(I32, 32) }, #{ workgroup: 32 })
}, #{ expect: #{ out: numbers } }, [
    ["device-fault", "no texture or surface"],
    ["device-fault", "floats from a texture of integers"],
    ["device-fault", "by index from a sampled texture"],
    ["device-fault", "a texture for a surface"],
]);
test("a filter that the emulator lacks", || {
    let k = cuda("recorded.cu", "read_texture", #{ arch: "sm_90a" });
    let given = #{ axes: 3, as_floats: true, points: zeros(U32, 4), out: empty(U32, 4) };
    given.image = texture(zeros(F32, [2, 2, 2]), #{ filter: "linear" });
    finds(|| launch(k, given, #{ grid: 1, workgroup: 1 }), #{}, "unsupported", "over three axes");
});
family("a surface", |fault| {
    launch(kernel_of("fill_surface", fault), #{ image: surface(empty(I32, 32)) }, #{ workgroup: 32 })
}, #{ expect: #{ image: numbers } }, [["out-of-bounds", "outside a surface"], ["race", "`image[0]`"]]);
