//! Finds NVRTC and nvcc: where the user says, in a toolkit, or in pip's wheels.

use super::{DeviceError, python};
use serde::{Deserialize, Serialize};
use std::{
    env,
    path::{Path, PathBuf},
    time::SystemTime,
};

pub const INSTALL_NVRTC: &str = "run `pip install 'cuda-toolkit[nvrtc,nvcc,cudart,cccl]==13.0.*'`, or set VYRE_SCRIPT_NVRTC to the library's file or folder";
pub const INSTALL_NVCC: &str =
    "run `pip install 'cuda-toolkit[nvrtc,nvcc,cudart,cccl]==13.0.*'`, or set VYRE_SCRIPT_NVCC to the program";
/// CUDA 12 serves the drivers and the GPUs that CUDA 13 does not.
pub const INSTALL_OLDER_NVRTC: &str =
    "run `pip install 'cuda-toolkit[nvrtc,cudart,cccl]==12.*'`, or name an older NVRTC's folder in VYRE_SCRIPT_NVRTC";

/// Where the library lies below a toolkit's or a wheel's root.
const LIBRARY_FOLDERS: [&str; 7] =
    ["", "lib64", "lib", "cu13/lib", "nvidia/cu13/lib", "cuda_nvrtc/lib", "nvidia/cuda_nvrtc/lib"];
const PROGRAM_FOLDERS: [&str; 4] = ["", "bin", "cu13/bin", "nvidia/cu13/bin"];
/// Where headers lie, from the library's folder. The last three are the wheels of CUDA 12.
const HEADER_FOLDERS: [&str; 6] = [
    "include",
    "../include",
    "../include/cccl",
    "../../cuda_runtime/include",
    "../../cuda_cccl/include",
    "../../cuda_nvcc/include",
];
/// A distribution keeps the library in `/usr/lib/TRIPLE`, and the headers among the host's own.
const DISTRIBUTION_HEADER_FOLDERS: [&str; 2] = ["../../include", "../../include/cccl"];

/// A version of CUDA, such as 13.0.
pub type Release = (u32, u32);

/// A file's size and date, which tell a compiler's builds apart without running it.
type Build = (u64, Option<SystemTime>);

fn build_of(path: &Path) -> Option<Build> {
    path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.len(), file.modified().ok()))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toolkit {
    pub library: PathBuf,
    /// NVRTC finds this by name alone, so it must be loaded first.
    pub(super) builtins: Option<PathBuf>,
    pub includes: Vec<PathBuf>,
    build: Build,
}

impl Toolkit {
    pub fn is_chosen_by_user() -> bool {
        chosen("VYRE_SCRIPT_NVRTC").is_some()
    }

    /// Every NVRTC of the machine, in the order of preference. The later ones are looked for only if they are taken.
    pub(super) fn all() -> Result<Box<dyn Iterator<Item = Self>>, DeviceError> {
        let Some(chosen) = chosen("VYRE_SCRIPT_NVRTC") else {
            return Ok(Box::new(roots("LD_LIBRARY_PATH").flat_map(Self::below)));
        };
        let found = if chosen.is_file() { Self::of_library(&chosen) } else { Self::below(chosen.clone()).next() };
        let missing = || format!("VYRE_SCRIPT_NVRTC names {}, and it is not there", chosen.display());
        Ok(Box::new(std::iter::once(found.ok_or_else(|| DeviceError::NoNvrtc(missing()))?)))
    }

    pub fn release(&self) -> Option<Release> {
        // A wheel's library has only the major version in its name.
        let name = self.builtins.as_ref().unwrap_or(&self.library).to_string_lossy();
        release(name.rsplit_once(".so.")?.1)
    }

    /// Whether `gpu` can load the cubins that this NVRTC makes. A driver loads any cubin of its major release.
    pub fn require_suited(&self, gpu: &GpuInfo) -> Result<(), DeviceError> {
        let (Some(own), Some(driver)) = (self.release(), release(&gpu.driver)) else { return Ok(()) };
        let why = if own.0 > driver.0 {
            format!("the driver is for CUDA {}", gpu.driver)
        } else if own.0 >= 13 && gpu.architecture < 75 {
            format!("the GPU is sm_{}", gpu.architecture)
        } else {
            return Ok(());
        };
        Err(DeviceError::NvrtcTooNew(format!("it is of CUDA {}.{}, and {why}", own.0, own.1)))
    }

    fn below(root: PathBuf) -> impl Iterator<Item = Self> {
        let library = move |folder: &&str| Self::of_library(&file_named(&root.join(folder), "libnvrtc.so")?);
        LIBRARY_FOLDERS.iter().filter_map(library)
    }

