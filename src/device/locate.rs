//! Finds NVRTC and its headers: where the user says, in a toolkit, or in pip's wheels.

use super::{DeviceError, GpuInfo, Output};
use serde::{Deserialize, Serialize};
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::SystemTime,
};

pub const INSTALL_NVRTC: &str = "run `pip install 'cuda-toolkit[nvrtc,cudart,cccl,crt]==13.0.*'`, or set VYRE_SCRIPT_NVRTC to the library's file or folder";

/// Where the library lies below a toolkit's or a wheel's root.
const LIBRARY_FOLDERS: [&str; 6] = ["", "lib64", "lib", "cu13/lib", "nvidia/cu13/lib", "cuda_nvrtc/lib"];
/// Where headers lie, from the library's folder. The last three are the wheels of CUDA 12.
const HEADER_FOLDERS: [&str; 6] = [
    "include",
    "../include",
    "../include/cccl",
    "../../cuda_runtime/include",
    "../../cuda_cccl/include",
    "../../cuda_nvcc/include",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toolkit {
    pub library: PathBuf,
    /// NVRTC finds this by name alone, so it must be loaded first.
    pub(super) builtins: Option<PathBuf>,
    pub(super) includes: Vec<PathBuf>,
    /// The library's size and date, which tell its builds apart without loading it.
    build: (u64, Option<SystemTime>),
}

impl Toolkit {
    pub(super) fn locate() -> Result<Self, DeviceError> {
        if let Some(chosen) = env::var_os("VYRE_SCRIPT_NVRTC").filter(|chosen| !chosen.is_empty()).map(PathBuf::from) {
            let found = if chosen.is_file() { Self::of_library(&chosen) } else { Self::below(&chosen) };
            return found.ok_or_else(|| {
                DeviceError::NoNvrtc(format!("VYRE_SCRIPT_NVRTC names {}, and it is not there", chosen.display()))
            });
        }
        let named = ["CUDA_HOME", "CUDA_PATH", "LD_LIBRARY_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
        let named =
            named.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()).filter(|folder| folder.is_absolute());
        let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"]
            .map(PathBuf::from);
        let mut roots = named.chain(usual).chain(std::iter::once_with(wheel_folders).flatten());
        roots
            .find_map(|root| Self::below(&root))
            .ok_or_else(|| DeviceError::NoNvrtc("it is in no CUDA toolkit and no pip wheel".into()))
    }

    /// Whether `gpu` can load what this NVRTC makes.
    pub fn require_suited(&self, gpu: &GpuInfo, output: Output) -> Result<(), DeviceError> {
        // A wheel's library has only the major version in its name.
        let name = self.builtins.as_ref().unwrap_or(&self.library).to_string_lossy();
        let own = name.rsplit_once(".so.").and_then(|(_, number)| version(number));
        let (Some(own), Some(driver)) = (own, version(&gpu.driver)) else { return Ok(()) };
        // A driver loads any cubin of its major release, but no PTX that is newer than itself.
        let why = if own.0 > driver.0 || output == Output::Ptx && own > driver {
            format!("the driver is for CUDA {}", gpu.driver)
        } else if own.0 >= 13 && gpu.architecture < 75 {
            format!("the GPU is sm_{}", gpu.architecture)
        } else {
            return Ok(());
        };
        Err(DeviceError::NvrtcTooNew(format!("it is of CUDA {}.{}, and {why}", own.0, own.1)))
    }

    fn below(root: &Path) -> Option<Self> {
        LIBRARY_FOLDERS.iter().find_map(|folder| Self::of_library(&file_named(&root.join(folder), "libnvrtc.so")?))
    }

    fn of_library(library: &Path) -> Option<Self> {
        let library = library.canonicalize().ok()?;
        let (folder, file) = (library.parent()?, library.metadata().ok()?);
        Some(Self {
            builtins: file_named(folder, "libnvrtc-builtins.so"),
            includes: HEADER_FOLDERS.iter().filter_map(|headers| folder.join(headers).canonicalize().ok()).collect(),
            build: (file.len(), file.modified().ok()),
            library,
        })
    }
}

fn version(text: &str) -> Option<(u32, u32)> {
    let mut parts = text.split('.').map_while(|part| part.parse().ok());
    Some((parts.next()?, parts.next().unwrap_or(0)))
}

/// The one with the highest version, where there are several.
fn file_named(folder: &Path, start: &str) -> Option<PathBuf> {
    let entries = folder.read_dir().ok()?.flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start)).map(|entry| entry.path()).max()
}

/// Only Python knows where its packages are.
fn wheel_folders() -> Vec<PathBuf> {
    // Python imports from its working folder, which must not be the project under test.
    let answer = Command::new("python3")
        .args(["-c", "import nvidia; print(*nvidia.__path__, sep='\\n')"])
        .current_dir("/")
        .output();
    answer
        .map(|answer| String::from_utf8_lossy(&answer.stdout).lines().map(PathBuf::from).collect())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_nvrtc_that_is_too_new_for_the_driver_or_the_gpu_is_refused() {
        let suits = |nvrtc: &str, driver: &str, architecture| {
            let library = format!("/lib/libnvrtc.so.{nvrtc}").into();
            let toolkit = Toolkit { library, builtins: None, includes: Vec::new(), build: (0, None) };
            let gpu = GpuInfo { number: 0, name: String::new(), architecture, driver: driver.into() };
            [Output::Cubin, Output::Ptx].map(|output| toolkit.require_suited(&gpu, output).is_ok())
        };
        assert_eq!(suits("13.0.88", "13.0", 90), [true, true]);
        assert_eq!(suits("12.9.41", "13.0", 70), [true, true]);
        assert_eq!(suits("12.10", "12.4", 80), [true, false]);
        assert_eq!(suits("13", "12.8", 90), [false, false]);
        assert_eq!(suits("13.0", "13.0", 70), [false, false]);
    }
}
