//! Which bits of a result are undefined when some of its sources' are, as in Valgrind's Memcheck.

use super::{Semantics, bits::look_up};
use crate::ptx::emulator::code::low_bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// All of them.
    Whole,
    /// The function only moves the bits of its first so many sources, as the others direct.
    Moves(usize),
    /// Sums carry only upward, so the bits below the lowest undefined one are defined.
    Upward,
    /// The same, but a product with a defined zero is defined: kernels mask values this way.
    Product,
    /// A defined zero decides an `and`, and a defined one an `or`.
    And,
    Or,
    Bitwise,
    /// A bit of `lop3` is undefined if some choice of the undefined inputs changes it.
    Lookup,
    /// Two integers that differ in a defined bit are unequal, whatever their other bits hold.
    Equality,
    LowHalf,
    /// Two values of `from` bits in each source give two of `to` bits, each from its own half.
    Packed {
        from: u32,
        to: u32,
    },
    /// The first source makes the high half of the result, and the second the low half, of so many bits each.
    Pair(u32),
}

impl Propagation {
    pub const HALVES: Self = Self::Packed { from: 16, to: 16 };
}

impl Semantics {
    /// For one lane, from the values of its sources and their undefined bits.
    pub fn undefined_bits(&self, values: [u64; 4], undefined: [u64; 4]) -> u64 {
        let ([a, b, c, table], [in_a, in_b, in_c, in_d]) = (values, undefined);
        let any = in_a | in_b | in_c | in_d;
        let halves =
            |high: u64, low: u64, bits: u32| (u64::from(high != 0) << bits | u64::from(low != 0)) * low_bits(bits);
        match self.propagation {
            Propagation::Moves(moved) if undefined[moved..].iter().all(|&bits| bits == 0) => {
                let sources: [_; 4] =
                    std::array::from_fn(|index| [if index < moved { undefined[index] } else { values[index] }]);
                let mut result = [0];
                (self.function)(&mut result, &sources.each_ref().map(|source| &source[..]));
                result[0]
            }
            Propagation::Moves(_) | Propagation::Whole => u64::MAX,
            Propagation::Product if a | in_a == 0 || b | in_b == 0 => in_c | in_c.wrapping_neg(),
            Propagation::Upward | Propagation::Product => any | any.wrapping_neg(),
            Propagation::And => in_a & in_b | in_a & b | in_b & a,
            Propagation::Or => in_a & in_b | in_a & !b | in_b & !a,
            Propagation::Bitwise => any,
            Propagation::Lookup => {
                let flipped = |choice: u64, input: usize| undefined[input] & (choice >> input & 1).wrapping_neg();
                let with =
                    |choice| look_up([a ^ flipped(choice, 0), b ^ flipped(choice, 1), c ^ flipped(choice, 2), table]);
                (1..8).fold(0, |changed, choice| changed | with(0) ^ with(choice))
            }
            // Bits above the highest undefined one may lie outside the type.
            Propagation::Equality => u64::from((a ^ b) & !any & u64::MAX >> any.leading_zeros().min(63) == 0),
            Propagation::LowHalf => u64::from(any & 0xffff != 0),
            Propagation::Packed { from, to } => halves(any >> from & low_bits(from), any & low_bits(from), to),
            Propagation::Pair(bits) => halves(in_a, in_b, bits),
        }
    }
}
