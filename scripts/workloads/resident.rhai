// Two steps over buffers that stay on the device, then a read of some byte ranges of the result.
const N = 512;
const RANGES = #{
    full: [[0, 2048]],
    compact: [[4, 4], [680, 8], [1024, 4], [2044, 4]],
    overlapping: [[0, 16], [8, 16], [24, 8], [2040, 8]],
};
// Each step gives an element from the one before it and its index. `plain` is the oracle for both together.
const CHAINS = #{
    u32: #{
        type: U32, data: |salt| corpus::mixed_u32(N, salt), ulp: 0,
        first: |x, _i| ((x + 7) * 3) ^ 0xa5a55a5a, second: |y, i| reverse_bits(y >> (i + 33)),
        plain: |x, i| mirrored(((((x + 7) * 3) ^ 0xa5a55a5a) & 0xffffffff) >> ((i + 1) % 32)),
    },
    bool: #{
        type: BOOL, data: |salt| corpus::mixed_bool(N, salt), ulp: 0,
        first: |x, _i| !x, second: |y, i| select(i % 2 == 0, y, !y),
        plain: |x, i| x == (i % 2 == 1),
    },
    // The oracle works in f64, so it skips the rounding between the steps, which is worth 1 ULP at most.
    f32: #{
        type: F32, data: |salt| corpus::sequence_f32(N, salt), ulp: 1,
        first: |x, _i| fma(x, 0.5, 1.25), second: |y, _i| sqrt(abs(y)),
        plain: |x, _i| sqrt(abs(x / 2.0 + 1.25)),
    },
};
// The sums of the whole of `out` are those of vyre's own tests.
const CASES = #{
    "u32 full": #{ salt: 0x10203040, sum: 0xd754555c },
    "bool full": #{ salt: 0x31415926, sum: 247 },
    "f32 full": #{ salt: 0x27182818 },
    "u32 compact": #{ salt: 0x0badc0de, sum: 0xea63fef0 },
    "bool compact": #{ salt: 0x5afeb001, sum: 257 },
    "u32 overlapping": #{ salt: 0xf005ba11, sum: 0x2599392c },
};

fn mirrored(word) { let out = 0; for bit in 0..32 { out = 2 * out + ((word >> bit) & 1); } out }

fn step(type, from, to, element) {
    kernel("step", #{ workgroup: 128 }, || {
        let source = input(from, type, global::N);
        let target = output(to, type, global::N);
        when(gid() < global::N, || { target[gid()] = element.call(source[gid()], gid()); });
    })
}

matrix("resident sequence", #{ of: CASES.keys() }, |c| {
    let given = CASES[c.of];
    let chain = CHAINS[c.of.split()[0]];
    let ranges = RANGES[c.of.split()[1]];
    let x = call(chain.data, given.salt);
    let want = tabulate(chain.type, N, |i| call(chain.plain, x[i], i));
    if "sum" in given { assert_eq(want.sum() & 0xffffffff, given.sum); }

    let first = step(chain.type, "input", "tmp", chain.first);
    let second = step(chain.type, "tmp", "out", chain.second);
    let steps = sequence([launch(first, #{ input: x }), launch(second)]);
    check(steps, #{ expect: #{ out: want }, ranges: #{ out: ranges }, ulp: chain.ulp });

    // The same by hand: each range comes back as a tensor of its own.
    let device = resident();
    let buffers = [device.upload(x), device.allocate(chain.type, N), device.allocate(chain.type, N)];
    device.dispatch(first, #{ input: buffers[0], tmp: buffers[1] });
    device.dispatch(second, #{ tmp: buffers[1], out: buffers[2] });
    let slices = ranges.map(|range| want.slice(range[0] / 4..(range[0] + range[1]) / 4));
    assert_close(device.read(buffers[2], ranges), slices, #{ ulp: chain.ulp });
    for buffer in buffers { device.free(buffer); }
});
