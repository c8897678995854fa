//! An instruction's modifiers, to be claimed one by one by the code that gives them a meaning.
//!
//! One that is left over makes the emulator refuse the instruction, so a form that nobody thought of is never run as
//! something similar.

use crate::{
    data::Rounding,
    lanes::Space,
    ptx::isa::{Modifier as M, Type},
};

/// Why the emulator does not run an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// It lacks this combination of opcode and modifiers.
    Form,
    Operands,
    /// It lacks something else, which this names.
    Feature(String),
    /// `ptxas` accepts it, but it makes no sense, for this reason.
    Invalid(String),
}

pub type Decoded<T = ()> = Result<T, Refusal>;

pub struct Modifiers(Vec<M>);

impl Modifiers {
    pub fn new(modifiers: &[M]) -> Self {
        Self(modifiers.to_vec())
    }

    /// Claims the first modifier that `read` makes something of.
    pub fn claim<T>(&mut self, read: impl Fn(M) -> Option<T>) -> Option<T> {
        let (index, value) = self.0.iter().enumerate().find_map(|(index, &word)| Some((index, read(word)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn one_of(&mut self, words: &[M]) -> Option<M> {
        self.claim(|word| words.contains(&word).then_some(word))
    }

    /// Claims one of the modifiers, and gives the value beside it.
    pub fn choose<T: Copy>(&mut self, choices: &[(M, T)]) -> Decoded<T> {
        self.claim(|word| choices.iter().find(|choice| choice.0 == word)).map(|choice| choice.1).ok_or(Refusal::Form)
    }

    pub fn has(&mut self, word: M) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn require(&mut self, word: M) -> Decoded {
        self.choose(&[(word, ())])
    }

    /// The next type, unless it is too wide for a lane.
    pub fn ty(&mut self) -> Decoded<Type> {
        self.claim(M::ty).filter(|ty| ty.bits() <= 64).ok_or(Refusal::Form)
    }

    pub fn rounding(&mut self) -> Option<Rounding> {
        self.choose(&rounding([M::Rn, M::Rz, M::Rm, M::Rp])).ok()
    }

    /// To a whole number.
    pub fn whole_rounding(&mut self) -> Option<Rounding> {
        self.choose(&rounding([M::Rni, M::Rzi, M::Rmi, M::Rpi])).ok()
    }

    pub fn vector_len(&mut self) -> usize {
        self.claim(M::vector_len).unwrap_or(1)
    }

    /// `None` for a generic address.
    pub fn space(&mut self) -> Option<Space> {
        use Space::*;
        self.choose(&[
            (M::Global, Global),
            (M::Shared, Shared),
            (M::SharedCta, Shared),
            (M::SharedCluster, Shared),
            (M::Local, Local),
        ])
        .ok()
    }

    /// Claims all that are left.
    pub fn rest(&mut self) -> Vec<M> {
        std::mem::take(&mut self.0)
    }

    pub fn finish(&self) -> Decoded {
        if self.0.is_empty() { Ok(()) } else { Err(Refusal::Form) }
    }
}

fn rounding([nearest, zero, down, up]: [M; 4]) -> [(M, Rounding); 4] {
    [(nearest, Rounding::NearestEven), (zero, Rounding::TowardZero), (down, Rounding::Down), (up, Rounding::Up)]
}
