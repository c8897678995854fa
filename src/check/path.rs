//! The ways to run a kernel.

use super::Run;
use crate::device::{DeviceError, Devices};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Path {
    Reference,
    Emulator,
    EmulatorNvrtc,
    Direct,
    Compiled,
    Resident,
}

impl Path {
    pub fn is_on_gpu(self) -> bool {
        matches!(self, Self::Direct | Self::Compiled | Self::Resident)
    }

    /// Whether this machine has what the path needs for a scripted kernel.
    pub fn require(self, devices: &Devices) -> Result<(), DeviceError> {
        match self {
            Self::Reference | Self::Emulator => Ok(()),
            Self::EmulatorNvrtc => devices.toolkit().map(drop),
            Self::Direct | Self::Resident => devices.gpu().map(drop),
            Self::Compiled => devices.require_nvrtc_for_gpu(),
        }
    }

    pub(super) fn defaults(run: &Run, devices: &Devices) -> Vec<Path> {
        if devices.gpu().is_err() {
            return vec![Self::Emulator];
        }
        let wanted = [
            (Self::Emulator, !run.is_scripted()),
            (Self::Direct, true),
            (Self::Compiled, Self::Compiled.require(devices).is_ok()),
            (Self::Resident, run.is_sequence),
        ];
        wanted.into_iter().filter_map(|(path, wanted)| wanted.then_some(path)).collect()
    }
}
