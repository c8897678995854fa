//! The operands that every form meets: all pairs of 32 edge values, and then as many random ones.

pub const LANES: usize = 2048;

/// A float format, or each half of a packed one.
#[derive(Clone, Copy)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

impl Format {
    pub fn of(ty: &str) -> Option<Self> {
        let (exponent, fraction) = match ty.trim_end_matches("x2") {
            "f16" => (5, 10),
            "bf16" => (8, 7),
            "f32" => (8, 23),
            "f64" => (11, 52),
            _ => return None,
        };
        Some(Self { exponent, fraction })
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent - 1)) - 1
    }

    /// The nearest finite power of two, as bits.
    fn power(self, exponent: i64) -> u64 {
        ((exponent + self.bias()).clamp(0, 2 * self.bias()) as u64) << self.fraction
    }

    /// The value, and the distance to the next.
    pub fn decode(self, bits: u64) -> (f64, f64) {
        let (stored, fraction) = ((bits >> self.fraction & mask(self.exponent)) as i64, bits & mask(self.fraction));
        let ulp = 2f64.powi((stored.max(1) - self.bias()) as i32) / (1u64 << self.fraction) as f64;
        let magnitude = match stored {
            0 => fraction as f64 * ulp,
            _ if stored <= 2 * self.bias() => (fraction | 1 << self.fraction) as f64 * ulp,
            _ if fraction == 0 => f64::INFINITY,
            _ => f64::NAN,
        };
        (if bits >> (self.bits() - 1) & 1 == 1 { -magnitude } else { magnitude }, ulp)
    }

    fn edge(self, index: usize) -> u64 {
        let (normal, half) = (1 << self.fraction, 1 << (self.fraction - 1));
        let (one, infinity) = (self.power(0), mask(self.exponent) << self.fraction);
        let tiny = [0, 1, normal - 1, normal];
        let near_one = [self.power(-1), one - 1, one, one + 1, one | half, self.power(1) | half >> 1];
        let large = [self.power(self.fraction.into()) + 1, self.power(31), self.power(63), infinity - 1, infinity];
        // One NaN is quiet, and the negative one signals.
        let nan = infinity | half >> (index / 16) | 5;
        [&tiny[..], &near_one, &large, &[nan]].concat()[index % 16] | (index as u64 / 16) << (self.bits() - 1)
    }

    /// Trailing zeros make ties, which fully random fractions never are.
    fn random(self, spread: u64, seed: u64) -> u64 {
        let exponent = (scramble(seed) % (2 * spread + 1)) as i64 - spread as i64;
        let fraction = seed & mask(self.fraction) & !mask((scramble(!seed) % u64::from(self.fraction)) as u32);
        seed >> 63 << (self.bits() - 1) | self.power(exponent) | fraction
    }
}

fn mask(bits: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - bits)
}

/// SplitMix64's finalizer.
fn scramble(seed: u64) -> u64 {
    let round = |x: u64, shift: u32, factor: u64| (x ^ x >> shift).wrapping_mul(factor);
    let x =
        round(round(seed.wrapping_add(0x9e37_79b9_7f4a_7c15), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// The width of a type, if `word` names one.
pub fn width(word: &str) -> Option<u32> {
    match word {
        "pred" => Some(1),
        "e4m3x2" | "e5m2x2" => Some(16),
        "brink64" => Some(64),
        "e4m3x4" | "e5m2x4" | "ordered" | "unordered" | "paired" => Some(32),
        "brink" | "unit" | "count" | "lane" | "angle" | "tf32" | "u16x2" | "s16x2" | "f16x2" | "bf16x2" => Some(32),
        _ => word.strip_prefix("bf").or(word.strip_prefix(['b', 'u', 's', 'f']))?.parse().ok(),
    }
}

fn integer_edge(bits: u32, index: usize) -> u64 {
    let (top, root) = (1 << (bits - 1), 1 << (bits / 2));
    let patterns = [0x5555_5555_5555_5555, 0x0123_4567_89ab_cdef, top - 1, top - 2, root, root - 1];
    let value = [&[0, 1, 2, 7, 127, 128, 255, 0x7fff, 0x80_0000, 0x100_0001][..], &patterns].concat()[index % 16];
    (if index < 16 { value } else { !value }) & mask(bits)
}

/// Eight of these pairs of indices.
fn metadata(pairs: &[u64], seed: u64) -> u64 {
    (0..8).fold(0, |all, group| all << 4 | pairs[(seed >> (8 * group)) as u8 as usize % pairs.len()])
}

/// What a lane gets for an instruction's input number `position`.
pub fn operand(ty: &str, position: usize, lane: usize) -> u64 {
    let seed = scramble((position * LANES + lane) as u64);
    let edge = (lane < 1024).then(|| [lane % 32, lane / 32].get(position).copied().unwrap_or(seed as usize % 32));
    let bits = width(ty).unwrap();
    match (ty, Format::of(ty), edge) {
        ("pred", _, Some(edge)) => (edge as u64 ^ lane as u64 >> 7) & (lane as u64 >> 6) & 1 ^ lane as u64 >> 8 & 1,
        ("brink", ..) => seed >> 63 << 31 | (u64::from(f32::MIN_POSITIVE.to_bits()) + seed % 6),
        ("brink64", ..) => seed >> 63 << 63 | (f64::from(f32::MIN_POSITIVE).to_bits() - ((seed % 24) << 26)),
        ("unit", ..) => u64::from(1f32.to_bits()) + seed % 18 - 12,
        ("ordered", ..) => metadata(&[4, 8, 9, 12, 13, 14], seed),
        ("unordered", ..) => metadata(&[1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14], seed),
        ("paired", ..) => metadata(&[4, 14], seed),
        // Random bits would put a NaN into nearly every sum.
        ("e4m3x4", ..) => {
            seed & if lane < 256 { mask(32) } else { [0xfefe_fefe, 0xbfbf_bfbf, 0x8f8f_8f8f][lane / 256 % 3] }
        }
        ("e5m2x4", ..) => {
            seed & if lane < 256 { mask(32) } else { [0xfbfb_fbfb, 0xbfbf_bfbf, 0x8787_8787][lane / 256 % 3] }
        }
        ("lane", ..) => seed % 32,
        ("count", _, Some(edge @ 0..16)) => [0, 1, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 259, mask(32)][edge],
        ("count", ..) => seed % 70,
        ("angle", ..) => match f32::from_bits(operand("f32", position, lane) as u32) {
            angle if angle.is_finite() => (angle % std::f32::consts::TAU).to_bits().into(),
            other => other.to_bits().into(),
        },
        _ if ty.ends_with("16x2") => {
            let half = |lane| operand(ty.trim_end_matches("x2"), position, lane);
            half(lane) | half(lane ^ 0xa7) << 16
        }
        (_, Some(format), Some(edge)) => format.edge(edge),
        (_, Some(format), None) if lane < 1792 => format.random(if lane < 1536 { 4 } else { 70 }, seed),
        (_, None, Some(edge)) => integer_edge(bits, edge),
        (_, None, None) if lane < 1536 && bits > 1 => (seed as i64 >> (scramble(seed) % 64)) as u64 & mask(bits),
        _ => seed & mask(bits),
    }
}
