//! Which types may stand in for which.

use crate::ptx::isa::{Class, Type};

/// As much of a type as `ptxas` compares: `.u32` and `.s32` are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandType {
    pub class: Class,
    pub bits: u32,
}

impl From<Type> for OperandType {
    fn from(ty: Type) -> Self {
        Self { class: ty.class(), bits: ty.bits() }
    }
}

impl OperandType {
    pub const PREDICATE: Self = Self { class: Class::Predicate, bits: 1 };
    pub const U32: Self = Self { class: Class::Integer, bits: 32 };

    pub fn bits(bits: u32) -> Self {
        Self { class: Class::Bits, bits }
    }

    pub fn is_integral(self) -> bool {
        matches!(self.class, Class::Bits | Class::Integer)
    }

    /// Whether a register of type `held` may be an operand of this type. Loads, stores and conversions
    /// also take a `wider` one.
    pub fn accepts(self, held: Self, wider: bool) -> bool {
        use Class::*;
        let fits = held.bits == self.bits || wider && held.bits > self.bits;
        match (self.class, held.class) {
            (Predicate, Predicate | HalfPair) => true,
            (Format, Predicate) => self.bits == 32,
            (Predicate, _) | (_, Predicate) => false,
            (Bits, _) | (_, Bits) | (Integer, Integer | HalfPair) | (IntegerPair, HalfPair) => fits,
            _ => self == held,
        }
    }

    pub fn described(self) -> String {
        let bits = self.bits;
        match self.class {
            Class::Predicate => "a predicate".to_owned(),
            Class::Integer => format!("an integer of {bits} bits"),
            Class::Float => format!("a float of {bits} bits"),
            Class::HalfPair => "a pair of halves".to_owned(),
            _ => format!("{bits} bits wide"),
        }
    }

    /// The registers that hold it, in words.
    pub fn registers(self) -> String {
        let bits = self.bits;
        match self.class {
            Class::Predicate => "a `.pred` register".to_owned(),
            Class::Bits => format!("a register of {bits} bits"),
            Class::Integer => format!("a `.u{bits}`, `.s{bits}` or `.b{bits}` register"),
            Class::Float => format!("a `.f{bits}` or `.b{bits}` register"),
            _ => format!("a `.b{bits}` register"),
        }
    }
}
