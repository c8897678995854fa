//! The ways to run a kernel.

use crate::{
    backend::{Description, Name, Route},
    device::{DeviceError, Devices, GpuInfo},
};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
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
    /// One of a back end's. Its PTX on the emulator has the back end's name, and the others are as `NAME-direct`.
    Backend(Name, Route),
}

const SUFFIXES: [(Route, &str); 5] = [
    (Route::Reference, "-reference"),
    (Route::Ptx, ""),
    (Route::Direct, "-direct"),
    (Route::Compiled, "-compiled"),
    (Route::Resident, "-resident"),
];

impl Path {
    pub const OWN: [Self; 6] =
        [Self::Reference, Self::Emulator, Self::EmulatorNvrtc, Self::Direct, Self::Compiled, Self::Resident];
    pub const OWN_NAMES: [&str; 6] = ["reference", "emulator", "emulator-nvrtc", "direct", "compiled", "resident"];

    pub fn is_on_gpu(self) -> bool {
        match self {
            Self::Backend(_, route) => !matches!(route, Route::Reference | Route::Ptx),
            own => matches!(own, Self::Direct | Self::Compiled | Self::Resident),
        }
    }

    /// Whether it runs on our own engines for the CPU, and so under the sanitizer.
    pub fn is_sanitized(self) -> bool {
        !self.is_on_gpu() && !matches!(self, Self::Backend(_, Route::Reference))
    }

    pub fn is_backend(self) -> bool {
        matches!(self, Self::Backend(..))
    }

    /// Fails if this machine lacks what the path needs for a scripted kernel. For a path on the GPU, gives that GPU.
    pub fn require(self, devices: &Devices) -> Result<Option<&GpuInfo>, DeviceError> {
        match self {
            Self::EmulatorNvrtc => devices.toolkit().map(|_| None),
            Self::Compiled => devices.require_nvrtc_for_gpu().and_then(|()| devices.gpu()).map(Some),
            path => path.is_on_gpu().then(|| devices.gpu()).transpose(),
        }
    }

    /// PTX runs on the GPU too, so one that has that has `direct`.
    pub fn of_backend(backend: &Description) -> Vec<Self> {
        let has = |route| backend.routes.contains(&route);
        let routes = SUFFIXES.into_iter().map(|(route, _)| route);
        let routes = routes.filter(|&route| has(route) || route == Route::Direct && has(Route::Ptx));
        routes.map(|route| Self::Backend(backend.name, route)).collect()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Backend(name, route) => {
                SUFFIXES.iter().find(|it| it.0 == *route).map(|(_, suffix)| format!("{name}{suffix}"))
            }
            own => Self::OWN.iter().position(|it| it == own).map(|index| Self::OWN_NAMES[index].into()),
        };
        f.pad(&name.unwrap_or_default())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a path is one of {}, or a back end's", Path::OWN_NAMES.join(", "))]
pub struct NotAPath;

/// Any name could be a back end's, so only the one in use can tell whether the path exists.
impl FromStr for Path {
    type Err = NotAPath;

    fn from_str(text: &str) -> Result<Self, NotAPath> {
        let of_backend = |(route, suffix)| {
            let name = text.strip_suffix::<&str>(suffix).filter(|name| Description::is_name(name))?;
            Some(Self::Backend(Name::from(name).ok()?, route))
        };
        let own = Self::OWN_NAMES.iter().position(|name| *name == text).map(|index| Self::OWN[index]);
        own.or_else(|| SUFFIXES.into_iter().find_map(of_backend)).ok_or(NotAPath)
    }
}

impl TryFrom<String> for Path {
    type Error = NotAPath;

    fn try_from(text: String) -> Result<Self, NotAPath> {
        text.parse()
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_back_and_a_back_end_cannot_take_one_of_ours() {
        for name in Path::OWN_NAMES.into_iter().chain(["toy", "toy-reference", "a_1-resident"]) {
            let path: Path = name.parse().unwrap();
            assert_eq!((path.to_string(), path.is_backend()), (name.into(), !Path::OWN_NAMES.contains(&name)));
        }
        for name in ["", "expect", "emulator-direct", "toy-ptx", "Toy", "a_name_that_is_too_long"] {
            assert!(name.parse::<Path>().is_err(), "{name}");
        }
    }
}