    fn of_library(library: &Path) -> Option<Self> {
        let library = library.canonicalize().ok()?;
        let folder = library.parent()?;
        let existing = |folders: &[&str]| -> Vec<PathBuf> {
            folders.iter().filter_map(|headers| folder.join(headers).canonicalize().ok()).collect()
        };
        let has_headers = |folders: &[PathBuf]| folders.iter().any(|folder| folder.join("cuda_fp16.h").exists());
        let mut includes = existing(&HEADER_FOLDERS);
        if !has_headers(&includes) {
            includes
                .extend(Some(existing(&DISTRIBUTION_HEADER_FOLDERS)).filter(|it| has_headers(it)).unwrap_or_default());
        }
        let builtins = file_named(folder, "libnvrtc-builtins.so");
        Some(Self { builtins, includes, build: build_of(&library)?, library })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Nvcc {
    pub program: PathBuf,
    build: Build,
}

impl Nvcc {
    /// The one that came with `nvrtc` is preferred, so that both compile against the same headers.
    pub(super) fn locate(nvrtc: Option<&Toolkit>) -> Result<Self, DeviceError> {
        let of_program =
            |program: PathBuf| Some(Self { build: build_of(&program)?, program: std::path::absolute(program).ok()? });
        let below =
            |root: PathBuf| PROGRAM_FOLDERS.iter().find_map(|folder| of_program(root.join(folder).join("nvcc")));
        if let Some(chosen) = chosen("VYRE_SCRIPT_NVCC") {
            let missing = || format!("VYRE_SCRIPT_NVCC names {}, and it is not there", chosen.display());
            return of_program(chosen.clone())
                .or_else(|| below(chosen.clone()))
                .ok_or_else(|| DeviceError::NoNvcc(missing()));
        }
        // In a toolkit, the library's real place is `targets/TRIPLE/lib`.
        let beside = nvrtc.into_iter().flat_map(|nvrtc| [2, 4].map(|up| nvrtc.library.ancestors().nth(up))).flatten();
        let mut roots = beside.map(PathBuf::from).chain(roots("PATH"));
        roots.find_map(below).ok_or_else(|| DeviceError::NoNvcc("it is in no CUDA toolkit and no pip wheel".into()))
    }

    /// The shared CUDA runtime of its toolkit. `None` where that is among the system's libraries.
    pub fn runtime(&self) -> Option<PathBuf> {
        let real = self.program.canonicalize().ok()?;
        let folders = ["../lib", "../lib64", "../targets/x86_64-linux/lib", "../targets/sbsa-linux/lib"];
        folders.iter().find_map(|folder| file_named(&real.with_file_name(folder), "libcudart.so")?.canonicalize().ok())
    }

    /// The folders of the toolkit's own headers.
    pub fn includes(&self) -> Vec<PathBuf> {
        let real = self.program.canonicalize().unwrap_or_else(|_| self.program.clone());
        ["../include", "../targets"]
            .iter()
            .filter_map(|folder| real.with_file_name(folder).canonicalize().ok())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuInfo {
    pub number: u32,
    pub name: String,
    /// 90 for sm_90.
    pub architecture: u32,
    /// The CUDA version of the driver, such as 13.0.
    pub driver: String,
}

impl GpuInfo {
    pub fn require_architecture(&self, needed: u32) -> Result<(), super::DeviceError> {
        let too_old = super::DeviceError::GpuTooOld { needed, actual: self.architecture };
        if needed > self.architecture { Err(too_old) } else { Ok(()) }
    }

    /// The newest version of PTX that the driver takes.
    pub fn ptx_version(&self) -> Option<(u32, u32)> {
        Some(match release(&self.driver)? {
            // CUDA 12.6 brought no PTX of its own.
            (12, minor @ 6..) => (8, minor - 1),
            (major, minor) => (major.checked_sub(4)?, minor),
        })
    }
}

fn chosen(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|chosen| !chosen.is_empty()).map(PathBuf::from)
}

/// The folders that may hold a toolkit. `search_path` is the variable that lists the kind of file that is wanted.
fn roots(search_path: &'static str) -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", search_path, "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let named =
        named.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()).filter(|folder| folder.is_absolute());
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"];
    named.chain(usual.map(PathBuf::from)).chain(std::iter::once_with(|| python::packages().nvidia.clone()).flatten())
}

fn release(text: &str) -> Option<Release> {
    let mut parts = text.split('.').map_while(|part| part.parse().ok());
    Some((parts.next()?, parts.next().unwrap_or(0)))
}

/// The one with the highest version, where there are several.
fn file_named(folder: &Path, start: &str) -> Option<PathBuf> {
    let entries = folder.read_dir().ok()?.flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start)).map(|entry| entry.path()).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(driver: &str, architecture: u32) -> GpuInfo {
        GpuInfo { number: 0, name: String::new(), architecture, driver: driver.into() }
    }

    #[test]
    fn an_nvrtc_that_is_too_new_for_the_driver_or_the_gpu_is_refused() {
        let suits = |nvrtc: &str, driver: &str, architecture| {
            let library = format!("/lib/libnvrtc.so.{nvrtc}").into();
            let toolkit = Toolkit { library, builtins: None, includes: Vec::new(), build: (0, None) };
            toolkit.require_suited(&gpu(driver, architecture)).is_ok()
        };
        assert!(suits("13.0.88", "13.0", 90) && suits("12.9.41", "13.0", 70) && suits("12.10", "12.4", 80));
        assert!(!suits("13", "12.8", 90) && !suits("13.0", "13.0", 70));
    }

    #[test]
    fn each_driver_takes_the_ptx_of_its_release() {
        let versions = ["11.8", "12.0", "12.5", "12.6", "12.8", "12.9", "13.0"].map(|it| gpu(it, 90).ptx_version());
        assert_eq!(versions, [(7, 8), (8, 0), (8, 5), (8, 5), (8, 7), (8, 8), (9, 0)].map(Some));
    }
}
