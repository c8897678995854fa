//! Loops over lanes, each compiled for several processors and chosen at run time.

/// Fills a row from operand rows of the same length. It is also given the stale values of inactive
/// lanes, so it must accept any bits.
pub type LaneFn = Box<dyn Fn(&mut [u64], &[&[u64]]) + Send + Sync>;

macro_rules! for_each_processor {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512vl+avx512bw+avx512dq+avx512cd+fma+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )*};
}

pub(crate) use for_each_processor;

for_each_processor! {
    pub fn map1<F: Fn(u64) -> u64>(out: &mut [u64], a: &[u64], f: &F) {
        for (out, &a) in out.iter_mut().zip(a) { *out = f(a); }
    }

    pub fn add_to_each(row: &mut [u64], addend: u64) {
        for value in row { *value = value.wrapping_add(addend); }
    }

    /// Whether each value lies in the `len` from `start` on, counted with wrapping.
    pub fn all_lie_in(row: &[u64], start: u64, len: u64) -> bool {
        let mut furthest = 0;
        for value in row { furthest = value.wrapping_sub(start).max(furthest); }
        furthest < len
    }

    fn map2<F: Fn(u64, u64) -> u64>(out: &mut [u64], a: &[u64], b: &[u64], f: &F) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) { *out = f(a, b); }
    }

    fn map3<F: Fn(u64, u64, u64) -> u64>(out: &mut [u64], a: &[u64], b: &[u64], c: &[u64], f: &F) {
        for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) { *out = f(a, b, c); }
    }

    /// Of the bits from `shift` on, into the same bits of `out`, whose lower ones stay.
    fn map_shifted<F: Fn(u64, u64, u64) -> u64>(out: &mut [u64], [a, b, c]: [&[u64]; 3], shift: u32, f: &F) {
        for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
            *out = *out & !(u64::MAX << shift) | f(a >> shift, b >> shift, c >> shift) << shift;
        }
    }

    pub(super) fn pack_bits(words: &mut [u64], row: &[u64]) {
        for (word, lanes) in words.iter_mut().zip(row.chunks(64)) {
            let mut bits = 0;
            for (lane, value) in lanes.iter().enumerate() { bits |= (value & 1) << lane; }
            *word = bits;
        }
    }

    pub(super) fn blend(row: &mut [u64], values: &[u64], words: &[u64]) {
        // Otherwise the compiler makes masked stores, which are slow on AMD's processors.
        let one = std::hint::black_box(1);
        for ((row, values), &word) in row.chunks_mut(64).zip(values.chunks(64)).zip(words) {
            for (lane, (old, &new)) in row.iter_mut().zip(values).enumerate() {
                *old ^= (*old ^ new) & (word >> lane & one).wrapping_neg();
            }
        }
    }
}

pub fn unary(f: impl Fn(u64) -> u64 + Send + Sync + 'static) -> LaneFn {
    Box::new(move |out, rows| map1(out, rows[0], &f))
}

pub fn binary(f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> LaneFn {
    Box::new(move |out, rows| map2(out, rows[0], rows[1], &f))
}

pub fn ternary(f: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> LaneFn {
    Box::new(move |out, rows| map3(out, rows[0], rows[1], rows[2], &f))
}

/// One loop for up to three operands, and for both halves of packed ones. The first stands in for any that are lacking.
pub fn halves(arity: usize, is_packed: bool, f: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> LaneFn {
    Box::new(move |out, rows| {
        let operand = |index: usize| rows[if index < arity { index } else { 0 }];
        let operands = [operand(0), operand(1), operand(2)];
        (0..=u32::from(is_packed)).for_each(|half| map_shifted(out, operands, half * 16, &f));
    })
}

/// Rare enough to go without vectors.
pub fn quaternary(f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> LaneFn {
    Box::new(move |out, rows| {
        for (lane, out) in out.iter_mut().enumerate() {
            *out = f(std::array::from_fn(|operand| rows[operand][lane]));
        }
    })
}
