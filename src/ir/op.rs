//! The operation table: each operation's names, types, edge semantics and error bound.
//!
//! The script bindings, the validator and the manual read this table. Every engine matches on
//! [`Op`], [`AtomicOp`] and [`WarpOp`] exhaustively, so a new one does not compile until all of them have it.

use crate::data::{Class, Type};

/// The types that an operation takes. All of its operands have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Domain {
    #[strum(to_string = "any type")]
    Any,
    #[strum(to_string = "integers and floats")]
    Numbers,
    #[strum(to_string = "integers")]
    Ints,
    #[strum(to_string = "integers and bool")]
    Bits,
    #[strum(to_string = "floats")]
    Floats,
    #[strum(to_string = "f16, bf16 and f32")]
    ShortFloats,
}

impl Domain {
    pub fn contains(self, ty: Type) -> bool {
        match self {
            Self::Any => true,
            Self::Numbers => ty.class() != Class::Bool,
            Self::Ints => ty.is_int(),
            Self::Bits => !ty.is_float(),
            Self::Floats => ty.is_float(),
            Self::ShortFloats => ty.is_float() && ty != Type::F64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultKind {
    /// The operands' type, exactly as specified.
    Same,
    Bool,
    /// The operands' type, within this many ULP of the correctly rounded result in f32 and in f64.
    Within(u64, u64),
}

pub struct OpInfo {
    /// The first is the operation's own name; any symbol among the others is its Rhai operator.
    pub names: &'static [&'static str],
    pub arity: usize,
    pub domain: Domain,
    pub result: ResultKind,
    /// What it does at edge values, as the manual says it.
    pub edges: &'static str,
}

/// Each group of rows also becomes a pattern of the group's name. With `float_only!()`, an engine's integer code stays
/// an exhaustive `match` without listing the operations that it never meets.
macro_rules! operations {
    ($($group:ident {
        $($op:ident [$($name:literal)+] $arity:literal $domain:ident -> $gives:expr, $edges:literal;)*
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
        #[display("{}", self.name())]
        pub enum Op { $($($op,)*)* }

        $(
            #[allow(unused_macros, reason = "no engine may pass over a group that both kinds of number have")]
            macro_rules! $group { () => { $(Op::$op)|* }; }
        )*

        impl Op {
            pub const ALL: &[Op] = &[$($(Op::$op,)*)*];

            pub const fn info(self) -> OpInfo {
                use ResultKind::*;
                match self {
                    $($(Op::$op => OpInfo { names: &[$($name),+], arity: $arity, domain: Domain::$domain, result: $gives, edges: $edges },)*)*
                }
            }
        }
    };
}

// A bound is the larger of CUDA's documented one ("Mathematical Functions" in the CUDA C++
// Programming Guide) and that of our routine in `kernels/math/`.
operations! {
    arithmetic {
        Add ["add" "+" "wrapping_add"] 2 Numbers -> Same, "Integers wrap.";
        Sub ["sub" "-" "wrapping_sub"] 2 Numbers -> Same, "Integers wrap.";
        Mul ["mul" "*" "wrapping_mul"] 2 Numbers -> Same, "Integers wrap. Never fused with an addition.";
        Div ["div" "/"] 2 Numbers -> Same, "Integers round toward zero; by 0 gives all bits set; `MIN / -1` is `MIN`.";
        Rem ["rem" "%"] 2 Numbers -> Same, "Has the dividend's sign. Integers: by 0 gives all bits set; `MIN % -1` is 0. Floats: C's `fmod`.";
        Min ["min"] 2 Numbers -> Same, "Ignores a NaN operand; -0 is less than +0.";
        Max ["max"] 2 Numbers -> Same, "Ignores a NaN operand; +0 is greater than -0.";
        Neg ["neg" "-" "negate"] 1 Numbers -> Same, "Integers wrap, so `-MIN` is `MIN`.";
        Abs ["abs"] 1 Numbers -> Same, "`abs(MIN)` is `MIN`.";
        Sign ["sign"] 1 Numbers -> Same, "-1, 0 or 1. A float zero or NaN gives itself.";
    }
    integer_only {
        AbsDiff ["abs_diff"] 2 Ints -> Same, "The larger less the smaller, wrapped.";
        MulHigh ["mul_high"] 2 Ints -> Same, "The upper half of the double-width product.";
        SaturatingAdd ["saturating_add"] 2 Ints -> Same, "Stops at the type's limits.";
        SaturatingSub ["saturating_sub"] 2 Ints -> Same, "Stops at the type's limits.";
        SaturatingMul ["saturating_mul"] 2 Ints -> Same, "Stops at the type's limits.";
        And ["and" "&" "bit_and"] 2 Bits -> Same, "Both sides are always computed.";
        Or ["or" "|" "bit_or"] 2 Bits -> Same, "Both sides are always computed.";
        Xor ["xor" "^" "bit_xor"] 2 Bits -> Same, "";
        Not ["not" "!" "bit_not" "logical_not"] 1 Bits -> Same, "Flips every bit of an integer.";
        Shl ["shl" "<<"] 2 Ints -> Same, "The count is taken modulo the width.";
        Shr ["shr" ">>"] 2 Ints -> Same, "The count is taken modulo the width. Signed types keep their sign.";
        RotateLeft ["rotate_left" "rotl"] 2 Ints -> Same, "The count is taken modulo the width.";
        RotateRight ["rotate_right" "rotr"] 2 Ints -> Same, "The count is taken modulo the width.";
        Popcount ["popcount"] 1 Ints -> Same, "";
        Clz ["clz"] 1 Ints -> Same, "Leading zero bits; the width for 0.";
        Ctz ["ctz"] 1 Ints -> Same, "Trailing zero bits; the width for 0.";
        ReverseBits ["reverse_bits"] 1 Ints -> Same, "";
        Unpack4Low ["unpack4_low"] 1 Ints -> Same, "Bits 0 to 3.";
        Unpack4High ["unpack4_high"] 1 Ints -> Same, "Bits 4 to 7.";
        Unpack8Low ["unpack8_low"] 1 Ints -> Same, "The lowest byte.";
        Unpack8High ["unpack8_high"] 1 Ints -> Same, "The highest byte.";
    }
    comparisons {
        Eq ["eq" "=="] 2 Any -> Bool, "False with a NaN; the two zeros are equal.";
        Ne ["ne" "!="] 2 Any -> Bool, "True with a NaN.";
        Lt ["lt" "<"] 2 Numbers -> Bool, "False with a NaN.";
        Le ["le" "<="] 2 Numbers -> Bool, "False with a NaN.";
        Gt ["gt" ">"] 2 Numbers -> Bool, "False with a NaN.";
        Ge ["ge" ">="] 2 Numbers -> Bool, "False with a NaN.";
    }
    float_only {
        IsNan ["is_nan"] 1 Floats -> Bool, "";
        IsInf ["is_inf"] 1 Floats -> Bool, "";
        IsFinite ["is_finite"] 1 Floats -> Bool, "";
        Floor ["floor"] 1 Floats -> Same, "Keeps the sign of zero.";
        Ceil ["ceil"] 1 Floats -> Same, "Keeps the sign of zero.";
        Trunc ["trunc"] 1 Floats -> Same, "Keeps the sign of zero.";
        Round ["round"] 1 Floats -> Same, "Ties go away from zero.";
        RoundEven ["round_even"] 1 Floats -> Same, "Ties go to the even number.";
        Fma ["fma"] 3 Floats -> Same, "`a * b + c`, rounded once.";
        Sqrt ["sqrt"] 1 Floats -> Same, "NaN below zero; `sqrt(-0)` is -0.";
        Recip ["recip" "reciprocal"] 1 Floats -> Same, "`1 / x`.";
        Rsqrt ["rsqrt" "inverse_sqrt"] 1 Floats -> Within(2, 2), "`1 / sqrt(x)`.";
        Exp ["exp"] 1 Floats -> Within(2, 2), "";
        Exp2 ["exp2"] 1 Floats -> Within(2, 2), "";
        Log ["log" "ln"] 1 Floats -> Within(1, 2), "Natural. NaN below zero; -∞ at zero.";
        Log2 ["log2"] 1 Floats -> Within(1, 2), "NaN below zero; -∞ at zero.";
        Sin ["sin"] 1 Floats -> Within(2, 2), "Reduces every finite argument in full.";
        Cos ["cos"] 1 Floats -> Within(2, 2), "Reduces every finite argument in full.";
        Tan ["tan"] 1 Floats -> Within(4, 4), "Reduces every finite argument in full.";
        Asin ["asin"] 1 Floats -> Within(2, 4), "NaN outside -1 to 1.";
        Acos ["acos"] 1 Floats -> Within(2, 4), "NaN outside -1 to 1.";
        Atan ["atan"] 1 Floats -> Within(2, 2), "";
        Sinh ["sinh"] 1 Floats -> Within(3, 4), "";
        Cosh ["cosh"] 1 Floats -> Within(2, 4), "";
        Tanh ["tanh"] 1 Floats -> Within(2, 4), "";
        Erf ["erf"] 1 ShortFloats -> Within(2, 0), "";
    }
}

#[expect(clippy::single_component_path_imports, reason = "only an import gives a macro a path")]
pub(crate) use {float_only, integer_only};

impl Op {
    pub const fn name(self) -> &'static str {
        self.info().names[0]
    }

    /// Its operator in a script, if it has one.
    pub fn symbol(self) -> Option<&'static str> {
        self.info().names.iter().copied().find(|name| !name.starts_with(char::is_alphabetic))
    }

    /// The operations that take `ty`.
    pub fn for_type(ty: Type) -> impl Iterator<Item = Op> {
        Self::ALL.iter().copied().filter(move |op| op.info().domain.contains(ty))
    }

    /// The operation that has this name or operator; `-` needs the number of operands to decide.
    pub fn named(name: &str, arity: usize) -> Option<Op> {
        let mut found = Self::ALL.iter().copied().filter(|op| op.info().names.contains(&name));
        found.clone().find(|op| op.info().arity == arity).or_else(|| found.next())
    }

    pub fn result(self, operands: Type) -> Type {
        if self.info().result == ResultKind::Bool { Type::Bool } else { operands }
    }

    /// How many ULP any path may be from the reference.
    pub fn bound(self, ty: Type) -> u64 {
        match (self.info().result, ty) {
            (ResultKind::Within(single, _), Type::F32) => single,
            (ResultKind::Within(_, double), Type::F64) => double,
            // Halves are computed in f32, whose small error can still tip the final rounding.
            (ResultKind::Within(..), _) => 1,
            _ => 0,
        }
    }
}

/// An indivisible update of one element, which gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case", prefix = "atomic_")]
pub enum AtomicOp {
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
    Nand,
    Exchange,
    CompareExchange,
    Load,
}

impl AtomicOp {
    /// Operands after the buffer and the index.
    pub fn arity(self) -> usize {
        match self {
            Self::Load => 0,
            Self::CompareExchange => 2,
            Self::Add | Self::Sub | Self::Min | Self::Max | Self::Exchange => 1,
            Self::And | Self::Or | Self::Xor | Self::Nand => 1,
        }
    }

    pub fn accepts(self, ty: Type) -> bool {
        let domain = match self {
            Self::Add | Self::Sub | Self::Min | Self::Max | Self::Exchange | Self::Load => Domain::Numbers,
            Self::And | Self::Or | Self::Xor | Self::Nand | Self::CompareExchange => Domain::Ints,
        };
        ty.size() >= 4 && domain.contains(ty)
    }
}

/// How a shuffle finds its source lane from its second operand. These are the modes of PTX's `shfl.sync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShuffleMode {
    Index,
    Up,
    Down,
    Xor,
}

/// An operation over the lanes of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{}", Self::ALL.iter().find(|(_, op)| op == self).map_or("warp reduction", |(name, _)| name))]
pub enum WarpOp {
    Shuffle(ShuffleMode),
    Ballot,
    /// Combines the lanes pairwise, 16 apart first and 1 apart last, so that floats have one answer.
    Reduce(Op),
}

impl WarpOp {
    pub const ALL: [(&str, WarpOp); 14] = [
        ("shuffle", Self::Shuffle(ShuffleMode::Index)),
        ("shuffle_up", Self::Shuffle(ShuffleMode::Up)),
        ("shuffle_down", Self::Shuffle(ShuffleMode::Down)),
        ("shuffle_xor", Self::Shuffle(ShuffleMode::Xor)),
        ("ballot", Self::Ballot),
        ("warp_sum", Self::Reduce(Op::Add)),
        ("warp_product", Self::Reduce(Op::Mul)),
        ("warp_min", Self::Reduce(Op::Min)),
        ("warp_max", Self::Reduce(Op::Max)),
        ("warp_and", Self::Reduce(Op::And)),
        ("warp_or", Self::Reduce(Op::Or)),
        ("warp_xor", Self::Reduce(Op::Xor)),
        ("warp_all", Self::Reduce(Op::And)),
        ("warp_any", Self::Reduce(Op::Or)),
    ];

    pub fn arity(self) -> usize {
        match self {
            Self::Ballot | Self::Reduce(_) => 1,
            Self::Shuffle(_) => 2,
        }
    }
}

/// The table as the manual prints it.
#[cfg(test)]
mod tests {
    use super::*;

    fn row(op: Op) -> String {
        let info = op.info();
        let names: Vec<String> = info.names.iter().map(|name| format!("`{}`", name.replace('|', "\\|"))).collect();
        let error = match info.result {
            ResultKind::Within(single, double) if info.domain.contains(Type::F64) => format!("{single} / {double}"),
            ResultKind::Within(single, _) => single.to_string(),
            _ => "0".into(),
        };
        format!("| {} | {} | {} | {error} | {} |\n", names.join(" "), info.arity, info.domain, info.edges)
    }

    #[test]
    fn the_manual_holds_the_table() {
        let table: String = Op::ALL.iter().map(|&op| row(op)).collect();
        let manual = include_str!("../../docs/reference/operations.md");
        assert!(manual.contains(&table), "docs/reference/operations.md must hold:\n{table}");
    }
}
