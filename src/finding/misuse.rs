//! The rules that a program's host code can break, with their wording.

use super::{Direction, Element, Kind};
use serde::{Deserialize, Serialize};

/// A launch, a copy or a fill, by the name of its kernel or its call.
#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
#[display("`{name}` in {stream}")]
pub struct Work {
    pub name: String,
    pub stream: String,
}

/// Each `call` is the name of a function of CUDA's.
#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
pub enum Misuse {
    #[display("`{call}` {direction} {len} bytes from {first} on, but {}", first.extent())]
    PastTheEnd { call: String, direction: Direction, first: Element, len: u64 },
    #[display("`{call}` {direction} the address {address:#x}, which is not {} memory", if *wants_device { "device" } else { "valid" })]
    WrongPointer { call: String, direction: Direction, address: u64, wants_device: bool },
    /// In bytes, rows and planes.
    #[display("`{call}` copies a box of {extent:?} at {position:?}, but the array is {whole:?} bytes, rows and planes")]
    OutsideArray { call: String, position: [u64; 3], extent: [u64; 3], whole: [u64; 3] },
    #[display("`{call}` writes {first}, which is an input")]
    WritesInput { call: String, first: Element },
    #[display("`{call}` copies {count} bytes that nothing has written, from {first} on")]
    CopiesUnwritten { call: String, first: Element, count: usize },
    #[display("`{call}` is given {address:#x}, {}", if *is_freed { "which is already freed" } else { "which is not an allocation that it can free" })]
    InvalidFree { call: String, address: u64, is_freed: bool },
    #[display("{} {} {element} and {} {} it, with nothing to order them", later.0, later.1, earlier.0, earlier.1)]
    StreamRace { later: (Work, Direction), earlier: (Work, Direction), element: Element, is_staged: bool },
    #[display("the host {does} {element} while {} that {} it may still be running", work.0, work.1)]
    HostRace { does: String, work: (Work, Direction), element: Element },
    #[display("the host never waits for {work}, which writes {element}, before it {does}")]
    NeverAwaited { work: Work, element: Element, does: String },
    #[display("`{call}` both reads and writes {element}")]
    CopyOverlaps { call: String, element: Element },
    #[display("`{kernel}` is not launched, as {why}")]
    RefusedLaunch { kernel: String, why: String },
}

impl Misuse {
    pub fn kind(&self) -> Kind {
        match self {
            Self::PastTheEnd { .. } | Self::WrongPointer { .. } | Self::InvalidFree { .. } => Kind::OutOfBounds,
            Self::OutsideArray { .. } | Self::WritesInput { .. } => Kind::OutOfBounds,
            Self::CopiesUnwritten { .. } => Kind::Unwritten,
            Self::StreamRace { .. } | Self::HostRace { .. } | Self::CopyOverlaps { .. } => Kind::Race,
            Self::NeverAwaited { .. } => Kind::Race,
            Self::RefusedLaunch { .. } => Kind::DeviceFault,
        }
    }

    /// A correct program may copy all of a buffer that is only partly filled, and a refused `cudaFree` changes nothing.
    /// A staged copy has nearly always arrived by the next launch, and NVIDIA's own samples count on that.
    /// The host need not have read what it has not waited for.
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::CopiesUnwritten { .. }
                | Self::InvalidFree { .. }
                | Self::StreamRace { is_staged: true, .. }
                | Self::NeverAwaited { .. }
        )
    }

    #[rustfmt::skip]
    pub(super) fn fix(&self) -> &'static str {
        match self {
            Self::PastTheEnd { first: Element { region_bytes: 0, .. }, .. } => "free the allocation only after its last use",
            Self::PastTheEnd { .. } => "give the allocation and the copy the same size, and count both in bytes",
            Self::WrongPointer { .. } => "see that the destination comes first, that the direction fits the pointers, and that each was allocated",
            Self::OutsideArray { .. } => "keep the box within the array, and see whether this call counts a width in bytes or in texels",
            Self::WritesInput { .. } => "if the launcher is meant to change this buffer, take `const` off its parameter",
            Self::CopiesUnwritten { .. } => "see that the grid covers every element; if the rest is not meant to be used, copy less or clear it first",
            Self::InvalidFree { .. } => "free each allocation once, by its first address, and with the call that goes with the one that made it",
            Self::StreamRace { .. } => "put both in one stream, or record an event after the first and let the second's stream wait for it",
            Self::HostRace { .. } => "synchronize with that stream, or with an event after that work, before the host changes or frees the memory",
            Self::NeverAwaited { .. } => "call `cudaDeviceSynchronize()` before the host reads the results, or it may see the old values",
            Self::CopyOverlaps { .. } => "copy through another buffer, as the two sides of a copy must not overlap",
            Self::RefusedLaunch { .. } => "correct the launch, and check `cudaGetLastError()` after it",
        }
    }
}
