//! The table's notation for one operand.

use super::{Type, form::Words};
use itertools::Itertools;

/// | written | the operand is |
/// |---|---|
/// | `T`, `U`, `V`, `2T`, `u32` | of the instruction's first, second or third type; twice the first; this type |
/// | `=T`, `=_T`, `=T\|p` | a result; one that may be the sink; one that may be paired with a predicate |
/// | `~T`, `%T`, `&T` | allowed a wider register; or a special register; or either that or a variable's address |
/// | `T{4}`, `T{v}`, `T{N/2}` | a vector: see [`Length`] |
/// | `#`, `#4\|8`, `#0..7`, `#*32` | a constant: any, one of these, in this range, a multiple |
/// | `u32#0..7` | a register, or such a constant |
/// | `[]`, `[2]` | an address in the instruction's first or second state space |
/// | `[T]` | a texture or a tensor map with coordinates |
/// | `T?`, `T if word` | optional; present just when the modifier is |
/// | a lower-case word, `...` | see [`Shape`] |
#[derive(Debug)]
pub struct Rule {
    pub shape: Shape,
    pub presence: Presence,
    pub limit: Limit,
    pub is_result: bool,
    pub takes_sink: bool,
    pub takes_pair: bool,
    pub takes_wider: bool,
    pub takes_special: bool,
    pub takes_variable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Always,
    Optional,
    With(Words),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar(Typed),
    Vector(Typed, Length),
    /// A texture or a tensor map, and coordinates of this type.
    Coordinates(Typed),
    Constant,
    /// In the instruction's state space of this index.
    Address(usize),
    /// `packed`: a vector whose elements together make up the instruction's type.
    Packed,
    /// `pointer`: an address as a value, of either width.
    Pointer,
    /// `size`: a count of bytes, or a predicate that stands for none of them.
    Size,
    /// `video`: 32 bits, perhaps with a selector.
    Video,
    Label,
    /// `targets`: a `.branchtargets` list.
    Targets,
    /// `any`: anything whose names are declared.
    Any,
    /// `...`: any number of `any`.
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typed {
    Nth(usize),
    Doubled,
    Fixed(Type),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(usize),
    /// As the `.v2` or `.v4` says; with neither, the braces are optional.
    Modifier,
    /// The N of a shape `m64nNk16`, divided by this.
    Columns(usize),
}

/// What a constant may be.
#[derive(Debug)]
pub enum Limit {
    None,
    OneOf(Vec<i64>),
    Between(i64, i64),
    MultipleOf(i64),
}

impl Rule {
    pub fn parse(text: &str, condition: Option<Words>) -> Option<Self> {
        let (text, presence) = match text.strip_suffix('?') {
            Some(text) => (text, Presence::Optional),
            None => (text, condition.map_or(Presence::Always, Presence::With)),
        };
        let (text, limit) = match text.split_once('#') {
            Some((text, limit)) => (text, Limit::parse(limit)?),
            None => (text, Limit::None),
        };
        let shape = text.trim_start_matches(['=', '_', '~', '%', '&']);
        let marks = &text[..text.len() - shape.len()];
        Some(Self {
            shape: Shape::parse(shape.trim_end_matches("|p"))?,
            presence,
            limit,
            is_result: marks.contains('='),
            takes_sink: marks.contains('_'),
            takes_pair: shape.ends_with("|p"),
            takes_wider: marks.contains('~'),
            takes_special: marks.contains(['%', '&']),
            takes_variable: marks.contains('&'),
        })
    }
}

impl Shape {
    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "" => Self::Constant,
            "[]" => Self::Address(0),
            "[2]" => Self::Address(1),
            "packed" => Self::Packed,
            "pointer" => Self::Pointer,
            "size" => Self::Size,
            "video" => Self::Video,
            "label" => Self::Label,
            "targets" => Self::Targets,
            "any" => Self::Any,
            "..." => Self::Rest,
            _ if text.starts_with('[') => Self::Coordinates(Typed::parse(text.trim_matches(['[', ']']))?),
            _ => match text.trim_end_matches('}').split_once('{') {
                Some((ty, "v")) => Self::Vector(Typed::parse(ty)?, Length::Modifier),
                Some((ty, length)) => Self::Vector(
                    Typed::parse(ty)?,
                    match length.strip_prefix("N/") {
                        Some(divisor) => Length::Columns(divisor.parse().ok()?),
                        None => Length::Fixed(length.parse().ok()?),
                    },
                ),
                None => Self::Scalar(Typed::parse(text)?),
            },
        })
    }
}

impl Typed {
    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "T" => Self::Nth(0),
            "U" => Self::Nth(1),
            "V" => Self::Nth(2),
            "2T" => Self::Doubled,
            _ => Self::Fixed(text.parse().ok()?),
        })
    }
}

impl Limit {
    fn parse(text: &str) -> Option<Self> {
        Some(if text.is_empty() {
            Self::None
        } else if let Some(step) = text.strip_prefix('*') {
            Self::MultipleOf(step.parse().ok()?)
        } else if let Some((low, high)) = text.split_once("..") {
            Self::Between(low.parse().ok()?, high.parse().ok()?)
        } else {
            Self::OneOf(text.split('|').map(|value| value.parse().ok()).collect::<Option<_>>()?)
        })
    }

    /// What the value should have been, if it is not allowed.
    pub fn broken_by(&self, value: i64) -> Option<String> {
        match self {
            Self::OneOf(values) if !values.contains(&value) => Some(values.iter().map(i64::to_string).join(" or ")),
            Self::Between(low, high) if !(low..=high).contains(&&value) => Some(format!("from {low} to {high}")),
            Self::MultipleOf(step) if value % step != 0 => Some(format!("a multiple of {step}")),
            _ => None,
        }
    }
}
