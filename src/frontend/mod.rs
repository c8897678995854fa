//! Users' own source files: compiles them to PTX, and tells what a kernel takes and which line each instruction is from.
//!
//! Knows nothing of scripts or of running a kernel.

pub mod cuda;
mod elf;
mod interface;
pub mod mirror;
pub mod python;
mod source_map;
pub mod symbols;
pub mod triton;

pub use elf::debug_sections;
pub use interface::{CType, Interface, Member, Shape};
pub use source_map::{Ownership, SourceMap, users_source};

use crate::{
    base::{Dependencies, Source},
    device::{DeviceError, Devices},
    finding::Finding,
};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

/// What compiling needs from the test that asks for it.
pub struct Context<'a> {
    pub devices: &'a Devices,
    /// The test's time limit. A compiler gets at least that.
    pub limit: Duration,
    /// Gets the user's files that were read or looked for, whether or not they compiled.
    pub dependencies: Mutex<Dependencies>,
}

/// A compiler's PTX, and the kernel in it that was asked for.
#[derive(Clone)]
pub struct Compiled {
    pub ptx: Arc<Source>,
    pub entry: String,
    pub ownership: Ownership,
}

#[derive(Clone, Debug, derive_more::From)]
pub enum Error {
    /// The source, or what the script asked of it, is wrong.
    Rejected(Vec<Finding>),
    /// This machine lacks a header or a package.
    Missing(Finding),
    #[from]
    Device(DeviceError),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn mistake(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Rejected(vec![Finding::mistake(message, fix)])
    }
}

/// The newest architecture whose instructions the emulator runs.
const EMULATED_ARCHITECTURE: u32 = 90;

/// The newest architecture whose code runs both on the emulator and on the GPU, if there is one.
fn common_architecture(devices: &Devices) -> u32 {
    devices.gpu().map_or(EMULATED_ARCHITECTURE, |gpu| gpu.architecture.min(EMULATED_ARCHITECTURE))
}

/// A target that the user names, such as `sm_90a`. It is displayed without `sm_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, derive_more::Display)]
#[display("{number}{}", String::from_iter(*suffix))]
pub struct Architecture {
    pub number: u32,
    /// `a` or `f`, for features that later GPUs may lack.
    pub suffix: Option<char>,
}

impl Architecture {
    pub fn plain(number: u32) -> Self {
        Self { number, suffix: None }
    }

    /// From `sm_90a` or `compute_90a`.
    pub fn parse(text: &str) -> Option<Self> {
        let name = text.strip_prefix("sm_").or(text.strip_prefix("compute_"))?;
        let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
        Some(Self { number: digits.parse().ok()?, suffix: name[digits.len()..].chars().next() })
    }
}
