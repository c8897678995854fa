//! The workloads in plain Rust: the limit, and the answer that the others must give.

pub const WORKLOADS: [(&str, usize, &str); 5] = [
    ("add", 1 << 20, "f32 add, 2^20 lanes"),
    ("hash", 1 << 20, "16-operation hash, 2^20 lanes"),
    ("loop", 1 << 16, "divergent loop, 2^16 lanes"),
    ("reduce", 1 << 18, "shared-memory reduction, 2^18 lanes"),
    ("gemm", 64 * 64, "64³ GEMM"),
];

/// As floats they lie in [1, 2), where flushing subnormals changes nothing.
pub fn input(len: usize, salt: u32) -> Vec<u32> {
    (0..len as u32).map(|index| 0x3f80_0000 | hash(index ^ salt) >> 9).collect()
}

pub fn run(name: &str, a: &[u32], b: &[u32]) -> Vec<u32> {
    let (float, pairs) = (f32::from_bits, a.iter().zip(b));
    match name {
        "add" => pairs.map(|(&a, &b)| (float(a) + float(b)).to_bits()).collect(),
        "hash" => a.iter().copied().map(hash).collect(),
        "loop" => {
            pairs.map(|(&count, &h)| (0..count & 63).fold(h, |h, j| h.wrapping_mul(31).wrapping_add(j))).collect()
        }
        "reduce" => a
            .chunks(256)
            .map(|tile| [tile.iter().copied().fold(0, u32::wrapping_add); 256])
            .collect::<Vec<_>>()
            .concat(),
        _ => {
            let row = |a: &[u32]| {
                let add = |sums: [f32; 64], (&a, b): (&u32, &[u32])| {
                    std::array::from_fn(|column| sums[column] + float(a) * float(b[column]))
                };
                a.iter().zip(b.chunks(64)).fold([0.0; 64], add).map(f32::to_bits)
            };
            a.chunks(64).flat_map(row).collect()
        }
    }
}

fn hash(h: u32) -> u32 {
    (0..4).fold(h, |h, _| (h ^ h >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(0x297a_2d39))
}
