//! What the PTX ISA defines: its types, state spaces, special registers and instructions.
//!
//! The files in `table/` state each instruction's forms, versions and effect; `form` explains their notation.
//! `build.rs` derives [`Opcode`] and [`Modifier`] from them. `Unknown` stands for a word of a newer PTX.

pub(super) mod form;
mod gate;
pub(super) mod rule;
mod special;
mod types;

pub use gate::{Gate, Version};
pub use special::Special;
pub use types::{Class, Type};

use std::sync::LazyLock;
use strum::VariantArray;

include!(concat!(env!("OUT_DIR"), "/words.rs"));

/// What an instruction does. In the table, a heading such as `[load]` gives it for the rows below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    /// Computes its first operand from the others. The heading names the family.
    #[strum(disabled)]
    Compute(Family),
    /// Integer arithmetic that reads or sets the carry flag.
    Carry,
    /// Integer arithmetic on the parts of words that selectors pick.
    Video,
    Move,
    /// Converts or tests an address.
    Address,
    Load,
    Store,
    Atomic,
    AsyncCopy,
    /// What the tensor memory accelerator does, and the tensor maps that steer it.
    BulkCopy,
    /// Takes or gives back a part of the thread's stack.
    Stack,
    /// Reaches a texture or a surface.
    Image,
    /// Steers a cache, a scheduler or a profiler, and changes no result.
    Hint,
    Branch,
    Call,
    Return,
    Exit,
    Trap,
    Barrier,
    Mbarrier,
    Fence,
    /// The lanes of a mask exchange values.
    Collective,
    Matrix,
    /// Four warps carry it out together.
    Warpgroup,
    /// Any other, which may read and write anything.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Family {
    Integer,
    Float,
    Bits,
    Compare,
    Select,
    Convert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum StateSpace {
    Reg,
    Param,
    Local,
    Shared,
    Global,
    Const,
    Tex,
}

/// What may follow a function's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Directive {
    Noreturn,
    AbiPreserve,
    AbiPreserveControl,
    LocalMaxnreg,
    Maxnreg,
    Maxntid,
    Reqntid,
    Minnctapersm,
    Maxnctapersm,
    Reqnctapercluster,
    Maxclusterrank,
    Explicitcluster,
    Blocksareclusters,
}

impl Modifier {
    fn meaning(self) -> (Option<Type>, Option<StateSpace>) {
        static MEANINGS: LazyLock<Vec<(Option<Type>, Option<StateSpace>)>> = LazyLock::new(|| {
            let names = Modifier::VARIANTS.iter().map(<&str>::from);
            names.map(|name| (name.parse().ok(), name.split(':').next().and_then(|it| it.parse().ok()))).collect()
        });
        MEANINGS[self as usize]
    }

    pub fn ty(self) -> Option<Type> {
        self.meaning().0
    }

    /// `Shared` for `.shared::cluster` too.
    pub fn space(self) -> Option<StateSpace> {
        self.meaning().1
    }

    pub fn vector_len(self) -> Option<usize> {
        [(Self::V2, 2), (Self::V4, 4), (Self::V8, 8)].into_iter().find(|&(word, _)| word == self).map(|(_, len)| len)
    }

    /// M, N and K of a matrix shape such as `.m16n8k16`.
    pub fn shape(self) -> Option<[usize; 3]> {
        let (m, rest) = <&str>::from(self).strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    }
}

impl From<Type> for Modifier {
    fn from(ty: Type) -> Self {
        <&str>::from(ty).parse().unwrap_or_default()
    }
}
