//! Ready-made inputs that are dense in edge values.
//!
//! Those in [`CORPORA`] reproduce the inputs of vyre's CUDA tests bit for bit.

use super::{DataError, Format, Rng, Rounding, Tensor, Type};

/// A corpus whose every lane follows from its index, and from a salt if it takes one.
pub struct Corpus {
    pub name: &'static str,
    pub salted: bool,
    pub ty: Type,
    pub about: &'static str,
    lane: fn(u32, u32) -> u32,
}

impl Corpus {
    pub fn generate(&self, len: usize, salt: u32) -> Result<Tensor, DataError> {
        Tensor::tabulate(self.ty, len, |index| (self.lane)(index as u32, salt).into())
    }
}

const fn plain(name: &'static str, about: &'static str, ty: Type, lane: fn(u32, u32) -> u32) -> Corpus {
    Corpus { name, salted: false, ty, about, lane }
}

const fn salted(name: &'static str, about: &'static str, ty: Type, lane: fn(u32, u32) -> u32) -> Corpus {
    Corpus { name, salted: true, ty, about, lane }
}

pub const CORPORA: &[Corpus] = &[
    plain("cast_u32", "the limits of the narrower types, among scattered values", Type::U32, |i, _| cast_u32(i)),
    plain("cast_i32", "the limits of either sign, among scattered values", Type::I32, |i, _| {
        every(14, &CAST_I32, i).map_or(cast_u32(i), |edge| edge as u32)
    }),
    plain("cast_f32", "zeros, values near the limits of the integers, infinities and a NaN", Type::F32, |i, _| {
        CAST_F32[i as usize % 15]
    }),
    plain("cast_bool", "a scattered pattern", Type::Bool, |i, _| matches!(scatter(i, i % 8) & 0xb, 1 | 3 | 9).into()),
    plain("classify_f32", "zeros, subnormals, normals, infinities and NaNs, of both signs", Type::F32, |i, _| {
        CLASSIFY_F32[i as usize % 19]
    }),
    salted("mixed_u32", "edge values, among hashed ones", Type::U32, |i, salt| {
        every(16, &MIXED_U32, i).unwrap_or(golden_ratio_hash(i) ^ salt.rotate_right(i))
    }),
    salted("mixed_bool", "a scattered pattern", Type::Bool, |i, salt| {
        ((scatter(i, i % 8 + 1) ^ salt.rotate_right(i)) & 0xb == 1 || i % 13 == 0).into()
    }),
    salted("fma_f32", "zeros and small powers of two, among finite values", Type::F32, |i, salt| {
        every(12, &ARITH_F32[..8], i).unwrap_or(finite(i, salt))
    }),
    salted("sequence_f32", "edge values, among other finite ones", Type::F32, |i, salt| {
        every(14, &ARITH_F32[..12], i).unwrap_or(finite(i, salt))
    }),
    salted("arith_f32", "zeros, limits, infinities, NaNs and ordinary values", Type::F32, arith_f32),
    salted("sqrt_f32", "`arith_f32` without its signs", Type::F32, |i, salt| arith_f32(i, salt) & 0x7fff_ffff),
    salted("nonzero_f32", "`arith_f32` without its zeros, as divisors", Type::F32, |i, salt| {
        match arith_f32(i, salt) {
            bits if bits << 1 == 0 || i % 17 == 0 => 0x3f80_0000 ^ (i << 12),
            bits => bits,
        }
    }),
];

const CAST_U32: [u32; 12] =
    [0, 1, 2, 0x7f, 0x80, 0xff, 0x400, 0x7fffffff, 0x80000000, 0xffffffff, 0x55555555, 0xaaaaaaaa];
const CAST_I32: [i32; 9] = [0, 1, -1, 127, -128, 1024, -1024, i32::MAX, i32::MIN];
const MIXED_U32: [u32; 8] = [0, 1, 0xffffffff, 0x80000000, 0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x01234567];
const CAST_F32: [u32; 15] = [
    0, 0x80000000, 0x3f800000, 0xbf800000, 0x40000000, 0xc0000000, 0x42fe0000, 0xc2fe0000, 0x4effffff, 0xceffffff,
    0x7f7fffff, 0xff7fffff, 0x7f800000, 0xff800000, 0x7fc00000,
];
const ARITH_F32: [u32; 23] = [
    0, 0x80000000, 0x3f800000, 0xbf800000, 0x40000000, 0xc0000000, 0x3f000000, 0xbf000000, 0x00800000, 0x80800000,
    0x7f7fffff, 0xff7fffff, 0x7f800000, 0xff800000, 0x7fc00000, 0xffc00000, 0x7fa00001, 0x3eaaaaab, 0xbeaaaaab,
    0x41200000, 0xc1200000, 0x447a0000, 0xc47a0000,
];
const CLASSIFY_F32: [u32; 19] = [
    0, 0x80000000, 1, 0x80000001, 0x007fffff, 0x807fffff, 0x00800000, 0x80800000, 0x3f800000, 0xbf800000, 0x7f7fffff,
    0xff7fffff, 0x7f800000, 0xff800000, 0x7fc00000, 0xffc00000, 0x7fa00001, 0x7fffffff, 0xffffffff,
];

/// The table fills the start of each `period` lanes.
fn every<T: Copy>(period: u32, table: &[T], i: u32) -> Option<T> {
    table.get((i % period) as usize).copied()
}

