//! The limits that a user can adjust.

use super::RunContext;
use strum::EnumCount;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames, EnumCount)]
#[strum(serialize_all = "lowercase")]
pub enum Limit {
    /// Bytes in one tensor or buffer.
    Tensor,
    /// Bytes that the process and its descendants hold.
    Memory,
    /// Threads of one launch that the CPU runs.
    Threads,
    /// Statements in a scripted kernel.
    Statements,
    /// How deep a kernel's bodies nest.
    Nesting,
    /// Bytes in a script, a source file or a table.
    File,
    /// Bytes of compiled code kept on disk.
    Cache,
}

/// Those of one run. Zero stands for the default.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// How many cores it may use.
    pub jobs: usize,
    chosen: [u64; Limit::COUNT],
}

impl Limits {
    pub fn new(jobs: usize, chosen: &[(Limit, u64)]) -> Self {
        let mut limits = Self { jobs, ..Self::default() };
        chosen.iter().for_each(|&(limit, amount)| limits.chosen[limit as usize] = amount);
        limits
    }
}

impl Limit {
    /// In the current run.
    pub fn get(self) -> u64 {
        match (RunContext::with_current(|run| run.limits().chosen[self as usize]), self) {
            (0, Self::Tensor) => 4 << 30,
            (0, Self::Memory) => super::memory::default_limit(),
            (0, Self::Threads) => 1 << 32,
            (0, Self::Statements) => 200_000,
            (0, Self::Nesting) => 64,
            (0, Self::File) => 64 << 20,
            (0, Self::Cache) => 512 << 20,
            (chosen, _) => chosen,
        }
    }

    pub fn allows(self, amount: usize) -> bool {
        amount as u64 <= self.get()
    }

    /// Completes "past …".
    pub fn describe(self) -> String {
        match self {
            Self::Threads | Self::Statements | Self::Nesting => format!("the limit of {}", self.get()),
            _ => format!("the limit of {}", bytesize::ByteSize(self.get())),
        }
    }

    /// `advice`, and then the other way out.
    pub fn fix(self, advice: &str) -> String {
        format!("{advice}, or raise the limit with `--limit {self}=N`")
    }
}
