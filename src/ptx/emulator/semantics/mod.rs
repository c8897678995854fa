//! What each operation computes.
//!
//! An [`Operation`] is plain data, which an analysis can match on. [`Operation::semantics`] turns it into a vector loop
//! over lanes, and a rule for undefined bits. An instruction with several results is decoded into several operations.

mod atomic;
mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod propagation;
mod video;

pub use atomic::{Operator, Update};
pub use propagation::Propagation;

use super::{
    address,
    code::low_bits,
    modifiers::{Decoded, Modifiers},
    numeric::Int,
    shared_layout::{in_rank, rank_of},
};
use crate::{
    lanes::{self, LaneFn, Space},
    ptx::{
        isa::{Family, Modifier, Opcode},
        module::Selector,
    },
};

/// A function from up to four registers to one.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// A PTX instruction that has one result.
    Instruction(Family, Opcode, Vec<Modifier>),
    /// A video instruction, with the selectors of its result and of its first two sources.
    Video(Opcode, Vec<Modifier>, Box<[Option<Selector>; 3]>),
    /// The source, unchanged.
    Copy,
    /// Wraps around at 64 bits.
    AddConstant(u64),
    OrConstant(u64),
    /// Reads the integer that lies `shift` bits up.
    Extract {
        shift: u32,
        int: Int,
    },
    /// Puts the second source into a field of the first.
    Insert {
        shift: u32,
        bits: u32,
    },
    /// Joins two or four sources of `bits` each, the first lowest.
    Join {
        parts: usize,
        bits: u32,
    },
    /// Adds two sources and a carry, or subtracts the second, and gives the bits from `shift` on.
    AddWithCarry {
        bits: u32,
        subtracts: bool,
        shift: u32,
    },
    /// Whether a generic address lies in the space.
    IsIn(Space),
    /// Whether it lies in the shared memory of the rank that the second source gives. The third counts the ranks.
    IsInOwnShared,
    /// `mapa`.
    InRank,
    RankOf,
}

pub struct Semantics {
    /// The number of sources.
    pub arity: usize,
    pub function: LaneFn,
    pub propagation: Propagation,
}

impl Operation {
    pub fn semantics(&self) -> Decoded<Semantics> {
        Ok(match *self {
            Self::Instruction(family, opcode, ref modifiers) => {
                let form = &mut Modifiers::new(modifiers);
                let semantics = match family {
                    Family::Integer => integer::semantics(opcode, form),
                    Family::Float => float::semantics(opcode, form),
                    Family::Bits => bits::semantics(opcode, form),
                    Family::Compare => compare::comparison(form),
                    Family::Select => compare::selection(opcode, form),
                    Family::Convert => convert::semantics(form),
                };
                form.finish().and(semantics)?
            }
            Self::Video(opcode, ref modifiers, ref selectors) => video::semantics(opcode, modifiers, selectors)?,
            Self::Copy => unary(|a| a).moving(1),
            Self::OrConstant(bits) => unary(move |a| a | bits),
            Self::AddConstant(addend) => unary(move |a| a.wrapping_add(addend)),
            Self::Extract { shift, int } => Semantics::extract(shift, int),
            Self::Insert { shift, bits } => Semantics::insert(shift, bits),
            Self::Join { parts, bits } => {
                let join = move |low: u64, high: u64| low & low_bits(bits) | high << bits;
                if parts == 2 { binary(join) } else { quaternary(move |[a, b, c, d]| join(a, join(b, join(c, d)))) }
                    .moving(4)
            }
            Self::AddWithCarry { bits, subtracts, shift } => ternary(move |a, b, carry| {
                let [a, b] = [a, if subtracts { !b } else { b }].map(|term| u128::from(term & low_bits(bits)));
                ((a + b + u128::from(carry & 1)) >> shift) as u64
            }),
            Self::IsIn(space) => unary(move |generic| u64::from(generic != 0 && address::space_of(generic) == space)),
            Self::IsInOwnShared => ternary(|generic, rank, ranks| {
                u64::from(address::space_of(generic) == Space::Shared && (ranks == 1 || rank_of(generic) == rank))
            }),
            Self::InRank => binary(|address, rank| in_rank(address, rank as u32)),
            Self::RankOf => unary(rank_of),
        })
    }
}

impl Semantics {
    pub fn extract(shift: u32, int: Int) -> Self {
        unary(move |a| int.extend(a >> shift)).moving(1)
    }

    pub fn insert(shift: u32, bits: u32) -> Self {
        let mask = low_bits(bits) << shift;
        binary(move |old, new| old & !mask | new << shift & mask).moving(2)
    }

    /// Any undefined bit of a source makes all of the result undefined, unless [`Self::with`] says otherwise.
    fn new(arity: usize, function: LaneFn) -> Self {
        Self { arity, function, propagation: Propagation::Whole }
    }

    fn with(self, propagation: Propagation) -> Self {
        Self { propagation, ..self }
    }

    fn moving(self, sources: usize) -> Self {
        self.with(Propagation::Moves(sources))
    }
}

fn unary(f: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Semantics {
    Semantics::new(1, lanes::unary(f))
}

fn binary(f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Semantics {
    Semantics::new(2, lanes::binary(f))
}

fn ternary(f: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Semantics {
    Semantics::new(3, lanes::ternary(f))
}

fn quaternary(f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Semantics {
    Semantics::new(4, lanes::quaternary(f))
}
