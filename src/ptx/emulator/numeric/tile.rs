//! The sums of `tensor_core` for a whole tile of finite numbers, in integers, with a column of the result in each vector.
//!
//! Every matrix is given column by column.

use super::tensor_core::{FRACTION_BITS, LEAST_EXPONENT, NARROW_FRACTION_BITS, NO_EXPONENT, Order};
use crate::{
    data::{Format, Rounding},
    lanes::for_each_processor,
};

/// Each is `mantissa · 2^(exponent - fraction_bits)`.
#[derive(Default)]
struct Terms {
    mantissas: Vec<i32>,
    exponents: Vec<i32>,
}

impl Terms {
    /// `None` unless all are finite.
    fn set(&mut self, format: Format, bits: &[u64], fraction_bits: u32) -> Option<()> {
        self.mantissas.resize(bits.len(), 0);
        self.exponents.resize(bits.len(), 0);
        split_all(&mut self.mantissas, &mut self.exponents, bits, format, fraction_bits).then_some(())
    }
}

/// It keeps its memory from one product to the next.
#[derive(Default)]
pub struct Tile {
    a: Terms,
    b: Terms,
    addends: Terms,
    sums: Terms,
    pub results: Vec<u64>,
}

impl Tile {
    /// `A · B + C` for an A of so many rows. `None` if an operand or a partial sum is not finite, or the order has no passes.
    pub fn multiply(&mut self, order: Order, rows: usize, formats: [Format; 4], [a, b, c]: [&[u64]; 3]) -> Option<()> {
        let ([of_a, of_b, of_c, result], depth) = (formats, a.len() >> rows.trailing_zeros());
        let (size, fraction_bits) = match order {
            Order::Passes(size) => (size, FRACTION_BITS),
            Order::Narrow => (depth, NARROW_FRACTION_BITS),
            Order::Widened | Order::Scalar => return None,
        };
        // A product then has as many bits below its exponent as are kept.
        self.a.set(of_a, a, fraction_bits as u32 - of_b.fraction_bits)?;
        self.b.set(of_b, b, of_b.fraction_bits)?;
        self.results.resize(c.len(), 0);
        self.sums.mantissas.resize(c.len(), 0);
        for first in (0..depth).step_by(size) {
            let (format, addends) = if first == 0 { (of_c, c) } else { (result, &self.results[..]) };
            self.addends.set(format, addends, FRACTION_BITS as u32)?;
            self.sums.exponents.clone_from(&self.addends.exponents);
            let (Self { sums, a, b, .. }, pass) = (&mut *self, (first, size.min(depth - first)));
            match rows {
                8 => add_products::<8>(sums, a, b, pass),
                16 => add_products::<16>(sums, a, b, pass),
                _ => add_products::<32>(sums, a, b, pass),
            }
            round_sums(&mut self.results, &self.sums, &self.addends, result, fraction_bits);
        }
        Some(())
    }
}

/// `A · B`, whose sums must fit.
pub fn integer_product(rows: usize, a: &[i32], b: &[i32]) -> Vec<i32> {
    let mut sums = vec![0; rows * b.len() / (a.len() / rows)];
    match rows {
        8 => add_integers::<8>(&mut sums, a, b),
        16 => add_integers::<16>(&mut sums, a, b),
        _ => add_integers::<32>(&mut sums, a, b),
    }
    sums
}

