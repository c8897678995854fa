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
        if self.is_on_gpu() {
            devices.gpu()?;
        }
        if matches!(self, Self::EmulatorNvrtc | Self::Compiled) {
            devices.toolkit()?;
        }
        Ok(())
    }

    pub(super) fn defaults(run: &Run, devices: &Devices) -> Vec<Path> {
        if devices.gpu().is_err() {
            return vec![Self::Emulator];
        }
        let wanted = [
            (Self::Emulator, !run.is_scripted()),
            (Self::Direct, true),
            (Self::Compiled, devices.toolkit().is_ok()),
            (Self::Resident, run.is_sequence),
        ];
        wanted.into_iter().filter_map(|(path, wanted)| wanted.then_some(path)).collect()
    }
}
