//! PTX's types, and which of them may stand in for which.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Integer,
    Float,
    /// `.f16x2`, which `ptxas` also lets pass for an integer.
    HalfPair,
    /// `.u16x2` and `.s16x2`.
    IntegerPair,
    /// A format such as `.bf16` that no register can be declared with.
    Format,
    /// A texture, sampler or surface.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self { class: Class::Predicate, bits: 1 };
    pub const U32: Self = Self { class: Class::Integer, bits: 32 };

    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name {
            "pred" => (Class::Predicate, 1),
            "b1" => (Class::Format, 1),
            "b8" => (Class::Bits, 8),
            "b16" => (Class::Bits, 16),
            "b32" => (Class::Bits, 32),
            "b64" => (Class::Bits, 64),
            "b128" => (Class::Bits, 128),
            "u2" | "s2" => (Class::Format, 2),
            "u4" | "s4" => (Class::Format, 4),
            "u8" | "s8" => (Class::Integer, 8),
            "u16" | "s16" => (Class::Integer, 16),
            "u32" | "s32" => (Class::Integer, 32),
            "u64" | "s64" => (Class::Integer, 64),
            "f16" => (Class::Float, 16),
            "f32" => (Class::Float, 32),
            "f64" => (Class::Float, 64),
            "f16x2" => (Class::HalfPair, 32),
            "u16x2" | "s16x2" => (Class::IntegerPair, 32),
            "e4m3" | "e5m2" | "e2m1x2" => (Class::Format, 8),
            "bf16" | "e4m3x2" | "e5m2x2" | "e2m3x2" | "e3m2x2" | "ue8m0x2" | "e2m1x4" => (Class::Format, 16),
            "bf16x2" | "tf32" | "e4m3x4" | "e5m2x4" | "e2m3x4" | "e3m2x4" => (Class::Format, 32),
            "f32x2" => (Class::Format, 64),
            "texref" | "samplerref" | "surfref" => (Class::Opaque, 64),
            _ => return None,
        };
        Some(Self { class, bits })
    }

    pub fn bits(bits: u32) -> Self {
        Self { class: Class::Bits, bits }
    }

    pub fn is_integral(self) -> bool {
        matches!(self.class, Class::Bits | Class::Integer)
    }

    pub fn is_declarable(self) -> bool {
        !matches!(self.class, Class::Format | Class::IntegerPair)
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
