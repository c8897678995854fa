//! What `atom`, `red` and `redux` make of two values.

use crate::{
    data::{Format, Rounding},
    lanes::Space,
    ptx::{
        emulator::{
            modifiers::{Decoded, Modifiers},
            numeric::{self, Int, exact},
        },
        isa::{Modifier as M, Type},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Inc,
    Dec,
    Exchange,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub operator: Operator,
    pub ty: Type,
    int: Int,
}

use Operator::*;

impl Operator {
    pub fn new(form: &mut Modifiers) -> Decoded<Self> {
        let words = [M::Add, M::Min, M::Max, M::And, M::Or, M::Xor, M::Inc, M::Dec, M::Exch, M::Cas];
        let operators = [Add, Min, Max, And, Or, Xor, Inc, Dec, Exchange, CompareAndSwap];
        form.choose(&Vec::from_iter(words.into_iter().zip(operators)))
    }
}

impl Update {
    pub fn new(form: &mut Modifiers) -> Decoded<Self> {
        Ok(Self::of(Operator::new(form)?, form.ty()?))
    }

    pub fn of(operator: Operator, ty: Type) -> Self {
        Self { operator, ty, int: ty.into() }
    }

    /// What replaces `old` in memory of `space`; `None` leaves it.
    #[inline]
    pub fn apply(self, space: Space, old: u64, b: u64, c: u64) -> Option<u64> {
        let Some(format) = self.ty.format() else { return self.of_integers(old, b, c) };
        let one = |shift: u32| {
            self.of_floats(format, space, old >> shift & self.int.mask, b >> shift & self.int.mask) << shift
        };
        Some(if self.ty.is_packed() { one(0) | one(16) } else { one(0) })
    }

    #[inline]
    pub fn of_integers(self, old: u64, b: u64, c: u64) -> Option<u64> {
        let (int, b) = (self.int, b & self.int.mask);
        Some(match self.operator {
            Add => old.wrapping_add(b),
            Min => std::cmp::min_by_key(old, b, |&value| int.key(value)),
            Max => std::cmp::max_by_key(old, b, |&value| int.key(value)),
            And => old & b,
            Or => old | b,
            Xor => old ^ b,
            Inc if old >= b => 0,
            Inc => old + 1,
            Dec if old == 0 || old > b => b,
            Dec => old - 1,
            Exchange => b,
            CompareAndSwap => return (old == b).then_some(c),
        })
    }

    /// The table has only `add`, `min` and `max` for floats.
    fn of_floats(self, format: Format, space: Space, old: u64, b: u64) -> u64 {
        // Only the adder in front of global memory flushes.
        let flush =
            |bits| if format == Format::F32 && space == Space::Global { numeric::flush(format, bits) } else { bits };
        match self.operator {
            Min | Max => numeric::extreme(format, self.operator == Max, old, b),
            // Global memory's adder leaves a signalling NaN as it is, and shared memory prefers the old one.
            _ if format == Format::F64 && (format.is_nan(old) || format.is_nan(b)) => match space {
                Space::Global if format.is_nan(b) => b,
                Space::Global => old,
                _ => numeric::nan_from(format, &[old, b]),
            },
            _ => flush(exact::add(format, Rounding::NearestEven, flush(old), flush(b))),
        }
    }
}
