//! Finds NVRTC and its headers: where the user says, in a toolkit, or in pip's wheels.

use super::DeviceError;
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
