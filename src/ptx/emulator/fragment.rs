//! Matrices that are spread over a warp: which lane holds which element, and their product.
//!
//! Every layout is made of blocks of eight lines. Four neighbouring lanes share a line, each with a
//! run of neighbouring elements. PTX fixes the order of the blocks for `mma`; for `wmma` it is the
//! order that an H100 uses.

use super::{
    code::low_bits,
    numeric::{
        Int, exact,
        minifloat::{Fp8, TF32, TF32_SHIFT},
        tensor_core::{Order, Term},
        tile::{self, Tile},
    },
};
use crate::data::{Format, Rounding};
use itertools::iproduct;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    Tf32,
    Fp8(Fp8),
    Int { bits: u32, signed: bool },
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Float(format) => 1 + format.exponent_bits + format.fraction_bits,
            Self::Tf32 => 32,
            Self::Fp8(_) => 8,
            Self::Int { bits, .. } => bits,
        }
    }

    fn term(self, bits: u64, order: Order) -> Term {
        match self {
            Self::Fp8(kind) if matches!(order, Order::Narrow) => Term::of_fp8(kind, bits),
            Self::Float(format) => Term::new(format, bits),
            Self::Tf32 => Term::new(TF32, bits >> TF32_SHIFT),
            Self::Fp8(kind) => Term::new(Format::F16, Format::F16.encode(kind.decode(bits), Rounding::NearestEven)),
            Self::Int { .. } => Term::default(),
        }
    }

    /// With how many low bits lie below it. `None` unless a tensor core takes it as it is.
    fn format(self) -> Option<(Format, u32)> {
        match self {
            Self::Float(Format::F64) | Self::Int { .. } => None,
            Self::Float(format) => Some((format, 0)),
            Self::Tf32 => Some((TF32, TF32_SHIFT)),
            Self::Fp8(Fp8::E4M3) => Some((Format::E4M3, 0)),
            Self::Fp8(Fp8::E5M2) => Some((Format::E5M2, 0)),
        }
    }

    fn integer(self, bits: u64) -> i64 {
        Int::new(self.bits(), matches!(self, Self::Int { signed: true, .. })).extend(bits) as i64
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    Accumulator,
}

#[derive(Clone)]
pub struct Fragment {
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// For each element that a lane holds, in the order of its registers: its index, counted column by column.
    held: Vec<[u16; 32]>,
}

impl Fragment {
    pub fn new(role: Role, [m, n, k]: [usize; 3], element: Element, is_wmma: bool) -> Self {
        // `wmma` works out an 8 by 32 product as its transpose.
        let transposed = role == Role::B || role == Role::Accumulator && is_wmma && (m, n) == (8, 32);
        let (rows, columns) = match role {
            Role::A => (m, k),
            Role::B => (k, n),
            Role::Accumulator => (m, n),
        };
        let (lines, length) = if transposed { (columns, rows) } else { (rows, columns) };
        let run = if role == Role::Accumulator { 2 } else { (32 / element.bits() as usize).max(1) };
        // Blocks go down in pairs and then across, but the narrow operand's go across first.
        let is_narrow = role == Role::B && !(is_wmma && n == 32);
        let stack = if is_narrow { 1 } else { (lines / 8).min(2) };
        let mut held = Vec::new();
        for first in (0..lines).step_by(8 * stack) {
            for across in (0..length).step_by(4 * run) {
                for (block, place) in (0..stack).flat_map(|block| (0..run).map(move |place| (block, place))) {
                    held.push(std::array::from_fn(|lane| {
                        let (line, along) = (first + 8 * block + lane / 4, across + lane % 4 * run + place);
                        (if transposed { line * rows + along } else { along * rows + line }) as u16
                    }));
                }
            }
        }
        Self { element, rows, columns, held }
    }

