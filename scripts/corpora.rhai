// Each corpus against the wrapping sum of its bits that vyre's own generator gives. Any order of the lanes has that
// sum, so each also has a checksum that depends on the order, recorded from our generator.
const N = 512;
const SALT = 0x13579bdf;

let corpora = #{
    cast_u32: [corpus::cast_u32(N), 0xb97ecbdf, 0x7e55cbc4d],
    cast_i32: [corpus::cast_i32(N), 0x981f32f0, 0xc3916b08e1],
    cast_f32: [corpus::cast_f32(N), 0xd8f7ff78, 0xcf9cbe743d],
    cast_bool: [corpus::cast_bool(N), 154, 0x6f7f5f2be1],
    mixed_u32: [corpus::mixed_u32(N, SALT), 0x4d80cdda, 0xa657a82bea],
    mixed_bool: [corpus::mixed_bool(N, SALT), 106, 0x306370f918],
    fma_f32: [corpus::fma_f32(N, SALT), 0xca0ac227, 0xf2a2f56b95],
    sequence_f32: [corpus::sequence_f32(N, SALT), 0xfa452dfe, 0xccf24b92bf],
    arith_f32: [corpus::arith_f32(N, SALT), 0xfdf182ae, 0x2195deddfb],
    sqrt_f32: [corpus::sqrt_f32(N, SALT), 0x7df182ae, 0x5dfc31a9a6],
    nonzero_f32: [corpus::nonzero_f32(N, SALT), 0xa6c2d0cb, 0xa6cc427e0],
    classify_f32: [corpus::classify_f32(N), 0x4d5fffb0, 0xfbd7ec46b4],
    xorshift_f32: [corpus::xorshift_f32(N, 45678), 0x80c93494, 0x3d95bece04],
};

/// A polynomial in the lanes' bits, modulo the prime 2^40 - 87.
fn checksum(lanes) {
    lanes.bits().to_array().reduce(|hash, bits| (hash * 1000003 + bits) % 0xffffffffa9, 0)
}

matrix("corpus", #{ name: corpora.keys() }, |c| {
    let lanes = corpora[c.name][0];
    assert_eq(lanes.bits().sum() & 0xffffffff, corpora[c.name][1]);
    assert_eq(checksum(lanes), corpora[c.name][2]);
});

test("the checksum changes when two lanes are swapped", || {
    assert(checksum(tensor(F32, [0.0, -0.0, 1.0])) != checksum(tensor(F32, [-0.0, 0.0, 1.0])));
});
