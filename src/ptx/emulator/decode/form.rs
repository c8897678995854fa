//! An instruction's modifiers, to be claimed one by one, and the types that they name.

use super::Decoded;
use crate::{
    base::Location,
    data::{Format, Rounding},
    finding::{Cause, Finding, Kind},
    ptx::{
        emulator::numeric::Int,
        syntax::{Instruction, Operand},
    },
};
use std::str::FromStr;

/// Why an instruction or a declaration was not decoded.
pub enum Refusal {
    /// This combination of opcode and modifiers is not covered.
    Form,
    /// These operands are not. Whether they are valid is for the lint to say.
    Operands,
    /// Something else is not covered.
    Feature(String),
    /// It is not valid PTX.
    Invalid(String),
}

impl Refusal {
    pub fn message(&self, subject: &str) -> String {
        match self {
            Self::Form => format!("`{subject}`"),
            Self::Operands => format!("`{subject}` with these operands"),
            Self::Feature(what) => format!("{what}"),
            Self::Invalid(why) => format!("`{subject}` is not valid: {why}"),
        }
    }

    pub fn finding(self, subject: &str, at: &Location) -> Finding {
        match self {
            Self::Invalid(_) => Finding::new(Kind::InvalidPtx, self.message(subject))
                .fix("correct the PTX; `vyre-script lint` checks all of a file")
                .at(at),
            _ => Finding::from(Cause::NotEmulated(self.message(subject))).at(at),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Ty {
    Pred,
    B8,
    B16,
    B32,
    B64,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    U16x2,
    S16x2,
    F16,
    BF16,
    F16x2,
    BF16x2,
    Tf32,
    F32,
    F64,
    E4m3x2,
    E5m2x2,
}

impl Ty {
    pub fn bits(self) -> u32 {
        use Ty::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | BF16 | E4m3x2 | E5m2x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | BF16x2 | Tf32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
        }
    }

    pub fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64 | Self::S16x2)
    }

    /// It holds two 16-bit values.
    pub fn is_packed(self) -> bool {
        matches!(self, Self::U16x2 | Self::S16x2 | Self::F16x2 | Self::BF16x2)
    }

    pub fn is_integer(self) -> bool {
        use Ty::*;
        matches!(self, B8 | B16 | B32 | B64 | U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64)
    }

    /// The format of the value, or of each half.
    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 | Self::F16x2 => Some(Format::F16),
            Self::BF16 | Self::BF16x2 => Some(Format::BF16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The value, or each half, as an integer.
    pub fn int(self) -> Int {
        Int::new(if self.is_packed() { 16 } else { self.bits() }, self.is_signed())
    }
}

pub struct Form<'m> {
    pub opcode: &'m str,
    pub operands: &'m [Operand],
    unclaimed: Vec<&'m str>,
}

impl<'m> Form<'m> {
    pub fn new(instruction: &'m Instruction) -> Self {
        let unclaimed = instruction.modifiers.iter().map(String::as_str).collect();
        Self { opcode: &instruction.opcode, operands: &instruction.operands, unclaimed }
    }

    /// Claims the first modifier that `read` makes something of.
    pub fn claim<T>(&mut self, read: impl Fn(&'m str) -> Option<T>) -> Option<T> {
        let (index, value) = self.unclaimed.iter().enumerate().find_map(|(index, word)| Some((index, read(word)?)))?;
        self.unclaimed.remove(index);
        Some(value)
    }

    pub fn one_of(&mut self, words: &[&str]) -> Option<&'m str> {
        self.claim(|word| words.contains(&word).then_some(word))
    }

    pub fn has(&mut self, word: &str) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn require(&mut self, word: &str) -> Decoded {
        if self.has(word) { Ok(()) } else { Err(Refusal::Form) }
    }

    /// Claims the modifier that names a `T`.
    pub fn named<T: FromStr>(&mut self) -> Decoded<T> {
        self.claim(|word| word.parse().ok()).ok_or(Refusal::Form)
    }

    pub fn ty(&mut self) -> Decoded<Ty> {
        self.named()
    }

    pub fn ty_among(&mut self, allowed: &[Ty]) -> Decoded<Ty> {
        self.ty().and_then(|ty| if allowed.contains(&ty) { Ok(ty) } else { Err(Refusal::Form) })
    }

    pub fn has_float_type(&self) -> bool {
        self.unclaimed.iter().any(|word| word.parse::<Ty>().is_ok_and(|ty| ty.format().is_some()))
    }

    pub fn rounding(&mut self) -> Option<Rounding> {
        self.claim(rounding)
    }

    /// `.rni` and its kin.
    pub fn whole_rounding(&mut self) -> Option<Rounding> {
        self.claim(|word| rounding(word.strip_suffix('i')?))
    }

    /// How many elements `.v2`, `.v4` or `.v8` asks for.
    pub fn vector(&mut self) -> usize {
        self.claim(|word| [("v2", 2), ("v4", 4), ("v8", 8)].into_iter().find(|(name, _)| *name == word))
            .map_or(1, |v| v.1)
    }

    pub fn operand(&self, index: usize) -> Decoded<&'m Operand> {
        self.operands.get(index).ok_or(Refusal::Operands)
    }

    pub fn exactly<const N: usize>(&self) -> Decoded<&'m [Operand; N]> {
        self.operands.try_into().map_err(|_| Refusal::Operands)
    }

    pub fn finish(&self) -> Decoded {
        if self.unclaimed.is_empty() { Ok(()) } else { Err(Refusal::Form) }
    }
}

fn rounding(word: &str) -> Option<Rounding> {
    match word {
        "rn" => Some(Rounding::NearestEven),
        "rz" => Some(Rounding::TowardZero),
        "rm" => Some(Rounding::Down),
        "rp" => Some(Rounding::Up),
        _ => None,
    }
}