    /// The half-precision `m8n8k4`, in which each eight lanes have a product of their own. Their
    /// matrices are stacked, and for B put side by side.
    pub fn of_octets(role: Role, element: Element, column_major: bool) -> Self {
        let count = if role == Role::Accumulator { 8 } else { 4 };
        let (rows, columns) = if role == Role::B { (count, 32) } else { (32, count) };
        let position = |place: usize, lane: usize| {
            let (quad, first) = (lane % 4, lane / 4 % 4 * 8 + lane / 16 * 4);
            let (row, column) = match role {
                Role::A if column_major => (first + place, quad),
                Role::B if column_major => (place, first + quad),
                Role::B => (quad, first + place),
                Role::Accumulator if element.bits() == 32 => {
                    (first + (lane & 1) + (place & 2), (place & 5) + (lane & 2))
                }
                Role::A | Role::Accumulator => (first + quad, place),
            };
            (column * rows + row) as u16
        };
        let held = (0..count).map(|place| std::array::from_fn(|lane| position(place, lane))).collect();
        Self { element, rows, columns, held }
    }

    pub fn per_register(&self) -> usize {
        (32 >> self.element.bits().trailing_zeros()).max(1)
    }

    /// How many registers hold different elements. A half-precision `wmma` operand repeats them.
    pub fn registers(&self) -> usize {
        self.held.len() / self.per_register()
    }

    /// The row and column of the element at `place` in one of a lane's registers.
    pub fn position(&self, register: usize, place: usize, lane: usize) -> (usize, usize) {
        let index = usize::from(self.held[register * self.per_register() + place][lane % 32]);
        // The count of rows is a power of two.
        (index & (self.rows - 1), index >> self.rows.trailing_zeros())
    }

    /// The matrix that a warp's registers hold, column by column.
    #[inline]
    pub fn gather<Lanes: AsRef<[u64]>>(&self, matrix: &mut Vec<u64>, register: impl Fn(usize) -> Lanes) {
        matrix.resize(self.rows * self.columns, 0);
        let (matrix, bits) = (&mut matrix[..], self.element.bits());
        for (index, places) in self.held.chunks(self.per_register()).enumerate() {
            let lanes = register(index);
            for (indices, shift) in places.iter().zip((0..).step_by(bits as usize)) {
                for (&index, value) in indices.iter().zip(&lanes.as_ref()[..32]) {
                    matrix[usize::from(index)] = value >> shift & low_bits(bits);
                }
            }
        }
    }

    /// What one register holds of such a matrix.
    #[inline]
    pub fn scatter(&self, matrix: &[u64], register: usize) -> [u64; 32] {
        let (mut lanes, count, bits) = ([0; 32], self.per_register(), self.element.bits());
        for (indices, shift) in self.held[register * count..][..count].iter().zip((0..).step_by(bits as usize)) {
            for (value, &index) in lanes.iter_mut().zip(indices) {
                *value |= (matrix[usize::from(index)] & low_bits(bits)) << shift;
            }
        }
        lanes
    }
}

/// A matrix whose lines have `len` elements, the other way round.
pub fn transposed<T: Copy>(matrix: &[T], len: usize) -> Vec<T> {
    let mut result = Vec::with_capacity(matrix.len());
    (0..len).for_each(|along| result.extend(matrix.chunks_exact(len).map(|line| line[along])));
    result
}

/// What stands in for multiplication when the elements are single bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BitProduct {
    And,
    Xor,
}

/// `D = A · B + C`.
pub struct Product {
    /// A, B, C and D.
    pub fragments: [Fragment; 4],
    pub saturates: bool,
    pub rounding: Rounding,
    pub bit_product: Option<BitProduct>,
    pub order: Order,
}

