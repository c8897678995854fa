//! The ways to run a kernel.

use crate::device::{DeviceError, Devices, GpuInfo};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames, Serialize, Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Path {
    /// The IR, interpreted.
    Reference,
    /// PTX, on the CPU.
    Emulator,
    /// The generated CUDA C++ through NVRTC, on the CPU. For a file's kernel it is the same as `Emulator`.
    EmulatorNvrtc,
    /// PTX, compiled by the driver.
    Direct,
    /// A cubin from NVRTC, or else assembled from the PTX.
    Compiled,
    /// `Direct`, with the buffers left on the device between steps.
    Resident,
}

impl Path {
    pub fn is_on_gpu(self) -> bool {
        matches!(self, Self::Direct | Self::Compiled | Self::Resident)
    }

    /// Fails if this machine lacks what the path needs for a scripted kernel. For a path on the GPU, gives that GPU.
    pub fn require(self, devices: &Devices) -> Result<Option<&GpuInfo>, DeviceError> {
        match self {
            Self::Reference | Self::Emulator => Ok(None),
            Self::EmulatorNvrtc => devices.toolkit().map(|_| None),
            Self::Direct | Self::Resident => devices.gpu().map(Some),
            Self::Compiled => devices.require_nvrtc_for_gpu().and_then(|()| devices.gpu()).map(Some),
        }
    }
}
