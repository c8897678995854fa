// Two steps over buffers that stay on the device, then a read of some byte ranges of the result.
import "./oracles/resident" as chains;
const N = 512;
const RANGES = #{
    full: [[0, 2048]],
    compact: [[4, 4], [680, 8], [1024, 4], [2044, 4]],
    overlapping: [[0, 16], [8, 16], [24, 8], [2040, 8]],
};
// Each `sum` is that of the whole of `out`, worked out beforehand.
const CASES = #{
    "u32 full": #{ x: corpus::mixed_u32(N, 0x10203040), sum: 0xd754555c },
    "bool full": #{ x: corpus::mixed_bool(N, 0x31415926), sum: 247 },
    "f32 full": #{ x: corpus::sequence_f32(N, 0x27182818) },
    "u32 compact": #{ x: corpus::mixed_u32(N, 0x0badc0de), sum: 0xea63fef0 },
    "bool compact": #{ x: corpus::mixed_bool(N, 0x5afeb001), sum: 257 },
    "u32 overlapping": #{ x: corpus::mixed_u32(N, 0xf005ba11), sum: 0x2599392c },
};

matrix("resident sequence", #{ of: CASES.keys() }, |c| {
    let given = CASES[c.of];
    let ranges = RANGES[c.of.split()[1]];
    let steps = chains::kernels(given.x.element_type(), N);
    let want = chains::oracle(given.x);
    if "sum" in given { assert_eq(want.sum() & 0xffffffff, given.sum); }

    // The oracle is in f64 and so skips the rounding between the steps, which is worth 1 ULP. Integers are exact.
    let run = sequence([launch(steps[0], #{ input: given.x }), launch(steps[1])]);
    check(run, #{ expect: #{ out: want }, ranges: #{ out: ranges }, ulp: 1 });

    // The same by hand, where each range comes back as a tensor of its own.
    let device = resident();
    let source = device.upload(given.x);
    let tmp = device.allocate(want.element_type(), N);
    let out = device.allocate(want.element_type(), N);
    device.dispatch(steps[0], #{ input: source, tmp: tmp });
    device.dispatch(steps[1], #{ tmp: tmp, out: out });
    let slices = ranges.map(|range| want.slice(range[0] / 4..(range[0] + range[1]) / 4));
    assert_close(device.read(out, ranges), slices, #{ ulp: 1 });
    for buffer in [source, tmp, out] { device.free(buffer); }
});