for_each_processor! {
    fn split_all(mantissas: &mut [i32], exponents: &mut [i32], bits: &[u64], format: Format, fraction_bits: u32) -> bool {
        let (sign, greatest, fraction) = (format.sign() as u32, format.infinity() as u32 - 1, format.fraction_bits);
        let mut beyond = 0;
        for ((mantissa, exponent), &bits) in mantissas.iter_mut().zip(exponents).zip(bits) {
            let magnitude = bits as u32 & (sign - 1);
            let field = (magnitude >> fraction).max(1);
            let unsigned = ((magnitude - ((field - 1) << fraction)) << (fraction_bits - fraction)) as i32;
            *mantissa = if bits as u32 & sign == 0 { unsigned } else { unsigned.wrapping_neg() };
            *exponent = if magnitude == 0 { NO_EXPONENT } else { (field as i32).wrapping_sub(format.bias()) };
            beyond |= greatest.wrapping_sub(magnitude);
        }
        beyond >> 31 == 0
    }

    /// The sums come with their addends' exponents, and get the greatest. Sixteen products cannot overflow a mantissa.
    fn add_products<const ROWS: usize>(sums: &mut Terms, a: &Terms, b: &Terms, (first, size): (usize, usize)) {
        let depth = a.mantissas.len() / ROWS;
        let [a_mantissas, a_exponents] = [&a.mantissas, &a.exponents].map(|it| &it.as_chunks::<ROWS>().0[first..][..size]);
        let columns = sums.mantissas.as_chunks_mut::<ROWS>().0.iter_mut().zip(sums.exponents.as_chunks_mut::<ROWS>().0);
        for (column, (mantissas, exponents)) in columns.enumerate() {
            let [b_mantissas, b_exponents] = [&b.mantissas, &b.exponents].map(|it| &it[column * depth + first..][..size]);
            let (mut top, mut sum) = ([0; ROWS], [0i32; ROWS]);
            for row in 0..ROWS { top[row] = exponents[row].max(LEAST_EXPONENT); }
            for k in 0..size {
                // Otherwise the compiler makes its vectors along this loop, and has to gather them.
                let (of_a, of_b) = (std::hint::black_box(&a_exponents[k]), b_exponents[k]);
                for row in 0..ROWS { top[row] = top[row].max(of_a[row].wrapping_add(of_b)); }
            }
            for k in 0..size {
                let (of_a, of_b) = (std::hint::black_box(&a_exponents[k]), b_exponents[k]);
                for row in 0..ROWS {
                    let product = a_mantissas[k][row].wrapping_mul(b_mantissas[k]);
                    sum[row] = sum[row].wrapping_add(cut(product, top[row].wrapping_sub(of_a[row]).wrapping_sub(of_b)));
                }
            }
            (*mantissas, *exponents) = (sum, top);
        }
    }

    fn round_sums(bits: &mut [u64], sums: &Terms, addends: &Terms, result: Format, fraction_bits: i32) {
        let rounding = if result == Format::F16 { Rounding::NearestEven } else { Rounding::TowardZero };
        let kept = u64::MAX << (result.fraction_bits as i32 - fraction_bits).max(0);
        let pairs = || sums.mantissas.iter().zip(&sums.exponents).zip(addends.mantissas.iter().zip(&addends.exponents));
        if result == Format::F32 {
            // With its low bits cut off, a normal number converts exactly.
            let mut has_subnormal = false;
            for (bits, (sum, addend)) in bits.iter_mut().zip(pairs()) {
                let total = f64::from_bits(total(sum, addend, fraction_bits).to_bits() & u64::MAX << (52 - 23));
                has_subnormal |= (total != 0.0) & (total.abs() < f64::from(f32::MIN_POSITIVE));
                *bits = u64::from((total as f32).to_bits()) & kept;
            }
            if !has_subnormal {
                return;
            }
        }
        for (bits, (sum, addend)) in bits.iter_mut().zip(pairs()) {
            let total = total(sum, addend, fraction_bits);
            let total = if total.abs() >= const { 2.0 * (1u128 << 127) as f64 } { total * f64::INFINITY } else { total };
            let rounded = result.narrow(total, rounding) & kept;
            *bits = if result.magnitude(rounded) == 0 { 0 } else { rounded };
        }
    }

    fn add_integers<const ROWS: usize>(sums: &mut [i32], a: &[i32], b: &[i32]) {
        let a = a.as_chunks::<ROWS>().0;
        for (sums, b) in sums.as_chunks_mut::<ROWS>().0.iter_mut().zip(b.chunks(a.len())) {
            let mut sum = [0i32; ROWS];
            for (a, &b) in a.iter().zip(b) {
                let a = std::hint::black_box(a);
                for row in 0..ROWS { sum[row] = sum[row].wrapping_add(a[row].wrapping_mul(b)); }
            }
            *sums = sum;
        }
    }
}

