// Each corpus against the wrapping sum of its bits that vyre's own generator gives.
const N = 512;
const SALT = 0x13579bdf;

let sums = #{
    cast_u32: [corpus::cast_u32(N), 0xb97ecbdf],
    cast_i32: [corpus::cast_i32(N), 0x981f32f0],
    cast_f32: [corpus::cast_f32(N), 0xd8f7ff78],
    cast_bool: [corpus::cast_bool(N), 154],
    mixed_u32: [corpus::mixed_u32(N, SALT), 0x4d80cdda],
    mixed_bool: [corpus::mixed_bool(N, SALT), 106],
    fma_f32: [corpus::fma_f32(N, SALT), 0xca0ac227],
    sequence_f32: [corpus::sequence_f32(N, SALT), 0xfa452dfe],
    arith_f32: [corpus::arith_f32(N, SALT), 0xfdf182ae],
    sqrt_f32: [corpus::sqrt_f32(N, SALT), 0x7df182ae],
    nonzero_f32: [corpus::nonzero_f32(N, SALT), 0xa6c2d0cb],
    classify_f32: [corpus::classify_f32(N), 0x4d5fffb0],
    xorshift_f32: [corpus::xorshift_f32(N, 45678), 0x80c93494],
};

matrix("corpus", #{ name: sums.keys() }, |c| assert_eq(sums[c.name][0].bits().sum() & 0xffffffff, sums[c.name][1]));
