//! Puts the stand-in libraries where a command finds them, and accepts its processes' connections.

use super::protocol::SOCKET_VARIABLE;
use crate::{
    base::write_whole,
    device::{Cache, Nvcc},
};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::{
        fs::symlink,
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

macro_rules! built {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*] };
}

/// All are preloaded, so that they win over whatever folder a program or its scripts name.
const LIBRARIES: [(&str, &[u8]); 4] =
    built!["libvyre_script_client.so", "libcudart.so.13", "libcudart.so.12", "libcuda.so.1"];
const FOR_THE_LINKER: [(&str, &[u8]); 1] = built!["libcudadevrt.a"];
const SOCKET: &str = "socket";

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("the stand-ins for CUDA exist only for Linux on x86-64, with the GNU C library")]
    OtherMachine,
    #[error("cannot set up the stand-ins for CUDA: {0}")]
    Folder(#[from] io::Error),
}

impl ServerError {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::OtherMachine => "run on such a machine, or test the kernels from scripts with `cuda(…)`",
            Self::Folder(_) => "set TMPDIR to a writable folder with a short path that has no space or colon",
        }
    }
}

pub struct Server {
    folder: TempDir,
    listener: UnixListener,
}

impl Server {
    pub fn start() -> Result<Self, ServerError> {
        if LIBRARIES[0].1.is_empty() {
            return Err(ServerError::OtherMachine);
        }
        let folder =
            tempfile::Builder::new().prefix("vyre-script-").tempdir_in(std::path::absolute(env::temp_dir())?)?;
        let path = |name: &str| folder.path().join(name);
        if folder.path().to_string_lossy().contains([' ', ':']) {
            return Err(io::Error::other(format!("the loader cannot be given {}", folder.path().display())).into());
        }
        LIBRARIES.iter().chain(&FOR_THE_LINKER).try_for_each(|(name, bytes)| fs::write(path(name), bytes))?;
        // nvcc's wheels have nothing under the names that the linker looks for.
        symlink("libcuda.so.1", path("libcuda.so"))?;
        symlink("libcudart.so.13", path("libcudart.so"))?;
        Ok(Self { listener: UnixListener::bind(path(SOCKET))?, folder })
    }

    /// It holds the libraries under the names that the linker looks for.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the command and its children load the stand-ins.
    pub fn attach(&self, command: &mut Command) {
        let libraries = LIBRARIES.map(|(name, _)| self.folder().join(name).into_os_string()).join(OsStr::new(":"));
        command.env(SOCKET_VARIABLE, self.folder().join(SOCKET));
        command.env("LD_PRELOAD", joined([env::var_os("LD_PRELOAD"), Some(libraries)], ":"));
        command.env("LD_LIBRARY_PATH", joined([Some(self.folder().into()), env::var_os("LD_LIBRARY_PATH")], ":"));
        // AddressSanitizer otherwise refuses to come after another library.
        command
            .env("ASAN_OPTIONS", joined([Some("verify_asan_link_order=0".into()), env::var_os("ASAN_OPTIONS")], ":"));
    }

    /// Makes any nvcc that the command starts link the shared runtime, and keep the lines of kernels and of host code.
    /// A command that finds no other gets `nvcc`.
    pub fn attach_to_builds(&self, command: &mut Command, nvcc: Option<&Nvcc>) {
        let flags = |variable, ours: &str| (variable, joined([env::var_os(variable), Some(ours.into())], " "));
        command.envs([
            // ptxas warns of `-lineinfo` beside `-G`, which would fail a build with `-Werror`. Its code is never run here.
            flags("NVCC_PREPEND_FLAGS", "-lineinfo -Xptxas=-w -Xcompiler=-g1"),
            flags("NVCC_APPEND_FLAGS", "-cudart=shared"),
        ]);
        for (variable, folder) in [
            ("LIBRARY_PATH", Some(self.folder().into())),
            ("PATH", nvcc.and_then(|it| it.program.parent()).map(PathBuf::from)),
            ("CMAKE_LIBRARY_PATH", nvcc.and_then(libraries_for_cmake)),
        ] {
            command.envs(folder.map(|it| (variable, joined([env::var_os(variable), Some(it.into())], ":"))));
        }
    }

    /// Waits for a process to make its first call. `None` after [`Self::stop_accepting`].
    pub fn accept(&self) -> Option<UnixStream> {
        self.listener.accept().ok().map(|(socket, _)| socket)
    }

    /// Those that have connected are still accepted.
    pub fn stop_accepting(&self) {
        // This fails only if it has been done before.
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

/// A folder with the two that CMake looks for, if nvcc's wheel lacks them. It is in the cache, since CMake remembers it.
fn libraries_for_cmake(nvcc: &Nvcc) -> Option<PathBuf> {
    let runtime = nvcc.runtime().filter(|it| !it.with_file_name("libcudart.so").exists())?;
    let (_, driver) = LIBRARIES[3];
    let digest = blake3::Hasher::new().update(driver).update(runtime.as_os_str().as_encoded_bytes()).finalize();
    let folder = std::path::absolute(Cache::folder()?).ok()?.join(format!("lib-{:.16}", digest.to_hex()));
    if !folder.join("libcudart.so").exists() {
        write_whole(&folder.join("libcuda.so"), driver).ok()?;
        // Another run may have made it meanwhile.
        let _ = symlink(runtime, folder.join("libcudart.so"));
    }
    Some(folder)
}

fn joined(parts: [Option<OsString>; 2], separator: &str) -> OsString {
    Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(OsStr::new(separator))
}