impl Product {
    /// Every matrix goes column by column. A sparse A comes with the K of each of its elements, row by row.
    pub fn apply<'t>(&self, operands: [&[u64]; 3], sparse: Option<&[usize]>, tile: &'t mut Tile) -> &'t [u64] {
        if sparse.is_some() || self.as_tile(operands, tile).is_none() {
            tile.results = self.cell_by_cell(operands, sparse);
        }
        &tile.results
    }

    /// `None` for the rarer forms and values.
    fn as_tile(&self, [a, b, c]: [&[u64]; 3], tile: &mut Tile) -> Option<()> {
        let [of_a, of_b, of_c, of_d] = &self.fragments;
        let (elements, rows) = ([of_a.element, of_b.element, of_c.element, of_d.element], of_a.rows);
        if let ([of_a, of_b, of_c, Element::Int { .. }], None | Some(BitProduct::And)) = (elements, self.bit_product) {
            let integers = |of: Element, bits: &[u64]| Vec::from_iter(bits.iter().map(|&it| of.integer(it) as i32));
            let sums = tile::integer_product(rows, &integers(of_a, a), &integers(of_b, b));
            let results = sums.iter().zip(c).map(|(&sum, &c)| self.integer_sum(of_c.integer(c) + i64::from(sum)));
            tile.results = results.collect();
            return Some(());
        }
        let [(of_a, shift), (of_b, _), (of_c, _), (of_d, _)] =
            [elements[0].format()?, elements[1].format()?, elements[2].format()?, elements[3].format()?];
        let mut product = |a: &[u64], b: &[u64]| tile.multiply(self.order, rows, [of_a, of_b, of_c, of_d], [a, b, c]);
        let shifted = |bits: &[u64]| Vec::from_iter(bits.iter().map(|it| it >> shift));
        if shift == 0 { product(a, b) } else { product(&shifted(a), &shifted(b)) }
    }

    fn integer_sum(&self, sum: i64) -> u64 {
        if self.saturates { sum.clamp(i32::MIN.into(), i32::MAX.into()) as u64 } else { sum as u64 }
    }

    fn cell_by_cell(&self, [a, b, c]: [&[u64]; 3], sparse: Option<&[usize]>) -> Vec<u64> {
        let [of_a, of_b, of_c, of_d] = self.fragments.each_ref().map(|fragment| fragment.element);
        match of_d {
            Element::Float(Format::F64) => self.each_cell(a, b, c, sparse, |row, column, addend| {
                row.iter().zip(column).fold(addend, |sum, (&a, &b)| exact::fma(Format::F64, self.rounding, a, b, sum))
            }),
            Element::Float(result) => {
                let terms =
                    |element: Element, bits: &[u64]| bits.iter().map(|&bits| element.term(bits, self.order)).collect();
                let (a, b): (Vec<Term>, Vec<Term>) = (terms(of_a, a), terms(of_b, b));
                self.each_cell(&a, &b, c, sparse, |row, column, addend| {
                    self.order.sum(row, column, of_c.term(addend, self.order), result)
                })
            }
            _ => self.each_cell(a, b, c, sparse, |row, column, addend| {
                let products = row.iter().zip(column).map(|(&a, &b)| match self.bit_product {
                    Some(BitProduct::Xor) => (a ^ b) as i64,
                    Some(BitProduct::And) | None => of_a.integer(a) * of_b.integer(b),
                });
                self.integer_sum(of_c.integer(addend) + products.sum::<i64>())
            }),
        }
    }

    /// Combines each row of A, column of B and element of C.
    pub fn each_cell<T: Copy>(
        &self,
        a: &[T],
        b: &[T],
        c: &[u64],
        sparse: Option<&[usize]>,
        cell: impl Fn(&[T], &[T], u64) -> u64,
    ) -> Vec<u64> {
        let (depth, [of_a, .., of_d]) = (self.fragments[0].columns, &self.fragments);
        let (a, c) = (&transposed(a, of_a.rows), transposed(c, of_d.rows));
        if let Some(sparse) = sparse {
            let (pairs, mut picked) =
                (iproduct!(a.chunks(depth).zip(sparse.chunks(depth)), b.chunks(2 * depth)), Vec::new());
            let cell = |(((row, places), column), addend): (((_, &[usize]), &[T]), _)| {
                picked.splice(.., places.iter().map(|&k| column[k]));
                cell(row, &picked, addend)
            };
            return transposed(&Vec::from_iter(pairs.zip(c).map(cell)), of_d.columns);
        }
        let of_one_b = depth * self.fragments[3].columns;
        let products = a.chunks(a.len() / (b.len() / of_one_b)).zip(b.chunks(of_one_b));
        let pairs = products
            .flat_map(|(a, b)| a.chunks(depth).flat_map(move |row| b.chunks(depth).map(move |column| (row, column))));
        let cells = Vec::from_iter(pairs.zip(c).map(|((row, column), addend)| cell(row, column, addend)));
        transposed(&cells, of_d.columns)
    }
}