fn golden_ratio_hash(i: u32) -> u32 {
    i.wrapping_mul(0x9e37_79b9).rotate_left(i % 32 + 1)
}

fn scatter(i: u32, turn: u32) -> u32 {
    i.wrapping_mul(0x045d_9f3b).rotate_left(turn)
}

fn finite(i: u32, salt: u32) -> u32 {
    (i.wrapping_mul(0x0101_0101) ^ salt).rotate_left(i % 16) & 0x7f7f_ffff
}

fn cast_u32(i: u32) -> u32 {
    every(16, &CAST_U32, i).unwrap_or(golden_ratio_hash(i))
}

fn arith_f32(i: u32, salt: u32) -> u32 {
    let noise = (scatter(i, i % 16 + 1) ^ salt.rotate_right(i)) & 0x007f_ffff;
    ARITH_F32[i as usize % 23] ^ if i.is_multiple_of(5) { 0 } else { noise }
}

/// Values in -1..=1 from a 64-bit xorshift generator.
pub fn xorshift_f32(len: usize, seed: u64) -> Result<Tensor, DataError> {
    let mut z = seed;
    Tensor::try_tabulate(Type::F32, len, |_| {
        z ^= z << 13;
        z ^= z >> 7;
        z ^= z << 17;
        Ok((z as f32 / (1u64 << 63) as f32 - 1.0).to_bits().into())
    })
}

/// Uniformly random bit patterns, which for a float means every exponent equally often.
pub fn patterns(ty: Type, len: usize, seed: u64) -> Result<Tensor, DataError> {
    let rng = Rng::new(seed);
    let keep = if ty == Type::Bool { 1 } else { u64::MAX };
    Tensor::tabulate(ty, len, |index| rng.ahead(index) & keep)
}

/// The values of `ty` at which operations and casts change behaviour.
pub fn edges(ty: Type) -> Result<Tensor, DataError> {
    let mut bits = match ty.format() {
        Some(format) => float_edges(format),
        None if ty == Type::Bool => vec![0, 1],
        None => int_edges(ty),
    };
    bits.sort_unstable();
    bits.dedup();
    Tensor::from_bits(ty, &bits)
}

/// Edge values, small numbers and bit patterns, mixed.
pub fn edge_heavy(ty: Type, len: usize, rng: &mut Rng) -> Result<Tensor, DataError> {
    let edges = edges(ty)?;
    Tensor::try_tabulate(ty, len, |_| {
        Ok(match (rng.bits() % 3, rng.bits(), ty.format()) {
            (0, bits, _) => edges.at(bits as usize % edges.len()).bits,
            (_, bits, _) if ty == Type::Bool => bits % 2,
            (1, bits, Some(format)) => format.encode((bits % 1025) as f64 / 64.0 - 8.0, Rounding::NearestEven),
            (1, bits, None) => (bits % 80).wrapping_sub(if ty.is_signed() { 40 } else { 0 }),
            (_, bits, _) => bits,
        })
    })
}

fn int_edges(ty: Type) -> Vec<u64> {
    let width = u64::from(ty.width());
    let around = |power: u32| [(1u64 << power) - 1, 1 << power, (1 << power) + 1];
    let near_limits =
        [7, 8, 15, 16, 24, 31, 32, 53, 63].into_iter().filter(|&power| power < ty.width()).flat_map(around);
    // The last two lie just above a tie of bf16, which a cast that rounds twice gets wrong.
    let patterns =
        [0x5555_5555_5555_5555, 0xaaaa_aaaa_aaaa_aaaa, 0x0123_4567_89ab_cdef, 0x4040_0001, 0x4040_0000_0000_0001];
    [0, 1, 2, 3, 7, width - 1, width, width + 1]
        .into_iter()
        .chain([1u64, 2, 7, 128, 129].map(u64::wrapping_neg))
        .chain(near_limits)
        .chain(patterns)
        .map(|bits| bits & ty.mask())
        .collect()
}

fn float_edges(format: Format) -> Vec<u64> {
    let encode = |value: f64| format.encode(value, Rounding::NearestEven);
    let (normal, infinity) = (format.min_normal(), format.infinity());
    let structural = [0, 1, normal - 1, normal, infinity - 1, infinity, infinity + 1, format.quiet_nan()];
    let ordinary = [1.0 / 3.0, 1.5, 2.0, 2.5, std::f64::consts::PI, 100.0, 127.5, 255.5, 65520.0].map(encode);
    // Rounding ties, the limits of the integer types, and ties of f16 and bf16.
    let thresholds = [0.5, 1.0, 2f64.powi(31), 2f64.powi(32), 2f64.powi(63), 2f64.powi(64)].map(encode);
    let above_ties = [1.0 + 2f64.powi(-11), 1.0 + 2f64.powi(-8)].map(|tie| encode(tie) + 1);
    structural
        .into_iter()
        .chain(ordinary)
        .chain(above_ties)
        .chain(thresholds.into_iter().flat_map(|bits| [bits - 1, bits]))
        .flat_map(|bits| [bits, bits | format.sign()])
        .collect()
}

/// Operand number `position` of the `arity` tensors that together hold every combination of `values`.
pub fn combinations(values: &Tensor, arity: u32, position: u32) -> Result<Tensor, DataError> {
    let count = values.len();
    let stride = count.saturating_pow(arity - 1 - position);
    Tensor::tabulate(values.ty(), count.saturating_pow(arity), |index| values.at(index / stride % count).bits)
}
