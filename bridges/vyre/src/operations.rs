//! vyre's name for each of vyre-script's types and operations.

use crate::error::{Result, lacks};
use vyre_foundation::ir::{AtomicOp, BinOp, DataType, SubgroupReduceOp, UnOp};

const TYPES: [(&str, DataType); 12] = [
    ("bool", DataType::Bool),
    ("u8", DataType::U8),
    ("i8", DataType::I8),
    ("u16", DataType::U16),
    ("i16", DataType::I16),
    ("u32", DataType::U32),
    ("i32", DataType::I32),
    ("u64", DataType::U64),
    ("i64", DataType::I64),
    ("f16", DataType::F16),
    ("bf16", DataType::BF16),
    ("f32", DataType::F32),
];

pub fn data_type(name: &str) -> Result<DataType> {
    TYPES.into_iter().find(|it| it.0 == name).map_or_else(|| lacks(format!("the type {name}")), |it| Ok(it.1))
}

pub fn type_name(ty: &DataType) -> Option<&'static str> {
    TYPES.iter().find(|it| it.1 == *ty).map(|it| it.0)
}

/// vyre widens a narrower value as it loads it, and has no arithmetic in the narrow type.
pub fn has_arithmetic(ty: &str) -> bool {
    matches!(ty, "bool" | "u32" | "i32" | "u64" | "i64" | "f32")
}

pub fn binary(op: &str, ty: &str) -> Option<BinOp> {
    Some(match (op, ty) {
        ("and", "bool") => BinOp::And,
        ("or", "bool") => BinOp::Or,
        ("xor", "bool") | ("ne", _) => BinOp::Ne,
        ("and", _) => BinOp::BitAnd,
        ("or", _) => BinOp::BitOr,
        ("xor", _) => BinOp::BitXor,
        ("add", _) => BinOp::Add,
        ("sub", _) => BinOp::Sub,
        ("mul", _) => BinOp::Mul,
        ("div", _) => BinOp::Div,
        ("rem", _) => BinOp::Mod,
        ("min", _) => BinOp::Min,
        ("max", _) => BinOp::Max,
        ("abs_diff", "u32" | "u64") => BinOp::AbsDiff,
        ("mul_high", _) => BinOp::MulHigh,
        ("saturating_add", _) => BinOp::SaturatingAdd,
        ("saturating_sub", _) => BinOp::SaturatingSub,
        ("saturating_mul", _) => BinOp::SaturatingMul,
        ("shl", _) => BinOp::Shl,
        ("shr", _) => BinOp::Shr,
        ("rotate_left", _) => BinOp::RotateLeft,
        ("rotate_right", _) => BinOp::RotateRight,
        ("eq", _) => BinOp::Eq,
        ("lt", _) => BinOp::Lt,
        ("le", _) => BinOp::Le,
        ("gt", _) => BinOp::Gt,
        ("ge", _) => BinOp::Ge,
        _ => return None,
    })
}

pub fn unary(op: &str, ty: &str) -> Option<UnOp> {
    Some(match (op, ty) {
        ("not", "bool") => UnOp::LogicalNot,
        ("not", _) => UnOp::BitNot,
        ("neg", _) => UnOp::Negate,
        ("abs", _) => UnOp::Abs,
        ("sign", _) => UnOp::Sign,
        ("popcount", _) => UnOp::Popcount,
        ("clz", _) => UnOp::Clz,
        ("ctz", _) => UnOp::Ctz,
        ("reverse_bits", _) => UnOp::ReverseBits,
        ("unpack4_low", "u32") => UnOp::Unpack4Low,
        ("unpack4_high", "u32") => UnOp::Unpack4High,
        ("unpack8_low", "u32") => UnOp::Unpack8Low,
        ("unpack8_high", "u32") => UnOp::Unpack8High,
        ("is_nan", _) => UnOp::IsNan,
        ("is_inf", _) => UnOp::IsInf,
        ("is_finite", _) => UnOp::IsFinite,
        ("floor", _) => UnOp::Floor,
        ("ceil", _) => UnOp::Ceil,
        ("trunc", _) => UnOp::Trunc,
        ("round", _) => UnOp::Round,
        ("sqrt", _) => UnOp::Sqrt,
        ("recip", _) => UnOp::Reciprocal,
        ("rsqrt", _) => UnOp::InverseSqrt,
        ("exp", _) => UnOp::Exp,
        ("exp2", _) => UnOp::Exp2,
        ("log", _) => UnOp::Log,
        ("log2", _) => UnOp::Log2,
        ("sin", _) => UnOp::Sin,
        ("cos", _) => UnOp::Cos,
        ("tan", _) => UnOp::Tan,
        ("asin", _) => UnOp::Asin,
        ("acos", _) => UnOp::Acos,
        ("atan", _) => UnOp::Atan,
        ("sinh", _) => UnOp::Sinh,
        ("cosh", _) => UnOp::Cosh,
        ("tanh", _) => UnOp::Tanh,
        _ => return None,
    })
}

pub fn atomic(op: &str) -> Option<AtomicOp> {
    Some(match op {
        "atomic_add" => AtomicOp::Add,
        "atomic_min" => AtomicOp::Min,
        "atomic_max" => AtomicOp::Max,
        "atomic_and" => AtomicOp::And,
        "atomic_or" => AtomicOp::Or,
        "atomic_xor" => AtomicOp::Xor,
        "atomic_exchange" => AtomicOp::Exchange,
        "atomic_compare_exchange" => AtomicOp::CompareExchange,
        _ => return None,
    })
}

pub fn reduction(op: &str) -> Option<SubgroupReduceOp> {
    Some(match op {
        "warp_sum" => SubgroupReduceOp::Add,
        "warp_product" => SubgroupReduceOp::Mul,
        "warp_min" => SubgroupReduceOp::Min,
        "warp_max" => SubgroupReduceOp::Max,
        "warp_and" => SubgroupReduceOp::And,
        "warp_or" => SubgroupReduceOp::Or,
        "warp_xor" => SubgroupReduceOp::Xor,
        _ => return None,
    })
}