/// Exact, once the addend has been cut like a product. Each comes as a mantissa and an exponent.
#[inline(always)]
fn total((&sum, &top): (&i32, &i32), (&addend, &exponent): (&i32, &i32), fraction_bits: i32) -> f64 {
    let addend = cut(addend, top.wrapping_sub(exponent).wrapping_add(FRACTION_BITS - fraction_bits));
    (f64::from(sum) + f64::from(addend)) * f64::from_bits((top.wrapping_add(1023 - fraction_bits) as u64) << 52)
}

/// Drops so many bits, toward zero.
#[inline(always)]
fn cut(mantissa: i32, bits: i32) -> i32 {
    let magnitude = mantissa.unsigned_abs().unbounded_shr(bits as u32) as i32;
    if mantissa < 0 { magnitude.wrapping_neg() } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{
            minifloat::{Fp8, TF32},
            tensor_core::Term,
        },
        *,
    };
    use crate::data::Rng;
    use itertools::{Itertools, iproduct};

    #[test]
    fn a_tile_has_the_bits_of_its_cells() {
        let (mut rng, mut finite) = (Rng::new(5), 0);
        let (f16, f32) = (Format::F16, Format::F32);
        let forms = [
            (Order::Passes(16), 16, [f16, f16, f32, f32]),
            (Order::Passes(16), 8, [f16, f16, f32, f16]),
            (Order::Passes(16), 16, [f16, f16, f16, f16]),
            (Order::Passes(16), 16, [Format::BF16, Format::BF16, f32, f32]),
            (Order::Passes(4), 8, [TF32, TF32, f32, f32]),
            (Order::Narrow, 32, [Format::E4M3, Format::E5M2, f32, f32]),
            (Order::Narrow, 32, [Format::E5M2, Format::E4M3, f16, f16]),
        ];
        let cases = iproduct!(forms, [8, 16, 32], 0..60).collect_vec();
        for &((order, depth, formats), rows, _) in &cases {
            let lens = [rows * depth, depth * 8, rows * 8];
            let [a, b, c] = [0, 1, 2].map(|it| {
                // Magnitudes from a random stretch, which may be so short that the products reach their limit together.
                let format = formats[it];
                let (most, signs) =
                    (format.infinity() - 1 - rng.bits() % 2 * (rng.bits() % format.infinity()), rng.bits());
                let spread = (format.sign() >> (rng.bits() % 12)).max(1);
                let any = |_| most.saturating_sub(rng.bits() % spread) | rng.bits() & signs & format.sign();
                Vec::from_iter((0..lens[it]).map(any))
            });
            let mut tile = Tile::default();
            let Some(()) = tile.multiply(order, rows, formats, [&a, &b, &c]) else { continue };
            let tile = tile.results;
            let term = |it: usize, bits| match formats[it] {
                Format::E4M3 => Term::of_fp8(Fp8::E4M3, bits),
                Format::E5M2 => Term::of_fp8(Fp8::E5M2, bits),
                format => Term::new(format, bits),
            };
            for (column, row) in iproduct!(0..8, 0..rows) {
                let of_a = Vec::from_iter((0..depth).map(|k| term(0, a[k * rows + row])));
                let of_b = Vec::from_iter((0..depth).map(|k| term(1, b[column * depth + k])));
                let cell = order.sum(&of_a, &of_b, term(2, c[column * rows + row]), formats[3]);
                assert_eq!(tile[column * rows + row], cell, "{formats:?}");
            }
            finite += usize::from(tile.iter().all(|&it| formats[3].is_finite(it)));
        }
        assert!(finite * 4 > cases.len(), "only {finite} tiles are finite");
    }
}
